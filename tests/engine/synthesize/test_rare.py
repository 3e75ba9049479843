"""No value that only a few people hold reaches a synthetic file."""

import json

import numpy as np
import pandas as pd
import pytest

from sdcportal.cli.main import main
from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.records.donors import donor_values
from sdcportal.engine.records.protections import protect
from sdcportal.engine.synthesize.rare import rare_answer_notes, with_rare_answers_merged
from sdcportal.engine.synthesize.stage import synthesize
from tests.engine.synthesize.tables import METHODS, people, recipe, run
from tests.records import frame_of, plan_of, records_of

STAGE = {"stage": {"type": "ordinal", "levels": ["I", "II", "III", "IV"]}}


def with_rare_people(rows=300):
    rng, frame = np.random.default_rng(1), people(rows)
    frame = frame.assign(children=rng.integers(0, 4, rows), stage=rng.choice(["I", "II", "III"], rows))
    frame.loc[0, ["age", "race", "children", "stage"]] = 104, "only one", 11, "IV"
    frame.loc[1:3, "race"] = "only three"
    return frame


@pytest.mark.parametrize("method", [*METHODS, "dpmpm"])
def test_rare_answers_and_extremes_are_not_drawn(method):
    plan = recipe(["age", "race", "children", "stage"], method=method, copies=10) | {"variables": STAGE}
    for copy in map(frame_of, run(with_rare_people(), plan)[1]):
        assert set(copy.race) == {"a", "b", "c"}
        assert set(copy.children) == {0, 1, 2, 3}
        assert set(copy.stage) == {"I", "II", "III"}
        assert copy.age.max() < 90


def test_an_answer_that_is_rare_only_in_a_subgroup_is_drawn_there():
    frame = people(400)
    frame.loc[frame.sex == "f", "race"] = "a"
    frame.loc[frame.index[frame.sex == "f"][:4], "race"] = "b"
    _, copies, _ = run(frame, recipe(["race"], method="logit", within="sex", copies=20))
    drawn = [(frame_of(copy).race[frame.sex == "f"] == "b").sum() for copy in copies]
    assert np.mean(drawn) == pytest.approx(4, abs=1.5)


def test_a_value_that_imputation_repeats_is_still_rare():
    frame, plan = with_rare_people(), recipe(["age", "race"], method="cart")
    frame.loc[10:19, ["age", "race"]] = None
    original = records_of(frame, plan)
    completed = original.with_columns(
        {name: np.nan_to_num(original[name], nan=original[name][0]) for name in ("age", "race")}
    )
    copies, _ = synthesize(completed, plan_of(plan), np.random.default_rng(0), no_progress, original)
    for copy in map(frame_of, copies):
        assert set(copy.race) == {"a", "b", "c"}
        assert copy.age.max() < 90


def test_a_rule_that_refuses_every_draw_does_not_fall_back_on_a_rare_answer():
    frame = people(600).assign(race="a", flag=0)
    frame.loc[:4, ["race", "flag"]] = "b", 1
    frame.loc[5:8, ["race", "flag"]] = "rare", 1
    plan = recipe(["race"], method="logit", copies=20) | {"rules": ["flag == 0 or race != 'a'"]}
    plan["variables"] = {"flag": {"release": False}}
    assert {race for copy in run(frame, plan)[1] for race in frame_of(copy).race[:9]} == {"b"}


def test_many_rare_answers_are_merged_so_that_the_common_ones_keep_their_shares():
    frame = people(1000).assign(job=["nurse"] * 400 + ["clerk"] * 300 + [f"job {number}" for number in range(300)])
    content = recipe(["job"]) | {"variables": {"job": {"role": "quasi"}}}
    records, plan = records_of(frame, content), plan_of(content)
    assert 'merged: "job"' in next(rare_answer_notes(records, plan))
    plan = with_rare_answers_merged(plan, records)
    copies, _ = synthesize(records, plan, np.random.default_rng(0), no_progress)
    shares = frame_of(protect(copies, records, plan)[0]).job.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"nurse": 0.4, "clerk": 0.3, "Other (rare answers)": 0.3}, abs=0.02)


def test_a_few_rare_answers_are_noted_and_leave_the_plan_as_it_is():
    content = recipe(["race"]) | {"variables": {"race": {"role": "quasi"}}}
    records, plan = records_of(with_rare_people(), content), plan_of(content)
    assert with_rare_answers_merged(plan, records) == plan
    assert 'left out of the synthetic values: "race"' in next(rare_answer_notes(records, plan))


PLAN = """
[variables]
age = { role = "quasi" }
race = { role = "quasi" }
job = { role = "quasi" }
pressure = { role = "clinical" }

[synthesize]
copies = 3

[[analyses]]
name = "Pressure"
model = "linear"
outcome = "pressure"
predictors = ["age", "race", "job"]
"""


def test_a_run_on_defaults_names_no_rare_answer_and_loses_no_overlap_for_it(tmp_path):
    frame = people(600)[["age", "race", "pressure"]]
    frame["job"] = ["nurse", "clerk"] * 280 + [f"canary {number}" for number in range(40)]
    frame.loc[:1, "race"] = "Aleut canary"
    frame.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "plan.toml").write_text(PLAN)
    out = tmp_path / "out"
    main(
        [
            "run",
            str(tmp_path / "data.csv"),
            f"--plan={tmp_path / 'plan.toml'}",
            f"--out={out}",
            "--seed=1",
            "--workers=1",
        ]
    )
    published = b"".join(path.read_bytes() for path in (out / "candidate").rglob("*") if path.is_file())
    assert b"Other (rare answers)" in published
    assert b"canary" not in published
    report = (out / "confidential" / "report.json").read_text()
    assert "canary" not in report
    assert json.loads(report)["evidence"]["utility"]["declared"][0]["overlap"] > 0.9


def test_a_grouping_of_merged_answers_keeps_its_shares_but_no_rare_result():
    places = ["home"] * 600 + [f"place {number // 4}" for number in range(400)]
    formula = "'here' if place == 'home' else 'canary' if place == 'place 0' else "
    formula += f"'east' if place in {places[700::4]} else 'west'"
    content = recipe(["place"], method="cart") | {
        "variables": {"place": {"role": "quasi"}, "region": {"derived": formula}}
    }
    records = records_of(people(1000).assign(place=places), content)
    plan = with_rare_answers_merged(plan_of(content), records)
    copies, _ = synthesize(records, plan, np.random.default_rng(0), no_progress)
    released = pd.concat(map(frame_of, protect(copies, records, plan)))
    assert set(released.place) == {"home", "Other (rare answers)"}
    shares = released.region.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"here": 0.6, "east": 0.3, "west": 0.1}, abs=0.03)


@pytest.mark.parametrize("holders", [1, 2, 3, 4])
def test_a_number_that_a_few_people_share_is_no_donor(holders):
    values = np.array([*np.repeat(np.arange(0, 200, 10), 6), *[73] * holders], dtype=float)
    donated = donor_values(values, records_of({"x": values}).variable("x"))
    assert donated.tolist() == [*values[:-holders], *[75] * holders]
