import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.fitting.predictors import MAX_JOINT_PREDICTORS, joint_predictors
from sdcportal.engine.records.consistency import violations
from sdcportal.engine.synthesize.stage import synthesize
from tests.records import frame_of, plan_of, records_of

PLAN = """
rules = ["Onset <= Age"]
[variables]
Sex = { role = "quasi" }
Age = { role = "quasi", min = 18 }
Job = { role = "quasi" }
Births = { role = "quasi", asked_when = "Sex == 'f'" }
[synthesize]
method = "dpmpm"
copies = 3
"""


def people(count):
    rng = np.random.default_rng(0)
    old, sex = rng.random(count) < 0.4, rng.choice(["f", "m"], count)
    age = np.where(old, rng.integers(60, 90, count), rng.integers(18, 60, count))
    job = np.where(old == (rng.random(count) < 0.9), "retired", "working").astype(object)
    job[: count // 200], job[rng.random(count) < 0.1] = "monk", None
    return {
        "Sex": sex,
        "Age": age,
        "Job": job,
        "Births": np.where(sex == "f", rng.poisson(1 + old), np.nan),
        "Onset": (age * rng.random(count)).round(),
        "Pension": np.where(old == (rng.random(count) < 0.95), "yes", "no"),
    }


def synthesized(count, plan=PLAN, seed=1):
    records = records_of(people(count), plan)
    return records, *synthesize(records, plan_of(plan), np.random.default_rng(seed), no_progress)


@pytest.fixture(scope="module")
def run():
    return synthesized(2000)


def test_whole_columns_keep_their_rules_skips_and_gaps(run):
    records, copies, report = run
    for copy in copies:
        assert violations(copy) == {}
        assert (np.isnan(copy["Births"]) == (frame_of(copy)["Sex"] == "m")).all()
        assert (np.isnan(copy["Job"]) == np.isnan(records["Job"])).all()
        assert (copy["Age"] % 1 == 0).all()
        assert np.mean(copy["Age"] == records["Age"]) < 0.1
    assert [trace.converged for trace in report.mixtures] == [True]


def test_associations_survive_among_drawn_variables_and_with_kept_ones(run):
    records, copies, _ = run
    observed, drawn = frame_of(records), pd.concat(map(frame_of, copies))
    for name in ("Job", "Pension"):
        before, after = (table.groupby(name)["Age"].mean().drop("monk", errors="ignore") for table in (observed, drawn))
        assert after.to_numpy() == pytest.approx(before.to_numpy(), abs=2)


def test_the_prior_does_not_inflate_a_rare_answer(run):
    records, copies, _ = run
    monks = [(frame_of(table)["Job"] == "monk").sum() for table in (records, *copies)]
    assert np.mean(monks[1:]) == pytest.approx(monks[0], abs=4)


@pytest.mark.parametrize("plan", [PLAN, PLAN + 'within = ["Pension"]'])
def test_a_small_table_is_drawn_and_one_seed_gives_one_result(plan):
    first, second = (synthesized(130, plan)[1] for _ in range(2))
    assert violations(first[0]) == {}
    assert frame_of(first[2]).equals(frame_of(second[2]))
    assert not frame_of(first[0]).equals(frame_of(first[1]))


def test_a_wide_table_keeps_the_variables_that_matter():
    rng = np.random.default_rng(2)
    data = {f"x{number}": rng.normal(size=400) for number in range(80)}
    chosen = joint_predictors(records_of(data | {"y": data["x61"] + data["x77"]}), ["y"], list(data))
    assert {"x61", "x77"} <= set(chosen)
    assert len(chosen) <= MAX_JOINT_PREDICTORS


def test_suppressing_whole_columns_blanks_them():
    records, copies, _ = synthesized(130, PLAN.replace("dpmpm", "suppress"))
    assert all(np.isnan(copies[0][name]).all() for name in ("Sex", "Age", "Job", "Births"))
    assert (copies[0]["Onset"] == records["Onset"]).all()
