"""Protecting until the policy is met, on a file whose kept columns point to the keys."""

import json

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core import Seed, no_progress
from sdcportal.engine.evidence.escalation import Addition, Escalation
from sdcportal.engine.run import escalation, pipeline
from sdcportal.engine.run.outputs import apply_changes
from sdcportal.engine.run.sketch import sketch
from sdcportal.engine.run.stages import RUN, run_serially
from sdcportal.engine.run.verdict import judge
from tests.records import plan_of, table_of

PEOPLE = 500
KEYS = ("age", "schooling", "rooms")


def study(people=PEOPLE, noise=0.3):
    """Each key has a noisy echo. None is close enough to give a value away, but together they find people."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({key: rng.integers(20, 60, people) for key in KEYS})
    for key in KEYS:
        frame[f"echo_{key}"] = (frame[key] + rng.normal(0, noise * 12, people)).round(1)
    return frame.assign(pulse=rng.normal(70, 8, people).round(), died=rng.integers(0, 2, people))


def run(frame, synthesize=None, given=None, **more):
    variables = {name: {"role": "quasi" if name in KEYS else "clinical"} for name in frame}
    policy = {"max_revealed_share": 1, "min_undeclared_overlap": 0, "min_ci_overlap": 0} | more.pop("policy", {})
    plan = plan_of({"variables": variables, "synthesize": synthesize or {}, "policy": policy} | more)
    seeds = dict.fromkeys(("seed", "imputation_seed"), Seed(1))
    inputs = {"plan": plan, "table": table_of(frame), "tracts": None, "partitions": [], "earlier": []} | seeds
    values = run_serially(RUN, inputs | (given or {}), no_progress)
    evidence = values["measurements"][0]
    return evidence, {check.key for check in judge(evidence, plan.policy) if not check.passed}, values


def added(evidence):
    return {each.column for each in evidence.escalation.additions}


def test_the_telling_columns_are_replaced_and_no_others():
    evidence, failed, _ = run(study(), {"replace_giveaways": False})
    assert failed
    assert not added(evidence)
    evidence, failed, values = run(study())
    assert not failed
    assert added(evidence)
    assert added(evidence) <= {f"echo_{key}" for key in KEYS}
    assert set(values["candidate"].manifest.synthesized) == {*KEYS, *added(evidence)}


def test_a_declared_outcome_and_a_kept_column_are_spared():
    analysis = {"name": "Echo", "model": "mean", "outcome": "echo_age"}
    frame = study().assign(echo_rooms=lambda frame: frame["pulse"].sample(frac=1, random_state=1).to_numpy())
    frame["echo_schooling"] = frame["schooling"] + np.random.default_rng(2).normal(0, 1.5, PEOPLE).round(1)
    evidence, failed, _ = run(frame, {"keep": ["pulse"]}, analyses=[analysis], policy={"max_true_match_rate": 0.03})
    assert not failed
    assert "echo_schooling" in added(evidence)
    assert added(evidence).isdisjoint({"echo_age", "pulse", "died"})


def test_nothing_is_given_up_for_a_limit_that_kept_keys_exceed():
    evidence, failed, _ = run(study(noise=100), {"keep": ["age", "schooling"]})
    assert failed
    assert not added(evidence)
    assert evidence.escalation.obstacle


def test_an_added_column_that_the_design_tells_fails_no_check(monkeypatch):
    frame = study(noise=100).assign(site=np.arange(PEOPLE) % 10, wave=np.arange(PEOPLE) % 2)
    wave = Escalation(additions=(Addition(column="wave", reason="It tells."),))
    monkeypatch.setattr(escalation, "_concluded", lambda steps: wave)
    more = {"design": {"psu": "site"}, "policy": {"max_revealed_share": 0.1}}
    assert "giveaways" not in run(frame, **more)[1]
    assert "giveaways" in run(frame, {"also_replace": ["wave"]}, **more)[1]


def test_no_trial_shares_its_seed_with_the_shipped_files(monkeypatch):
    seeds = []

    def noting(prepared, chains, plan, index, seed, progress):
        seeds.append(seed)
        return sketch(prepared, chains, plan, index, seed, progress)

    monkeypatch.setattr("sdcportal.engine.run.risk_trial.sketch", noting)
    run(study())
    assert len(set(seeds)) == len(seeds) > 1
    assert Seed(1) not in seeds


def test_a_trial_draws_the_keys_with_care_and_shuffles_what_only_protects_them():
    frame = study().assign(pension=lambda frame: frame["pulse"].where(frame["age"] >= 45) * 10)
    variables = {name: {"role": "quasi" if name in KEYS else "clinical"} for name in frame}
    variables["pension"]["asked_when"] = "age >= 45"
    plan = plan_of({"variables": variables, "synthesize": {"copies": 1, "replace_giveaways": False}})
    prepared = pipeline.prepare(table_of(frame), plan, None, (), Seed(1), no_progress)
    additions = tuple(Addition(column=name, reason="") for name in ("echo_rooms", "pension"))
    prepared = prepared.with_escalation(Escalation(additions=additions))
    (file,) = apply_changes([sketch(prepared, [], plan, 0, Seed(1), no_progress)], [prepared.records])
    assert np.corrcoef(file["schooling"], frame["echo_schooling"])[0, 1] > 0.9
    assert abs(np.corrcoef(file["echo_rooms"], frame["rooms"])[0, 1]) < 0.15
    # The empty cells follow the new age, as in a real file, and so do not tell the true one.
    assert (np.isnan(file["pension"]) == (file["age"] < 45)).all()
    assert ((file["age"] < 45) != (frame["age"] < 45)).any()


def test_a_large_file_that_passes_is_tried_once_on_a_sample(monkeypatch):
    sizes, try_risk = [], escalation.try_risk

    def noting(data, *arguments):
        sizes.append(len(data.prepared.records))
        return try_risk(data, *arguments)

    monkeypatch.setattr(escalation, "try_risk", noting)
    evidence, failed, _ = run(study(1200, noise=100))
    assert (sizes, failed, added(evidence)) == ([500], set(), set())


@pytest.mark.parametrize(("m", "rule", "files"), [(2, "reiter2004", 4), (None, "reiter2003", 5)])
def test_fully_synthetic_files_get_their_rule_and_a_test_of_membership(m, rule, files):
    frame = study(150)[["age", "pulse", "died"]]
    evidence, failed, values = run(frame, {"variables": list(frame)}, impute=m and {"m": m})
    manifest = json.loads(values["candidate"].files["manifest.json"])
    assert (manifest["combining_rule"], len(manifest["data_files"])) == (rule, files)
    assert evidence.risk.measurements["membership"].share < 0.2
    assert "membership" not in failed


@pytest.mark.parametrize(("drawn", "asked", "copies"), [(20, None, 1), (21, None, 2), (21, 1, 1)])
def test_each_imputation_gets_two_copies_where_many_columns_are_drawn(drawn, asked, copies):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 23)).round(1)).add_prefix("x")
    recipe = {"variables": list(frame)[:drawn], "copies": asked, "replace_giveaways": False}
    plan = plan_of({"variables": {name: {"role": "clinical"} for name in frame}, "impute": {}, "synthesize": recipe})
    prepared = pipeline.prepare(table_of(frame), plan, None, (), Seed(1), no_progress)
    assert prepared.resolved_plan(plan).copies == copies


def test_a_key_that_many_columns_determine_together_is_protected_in_few_trials():
    rng = np.random.default_rng(3)
    age = rng.normal(50, 10, 900).round()
    frame = pd.DataFrame({"age": age} | {f"score_{each}": rng.normal(age, 7).round(1) for each in range(50)})
    policy = {"max_revealed_share": 0.2, "max_expected_match_rate": 1, "max_true_match_rate": 1}
    evidence, failed, _ = run(frame, policy=policy)
    assert "giveaways" not in failed
    assert 20 < len(added(evidence)) < 50
    assert evidence.escalation.trials <= 9
