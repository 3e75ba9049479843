import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from sdcportal.engine.fitting.statistics import pairwise_correlations
from sdcportal.engine.impute.diagnostics import convergence
from tests.engine.impute.imputing import hidden, impute
from tests.generated_cancors import generated_cancors


def test_r_hat_matches_a_worked_example():
    """Halves (1, 3), (2, 4), (5, 7), (6, 8): W = 2, B/n = 17/3, so R-hat² = (W/2 + 17/3) / W."""
    assert convergence(np.array([[1.0, 3, 2, 4], [5, 7, 6, 8]]))[0] == pytest.approx(np.sqrt(10 / 3))


def test_noise_seldom_raises_an_alarm_but_drift_and_stuck_chains_do():
    noise = np.random.default_rng(1).normal(size=(1000, 5, 5))
    assert sum(convergence(traces)[1] == "unsettled" for traces in noise) <= 4
    assert convergence(noise[0] + 10 * np.arange(5)[:, None])[1] == "unsettled"
    assert convergence(np.random.default_rng(2).normal(size=(5, 40)) + np.arange(40) / 2)[1] == "unsettled"
    assert convergence(noise[0, :, :3]) == (None, "unmeasured")


def test_pairwise_correlations_match_pandas():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(1e6 + rng.normal(size=(5000, 4)).cumsum(axis=1)).apply(hidden, args=(0.3, rng))
    assert pairwise_correlations(list(frame.to_numpy().T))[0] == pytest.approx(frame.corr().to_numpy())


def test_the_instrument_table_keeps_skips_apart_from_non_response():
    data = {
        "form": ["long"] * 40 + ["short"] * 20,
        "gate": ["yes", "no"] * 30,
        "follow": [np.nan] * 20 + [1, np.nan, 2, np.nan] * 5 + [np.nan] * 20,
    }
    plan = """
    design = { instrument = "form" }
    variables.follow = { asked_when = "gate == 'yes'", not_on = ["short"] }
    """
    evidence = impute(data, plan).evidence()
    long, short = evidence.instruments
    assert (long.variables, long.records, long.skips.mean, long.non_response.high) == (2, 40, 0.25, 0.25)
    assert (short.variables, short.records, short.skips.high) == (1, 20, 0)
    (follow,) = evidence.variables
    assert (follow.skipped, follow.non_response, follow.off_instrument, follow.imputed) == (20, 10, 20, 10)


@pytest.fixture(scope="module")
def selective():
    rng = np.random.default_rng(4)
    x, z = rng.normal(size=(2, 4000))
    y = 2 + x + z + 0.5 * rng.normal(size=4000)
    data = pd.DataFrame({"x": x, "y": hidden(y, 1 / (1 + np.exp(0.5 - x)), rng), "z": hidden(z, 0.1, rng)})
    data["g"] = hidden(np.where(np.arange(4000) < 3, "rare", rng.choice(["a", "b"], 4000)), 0.1, rng)
    analyses = [
        {"name": "Mean", "model": "mean", "outcome": "y"},
        {"name": "Slopes", "model": "linear", "outcome": "x", "predictors": ["z", "g"]},
    ]
    return data, y, impute(data, {"analyses": analyses}, m=5).evidence()


def test_weighting_and_imputation_remove_the_bias_of_complete_cases(selective):
    data, y, evidence = selective
    complete, indicators, weighted, imputed = (each.terms[0] for each in evidence.analyses[0].approaches)
    assert complete.estimate == indicators.estimate == pytest.approx(data["y"].mean())
    assert y.mean() - complete.estimate > 0.25
    assert [weighted.estimate, imputed.estimate] == pytest.approx([y.mean()] * 2, abs=0.06)
    assert 0 < imputed.fmi < 0.5


def test_non_response_weights_multiply_those_of_a_stratified_sample():
    rng = np.random.default_rng(5)
    x, stratum = rng.normal(size=3000), np.repeat(["few", "many"], 1500)
    y = x + 3 * (stratum == "many") + 0.5 * rng.normal(size=3000)
    data = {"x": x, "stratum": stratum, "y": hidden(y, 1 / (1 + np.exp(0.5 - x)), rng)}
    plan = {"design": {"sampling": {"stratum": "stratum", "sizes": {"few": 2000, "many": 18000}}}}
    plan["analyses"] = [{"name": "Mean", "model": "mean", "outcome": "y"}]
    complete, _, weighted, imputed = (
        each.terms[0] for each in impute(data, plan, m=3).evidence().analyses[0].approaches
    )
    truth = np.average(y, weights=np.where(stratum == "many", 9, 1))
    assert truth - complete.estimate > 0.25
    assert [weighted.estimate, imputed.estimate] == pytest.approx([truth] * 2, abs=0.08)


def test_missingness_indicators_match_statsmodels_and_a_rare_level_is_not_shown(selective):
    data, _, evidence = selective
    levels = pd.get_dummies(data["g"].fillna("none")).iloc[:, 1:]
    x = np.column_stack([np.ones(4000), data["z"].fillna(data["z"].mean()), levels, data["z"].isna()]).astype(float)
    result = evidence.analyses[1].approaches[1]
    assert result.rows == 4000
    assert [term.estimate for term in result.terms] == pytest.approx(sm.OLS(data["x"], x).fit().params[:3].tolist())
    assert "rare" not in evidence.model_dump_json()


def test_the_variable_that_shifts_ranks_first(selective):
    data, y, evidence = selective
    first, *others = evidence.variables
    assert first.name == "y"
    assert first.shift.in_sd == pytest.approx((y.mean() - data["y"].mean()) / data["y"].std(), abs=0.03)
    assert any("mean moves" in concern for concern in first.concerns)
    # Where y and z are both missing their chains mix slowly, which one seed in twelve reports.
    assert {concern for variable in others for concern in variable.concerns} <= {"Its chains have not settled."}
    assert min(first.distribution.observed) * data["y"].count() >= 4.5


def test_a_few_imputed_cells_show_no_count_trace_or_distribution():
    y = np.concatenate([np.full(3, np.nan), np.arange(57.0)])
    (variable,) = impute({"x": np.arange(60), "y": y}, m=2).evidence().variables
    assert (variable.imputed, variable.traces, variable.distribution, variable.shift) == (None, (), None, None)


def test_the_generated_study_has_the_shape_of_cancors():
    study = generated_cancors(people=1000)
    assert study.frame.shape == (1000, 535)
    assert study.frame["instrument"].nunique() == 4
    assert study.truth.isna().mean(axis=None) == pytest.approx(0.5, abs=0.02)
