import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from sdcportal.engine.core.errors import InputError
from sdcportal.engine.inference.analyses import fit_analysis
from sdcportal.engine.inference.weight_classes import MIN_CLASS, coarsen_weights
from sdcportal.engine.package.masking import mask_design
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.risk.prescreen import revealed_by_design
from tests.engine.inference.made_up import people
from tests.records import frame_of, plan_of, records_of

SURVEY = {"design": {"weight": "w", "strata": "area", "psu": "psu"}}


def masked(records, synthesized=(), seed=0):
    return mask_design([records, records], records, synthesized, np.random.default_rng(seed))


def test_labels_are_random_but_keep_the_nesting_and_agree_between_files():
    frame = people(2000)
    first, second = map(frame_of, masked(records_of(frame, SURVEY)))
    assert first.equals(second)
    assert not set(first.area) & set(frame.area.astype(str))
    assert first.groupby(frame.area).area.nunique().eq(1).all()
    assert first.groupby([frame.area, frame.psu]).psu.nunique().eq(1).all()
    assert (first.area.nunique(), first.psu.nunique()) == (10, 30)
    assert not first.area.equals(frame_of(masked(records_of(frame, SURVEY), seed=1)[0]).area)


def test_masking_keeps_estimates_and_standard_errors():
    records = records_of(people(4000), SURVEY)
    analysis = Analysis(name="A", model="logistic", outcome="ill", predictors=["age", "sex"])
    before, after = fit_analysis(records, analysis), fit_analysis(masked(records, ["sex", "age"])[0], analysis)
    assert (abs(after.estimate - before.estimate) < 0.2 * before.se).all()
    assert after.se == pytest.approx(before.se, rel=0.05)


def test_a_family_gets_a_fresh_id_and_the_sampling_stratum_keeps_its_labels():
    frame = pd.DataFrame({"id": [f"F{i // 2}" for i in range(40)], "s": ["a", "a", "b", "b"] * 10})
    plan = {"design": {"family": "id", "strata": "s", "sampling": {"stratum": "s", "families": "total"}}}
    file = masked(records_of(frame, plan))[0]
    assert sorted(file["id"]) == sorted([*range(1, 21)] * 2)
    assert (file["id"][::2] == file["id"][1::2]).all()
    assert "F1" not in file.codebook.model_dump_json()
    assert frame_of(file).s.tolist() == frame.s.tolist()


@given(st.integers(0, 1000), st.integers(MIN_CLASS + 3, 600), st.floats(0, 3))
def test_every_weight_is_shared_and_the_total_is_kept(seed, rows, spread):
    weights = np.random.default_rng(seed).lognormal(3, spread, rows)
    weights[:3] = 0
    coarse = coarsen_weights(weights, [])
    assert ((coarse == 0) == (weights == 0)).all()
    assert np.unique(coarse[3:], return_counts=True)[1].min() >= MIN_CLASS
    assert coarse.sum() == pytest.approx(weights.sum(), rel=1e-3)


def test_weights_made_from_a_synthesised_variable_no_longer_tell_it():
    sex, old = np.random.default_rng(0).integers(0, 2, (2, 2000))
    weights = (100 + 30 * sex) * (1 + 3.0 * old)
    coarse = coarsen_weights(weights, [sex.astype(float)])
    assert pd.Series(sex).groupby(coarse).mean().between(0.4, 0.6).all()
    assert len(set(coarse)) == 2
    assert len(set(coarsen_weights(weights, []))) == 4


def test_weights_that_correct_an_oversample_are_not_merged_and_are_said_to_tell_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"race": rng.choice(["a", "b"], 2000), "sex": rng.choice(["f", "m"], 2000)})
    frame["w"] = np.where(frame.race == "a", 1000, 6000)
    quasi = {name: {"role": "quasi"} for name in ("race", "sex")}
    plan = plan_of({"design": {"weight": "w"}, "variables": quasi, "synthesize": {}})
    records = records_of(frame, plan)
    weights = masked(records, ["race", "sex"])[0]["w"]
    assert np.average(frame.race == "a", weights=weights) == pytest.approx(
        np.average(frame.race == "a", weights=frame.w)
    )
    assert revealed_by_design(records, plan) == {"race": 1}


@pytest.mark.parametrize(
    ("name", "plan"),
    [
        ("w", SURVEY),
        ("race", {"design": {"instrument": "race"}}),
        ("race", {"design": {"strata": "race", "sampling": {"stratum": "race"}}}),
        ("area", SURVEY | {"impute": {"within": ["area"]}}),
    ],
)
def test_a_direct_identifier_is_refused_wherever_its_own_values_would_show(name, plan):
    with pytest.raises(InputError, match="direct identifier"):
        records_of(people(), plan | {"variables": {name: {"role": "direct"}}})
