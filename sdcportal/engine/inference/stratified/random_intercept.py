"""The likelihood of a family study, where families were sampled by their proband, any one case or their cases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from sdcportal.engine.core import BoolArray, FloatArray, InputError, IntArray
from sdcportal.engine.inference.fit import ModelData
from sdcportal.engine.inference.strata import Strata
from sdcportal.engine.inference.stratified.layout import StrataLayout, find_layout
from sdcportal.engine.inference.stratified.semiparametric import Evaluation, Likelihood
from sdcportal.engine.records.records import Records


@dataclass(frozen=True)
class Families:
    """Some of a sample's rows. Members of a family follow one another."""

    x: FloatArray
    y: FloatArray
    proband: BoolArray
    order: IntArray
    """Each row's place in the sample."""
    unit: IntArray
    starts: IntArray
    units: IntArray
    """Each family's number in the strata."""

    def sums(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, self.starts)


@dataclass(frozen=True)
class Selection:
    """The part of the likelihood that describes selection into the strata, at one value of the parameters."""

    probabilities: FloatArray
    derivatives: Callable[[FloatArray], FloatArray]
    """Given factors, the derivative of Σ factors × probabilities in each p: rows × nodes."""
    log_p: FloatArray | float = 0.0
    gamma_derivatives: Callable[[FloatArray], FloatArray] | None = None


Scheme = Callable[[Families, FloatArray, FloatArray, FloatArray], Selection]
"""Takes the families, each member's p at each node, the nodes' weights, and the parameters after σ."""


class RandomIntercept(Likelihood):
    """The random-intercept logistic model, by Gauss-Hermite quadrature.

    The parameters are the coefficients, σ and, if it is fitted, the log odds of γ within its range. The likelihood is
    even in σ, so σ = 0 is an interior point. On the log scale Newton's method could never reach it.
    """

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

        def derivatives(factors: FloatArray) -> FloatArray:
            by_node = (posterior / density[:, None])[self.unit] * (families.y[:, None] - yes)
            by_node -= selection.derivatives(factors) * yes * no
            result = np.zeros((len(yes), len(parameters) - columns + 1))
            result[:, 0], result[:, 1] = by_node.sum(axis=1), by_node @ self.z
            if selection.gamma_derivatives:
                result[families.starts, 2] = selection.gamma_derivatives(factors)
            return result

        return Evaluation(peak + np.log(density) + selection.log_p, selection.probabilities, derivatives)


