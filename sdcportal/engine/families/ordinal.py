"""The proportional odds model (McCullagh 1980), signed as R's polr: logit P(Y ≤ k) = threshold k − x β.

The fit is our own. statsmodels' OrderedModel takes no weights, and is slower than R (`python -m benchmarks families`).
"""

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.families.family import FitInput, ModelFamily, ModelFit, Parameter, Ratio
from sdcportal.engine.families.logistic import SEPARATION
from sdcportal.engine.families.newton import Derivatives, newton, weighted_gram


class _Rows:
    """Each row's chance lies between a lower and an upper cumulative probability."""

    def __init__(self, x: FloatArray, level: IntArray, at: FloatArray) -> None:
        from scipy.special import expit

        self.x, self.level, self.cuts = x, level, len(at) - x.shape[1]
        eta, limits = x @ at[: x.shape[1]], np.concatenate([[-np.inf], at[x.shape[1] :], [np.inf]])
        self.low, self.high = expit(limits[level] - eta), expit(limits[level + 1] - eta)
        above_high = expit(eta - limits[level + 1])
        above_low = expit(eta - limits[level])
        # As a product, the difference keeps its precision in both tails.
        self.chance = self.high * above_low * -np.expm1(-np.diff(limits))[level]
        self.lower = self.low * above_low / self.chance
        self.upper = self.high * above_high / self.chance

    def scores(self) -> FloatArray:
        thresholds, rows = np.zeros((len(self.x), self.cuts + 2)), np.arange(len(self.x))
        thresholds[rows, self.level], thresholds[rows, self.level + 1] = -self.lower, self.upper
        return np.hstack([self.x * (self.lower - self.upper)[:, None], thresholds[:, 1:-1]])

    def derivatives(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        def by_level(values: FloatArray) -> FloatArray:
            return np.bincount(self.level, weights * values, self.cuts + 1).astype(float)

        x, lower, upper = self.x, self.lower, self.upper
        score = np.append((weights * (lower - upper)) @ x, by_level(upper)[:-1] - by_level(lower)[1:])
        # Minus the second derivatives of a row's log chance, by its lower limit, by its upper, and by both.
        low, high = lower * (lower + 1 - 2 * self.low), upper * (upper - 1 + 2 * self.high)
        both = -lower * upper
        slopes = weighted_gram(x, weights * (low + high + 2 * both))
        by_upper, by_lower = high + both, low + both
        cross = [-by_level(column * by_upper)[:-1] - by_level(column * by_lower)[1:] for column in x.T]
        beside, mixed = by_level(both)[1:-1], np.reshape(cross, (-1, self.cuts))
        thresholds = np.diag(by_level(high)[:-1] + by_level(low)[1:]) + np.diag(beside, 1) + np.diag(beside, -1)
        return score, np.block([[slopes, mixed], [mixed.T, thresholds]])


def _fit(data: FitInput) -> ModelFit:
    """A level that this file lacks has no threshold above it, or none below it if it is the last."""
    from scipy.special import logit

    weights, columns = data.weights / data.weights.mean(), data.x.shape[1]
    totals = np.bincount(data.y.astype(int), weights, len(data.levels))
    held = np.flatnonzero(totals)

    def rows_at(some: FitInput, at: FloatArray) -> _Rows:
        return _Rows(some.x, np.searchsorted(held[:-1], some.y), at)

    level = np.searchsorted(held[:-1], data.y)

    def likelihood(at: FloatArray) -> tuple[float, Derivatives]:
        rows = _Rows(data.x, level, at)
        return weights @ np.log(rows.chance), lambda: rows.derivatives(weights)

    best = newton(likelihood, np.append(np.zeros(columns), logit(totals[held].cumsum()[:-1] / totals.sum())))
    inverse = best.inverse_information / data.weights.mean()
    counts = np.bincount(data.y.astype(int), minlength=len(data.levels))
    fit = ModelFit(
        best.at,
        inverse,
        lambda other: (rows_at(other, best.at).scores() * other.weights[:, None]) @ inverse,
        extras=tuple(
            Parameter(f"{name} or below", "threshold", support=int(counts[at : at + 2].min()))
            for at, name in enumerate(data.levels[:-1])
        ),
        unstable=best.diverging,
        notes=(SEPARATION,) * bool(best.diverging),
    )
    return fit.padded(np.append(np.ones(columns, dtype=bool), np.isin(np.arange(len(counts) - 1), held[:-1])))


ORDINAL = ModelFamily(
    name="ordinal",
    title="Ordinal regression",
    question="What goes with a higher answer on an ordered scale?",
    outcome="levels",
    is_regression=True,
    fit=_fit,
    has_intercept=False,
    ratio=Ratio(label="Odds ratio", scale="log odds of a higher answer"),
)
