"""Scott and Wild's (1997) pseudo-likelihood, with the strata's parameters π profiled out.

    l* = Σ_i [log p_h(i) + log f(y_i | x_i) − log Σ_k π_k q_k(x_i)] − Σ_h (N_h − n_h) log(1 − π_h)

The solution is a saddle point: l* is convex in π, so π is minimised out here and the rest is then a plain maximum.
Without sizes, Σ_h n_h log π_h replaces the last sum, and l* is maximised in π too. Either way, the profile's inverse
information equals the model's block of the whole inverse.
"""

from dataclasses import dataclass

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.inference.stratified.maximize import MAX_STEP, slopes
from sdcportal.engine.inference.stratified.models import Model, gradient, row_scores
from sdcportal.engine.inference.stratified.strata import Tally


@dataclass(frozen=True)
class Units:
    model: Model
    possible: IntArray
    """Units × possible strata: the stratum that each of the model's chances leads to."""
    counts: FloatArray
    """How many identical units each stands for."""


class Profile:
    def __init__(self, units: Units, tally: Tally, sizes: FloatArray | None) -> None:
        self.units, self.tally, self.sizes = units, tally, sizes
        self.start = (tally.used > 0).astype(float) if sizes is None else tally.sampled / sizes
        self.free = np.flatnonzero(tally.used > 0 if sizes is None else tally.sampled < sizes)
        self.pi = self.start
        self._pairs = (units.possible[:, :, None] * len(self.start) + units.possible[:, None, :]).ravel()

    def __call__(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        units, evaluation = self.units, self.units.model(parameters)
        penalty = self._solve(evaluation.chances)
        pi = self.pi[units.possible]
        total = (pi * evaluation.chances).sum(axis=1)
        value = units.counts @ (evaluation.log_density - np.log(total)) + penalty
        return float(value), gradient(units.model, evaluation.slopes(pi / total[:, None]), units.counts)

    def efficient_scores(self, parameters: FloatArray, units: Units) -> FloatArray:
        """Each row's score along the path on which π follows the parameters, apart from a constant."""
        pi, evaluation = self._pi_at(parameters)[units.possible], units.model(parameters)
        total = (pi * evaluation.chances).sum(axis=1, keepdims=True)
        drift = slopes(self._pi_at, parameters)
        through_pi = np.einsum("uk,puk->up", evaluation.chances / total, drift[:, units.possible])
        shares = (through_pi / np.bincount(units.model.unit)[:, None])[units.model.unit]
        return row_scores(units.model, evaluation.slopes(pi / total)) - shares

    def _pi_at(self, parameters: FloatArray) -> FloatArray:
        self._solve(self.units.model(parameters).chances)
        return self.pi

    @np.errstate(all="ignore")
    def _solve(self, chances: FloatArray) -> float:
        """Move π to its solution by damped Newton steps, and return the part of l* that holds π alone."""
        if not np.isfinite(self._loss(chances, self.pi)):
            self.pi = self.start
        for _ in range(100 if len(self.free) else 0):
            slope, hessian = self._derivatives(chances)
            if not np.isfinite(hessian).all():
                break
            scale = np.sqrt(np.diag(hessian).clip(1e-300))
            step = -np.linalg.lstsq(hessian / np.outer(scale, scale), slope / scale, rcond=1e-11)[0] / scale
            gain = -slope @ step
            if gain > 1e-3:
                step /= max(1, np.abs(step).max() / MAX_STEP)
                loss = self._loss(chances, self.pi)
                while np.abs(step).max() > 1e-300 and not self._loss(chances, self._moved(step)) <= loss:
                    step /= 2
            self.pi = self._moved(step)
            if gain < 1e-13:
                break
        return self._penalty(self.pi)

    def _moved(self, step: FloatArray) -> FloatArray:
        pi = self.pi.copy()
        pi[self.free] = pi[self.free] * np.exp(step) if self.sizes is None else pi[self.free] + step
        return pi

    def _penalty(self, pi: FloatArray) -> float:
        if self.sizes is None:
            return float(self.tally.used[self.free] @ np.log(pi[self.free]))
        # A unit outside the domain has a free distribution of its own, which leaves only −log π of its stratum.
        outside = self.tally.outside > 0
        unsampled = (self.sizes - self.tally.sampled)[self.free]
        return float(-unsampled @ np.log1p(-pi[self.free]) - self.tally.outside[outside] @ np.log(pi[outside]))

    def _loss(self, chances: FloatArray, pi: FloatArray) -> float:
        """What π minimises."""
        value = self._penalty(pi) - self.units.counts @ np.log((pi[self.units.possible] * chances).sum(axis=1))
        return float(-value if self.sizes is None else value)

    def _derivatives(self, chances: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Of the loss: in π with sizes, and in log π without."""
        units, pi, free, count = self.units, self.pi, self.free, len(self.pi)
        ratios = chances / (pi[units.possible] * chances).sum(axis=1, keepdims=True)
        weighted = ratios * units.counts[:, None]
        first = np.bincount(units.possible.ravel(), weighted.ravel(), count)[free]
        second = np.bincount(self._pairs, (weighted[:, :, None] * ratios[:, None, :]).ravel(), count**2)
        second, pi = second.reshape(count, count)[np.ix_(free, free)], pi[free]
        if self.sizes is None:
            return pi * first - self.tally.used[free], np.diag(pi * first) - second * np.outer(pi, pi)
        unsampled, outside = (self.sizes - self.tally.sampled)[free], self.tally.outside[free]
        slope = unsampled / (1 - pi) - outside / pi - first
        return slope, second + np.diag(unsampled / (1 - pi) ** 2 + outside / pi**2)
