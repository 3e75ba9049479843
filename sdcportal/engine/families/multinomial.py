"""Multinomial logistic regression: each level of the outcome against the first, as in R's nnet::multinom."""

import warnings
from functools import partial

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.families.family import MAX_NEWTON_STEPS, FitInput, ModelFamily, ModelFit, Ratio, sampled_start
from sdcportal.engine.families.logistic import MAX_UNCHECKED_LOG_ODDS, SEPARATION
from sdcportal.engine.families.newton import Derivatives, newton, weighted_gram

MAX_COEFFICIENTS = 600


def _fit(data: FitInput, fast: bool = False) -> ModelFit:
    """Our own Newton's method gives the information, and the estimates too where statsmodels cannot."""
    x, weights = data.x, data.weights / data.weights.mean()
    if (size := x.shape[1] * (len(data.levels) - 1)) > min(MAX_COEFFICIENTS, len(x) - 1):
        raise InputError(
            f'With the {len(data.levels)} levels of "{data.names["outcome"]}" it has {size:,} coefficients, which is '
            "too many. Merge some levels or use fewer predictors."
        )
    totals = np.bincount(data.y.astype(int), weights, len(data.levels))
    if not totals[0]:
        raise InputError(f'No record with a weight has the reference level of "{data.names["outcome"]}".')
    others = np.flatnonzero(totals)[1:]
    chosen = data.y == others[:, None]

    def likelihood(at: FloatArray) -> tuple[float, Derivatives]:
        eta, normaliser, chances = _chances(x, at)
        height = weights @ (np.sum(eta * chosen, axis=0) - normaliser)
        return height, lambda: ((((chosen - chances) * weights) @ x).ravel(), _information(x, weights, chances))

    start = np.zeros((len(others), x.shape[1]))
    start[:, 0] = np.log(totals[others] / totals[0])
    near = sampled_start(partial(_fit, fast=True), data, start.ravel())
    best = newton(likelihood, near if fast or np.ptp(weights) else _by_statsmodels(data, near))
    inverse = best.inverse_information / data.weights.mean()

    def influence(other: FitInput) -> FloatArray:
        residuals = ((other.y == others[:, None]) - _chances(other.x, best.at)[2]) * other.weights
        return np.hstack([other.x * each[:, None] for each in residuals]) @ inverse

    notes = (SEPARATION,) * bool(best.diverging)
    fit = ModelFit(best.at, inverse, influence, equations=data.levels[1:], unstable=best.diverging, notes=notes)
    return fit.padded(np.repeat(totals[1:] > 0, x.shape[1]))


def _chances(x: FloatArray, at: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The log odds as levels × rows, the logarithm of their normaliser, and the chances. The reference is left out."""
    eta = at.reshape(-1, x.shape[1]) @ x.T
    top = eta.max(axis=0, initial=0)
    odds = np.exp(eta - top)
    total = odds.sum(axis=0) + np.exp(-top)
    return eta, top + np.log(total), odds / total


def _information(x: FloatArray, weights: FloatArray, chances: FloatArray) -> FloatArray:
    blocks = np.empty((len(chances), x.shape[1], len(chances), x.shape[1]))
    for one, other in zip(*np.triu_indices(len(chances)), strict=True):
        block = weighted_gram(x, weights * chances[one] * ((one == other) - chances[other]))
        blocks[one, :, other], blocks[other, :, one] = block, block
    return blocks.reshape(len(chances) * x.shape[1], -1)


def _by_statsmodels(data: FitInput, start: FloatArray) -> FloatArray:
    """Its estimate, or `start` if that is extreme: it cannot say which terms are separated. It takes no weights."""
    from statsmodels.discrete.discrete_model import MNLogit

    model = MNLogit(data.y, data.x, check_rank=False, hasconst=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = model.fit(start, maxiter=MAX_NEWTON_STEPS, disp=False, skip_hessian=True).params
    except np.linalg.LinAlgError:
        return start
    return found.T.ravel() if np.abs(data.x @ found).max() <= MAX_UNCHECKED_LOG_ODDS else start


MULTINOMIAL = ModelFamily(
    name="multinomial",
    title="Multinomial regression",
    question="What makes each of several answers more likely than the first?",
    outcome="levels",
    is_regression=True,
    fit=_fit,
    fast_fit=partial(_fit, fast=True),
    ratio=Ratio(label="Odds ratio", scale="log odds against the outcome’s reference level"),
)
