import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from sdcportal.engine.evidence.utility import UtilityEvidence, utility_checks
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.utility import stage
from sdcportal.engine.utility.stage import measure_utility
from tests.comparisons import PLAN, QUASI, comparison_of, people, plan_with, scrambled
from tests.records import plan_of, records_of

PRESSURE = {"name": "Pressure", "model": "linear", "outcome": "pressure", "predictors": ["age", "sex"]}
SMOKING = {"name": "Smoking", "model": "logistic", "outcome": "smoker", "event": "Yes", "predictors": ["race"]}


def measured(frame, files, synthesized=QUASI, **parts):
    plan = plan_with(**parts)
    return measure_utility(comparison_of(frame, files, synthesized, plan), plan)


def statuses(evidence, **policy):
    return [check.status for check in utility_checks(evidence, Policy(**policy))]


@pytest.fixture(scope="module")
def ruined():
    return measured(people(), scrambled(people()), analyses=[PRESSURE, SMOKING], synthesize={"method": "cart"})


def test_lost_relations_fail_and_are_marked_as_changed_conclusions(ruined):
    assert statuses(ruined) == ["failed"] * 3
    assert [term.term for term in ruined.declared[0].changes] == ["age", "sex: M"]
    assert ruined.declared[0].overlap < 0
    assert UtilityEvidence.model_validate_json(ruined.model_dump_json()) == ruined


def test_a_limit_of_zero_asks_for_nothing(ruined):
    assert statuses(ruined, min_ci_overlap=0, min_undeclared_overlap=0) == ["passed"] * 3


def test_the_released_interval_is_reiters(ruined):
    fits = [
        sm.OLS(file.pressure, np.c_[np.ones(1500), file.age, file.sex == "M"]).fit() for file in scrambled(people())
    ]
    slopes, variances = np.transpose([(fit.params.iloc[1], fit.bse.iloc[1] ** 2) for fit in fits])
    age = ruined.declared[0].terms[1]
    se = np.sqrt(variances.mean() + slopes.var(ddof=1) / 3)
    assert (age.released.estimate, age.released.se) == pytest.approx((slopes.mean(), se))
    assert age.bias_over_se == pytest.approx(abs(slopes.mean() - age.observed.estimate) / se)


def test_the_cancors_table_gives_percentages_by_group_and_the_pooled_test(ruined):
    (table,), frame = ruined.declared[1].tables, people()
    smokers = (frame.smoker == "Yes").groupby(frame.race)
    assert [row.observed.estimate for row in table.rows] == pytest.approx(smokers.mean().tolist())
    assert [row.observed.se for row in table.rows] == pytest.approx(smokers.sem().tolist())
    assert [row.observed.share for row in table.rows] == pytest.approx((smokers.size() / 1500).tolist())
    assert table.observed_p < 0.001 < 0.05 < table.released_p
    assert table.change == "lost"


def test_a_group_with_few_events_is_withheld_with_a_companion():
    frame = people(400).assign(
        smoker=lambda f: f.smoker.where((f.race != "D") | (f.groupby("race").cumcount() < 8), "No")
    )
    assert 0 < ((frame.race == "D") & (frame.smoker == "Yes")).sum() < 5
    (table,) = measured(frame, [frame], analyses=[SMOKING]).declared[0].tables
    assert [row.label for row in table.rows if row.observed is None] == ["C", "D"]


def test_the_battery_finds_a_curve_that_main_effects_lose():
    frame = people().assign(pressure=lambda f: f.pressure + (f.age - 50) ** 2 / 20)
    file = frame.assign(age=frame.groupby(frame.age >= 50).age.transform(lambda ages: ages.to_numpy()[::-1]))
    worst = min(measured(frame, [file]).battery, key=lambda analysis: analysis.overlap)
    assert worst.name.startswith("pressure on age, age²")


def test_the_heat_map_finds_the_broken_relations(ruined):
    ratios = pd.DataFrame(ruined.two_way.ratios, ruined.two_way.rows, ruined.two_way.columns)
    assert ratios.loc["age", "pressure"] > 5 > 2.5 > ratios.loc["age", "site"]


def test_the_battery_can_fail_with_nothing_declared():
    assert statuses(measured(people(), scrambled(people(), copies=1))) == ["failed"]


@pytest.mark.parametrize("rows", [3, 12, 60, 400])
def test_an_unprotected_file_of_any_size_passes(rows):
    frame = people(rows)
    evidence = measured(frame, [frame], synthesized=())
    assert statuses(evidence, min_undeclared_overlap=1) == ["passed"]


@pytest.mark.parametrize("seed", range(4))
def test_a_right_model_passes_on_a_small_file(seed):
    frame = people(60, seed).assign(pressure=lambda f: f.pressure.to_numpy()[::-1])[["age", "sex", "pressure"]]
    plan = plan_of({"variables": {"age": {"role": "quasi"}, "sex": {"role": "quasi"}}})
    comparison = comparison_of(frame, scrambled(frame, ("age", "sex"), copies=5), ("age", "sex"), plan)
    assert statuses(measure_utility(comparison, plan)) == ["passed"]


