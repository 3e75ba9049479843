import numpy as np

from sdcportal.engine.plan.files import plan_from_toml
from sdcportal.engine.plan.reading import Reading
from sdcportal.engine.suggest.starting import starting_plan
from tests.records import table_of

RNG = np.random.default_rng(1)
AGE = RNG.integers(20, 80, 2000)
PREGNANCIES = RNG.poisson(3, 2000)


def suggested_rules(data):
    return set(plan_from_toml(starting_plan(table_of(data), Reading()).encode()).rules)


def test_a_limit_that_a_few_answers_reach_is_found_despite_an_entry_error():
    diagnosed = np.where(RNG.random(2000) < 0.15, np.maximum(AGE - RNG.geometric(0.1, 2000) + 1, 1), np.nan)
    births = RNG.binomial(PREGNANCIES, 0.8)
    births[0] = PREGNANCIES[0] + 1
    data = {"age": AGE, "age at diagnosis": diagnosed, "pregnancies": PREGNANCIES, "births": births}
    assert suggested_rules(data) == {"`age at diagnosis` <= age", "births <= pregnancies"}


def test_numbers_that_only_go_together_or_lie_apart_give_no_rule():
    systolic = RNG.normal(125, 18, 2000).round()
    data = {
        "systolic": systolic,
        "second reading": systolic + RNG.normal(0, 5, 2000).round(),
        "diastolic": systolic - RNG.integers(20, 60, 2000),
        "age": AGE,
        "pregnancies": PREGNANCIES,
        **{f"item {number}": RNG.integers(1, 8, 2000) for number in range(30)},
    }
    assert suggested_rules(data) == set()


def test_an_age_at_an_event_need_not_reach_the_age():
    began = RNG.integers(10, AGE - 5)
    assert suggested_rules({"Age": AGE, "SmokeAge": began, "packs": began[::-1]}) == {"SmokeAge <= Age"}
