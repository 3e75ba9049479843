"""Imputation and synthesis make only possible people, under plans with no rule in them."""

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.high_risk.replacement import mitigate
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.risk.giveaways import find_giveaways
from sdcportal.engine.run.preflight import check_recipe
from sdcportal.engine.synthesize.stage import synthesize
from tests.engine.edit_rules.people import impossible, learnt_from, people, with_blanks
from tests.engine.impute.imputing import impute
from tests.records import frame_of, plan_of

DRAWN = ["sex", "age", "birth", "state", "region", "height", "bmi"]
NUMBERS = ("age", "birth", "death", "height", "weight", "bmi", "onset")


def synthetic(records, seed=0, **settings):
    plan = plan_of({"synthesize": {"copies": 2} | settings})
    return [frame_of(copy) for copy in synthesize(records, plan, np.random.default_rng(seed), no_progress)[0]]


@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (0, {}),
        (1, {"iterations": 1}),
        (2, {"method": "cart"}),
        (3, {"within": ["sex"]}),
        (4, {"variables": {name: {"model": "linear"} for name in NUMBERS}}),
    ],
)
def test_imputed_people_are_possible(seed, settings):
    data, plan = with_blanks(people(seed=seed), 0.15, seed), {"impute": settings}
    assert impossible(impute(data, plan, seed=seed).frames[0])
    frame = impute(learnt_from(data, plan), plan, seed=seed).frames[0]
    assert impossible(frame) == {}
    assert frame.notna().all(axis=None)


def test_totals_means_and_tick_boxes_of_one_question_stay_exact():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 5, (500, 3)), columns=["a", "b", "c"]).eval("total = a + b + c")
    data[["first", "second"]] = 2 * rng.integers(50, 80, (500, 2))
    data["mean"] = (data["first"] + data["second"]) / 2
    data[["x", "y", "z"]] = np.eye(3)[rng.integers(0, 3, 500)]
    imputed = impute(learnt_from(with_blanks(data, 0.12), "[impute]"), "[impute]").frames[0]
    drawn = synthetic(learnt_from(data), method="logit", variables=["a", "total", "first", "mean", "x", "y", "z"])
    for frame in (imputed, *drawn):
        assert frame.eval("total == a + b + c and 2 * mean == first + second and x + y + z == 1").all()
        assert frame[["a", "b", "c"]].isin(range(5)).all(axis=None)


def test_blanks_that_decide_each_other_keep_their_distribution():
    truth = people(2000)[["sex", "height", "weight", "bmi"]]
    hidden = np.arange(2000) < 800
    data = truth.assign(weight=truth.weight.mask(hidden), bmi=truth.bmi.mask(hidden))
    drawn = impute(learnt_from(data, "[impute]"), "[impute]").frames[0][hidden]
    assert drawn.bmi.mean() == pytest.approx(truth.bmi.mean(), abs=0.7)
    assert drawn.bmi.std() == pytest.approx(truth.bmi.std(), rel=0.12)


@pytest.mark.parametrize(("seed", "method"), [(0, "calibrated"), (1, "logit"), (2, "cart"), (3, "dpmpm")])
def test_synthetic_people_are_possible_and_new(seed, method):
    truth = people(400, seed)
    for frame in synthetic(learnt_from(truth), seed, method=method, variables=DRAWN):
        assert impossible(frame) == {}
        assert frame.notna().all(axis=None)
        assert truth.bmi.min() <= frame.bmi.min() <= frame.bmi.max() <= truth.bmi.max()
        assert (frame.age == truth.age).mean() < 0.3
        assert (frame.height == truth.height).mean() < 0.15


def test_suppression_still_blanks():
    frame = synthetic(learnt_from(people()), method="suppress", variables=DRAWN)[0]
    assert frame[DRAWN].isna().all(axis=None)


@pytest.mark.parametrize("method", ["calibrated", "logit", "dpmpm"])
def test_high_risk_records_stay_possible(method):
    truth = people().assign(w=10.0)
    route = {"core": ["state"], "keys": ["sex", "retired", "site"], "min_weighted_n": 500, "at_most": 0.5}
    plan = plan_of({"design": {"weight": "w"}, "synthesize": {"method": method, "high_risk": route}})
    records = learnt_from(truth, plan)
    frame = frame_of(mitigate(records, [records], plan, np.random.default_rng(0), no_progress)[0][0])
    assert impossible(frame) == {}
    assert (frame.site != truth.site).mean() > 0.1


def test_a_derived_number_keeps_to_its_range_and_its_formula():
    rng = np.random.default_rng(0)
    metres = rng.uniform(0.9, 1.9, 500).round(2)
    truth = {"m": metres, "kg": (rng.uniform(16, 30, 500) * metres**2).round(1)}
    observed, plan = truth["kg"] / metres**2, {"variables": {"bmi": {"derived": "kg / m ** 2"}}}
    recipe = plan | {"impute": {"variables": {"kg": {"model": "linear"}}}}
    holed = truth | {"kg": np.where(rng.random(500) < 0.3, np.nan, truth["kg"])}
    frames = synthetic(learnt_from(truth, plan), method="logit", variables=["m"])
    for frame in [*frames, *impute(learnt_from(holed, recipe), recipe).frames]:
        np.testing.assert_allclose(frame.bmi, frame.kg / frame.m**2)
        assert frame.bmi.between(observed.min() - 1e-9, observed.max() + 1e-9).all()


