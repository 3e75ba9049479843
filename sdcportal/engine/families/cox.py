"""Cox regression with Efron's (1977) ties, strata, delayed entry and weights.

statsmodels' PHReg takes no weights, and is about twice as slow as R
(`python -m benchmarks survival.libraries`), so the partial likelihood is maximised here.
"""

from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.families.family import FitInput, ModelFamily, ModelFit, Ratio
from sdcportal.engine.families.newton import Derivatives, newton
from sdcportal.engine.families.risk_sets import EventTimes, RiskSets

RIDGE_PER_EVENT = 1e-11
"""Added to the information, so that a direction in which the likelihood is flat has a huge but finite variance."""
_INFINITE = (
    "Warning: the unstable terms have no finite estimate, so their standard errors mean nothing. A level may have no "
    "events, or be the same throughout each stratum. Merge rare levels or remove a predictor."
)


@dataclass(frozen=True)
class _Hazards:
    """Efron's rule takes d tied events in d turns, with a further 1/d of each of them out of the risk set each turn."""

    log_likelihood: float
    hazard: FloatArray
    """For each event: the baseline hazard of its turn."""
    means: FloatArray
    """For each event: the mean of x over the risk set of its turn."""
    risk: FloatArray
    """For each row: its weight times its relative hazard."""
    offset: float
    """Taken from the linear predictor, so that the relative hazards cannot overflow."""


class _PartialLikelihood:
    def __init__(self, x: FloatArray, weights: FloatArray, sets: RiskSets) -> None:
        self._x, self._weights, self._sets = x, weights, sets
        rows = np.flatnonzero(sets.event)
        self._rows = rows[np.argsort(sets.last[rows], kind="stable")]
        self._time = sets.last[self._rows] - 1
        self._ties = np.bincount(self._time)
        self._starts = self._ties.cumsum() - self._ties
        self._share = (np.arange(len(rows)) - self._starts[self._time]) / self._ties[self._time]
        self._mean_weight = (self._by_time(weights[self._rows]) / self._ties)[self._time]
        self.ridge = RIDGE_PER_EVENT * len(rows)

    def __call__(self, coefficients: FloatArray) -> tuple[float, Derivatives]:
        at = self.hazards(coefficients)
        return at.log_likelihood, lambda: self._derivatives(at)

    def hazards(self, coefficients: FloatArray) -> _Hazards:
        eta = self._x @ coefficients
        offset = float(eta.max())
        risk = self._weights * np.exp(eta - offset)
        total = np.maximum(self._in_turns(risk), 1e-300)
        likelihood = self._weights[self._rows] @ (eta[self._rows] - offset) - self._mean_weight @ np.log(total)
        means = self._in_turns(self._x * risk[:, None]) / total[:, None]
        return _Hazards(float(likelihood), self._mean_weight / total, means, risk, offset)

    def _derivatives(self, at: _Hazards) -> tuple[FloatArray, FloatArray]:
        expected = at.risk * self._accumulated(self._sets, at.hazard)
        score = (self._weights * self._sets.event - expected) @ self._x
        information = (self._x.T * expected) @ self._x - (at.means.T * self._mean_weight) @ at.means
        return score, information + self.ridge * np.eye(len(score))

    def score_residuals(self, at: _Hazards, x: FloatArray, eta: FloatArray, sets: RiskSets) -> FloatArray:
        """Of any rows, against this fit's baseline hazard and risk sets (Lin and Wei 1989)."""
        observed = x * sets.event[:, None] - sets.at_end(sets.event, self._by_time(at.means) / self._ties[:, None])
        expected = x * self._accumulated(sets, at.hazard)[:, None]
        expected -= self._accumulated(sets, at.means * at.hazard[:, None])
        return observed - np.exp(np.minimum(eta - at.offset, 50))[:, None] * expected

    def _by_time(self, values: FloatArray) -> FloatArray:
        return values if len(self._ties) == len(self._rows) else np.add.reduceat(values, self._starts)

    def _in_turns(self, values: FloatArray) -> FloatArray:
        """For each event, the sum of the rows' values over the risk set of its turn."""
        tied = self._by_time(values[self._rows])[self._time]
        return self._sets.at_risk(values)[self._time] - (tied.T * self._share).T

    def _accumulated(self, sets: RiskSets, values: FloatArray) -> FloatArray:
        """For each row, the sum of the turns' values while it is at risk."""
        missed = self._by_time((values.T * self._share).T)
        return sets.while_at_risk(self._by_time(values)) - sets.at_end(sets.event, missed)


def fit_cox(data: FitInput) -> ModelFit:
    times, scale = EventTimes.of(data), data.weights.mean()
    if not data.x.shape[1]:
        raise InputError("A Cox model needs a predictor that varies. For survival alone, choose survival curves.")
    if not len(times):
        raise InputError(f'The status "{data.names["outcome"]}" shows no event in its {len(data.y):,} records.')
    x, sets = np.ascontiguousarray(data.x), times.risk_sets(data)
    likelihood = _PartialLikelihood(x, data.weights / scale, sets)
    best = newton(likelihood, np.zeros(x.shape[1]))
    coefficients, inverse, at = best.at, best.inverse_information, likelihood.hazards(best.at)
    variances, directions = np.linalg.eigh(inverse)
    unstable = (*directions.T[variances * likelihood.ridge > 0.5], *best.diverging)

    def influence(other: FitInput) -> FloatArray:
        residuals = likelihood.score_residuals(at, other.x, other.x @ coefficients, times.risk_sets(other))
        return (residuals * other.weights[:, None]) @ inverse / scale

    return ModelFit(coefficients, inverse / scale, influence, unstable=unstable, notes=(_INFINITE,) if unstable else ())


COX = ModelFamily(
    name="cox",
    is_common=True,
    title="Cox regression",
    question="What makes an event, such as death, come sooner?",
    outcome="event",
    is_regression=True,
    fit=fit_cox,
    keys=("time", "entry", "strata"),
    required_keys=("time",),
    has_intercept=False,
    ratio=Ratio(label="Hazard ratio", scale="log hazard"),
)
