import numpy as np

from sdcportal.engine.suggest.telltales import foresee_telltales
from tests.records import records_of

RNG = np.random.default_rng(1)
FEMALE = RNG.random(1500) < 0.5
DATA = {
    "sex": np.where(FEMALE, "F", "M"),
    "height": np.round(RNG.normal(175 - 10 * FEMALE, 8)),
    "pulse": RNG.integers(50, 90, 1500),
}


def test_a_column_that_only_goes_with_a_key_is_left_alone():
    assert foresee_telltales(records_of(DATA), ["sex"], 0.1) == {}


def test_every_column_is_found_although_one_hides_the_other():
    asked_of_women = {name: np.where(FEMALE, RNG.integers(0, 4, 1500), np.nan) for name in ("births", "pregnancies")}
    records = records_of(DATA | asked_of_women)
    assert foresee_telltales(records, ["sex"], 0.1) == {"births": "sex", "pregnancies": "sex"}
    assert foresee_telltales(records, ["sex", "births"], 0.1).keys() == {"pregnancies"}
