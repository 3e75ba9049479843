"""What each family does with clusters, thin data and bad input, and the terms that all of them share."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import linprog

from sdcportal.engine.core.errors import InputError
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.files import validated
from tests.engine.inference.made_up import fit, people, result
from tests.records import analysed


def cohort(rows=1500, seed=0):
    frame, rng = people(rows, seed), np.random.default_rng(seed + 100)
    eta, years = frame.age / 50 - 0.4 * (frame.sex == "m"), rng.uniform(0.5, 3, rows).round(2)
    return frame.assign(
        years=years,
        visits=rng.poisson(years * np.exp(eta - 1) * rng.gamma(2, 0.5, rows)),
        grade=np.digitize(eta + rng.logistic(size=rows), [-0.5, 0.7, 2]),
        home=np.arange(rows) // 5,
        level=eta + np.repeat(rng.normal(size=rows // 5), 5) + rng.normal(size=rows),
    )


FRAME = cohort()
MODELS = [
    ("poisson", "visits", {"exposure": "years"}),
    ("negative_binomial", "visits", {"exposure": "years"}),
    ("risk_ratio", "ill", {}),
    ("ordinal", "grade", {}),
    ("multinomial", "grade", {}),
    ("quantile", "level", {"quantile": 0.3}),
    ("mixed", "level", {"cluster": "home"}),
]


@pytest.mark.parametrize(("model", "outcome", "keys"), MODELS)
def test_influence_foretells_how_the_estimates_move(model, outcome, keys):
    changed = FRAME.copy()
    changed.loc[::10, "age"] = changed.age[::10].to_numpy()[::-1]
    before, after = (fit(each, "", model, outcome, predictors=["age", "sex"], **keys) for each in (FRAME, changed))
    assert (before.influence(analysed(FRAME, "")).sum(axis=0) / before.se) == pytest.approx(0, abs=0.15)
    moved, foretold = after.estimate - before.estimate, before.influence(analysed(changed, "")).sum(axis=0)
    assert np.abs(moved / before.se).max() > 0.15
    assert ((moved - foretold) / before.se) == pytest.approx(0, abs=0.4 if model == "quantile" else 0.1)


@pytest.mark.parametrize(("model", "outcome", "keys"), MODELS[:-1])
def test_copies_of_a_row_in_one_cluster_count_as_a_weight_does(model, outcome, keys):
    frame = FRAME[:400].assign(w=lambda f: 1 + f.index % 3, id=lambda f: f.index)
    keys = keys | {"predictors": ["age", "sex"]}
    weighted = fit(frame, {"design": {"weight": "w"}}, model, outcome, **keys)
    repeated = fit(frame.loc[frame.index.repeat(frame.w)], "", model, outcome, cluster="id", **keys)
    assert repeated.estimate == pytest.approx(weighted.estimate, rel=1e-6)
    assert repeated.se == pytest.approx(weighted.se * np.sqrt(399 / 400), rel=0.1 if model == "quantile" else 1e-5)


def test_a_long_file_gets_the_exact_quantile_fit():
    frame = cohort(5000)
    x = np.column_stack([np.ones(5000), frame.age, frame.years])
    exact = -linprog(-frame.level, A_eq=x.T, b_eq=np.zeros(3), bounds=(-0.2, 0.8)).eqlin.marginals
    assert fit(frame, "", "quantile", "level", predictors=["age", "years"], quantile=0.8).estimate == pytest.approx(
        exact
    )


@pytest.mark.parametrize("model", ["poisson", "negative_binomial", "multinomial", "ordinal"])
def test_a_group_with_only_zeros_has_no_finite_estimate(model):
    fitted = fit(FRAME.assign(grade=FRAME.grade * (FRAME.race != "c")), "", model, "grade", predictors=["age", "race"])
    assert {term.split(" |")[0] for term in np.array(fitted.terms)[fitted.unstable]} == {"race: c"}
    assert fitted.notes[0].startswith("Warning")


@pytest.mark.parametrize("model", ["poisson", "negative_binomial"])
def test_several_groups_with_only_zeros_leave_the_other_estimates_as_they_are(model):
    frame, keys = FRAME.assign(visits=FRAME.visits * (FRAME.race == "a")), {"exposure": "years"}
    fitted = fit(frame, "", model, "visits", predictors=["age", "race"], **keys)
    alone = fit(frame[frame.race == "a"], "", model, "visits", predictors=["age"], **keys)
    assert list(fitted.unstable[:4]) == [False, False, True, True]
    assert (*fitted.estimate[:2], *fitted.se[:2]) == pytest.approx((*alone.estimate[:2], *alone.se[:2]), rel=1e-5)


@pytest.mark.parametrize(("model", "lacking"), [("ordinal", "grade: 1 or below"), ("multinomial", "age | grade: 1")])
def test_a_level_that_one_file_lacks_is_combined_over_the_others(model, lacking):
    pooled = result([FRAME, FRAME.replace({"grade": {1: 2}})], "", model, "grade", predictors=["age"])
    alone = result([FRAME], "", model, "grade", predictors=["age"])
    estimates = [{term.term: term.estimate for term in each.terms} for each in (pooled, alone)]
    assert list(estimates[0]) == list(estimates[1])
    assert estimates[0][lacking] == pytest.approx(estimates[1][lacking])


def test_theta_is_pooled_on_the_log_scale():
    frames = [cohort(300, seed) for seed in (1, 2)]
    each = [result([frame], "", "negative_binomial", "visits").auxiliary[0].estimate for frame in frames]
    (pooled,) = result(frames, "", "negative_binomial", "visits").auxiliary
    assert pooled.estimate == pytest.approx(np.sqrt(np.prod(each)))
    assert pooled.low * pooled.high == pytest.approx(pooled.estimate**2)


def test_counts_without_overdispersion_get_the_poisson_fit():
    fitted = result([FRAME], "", "negative_binomial", "grade", predictors=["age"])
    assert [term.estimate for term in fitted.terms] == pytest.approx(
        smf.poisson("grade ~ age", FRAME).fit(disp=0).params
    )
    assert not fitted.auxiliary


def test_records_with_no_exposure_and_no_event_add_nothing():
    frame = FRAME.assign(years=FRAME.years * ((FRAME.visits > 0) | (FRAME.index % 2)))
    both = [fit(each, "", "poisson", "visits", exposure="years") for each in (frame, frame[frame.years > 0])]
    assert (*both[0].estimate, *both[0].se) == pytest.approx((*both[1].estimate, *both[1].se))


def test_clusters_that_do_not_differ_give_the_least_squares_fit():
    frame = FRAME.assign(level=FRAME.level - FRAME.groupby("home")["level"].transform("mean"))
    fitted, plain = (
        fit(frame, "", *keys, predictors=["age"], cluster="home") for keys in [("mixed", "level"), ("linear", "level")]
    )
    assert fitted.estimate[:2] == pytest.approx(plain.estimate, rel=1e-6)
    assert list(fitted.unstable) == [False, False, True, False]


def test_a_spline_spans_the_natural_cubic_splines_and_reads_as_contrasts():
    expected = smf.ols("bp ~ 0 + cr(age, knots=(40, 55), lower_bound=30, upper_bound=70)", FRAME).fit()
    curve = expected.predict(FRAME[:4].assign(age=[30, 40, 55, 70])).to_numpy()
    fitted = fit(FRAME, "", "linear", "bp", predictors=["age"], spline={"age": [30, 40, 55, 70]})
    assert fitted.terms[1:] == ("age: 40 vs 30", "age: 55 vs 30", "age: 70 vs 30")
    assert fitted.estimate == pytest.approx([curve[0], *(curve[1:] - curve[0])])


def test_default_knots_are_round_numbers_and_the_same_in_every_file():
    pooled = result([FRAME, FRAME.assign(w=FRAME.w * 1.5)], "", "linear", "bp", predictors=["w"], spline=["w"])
    assert [term.term for term in pooled.terms[1:]] == ["w: 110 vs 50", "w: 190 vs 50", "w: 400 vs 50"]
    assert np.quantile(FRAME.w, [0.05, 0.35, 0.65, 0.95]) == pytest.approx([50, 110, 190, 400], rel=0.1)


@pytest.mark.parametrize(
    ("frame", "model", "outcome", "keys", "message"),
    [
        (FRAME.assign(visits=np.where(FRAME.index < 3, -9, 1)), "poisson", "visits", {}, '"visits" is negative in 3 '),
        (FRAME.assign(years=np.where(FRAME.index < 4, -1, 1)), *MODELS[1], '"years" is negative in 4 '),
        (FRAME.assign(years=0), *MODELS[0], f'"years" is zero despite an event in {(FRAME.visits > 0).sum():,} '),
        (FRAME, "poisson", "visits", {"exposure": "race"}, 'The exposure "race" is not a number'),
        (FRAME.assign(grade=np.resize(["Low", "Medium", "High"], 1500)), "ordinal", "grade", {}, "no stated order"),
        (FRAME.assign(grade=1), "ordinal", "grade", {}, '"grade" is the same in all 1,500 '),
        (FRAME, "multinomial", "age", {}, '"age" has 60 levels'),
        (FRAME, "linear", "bp", {"predictors": ["grade"], "log": "grade"}, '"grade" is zero or negative in 3'),
        (FRAME, "linear", "bp", {"predictors": ["ill"], "spline": "ill"}, '"ill" has too few different values'),
        (FRAME, "linear", "bp", {"predictors": ["race"], "reference": {"race": "z"}}, 'level chosen for "race"'),
        (FRAME, "mixed", "level", {}, "which rows belong together"),
        (FRAME, "mixed", "level", {"random": "w"}, "1,500 records are too few"),
    ],
)
def test_bad_input_is_named_and_counted(frame, model, outcome, keys, message):
    with pytest.raises(InputError, match=message):
        fit(frame, "", model, outcome, **keys)


def test_a_mixed_model_says_that_it_takes_no_survey_design():
    plan = {"design": {"weight": "w"}}
    with pytest.raises(InputError, match="cannot be fitted under a survey design"):
        fit(FRAME, plan, "mixed", "level", cluster="home")
    ignoring = fit(FRAME, plan, "mixed", "level", cluster="home", estimator="naive")
    assert ignoring.estimate[0] == pytest.approx(FRAME.level.mean())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "linear", "exposure": "t"}, "takes no exposure"),
        ({"model": "quantile", "quantile": 50}, "less than 1"),
        ({"model": "ordinal", "event": 1}, "has no event"),
        ({"model": "linear", "log": "z"}, '"z" is not a predictor'),
        ({"model": "linear", "spline": {"x": 1}}, "2 to 10 degrees of freedom"),
        ({"model": "mixed", "random": ["a", "b"]}, "one column of clusters"),
    ],
)
def test_keys_that_do_not_fit_the_model_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        validated(Analysis, {"name": "A", "outcome": "y", "predictors": ["x"], **keys})