def unselected(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
    """The model alone, for estimators that weight or ignore the sampling."""
    return Selection(np.ones((len(families.starts), 1)), lambda factors: np.zeros(1))


def _by_proband(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
    case = p[families.proband] @ weights
    return Selection(
        np.array([1 - case, case]).T,
        lambda factors: np.outer((factors[:, 1] - factors[:, 0])[families.unit] * families.proband, weights),
    )


def _by_any_case(in_case_stratum: BoolArray, gamma: float) -> Scheme:
    """A family is in the case stratum with chance γ × its cases. Where γ is fitted, `gamma` is its upper limit."""

    def select(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
        share = expit(rest[0]) if len(rest) else 1.0
        expected, observed = gamma * share * families.sums(p @ weights), gamma * share * families.sums(families.y)
        chance = np.where(in_case_stratum, observed, 1 - observed)

        def gamma_derivatives(factors: FloatArray) -> FloatArray:
            own = np.where(in_case_stratum, 1, -observed / chance)
            return (own - (factors[:, 1] - factors[:, 0]) * expected) * expit(-rest[0])

        return Selection(
            np.array([1 - expected, expected]).T,
            lambda factors: np.outer((factors[:, 1] - factors[:, 0])[families.unit] * gamma * share, weights),
            np.log(chance),
            gamma_derivatives if len(rest) else None,
        )

    return select


def _by_total(top: int) -> Scheme:
    """The possible strata are those of 0, 1, ... cases, and of `top` or more."""
    # Only this design needs numba, which is slow to import.
    from sdcportal.engine.inference.stratified.poisson_binomial import poisson_binomial_gradient, poisson_binomial_pmf

    def select(families: Families, p: FloatArray, weights: FloatArray, rest: FloatArray) -> Selection:
        bounds = np.append(families.starts, len(p))
        max_size = np.diff(bounds).max()
        return Selection(
            weights @ poisson_binomial_pmf(p, bounds, top),
            lambda factors: poisson_binomial_gradient(p, bounds, np.ascontiguousarray(factors), max_size) * weights,
        )

    return select


@cache
def _quadrature(nodes: int) -> tuple[FloatArray, FloatArray]:
    """Nodes and weights for a standard normal, without those too far out to count."""
    z, weights = hermegauss(nodes)
    return z[np.abs(z) < 9], weights[np.abs(z) < 9] / weights.sum()


@dataclass(frozen=True)
class Ascertainment:
    layout: StrataLayout | None = None
    """None in the γ design, where the outcomes do not fix the stratum."""
    case_stratum: int = 0

    def usable(self, sample: ModelData, strata: Strata) -> tuple[BoolArray, BoolArray]:
        """The families that can be used, and those in the domain. Each needs every member that its stratum rests on."""
        complete = np.zeros(len(sample.records), dtype=bool)
        complete[sample.rows] = True
        if strata.sampling.family_strata == "proband":
            return complete[strata.index_row], sample.domain[strata.index_row]
        return ~strata.units_with(~complete), ~strata.units_with(~sample.domain)

    def classes(self, records: Records, strata: Strata) -> IntArray:
        return self.layout.classify(records)[strata.index_row] if self.layout else np.zeros_like(strata.index_row)

    def scheme(self, records: Records, strata: Strata, units: IntArray) -> tuple[Scheme, IntArray]:
        """The scheme for these families, and the stratum that each of its probabilities leads to."""
        if self.layout is None:
            gamma = strata.sampling.gamma or self.gamma_limit(strata)
            assert gamma is not None
            possible = np.tile([1 - self.case_stratum, self.case_stratum], (len(units), 1))
            return _by_any_case(strata.stratum[units] == self.case_stratum, gamma), possible
        top = int(self.layout.cuts[np.isfinite(self.layout.cuts)].max()) + 1
        possible = self.layout.strata_at(self.classes(records, strata)[units], np.arange(top + 1.0))
        return _by_proband if strata.sampling.family_strata == "proband" else _by_total(top), possible

    def gamma_limit(self, strata: Strata) -> float | None:
        """The largest possible γ, if γ is to be fitted."""
        return None if self.layout or strata.sampling.gamma else 1 / int(np.bincount(strata.unit).max())

    def gamma_start(self, sample: ModelData, strata: Strata, weights: FloatArray) -> float:
        """Case families over cases, both in the population, and well inside the range."""
        assert strata.sizes is not None
        cases = weights[strata.stratum[strata.unit[sample.rows]]] @ sample.y
        return min(strata.sizes[self.case_stratum] / cases, 0.5 / np.bincount(strata.unit).max())


def find_ascertainment(records: Records, strata: Strata, outcome: str, y: FloatArray) -> Ascertainment | None:
    """None if the families were not sampled on this outcome, which is 0, 1 or NaN for each record."""
    sampling, totals = strata.sampling, np.bincount(strata.unit, y).astype(float)
    if sampling.family_strata != "gamma":
        response = y[strata.index_row] if sampling.family_strata == "proband" else totals
        layout = find_layout(records, strata, outcome, response)
        return Ascertainment(layout) if layout else None
    if len(strata.names) != 2:
        raise InputError(
            "If any one case can lead to its family being sampled, there are two sampling strata: "
            "case families and the rest.",
            in_plan='This follows from families = "gamma".',
        )
    all_affected = np.bincount(strata.stratum, totals == 0) == 0
    if all_affected.sum() != 1 or sampling.defined_by[:1] not in ((), (outcome,)):
        return None
    largest = int(np.bincount(strata.unit).max())
    if sampling.gamma and sampling.gamma * largest > 1:
        raise InputError(
            "The probability that a case leads to its family being sampled, times the largest family's size, must "
            "not exceed 1. "
            f"Give at most {1 / largest:.3g}.",
            in_plan="Lower design.sampling.gamma.",
        )
    return Ascertainment(case_stratum=int(all_affected.argmax()))
