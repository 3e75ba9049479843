import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.risk.giveaways import find_giveaways
from sdcportal.engine.risk.measures.registry import risk_checks
from sdcportal.engine.risk.stage import measure_risk
from tests.comparisons import PLAN, QUASI, coded_alike, comparison_of, people, plan_with, scrambled
from tests.records import plan_of
from tests.reference import shared_frame


def worst(frame, plan=PLAN):
    return find_giveaways(comparison_of(frame, scrambled(frame, copies=1), plan=plan), False, no_progress)[0]


def uniform(frame):
    return np.random.default_rng(3).random(len(frame))


@pytest.mark.parametrize(
    ("clue", "variable", "through", "share"),
    [
        (lambda f: f.race.where(uniform(f) < 0.5), "race", "values", 0.5),
        (lambda f: f.age * 12 + (uniform(f) * 12).astype(int), "age", "values", 1),
        (lambda f: f.age + uniform(f), "age", "values", 1),
        (lambda f: pd.Series(uniform(f) * 5).round().where(f.sex == "F"), "sex", "skips", 1),
        (lambda f: (f.race == "B") * 1, "race", "values", 0.25),
    ],
    ids=["half a copy", "months", "exact age", "follow-up", "indicator"],
)
def test_a_column_that_gives_a_variable_away_is_named(clue, variable, through, share):
    found = worst(people().assign(clue=clue))
    assert (found.variable, found.sources[0].column, found.sources[0].through) == (variable, "clue", through)
    assert found.share == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_measurement_that_is_decisive_only_in_its_tail_is_found_among_weaker_ones(seed):
    frame, rng = people(3000, seed), np.random.default_rng(seed + 10)
    male = (frame.sex == "M").to_numpy()
    hormone = np.round(np.where(male & (rng.random(3000) < 0.5), 400, 30) * rng.lognormal(0, 0.3, 3000), 2)
    sizes = {f"size_{number}": np.round(rng.normal(1.4 * male, 1), 2) for number in range(3)}
    found = worst(frame.assign(hormone=hormone, **sizes))
    assert (found.variable, found.sources[0].column) == ("sex", "hormone")
    assert found.share > 0.2


def test_weights_shared_within_a_sex_give_it_away():
    frame = people().assign(w=lambda f: 1000 + 2 * (uniform(f) * 200).astype(int) + (f.sex == "F"))
    found = worst(frame, PLAN | {"design": {"weight": "w"}})
    assert (found.variable, found.sources[0].through) == ("sex", "weight")
    assert found.share > 0.9


def test_a_design_column_gets_a_remedy_that_the_plan_allows():
    frame, plan = people().assign(stratum=lambda f: f.sex + f.site), plan_with(design={"strata": "stratum"})
    evidence, _ = measure_risk(comparison_of(frame, scrambled(frame, copies=1), plan=plan), plan)
    sentence = risk_checks(evidence, plan.policy)[-1].sentence
    assert 'Withhold "sex", or release "sex" unchanged, or take "stratum" out of the design' in sentence
    assert 'Withhold "stratum"' not in sentence


def test_a_sum_of_two_columns_gives_age_away():
    frame = people().assign(
        years_ill=lambda f: (uniform(f) * 20).astype(int), age_at_onset=lambda f: f.age - f.years_ill
    )
    found = worst(frame)
    assert (found.variable, found.sources[0].column, found.share) == ("age", "age_at_onset", 1)


def test_two_categories_together_give_sex_away():
    frame = people().assign(form=lambda f: np.where((f.sex == "F") == (f.site == "north"), "x", "y"))
    found = worst(frame)
    assert (found.variable, found.sources[0].through) == ("sex", "combination")
    assert found.share > 0.95


def test_a_giveaway_is_found_in_a_tiny_file():
    assert worst(people(60).assign(title=lambda f: f.sex + "x")).share == 1


def test_imputed_cells_do_not_blur_a_giveaway():
    frame = people().assign(clue=lambda f: f.race.where(uniform(f) < 0.3))
    completed = frame.assign(clue=frame.clue.fillna(frame.race.shift(1, fill_value="A")))
    original, observed, file = coded_alike([frame, completed, *scrambled(completed, copies=1)])
    assert find_giveaways(Comparison(original, [observed], [file], QUASI), False, no_progress)[0].share > 0.27


@pytest.mark.parametrize(("rows", "commonest"), [(60, 0.5), (1000, 0.97), (1000, 0.995)])
def test_neither_chance_nor_a_lopsided_margin_flags_a_column(rows, commonest):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({f"x{at}": rng.integers(0, 2 + at, rows) for at in range(150)})
    frame = people(rows).assign(sex=np.where(rng.random(rows) < commonest, "F", "M")).join(noise)
    assert worst(frame).share == 0


def test_when_few_cells_are_replaced_the_share_is_of_those():
    frame = people().assign(clue=lambda f: f.race.where(f.index < 100))
    file = frame.assign(race=frame.race.where(frame.index >= 50))
    assert find_giveaways(comparison_of(frame, [file], ("race",)), True, no_progress)[0].share > 0.8


@pytest.mark.reference
@pytest.mark.filterwarnings("ignore::pandas.errors.DtypeWarning")
@pytest.mark.parametrize(
    ("kept", "variable"), [("Race3", "Race1"), ("AgeMonths", "Age"), ("nPregnancies", "Gender"), ("WTINT2YR", "Gender")]
)
def test_nhanes_giveaways_fail_the_default_policy(kept, variable):
    frame = shared_frame("data/nhanes.csv.gz")[[variable, kept, "BMI", "SurveyYr"]]
    plan = plan_of({"variables": {variable: {"role": "quasi"}}})
    evidence, _ = measure_risk(comparison_of(frame, scrambled(frame, [variable], 1), [variable], plan), plan)
    check = risk_checks(evidence, plan.policy)[-1]
    assert check.status == "failed"
    assert f'Withhold "{kept}", or synthesise it too.' in check.sentence


@pytest.mark.parametrize("codes", [{"missing_codes": [97, 98]}, {"skip_codes": [97], "missing_codes": [98]}])
def test_the_reason_why_a_cell_is_empty_gives_sex_away(codes):
    frame = people()
    frame["x"] = np.where(uniform(frame) < 0.5, 1, np.where(frame.sex == "M", 97, 98))
    found = worst(frame, {"variables": PLAN["variables"] | {"x": codes}})
    assert (found.variable, found.sources[0].through, found.share) == ("sex", "skips", (frame.x > 1).mean())


@pytest.mark.parametrize(("rule", "share"), [(None, 1), ("sex == 'F'", 0)])
def test_a_synthesised_column_gives_sex_away_by_its_empty_cells_unless_they_follow_a_rule(rule, share):
    frame = people()
    (copy,) = scrambled(frame, copies=1)
    copy["births"] = np.where((copy if rule else frame).sex == "F", 2, np.nan)
    frame["births"] = np.where(frame.sex == "F", 2, np.nan)
    plan = plan_with(variables=PLAN["variables"] | {"births": {"asked_when": rule}})
    evidence, _ = measure_risk(comparison_of(frame, [copy], (*QUASI, "births"), plan), plan)
    assert evidence.giveaways[0].share == share
    assert ("Give each its skip rule" in risk_checks(evidence, plan.policy)[-1].sentence) == (rule is None)
