"""Logistic regression, with a check for separation (Albert and Anderson 1984)."""

from dataclasses import replace

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.families.family import (
    FitInput,
    ModelFamily,
    ModelFit,
    Ratio,
    glm_fit,
    sampled_start,
    statsmodels_glm,
)
from sdcportal.engine.families.newton import weighted_gram

MAX_ITERATIONS = 60
MAX_UNCHECKED_LOG_ODDS = 10
"""Separation drives some record's log odds far beyond this."""
SEPARATION = (
    "Warning: separation. The predictors determine the outcome exactly for some records, so the unstable terms have "
    "no finite estimate and their standard errors mean nothing. Merge rare levels or remove a predictor."
)


def fit_logistic(data: FitInput) -> ModelFit:
    """statsmodels cannot say which terms are separated, so an extreme or failed fit is checked by our own."""
    from statsmodels.genmod.families import Binomial

    x, y, weights = data.x, data.y, data.weights
    fit = statsmodels_glm(Binomial(), x, y, weights, _intercept_only(x, y, weights))
    if fit and np.abs(x @ fit.coefficients).max() <= MAX_UNCHECKED_LOG_ODDS:
        return fit
    checked = fast_logistic(data)
    return checked if checked.unstable else statsmodels_glm(Binomial(), x, y, weights, checked.coefficients) or checked


def fast_logistic(data: FitInput) -> ModelFit:
    """Newton's method with step halving. Separation shows as steps that stay long once the likelihood stops rising.

    The battery, calibration and the search make thousands of fits, and statsmodels takes about three times as long
    over each (`python -m benchmarks inference.fitters`).
    """
    from scipy.special import expit

    x, y, weights = data.x, data.y, data.weights
    coefficients, scale = sampled_start(fast_logistic, data, _intercept_only(x, y, weights)), weights.mean()
    weights, sign, eta = weights / scale, 2 * y - 1, x @ coefficients
    error = expit(-sign * eta)

    def information() -> FloatArray:
        return weighted_gram(x, weights * error * (1 - error)) + 1e-13 * np.eye(x.shape[1])

    def loss(at: FloatArray) -> float:
        return float(weights @ np.logaddexp(0, -sign * at))

    for _ in range(MAX_ITERATIONS):
        score = (weights * sign * error) @ x
        step = np.linalg.solve(information(), score)
        change = x @ step
        # A step that moves no record's log odds by more than 1 cannot overshoot, so it needs no check.
        while np.abs(change).max() > 1 and loss(eta + change) > loss(eta):
            step, change = step / 2, change / 2
        coefficients, eta = coefficients + step, eta + change
        error = expit(-sign * eta)
        if score @ step < 1e-8:
            break
    fit = glm_fit(coefficients, np.linalg.inv(information()) / scale, expit)
    return replace(fit, unstable=(step,), notes=(SEPARATION,)) if np.abs(change).max() > 0.1 else fit


def _intercept_only(x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    from scipy.special import logit

    return np.append(logit(np.average(y, weights=weights / weights.mean())), np.zeros(x.shape[1] - 1))


LOGISTIC = ModelFamily(
    name="logistic",
    is_common=True,
    title="Logistic regression",
    question="What makes a yes-or-no outcome more likely?",
    outcome="event",
    is_regression=True,
    fit=fit_logistic,
    fast_fit=fast_logistic,
    stratified_likelihood="bernoulli",
    ratio=Ratio(label="Odds ratio", scale="log odds"),
)
