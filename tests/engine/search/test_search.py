import json

import numpy as np
import pytest

from sdcportal.cli.main import main
from sdcportal.engine.evidence.check import Check
from sdcportal.engine.evidence.search import SearchResult, Trial, Variation
from sdcportal.engine.plan.recipe import Synthesis
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.search.contenders import contenders
from sdcportal.engine.search.proposals import propose_variations
from tests.comparisons import people, plan_with
from tests.records import plan_of, records_of
from tests.small_study import PLAN, small_study


def trial(risk, utility, status="passed", **variation):
    check = Check(key="k", question="risk", title="Matches", status=status, figure="", limit="", sentence="Coarsen it.")
    recipe = Variation(title="A recipe", synthesis=Synthesis(), **variation)
    return Trial(variation=recipe, checks=(check,), risk=risk, utility=utility)


def result_of(*trials):
    return SearchResult(version=1, trials=trials)


def test_the_frontier_holds_the_recipes_that_no_other_beats_on_both():
    assert result_of(trial(0.03, 0.9), trial(0.02, 0.7), trial(0.01, 0.8), trial(0.04, 0.9)).frontier == [2, 0]


def test_the_most_useful_passing_recipe_wins_and_coarsening_is_a_last_resort():
    coarse = trial(0.01, 0.95, coarsened={"age": VariablePlan(bands=(50,))})
    assert result_of(trial(0.2, 0.99, "failed"), trial(0.01, 0.8), trial(0.03, 0.9), coarse).recommended == 2
    assert result_of(trial(0.2, 0.99, "failed"), coarse).recommended == 1


def test_where_nothing_passes_the_obstacle_is_named():
    assert "Matches: Coarsen it." in result_of(trial(0.2, 0.9, "failed")).conclusion


def screened(title, utility, status=None, **variation):
    """Without a status, it has had no full trial."""
    recipe = Variation(title=title, synthesis=Synthesis(), **variation)
    checks = trial(0, 0, status).checks if status else ()
    return Trial(variation=recipe, checks=checks, screened_utility=utility)


@pytest.mark.parametrize(
    ("first", "full_trials", "waiting"),
    [
        (screened("first", 0.9, "failed"), [], ["unknown", "best", "good", "tie", "poor", "coarse"]),
        (screened("first", 0.9, "passed"), [], ["unknown", "best", "good"]),
        (screened("first", 0.9, "passed"), [screened("best", 0.96, "failed")], ["unknown", "good"]),
        (screened("first", 0.9, "failed"), [screened("best", 0.96, "passed")], ["unknown"]),
        (screened("first", None, "passed"), [], ["unknown", "best", "good", "tie", "poor"]),
    ],
)
def test_only_a_recipe_that_passed_rules_others_out(first, full_trials, waiting):
    utilities = {"poor": 0.6, "good": 0.93, "tie": 0.902, "best": 0.96, "unknown": None}
    screens = [screened(*each) for each in utilities.items()]
    screens += [screened("coarse", 0.99, coarsened={"age": VariablePlan(bands=(50,))}), None]
    assert [each.title for each in contenders(first, [], screens, full_trials)] == waiting


def test_a_recipe_whose_risk_is_unknown_is_never_recommended():
    result = result_of(trial(0.2, 0.5, "failed"), screened("best", 0.99))
    assert (result.recommended, result.frontier) == (None, [0])


def test_only_a_variable_that_an_intruder_knows_is_tried_unsynthesised():
    plan = plan_with(policy={"intruders": {"friend": ["age", "race"]}})
    tried = propose_variations(records_of(people(100), plan), plan, trial(0.01, 0.9))
    assert {(each.synthesis.variables, each.synthesis.keep) for each in tried} == {(None, ()), (None, ("race",))}


def test_a_plan_with_nothing_to_synthesise_is_refused_before_any_trial(tmp_path, capsys):
    (tmp_path / "data.csv").write_text("a\n1\n2\n")
    (tmp_path / "plan.toml").write_text('[variables]\na = { role = "clinical" }')
    assert main(["search", f"{tmp_path}/data.csv", f"--plan={tmp_path}/plan.toml", f"--out={tmp_path}/out"]) == 2
    assert "nothing to synthesise" in capsys.readouterr().err


@pytest.fixture
def search(tmp_path):
    """A kept column gives a synthesised one away, and the intruder also knows a kept number."""
    data = small_study(400).assign(coast=lambda rows: np.where(rows["region"] == "West", "Yes", "No"))
    data.to_csv(tmp_path / "data.csv", index=False)
    plan = PLAN.replace("[variables]", '[variables]\ncoast = { role = "clinical" }').replace("m = 2", "m = 1")
    (tmp_path / "plan.toml").write_text(plan + '[policy.intruders]\nnurse = ["age", "sex", "region", "bmi"]')
    paths = [str(tmp_path / "data.csv"), "--plan", str(tmp_path / "plan.toml"), "--out", str(tmp_path / "out")]
    return lambda *options: main(["search", *paths, "--seed=1", "--workers=1", *options])


def test_the_search_mends_a_failing_recipe_and_runs_it_afresh(search, tmp_path):
    assert search() == 0
    folder = tmp_path / "out" / "confidential"
    found, report = (json.loads((folder / name).read_text()) for name in ("search.json", "report.json"))
    assert found["trials"][0]["giving_away"] == ["coast"]
    assert {"coast", "bmi"} <= set(plan_of((folder / "plan.toml").read_text()).synthesize.also_replace)
    assert any(each["screened_utility"] and not each["checks"] for each in found["trials"])
    assert report["checks"] != found["trials"][found["recommended"]]["checks"]


def test_a_search_stops_when_its_time_is_up(search, tmp_path, capsys):
    assert search("--minutes=0") == 3
    assert "The time ran out." in capsys.readouterr().out
    assert not (tmp_path / "out" / "candidate").exists()
