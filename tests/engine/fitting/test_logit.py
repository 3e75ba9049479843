import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from sdcportal.engine.fitting.logit import draw_classes, fit_logit
from sdcportal.engine.fitting.ridge import fit_ridge, posterior_weights
from sdcportal.engine.fitting.submatrix import Submatrix

ROWS = 2000


def sample(classes, seed=1, columns=3):
    rng = np.random.default_rng(seed)
    x = np.vstack([np.ones(ROWS), rng.normal(size=(columns, ROWS))]).astype(np.float32)
    latent = 0.9 * x[1] - 0.5 * x[2] + rng.logistic(size=ROWS)
    return x, np.digitize(latent, np.linspace(-1, 2, classes - 1))


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_match_statsmodels(classes):
    x, y = sample(classes)
    expected = sm.MNLogit(y, x.T.astype(float)).fit(disp=0).predict()
    assert fit_logit(x, y, np.ones(ROWS)).probabilities(x) == pytest.approx(expected.T, abs=0.006)


def test_ordinal_probabilities_match_statsmodels():
    x, y = sample(5)
    expected = OrderedModel(y, x[1:].T.astype(float), distr="logit").fit(method="bfgs", disp=0).predict()
    assert fit_logit(x, y, np.ones(ROWS), ordered=True).probabilities(x) == pytest.approx(expected.T, abs=0.006)


def test_warm_started_draws_spread_as_the_standard_errors_say():
    x, y = sample(2)
    exact, rng = sm.Logit(y, x.T.astype(float)).fit(disp=0), np.random.default_rng(2)
    fit, draws = None, []
    for _ in range(400):
        fit = fit_logit(x, y, posterior_weights(ROWS, rng), start=fit)
        draws.append(fit.parameters[0])
    assert np.std(draws, axis=0) == pytest.approx(exact.bse, rel=0.12)
    assert np.mean(draws, axis=0) == pytest.approx(exact.params, abs=0.012)
    assert abs(np.corrcoef(np.array(draws)[1:, 1], np.array(draws)[:-1, 1])[0, 1]) < 0.15


def test_linear_fit_matches_weighted_least_squares_and_survives_a_repeated_column():
    x, y = sample(6)
    weights = posterior_weights(ROWS, np.random.default_rng(3))
    exact = sm.WLS(1e6 + y, x.T.astype(float), weights).fit()
    assert fit_ridge(x, 1e6 + y, weights) == pytest.approx(exact.params, abs=1e-3)
    repeated = np.vstack([x, x[1]])
    assert fit_ridge(repeated, 1e6 + y, weights) @ repeated == pytest.approx(exact.fittedvalues, abs=0.01)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_rare_level_stays_rare_among_many_predictors(ordered):
    x, y = sample(3, columns=40)
    y[:3] = 3
    rng, new = np.random.default_rng(4), sample(3, seed=5, columns=40)[0]
    fits = [fit_logit(x, y, posterior_weights(ROWS, rng), ordered) for _ in range(10)]
    assert np.mean([fit.probabilities(new)[3] for fit in fits]) < 0.005


def test_classes_are_drawn_in_proportion_and_never_at_no_chance():
    drawn = draw_classes(np.repeat([[0.0], [1.0], [0.0], [3.0], [0.0]], 20_000, axis=1), np.random.default_rng(6))
    assert set(drawn) == {1, 3}
    assert (drawn == 3).mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_part_of_a_matrix_is_fitted_as_its_copy_is(classes, share):
    rng = np.random.default_rng(5)
    matrix = np.vstack([np.ones(9001), rng.normal(size=(11, 9001))], dtype=np.float32)
    wanted, columns = rng.random(9001) < share, np.array([0, 7, 2, 11, 5, 6])
    rows = np.flatnonzero(wanted)
    part, copy = Submatrix(matrix, columns, rows), matrix[np.ix_(columns, rows)]
    assert (part.values == copy).all()
    y = (copy[1] + rng.logistic(size=len(rows))).argsort().argsort() * classes // len(rows)
    weights = posterior_weights(len(rows), rng)
    assert fit_logit(part, y, weights).parameters == pytest.approx(fit_logit(copy, y, weights).parameters, abs=1e-3)
