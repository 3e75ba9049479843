"""A score that is looked up from an occupation agrees with it, whichever of the two is replaced."""

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.risk.giveaways import find_giveaways
from sdcportal.engine.run.preflight import check_recipe
from sdcportal.engine.suggest.roles import suggest_roles
from tests.engine.edit_rules.people import learnt_from, with_blanks
from tests.engine.edit_rules.test_drawing import synthetic
from tests.engine.impute.imputing import impute
from tests.records import plan_of, table_of


def workers(rows=900, jobs=60, rare=0, seed=0):
    """Each of the last `rare` people has a job and a score that nobody else has."""
    rng = np.random.default_rng(seed)
    job = np.append(rng.permutation(rows - rare) % jobs, jobs + np.arange(rare))
    score = np.append(2 * rng.integers(8, 43, jobs), 17 + 2 * rng.permutation(rare))[job]
    frame = pd.DataFrame({"job": [f"J{each}" for each in job], "prestige": score, "sex": rng.choice(["F", "M"], rows)})
    return frame.assign(income=(score + rng.normal(0, 20, rows)).round(1))


def lookups(frame, plan=""):
    return [(each.source, each.target) for each in learnt_from(frame, plan).codebook.learnt.lookups]


def contradictions(frame, truth):
    usual = truth.groupby("job").prestige.agg(["first", "size"]).query("size >= 5")["first"]
    return int(((frame.job.map(usual) - frame.prestige).abs() > 0).sum())


def test_a_lookup_is_learnt_despite_a_few_errors_but_not_from_a_close_relation():
    frame = workers()
    assert lookups(frame) == lookups(frame.assign(job=frame.job.str[1:].astype(int))) == [("job", "prestige")]
    assert lookups(frame.assign(prestige=frame.prestige + (frame.index < 5))) == [("job", "prestige")]
    assert lookups(frame.assign(prestige=frame.prestige + (frame.index < 90))) == []


def test_what_relatives_share_is_no_lookup():
    frame = workers(60).loc[np.repeat(range(60), 6)].reset_index(names="home")
    assert lookups(frame, '[design]\nfamily = "home"') == []


@pytest.mark.parametrize("method", ["calibrated", "logit", "cart"])
@pytest.mark.parametrize("drawn", [["job", "prestige"], ["job"], ["prestige"]])
def test_synthetic_values_agree(method, drawn):
    truth = workers()
    for frame in synthetic(learnt_from(truth), method=method, variables=drawn):
        assert contradictions(frame, truth) == 0
        if len(drawn) == 2 and method == "calibrated":
            assert (frame.job == truth.job).mean() < 0.1
            assert frame.prestige.corr(frame.income) == pytest.approx(truth.prestige.corr(truth.income), abs=0.04)


def test_imputed_values_agree():
    truth = workers()
    assert contradictions(impute(learnt_from(with_blanks(truth, 0.1), "[impute]"), "[impute]").frames[0], truth) == 0


def test_a_rare_answer_is_not_named_by_its_score():
    truth = workers(rare=30)
    plan = {"variables": {"job": {"merge_below": 5}}}
    (lookup,) = learnt_from(truth, plan).codebook.learnt.lookups
    assert len(lookup.answers) == 60
    assert all(value % 2 == 0 for value in lookup.values)


@pytest.mark.parametrize(("drawn", "kept"), [("job", "prestige"), ("prestige", "job")])
def test_the_kept_one_gives_the_replaced_one_away(drawn, kept):
    truth, plan = workers(), plan_of({"synthesize": {"variables": [drawn]}})
    records = learnt_from(truth, plan)
    assert check_recipe(records, plan).also_replaced == {kept: drawn}
    (found,) = find_giveaways(Comparison(records, [records], [records], (drawn,)), False, no_progress)
    assert found.share == pytest.approx((truth.groupby(kept)[drawn].transform("nunique") == 1).mean(), abs=0.01)


def test_occupations_that_are_numbered_are_suggested_as_a_category():
    frame = workers().assign(occ10=lambda frame: 70 * frame.job.str[1:].astype(int)).drop(columns="job")
    roles = suggest_roles(table_of(frame.rename(columns={"prestige": "occupational_prestige"})))
    assert [name for name, each in roles.items() if each.change.type == "category"] == ["occ10"]
