"""Poisson regression with an exposure, and the log-linear fit that the other families of counts build on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.families.family import FitInput, ModelFamily, ModelFit, Ratio, statsmodels_glm
from sdcportal.engine.families.newton import Derivatives, newton, weighted_gram

MAX_UNCHECKED_LOG_RATIO = 10
"""A group with no events drives its log rate further than this below the others'."""
MAX_DISPERSION = 2
_NO_EVENTS = (
    "Warning: some group has no events at all, so the unstable terms have no finite estimate and their standard "
    "errors mean nothing. Merge rare levels or remove a predictor."
)
_OVERDISPERSED = (
    "Warning: the counts vary much more than a Poisson model allows, so its standard errors are too small. "
    "Use a negative binomial model."
)
_RISK_RATIOS = "The outcome is a yes or no, so the ratios are of risks, with robust standard errors."

LogLinear = Callable[[FitInput, float, FloatArray], ModelFit]
"""Takes the data, α and a start. The variance is μ + α μ², so α is 0 for Poisson counts."""


def expected_counts(data: FitInput, coefficients: FloatArray) -> FloatArray:
    rates = np.exp(data.x @ coefficients)
    return rates if data.exposure is None else rates * data.exposure


def with_exposure(data: FitInput) -> FitInput:
    """The records that were at risk, once the counts and the exposure are checked."""
    data.refuse("outcome", data.y < 0, "is negative", "A count cannot be negative. Check its missing codes.")
    if not data.weights @ data.y:
        raise InputError(f'The outcome "{data.names["outcome"]}" is zero in all of its records.')
    if data.exposure is None:
        return data
    data.refuse("exposure", data.exposure < 0, "is negative", "Give the time at risk itself, not its logarithm.")
    unexposed = data.exposure == 0
    data.refuse("exposure", unexposed & (data.y > 0), "is zero despite an event", "Correct or leave out those records.")
    return data.take(~unexposed) if unexposed.any() else data


def constant_rate(data: FitInput) -> FloatArray:
    start = np.zeros(data.x.shape[1])
    start[0] = np.log(data.weights @ data.y / (data.weights @ expected_counts(data, start)))
    return start


def by_statsmodels(data: FitInput, alpha: float, start: FloatArray) -> ModelFit:
    """statsmodels cannot say which terms diverge, so an extreme or failed fit is left to our own."""
    from statsmodels.genmod.families import NegativeBinomial, Poisson

    family = NegativeBinomial(alpha=alpha) if alpha else Poisson()
    fit = statsmodels_glm(family, data.x, data.y, data.weights, start, data.exposure)
    if fit is None or (data.x[:, 1:] @ fit.coefficients[1:]).min() < -MAX_UNCHECKED_LOG_RATIO:
        return by_newton(data, alpha, start)
    return _log_linear_fit(data, fit.coefficients, fit.covariance, alpha)


def by_newton(data: FitInput, alpha: float, start: FloatArray) -> ModelFit:
    """For the inner loops (`python -m benchmarks inference.fitters`). The covariance is Fisher's, as in R's glm."""
    x, y, weights = data.x, data.y, data.weights / data.weights.mean()

    def likelihood(at: FloatArray) -> tuple[float, Derivatives]:
        mean = expected_counts(data, at)
        excess = 1 + alpha * mean
        height = weights @ (y * (x @ at) - ((y + 1 / alpha) * np.log1p(alpha * mean) if alpha else mean))
        return height, lambda: (
            (weights * (y - mean) / excess) @ x,
            weighted_gram(x, weights * mean * (1 + alpha * y) / excess**2),
        )

    best = newton(likelihood, start)
    mean = expected_counts(data, best.at)
    information = weighted_gram(x, weights * mean / (1 + alpha * mean)) + 1e-13 * np.eye(len(start))
    fit = _log_linear_fit(data, best.at, np.linalg.inv(information) / data.weights.mean(), alpha)
    return replace(fit, unstable=best.diverging, notes=(_NO_EVENTS,) * bool(best.diverging))


def _log_linear_fit(
    fitted: FitInput, coefficients: FloatArray, inverse_information: FloatArray, alpha: float
) -> ModelFit:
    def influence(data: FitInput) -> FloatArray:
        mean = expected_counts(data, coefficients)
        return (data.x * (data.weights * (data.y - mean) / (1 + alpha * mean))[:, None]) @ inverse_information

    return ModelFit(coefficients, inverse_information, influence, support=int(np.count_nonzero(fitted.y)))


def _fit_risks(solver: LogLinear, data: FitInput) -> ModelFit:
    """The Poisson fit with a sandwich variance (Zou 2004), which unlike a log-binomial fit always converges."""
    fit = solver(data, 0, constant_rate(with_exposure(data)))
    influence = fit.influence(data)
    return replace(fit, covariance=influence.T @ influence)


def _fit_counts(solver: LogLinear, data: FitInput) -> ModelFit:
    if data.exposure is None and np.isin(data.y, (0, 1)).all():
        fit = _fit_risks(solver, data)
        return replace(fit, notes=(*fit.notes, _RISK_RATIOS))
    data = with_exposure(data)
    fit = solver(data, 0, constant_rate(data))
    # A sandwich variance, as under clusters or weights, does not rely on the Poisson one.
    if data.clusters is None and np.ptp(data.weights) == 0 and data.y.max() > 1 and not fit.unstable:
        mean = expected_counts(data, fit.coefficients)
        if np.sum((data.y - mean) ** 2 / mean) > MAX_DISPERSION * (len(mean) - data.x.shape[1]):
            return replace(fit, notes=(_OVERDISPERSED,))
    return fit


RISK_RATIO = ModelFamily(
    name="risk_ratio",
    title="Risk ratio regression",
    question="How many times as likely is a yes-or-no outcome?",
    outcome="event",
    is_regression=True,
    fit=partial(_fit_risks, by_statsmodels),
    fast_fit=partial(_fit_risks, by_newton),
    ratio=Ratio(label="Risk ratio", scale="log risks"),
)

POISSON = ModelFamily(
    name="poisson",
    title="Poisson regression",
    question="What goes with a higher count, or rate of events?",
    outcome="count",
    is_regression=True,
    fit=partial(_fit_counts, by_statsmodels),
    fast_fit=partial(_fit_counts, by_newton),
    keys=("exposure",),
    for_event=RISK_RATIO,
    ratio=Ratio(label="Rate ratio", scale="log rates"),
)
