"""The random-intercept logistic model for families, by Gauss-Hermite quadrature, under each way of sampling them.

The parameters are the coefficients, σ and, if it is fitted, the log odds of γ within its range. The likelihood is
even in σ, so σ = 0 is an ordinary point, and not the endless plain that it is on the log scale.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from sdcportal.engine.arrays import BoolArray, FloatArray, IntArray
from sdcportal.engine.inference.stratified.models import Evaluation


@dataclass(frozen=True)
class Families:
    """Members of a family follow one another."""

    x: FloatArray
    y: FloatArray
    proband: BoolArray
    unit: IntArray
    starts: IntArray

    def sums(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, self.starts)


@dataclass(frozen=True)
class Selection:
    """The strata's side of the likelihood at one point."""

    chances: FloatArray
    slopes: Callable[[FloatArray], FloatArray]
    """Given the pull on each chance, the derivative of Σ pull × chances in each p: rows × nodes."""
    log_p: FloatArray | float = 0.0
    gamma_slopes: Callable[[FloatArray], FloatArray] | None = None


Scheme = Callable[[Families, FloatArray, FloatArray, FloatArray], Selection]
"""Of the families, each member's p at each node, the nodes' weights, and the parameters after σ."""


class RandomIntercept:
    def __init__(self, families: Families, scheme: Scheme, nodes: int) -> None:
        self.families, self.scheme, self.x, self.unit = families, scheme, families.x, families.unit
        self.z, self.weights = _quadrature(nodes)

    def __call__(self, parameters: FloatArray) -> Evaluation:
        families, columns = self.families, self.x.shape[1]
        eta = (self.x @ parameters[:columns])[:, None] + parameters[columns] * self.z
        odds_against = np.exp(-np.clip(eta, -300, 300))
        yes = 1 / (1 + odds_against)
        no = odds_against * yes
        at_nodes = families.sums(np.log(np.where(families.y[:, None] == 1, yes, no)))
        peak = at_nodes.max(axis=1)
        posterior = np.exp(at_nodes - peak[:, None]) * self.weights
        density = posterior.sum(axis=1)
        selection = self.scheme(families, yes, self.weights, parameters[columns + 1 :])

        def slopes(pull: FloatArray) -> FloatArray:
            by_node = (posterior / density[:, None])[self.unit] * (families.y[:, None] - yes)
            by_node -= selection.slopes(pull) * yes * no
            result = np.zeros((len(yes), len(parameters) - columns + 1))
            result[:, 0], result[:, 1] = by_node.sum(axis=1), by_node @ self.z
            if selection.gamma_slopes:
                result[families.starts, 2] = selection.gamma_slopes(pull)
            return result

        return Evaluation(peak + np.log(density) + selection.log_p, selection.chances, slopes)


def unselected(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
    """The model alone, for estimators that weight or ignore the sampling."""
    return Selection(np.ones((len(families.starts), 1)), lambda pull: np.zeros(1))


def by_proband(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
    case = p[families.proband] @ weights
    return Selection(
        np.array([1 - case, case]).T,
        lambda pull: np.outer((pull[:, 1] - pull[:, 0])[families.unit] * families.proband, weights),
    )


def by_any_case(in_case_stratum: BoolArray, gamma: float) -> Scheme:
    """A family is in the case stratum with chance γ × its cases. Where γ is fitted, `gamma` is its upper limit."""

    def select(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
        share = expit(rest[0]) if len(rest) else 1.0
        expected, observed = gamma * share * families.sums(p @ weights), gamma * share * families.sums(families.y)
        chance = np.where(in_case_stratum, observed, 1 - observed)

        def gamma_slopes(pull: FloatArray) -> FloatArray:
            own = np.where(in_case_stratum, 1, -observed / chance)
            return (own - (pull[:, 1] - pull[:, 0]) * expected) * expit(-rest[0])

        return Selection(
            np.array([1 - expected, expected]).T,
            lambda pull: np.outer((pull[:, 1] - pull[:, 0])[families.unit] * gamma * share, weights),
            np.log(chance),
            gamma_slopes if len(rest) else None,
        )

    return select


def by_total(top: int) -> Scheme:
    """The possible strata are those of 0, 1, ... cases, and of `top` or more."""
    # Only this design needs numba, which is slow to import.
    from sdcportal.engine.inference.stratified.counts import count_chances, count_slopes

    def select(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
        bounds = np.append(families.starts, len(p))
        return Selection(
            weights @ count_chances(p, bounds, top),
            lambda pull: count_slopes(p, bounds, np.ascontiguousarray(pull), np.diff(bounds).max()) * weights,
        )

    return select


@cache
def _quadrature(nodes: int) -> tuple[FloatArray, FloatArray]:
    """Nodes and weights for a standard normal, without those too far out to count."""
    z, weights = hermegauss(nodes)
    return z[np.abs(z) < 9], weights[np.abs(z) < 9] / weights.sum()