def test_the_battery_is_the_same_for_every_recipe_and_order_and_covers_what_is_synthesised():
    frame = people(600).assign(**{f"x{at}": np.random.default_rng(at).normal(size=600) for at in range(40)})
    first = measured(frame, scrambled(frame, copies=1))
    covered = " ".join(analysis.name for analysis in first.battery) + " "
    extra = next(f"x{at}" for at in range(10, 40) if f"x{at}" not in covered)
    turned = frame.iloc[::-1, ::-1]
    second = measured(turned, scrambled(turned, ("sex", extra), copies=1), ("sex", extra))
    assert [each.name for each in second.battery] == [each.name for each in first.battery]
    assert [each.name.split()[0] for each in second.supplement] == [extra]
    assert all("sex" in each.name or extra in each.name for each in second.undeclared)
    assert all(shape in covered for shape in ("²", "×", "among"))


def test_the_scan_finds_the_subgroup_whose_pattern_was_erased():
    frame = people(3000).assign(pressure=lambda f: f.pressure + 25 * ((f.site == "west") & (f.sex == "M")))
    file = frame.where(frame.site != "west", scrambled(frame, copies=1)[0], axis=0)
    assert measured(frame, [file]).subgroups[0].description == "site: west"


def test_a_calibrated_analysis_is_marked():
    frame = people(200)
    untouched = {"name": "Mean", "model": "mean", "outcome": "pressure"}
    evidence = measured(frame, [frame], analyses=[PRESSURE, untouched], synthesize={})
    assert [analysis.calibrated for analysis in evidence.declared] == [True, False]
    assert "tuned to this analysis" in utility_checks(evidence, Policy())[0].sentence
    recipe = {"high_risk": {"core": ["race"], "keys": ["sex"]}}
    margin = {"name": "Men", "model": "prevalence", "outcome": "sex"}
    evidence = measured(frame, [frame], analyses=[PRESSURE, margin], synthesize=recipe)
    assert [analysis.calibrated for analysis in evidence.declared] == [False, True]


def test_an_analysis_that_the_files_cannot_bear_fails_and_one_that_nothing_can_is_unmeasured():
    frame = people(200)
    empty = PRESSURE | {"name": "Empty", "subset": "age > 200"}
    assert statuses(measured(frame, [frame.assign(sex="F")], analyses=[PRESSURE, empty]))[:2] == [
        "failed",
        "unmeasured",
    ]


def test_a_rare_answer_and_its_records_values_are_not_shown():
    frame = people(400)
    frame.loc[:1, ["race", "pressure"]] = "CANARY", 987654
    by_race = {"name": "By race", "model": "mean", "outcome": "pressure", "by": "race"}
    evidence = measured(frame, [frame], analyses=[by_race, PRESSURE | {"predictors": ["race"]}])
    assert "CANARY" not in evidence.model_dump_json()
    assert "987654" not in evidence.model_dump_json()
    race = next(each for each in evidence.distributions if each.variable == "race")
    assert race.observed.count(None) == 2


def test_protected_variables_are_analysed_as_released():
    plan = plan_of({"variables": PLAN["variables"] | {"age": {"role": "quasi", "bands": [40, 60]}}})
    original = records_of(people(400), plan)
    coarse = protect([original], original, plan)
    evidence = measure_utility(Comparison(original, coarse, coarse, QUASI), plan)
    assert "age: 40 to 59" in {term.term for analysis in evidence.battery for term in analysis.terms}
    assert all((each.overlap_coarsened_alike or each.overlap) == 1 for each in evidence.undeclared)
    unprotected = measure_utility(Comparison(original, [original], [original], QUASI), plan)
    outcomes = [[analysis.name.split()[0] for analysis in each.battery] for each in (evidence, unprotected)]
    assert outcomes[0] == outcomes[1]


def test_a_large_file_is_judged_on_all_of_its_records(monkeypatch):
    monkeypatch.setattr(stage, "MAX_RECORDS", 300)
    evidence = measured(people(), [people()], analyses=[PRESSURE])
    assert (evidence.declared[0].records, evidence.battery[0].records, evidence.sampled_records) == (1500, 1500, 300)


def test_the_battery_never_models_a_number_on_those_that_determine_it():
    school = np.random.default_rng(2).integers(6, 20, 1500)
    frame = people().assign(school=school, since_school=lambda f: f.age - school - 6)
    used = [set(re.findall(r"\w+", each.name)) for each in measured(frame, scrambled(frame)).battery]
    assert any({"age", "since_school"} <= names for names in used)
    assert not any({"age", "school", "since_school"} <= names for names in used)
