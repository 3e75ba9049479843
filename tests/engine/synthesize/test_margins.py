import numpy as np
import pytest

from sdcportal.engine.edit_rules.learn import with_learnt_constraints
from sdcportal.engine.synthesize.sampler import SequentialSampler
from tests.records import plan_of, records_of


class Marginal:
    """Draws an answer whatever else the record holds."""

    def __init__(self, values):
        self.values = values

    def draw(self, draft, rng):
        return rng.choice(self.values, len(draft))


def test_an_answer_that_only_some_may_have_keeps_its_share():
    site = np.tile(["Lung", "Colon"], 500).astype(object)
    site[:80] = "Ovary"
    records = records_of({"sex": np.repeat(["F", "M"], [250, 750]), "site": site}, "")
    records, rng = with_learnt_constraints(records, plan_of("")), np.random.default_rng(1)
    rows = np.tile(np.arange(1000), 10)
    drawn = SequentialSampler(records, {"site": Marginal(records["site"])}, (), rng).draw(rows, rng)["site"]
    ovary = drawn == records.variable("site").levels.index("Ovary")
    # Rejection alone would leave 2%.
    assert ovary.mean() == pytest.approx(0.08, abs=0.012)
    assert (rows[ovary] < 250).all()


def test_many_rare_answers_keep_their_share_beside_an_answer_that_is_raked():
    site = np.tile(["Lung", "Colon"], 500).astype(object)
    site[:80], site[-300:] = "Ovary", [f"rare {number // 2}" for number in range(300)]
    records = records_of({"sex": np.repeat(["F", "M", "F", "M"], [200, 500, 100, 200]), "site": site}, "")
    records, rng = with_learnt_constraints(records, plan_of("")), np.random.default_rng(1)
    rows = np.tile(np.arange(1000), 10)
    drawn = SequentialSampler(records, {"site": Marginal(records["site"])}, (), rng).draw(rows, rng)["site"]
    answers = np.array(records.variable("site").levels)[drawn.astype(int)]
    assert np.char.startswith(answers, "rare").mean() == pytest.approx(0.3, abs=0.03)
    assert (answers == "Ovary").mean() == pytest.approx(0.08, abs=0.015)