@pytest.mark.parametrize("plan", ["[impute]", "[impute]\n[variables]\nbmi = { derived = 'kg / m ** 2' }"])
def test_an_infant_who_was_only_weighed_gets_no_adults_height(plan):
    data = (
        people()[["height", "weight"]].eval("m = height / 100").rename(columns={"weight": "kg"})[["m", "kg"]].round(3)
    )
    data.loc[:19, ["m", "kg"]] = np.nan, 8
    data["bmi"] = (data.kg / data.m**2).round(1)
    frame = impute(learnt_from(data, plan), plan).frames[0]
    assert frame.bmi.min() == data.bmi.min()
    assert not (frame.kg / frame.m**2 < data.bmi.min() - 0.1).any()


def test_a_declared_rule_outranks_what_was_learnt():
    truth = people()[["sex", "site", "age"]]
    truth.loc[:29, ["sex", "site", "age"]] = None, "Ovary", 17
    plan = {"rules": ["age >= 18 or sex == 'M'"], "impute": {}}
    assert "F" not in set(impute(learnt_from(truth, plan), plan).frames[0].sex[:30])


def test_a_kept_column_that_pins_a_drawn_one_is_a_giveaway_and_is_replaced():
    """Thirteen cases are too few for a prediction to be trusted, but each draw gives their sex back."""
    small = {"sex": ["M"] * 50 + ["F"] * 50, "site": ["Prostate"] * 13 + ["Lung"] * 87}
    ratio = people()[["height", "weight"]].assign(bmi=lambda f: (f.weight / (f.height / 100) ** 2).round(2))
    for data, drawn, kept, share in ((small, "sex", "site", 0.13), (ratio, "height", "bmi", 1)):
        plan = plan_of({"synthesize": {"variables": [drawn], "replace_giveaways": True}})
        records = learnt_from(data, plan)
        (found,) = find_giveaways(Comparison(records, [records], [records], (drawn,)), False, no_progress)
        assert (found.sources[0].column, found.share) == (kept, pytest.approx(share, abs=0.02))
        assert check_recipe(records, plan).also_replaced == {kept: drawn}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_awkward_tables_are_learnt_from_and_drawn(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([2, 7, 30, 130]))
    base = rng.integers(-20, 20, rows)
    data = pd.DataFrame({"base": base, "copy": base, "huge": 1e20 * base, "tiny": 1e-20 * base, "same": 3})
    data = data.assign(sign=np.sign(base), word=[f"w{each // 4}" for each in base], exp=np.exp(base), none=np.nan)
    data = pd.concat([data[:1], with_blanks(data[1:], rng.choice([0, 0.2, 0.6]), seed)])
    completed = impute(learnt_from(data, "[impute]"), "[impute]", seed=seed).tables[0]
    frame = synthetic(completed, seed, method="logit", variables=["base", "copy", "word"])[0]
    assert frame["base"].notna().equals(frame_of(completed)["base"].notna())


def test_a_heap_survives_a_formula_that_the_file_holds_in_single_precision():
    rng = np.random.default_rng(0)
    hours = np.where(rng.random(600) < 0.3, 2000, rng.integers(600, 3400, 600))
    truth = pd.DataFrame({"hours": hours, "other": 1.0, "salaried": np.where(hours == 2000, "Yes", "No")})
    truth["root"] = np.sqrt(truth.hours).astype(np.float32).astype(float)
    records = learnt_from(truth, {"variables": {"root": {"derived": "sqrt(hours * other)"}}})
    for frame in synthetic(records, variables=["hours", "salaried"]):
        assert (frame.hours == 2000).mean() == pytest.approx((hours == 2000).mean(), abs=0.04)


@pytest.mark.parametrize("drawn", [["hours", "pay", "rate"], ["hours", "pay"]])
def test_a_factor_that_varies_little_is_drawn_and_not_solved(drawn):
    rng = np.random.default_rng(0)
    hours, rate = rng.choice(np.arange(1500, 2500, 50), 500), rng.lognormal(2, 0.6, 500)
    truth = pd.DataFrame({"hours": hours, "pay": (hours * rate).round(2), "rate": rate.round(4)})
    for frame in synthetic(learnt_from(truth), variables=drawn):
        assert frame.hours.std() == pytest.approx(hours.std(), rel=0.1)
        assert (frame.hours % 50 == 0).mean() > 0.9
        assert np.allclose(frame.pay, frame.hours * frame.rate, rtol=0.01)


@pytest.mark.parametrize("formula", ["later - earlier", "later / earlier"])
def test_a_small_change_between_large_numbers_keeps_its_spread(formula):
    rng = np.random.default_rng(0)
    earlier, noise = rng.lognormal(4.3, 0.25, 400).round(1), rng.normal(0, 1, 400)
    truth = pd.DataFrame({"earlier": earlier, "later": earlier + noise if "-" in formula else earlier * 1.01**noise})
    truth["change"] = truth.round(1).eval(formula)
    records = learnt_from(truth.round({"later": 1}), {"variables": {"change": {"derived": formula}}})
    for frame in synthetic(records, variables=["earlier", "later"]):
        assert frame.change.std() == pytest.approx(truth.change.std(), rel=0.2)
        assert frame.later.std() == pytest.approx(truth.later.std(), rel=0.1)
