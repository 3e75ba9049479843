"""The functions of a record that calibration sums.

A *factor* is a function of one variable, and a *feature* is a product of factors. Each has a priority: how likely
analysts are to use it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Literal

import numpy as np
from numba import njit

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.fitting.lanes import LANES, load, store
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.donors import donor_values, is_coded
from sdcportal.engine.records.follow_up import event_kinds, nelson_aalen
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import DraftRows, Records

MIN_LEVEL_ROWS = 10
MAX_LEVELS = 60
MAX_DEVIATIONS = 5
# A level with this share of the records is as likely to be an outcome or a subgroup as any.
COMMON_SHARE = 0.1
LINEAR_PRIORITY = 1.01
SHAPE_PRIORITY = 0.35
SQUARE_PRIORITY = 0.5
# The quantiles at which a number is cut into an indicator, each with its priority.
CUTS = {0.5: 0.49, 0.25: 0.12, 0.75: 0.12, 0.1: 0.08, 0.9: 0.08, 0.02: 0.05, 0.98: 0.05}
EDGE_PRIORITY = 0.7
"""Of a top code, a bottom code or the edge of a band: the release itself invites analysts to cut there."""
HAZARD_POINTS = 50
EVENT_CUTS = (0.2, 0.4, 0.6, 0.8)
PSU_PRIORITY = 0.6
MAX_PSUS = 150
FURTHER_FACTOR = 0.2
"""Each further variable makes a product this much less likely to bear on an analysis."""
MAX_MULTIPLIED = {2: 100, 3: 30}
"""How many of the leading factors enter products of two and of three."""


@dataclass(frozen=True)
class Factor:
    name: str
    kind: Literal["blank", "level", "above", "linear", "square", "hazard", "psu"]
    priority: float
    points: tuple[float, ...] = ()
    """The level or the threshold. For a number: the bounds that it is clipped to, and its mean. For a cumulative
    hazard: some times, and then its values at them. For a PSU: its number, and the first and last in its stratum."""
    centre: float = 0.0
    scale: float = 1.0

    def __call__(self, values: FloatArray) -> FloatArray:
        """With a mean of 0 and a variance of 1. No value counts as the average."""
        blank = np.isnan(values)
        if self.kind == "blank":
            return (blank - self.centre) / self.scale
        if self.kind in ("level", "above"):
            raw = values == self.points[0] if self.kind == "level" else values > self.points[0]
        elif self.kind == "psu":
            own, first, last = self.points
            raw = (values == own) - ((first <= values) & (values <= last)) / (last - first + 1)
        elif self.kind == "hazard":
            raw = np.interp(values, *np.reshape(self.points, (2, -1)))
        else:
            raw = (values.clip(self.points[0], self.points[1]) - self.points[2]) ** (2 if self.kind == "square" else 1)
        standardised = (raw - self.centre) / self.scale
        return np.where(blank, 0.0, standardised) if blank.any() else standardised


@dataclass(frozen=True)
class Feature:
    factors: tuple[Factor, ...]
    priority: float
    weighted: bool = False


def factors_of(sample: DraftRows, name: str, entry: VariablePlan) -> list[Factor]:
    """Rare answers get no factor and outliers are clipped, so that no sum reveals one record."""
    values, variable = sample[name], sample.records.variable(name)
    given, people = values[~np.isnan(values)], sample.records.people[sample.rows][~np.isnan(values)]
    if len(given) < MIN_LEVEL_ROWS:
        return []
    coded = is_coded(given, variable)
    factors = _levels(given, variable, people) if coded else []
    if variable.type != "category" and len(np.unique(given)) > 2:
        factors += _curves(given, variable, coded, people)
        factors += [] if coded else [*_steps(given, name, entry), *_hazard(sample.records, name)]
    if len(values) - len(given) >= MIN_LEVEL_ROWS:
        factors.append(Factor(name, "blank", SHAPE_PRIORITY))
    standardised = []
    for factor in factors:
        raw = factor(values if factor.kind == "blank" else given)
        if raw.min() < raw.max():
            centred = replace(factor, centre=raw.mean())
            standardised.append(replace(centred, scale=centred(values).std()))
    return standardised


def _levels(given: FloatArray, variable: Variable, people: PersonIndex) -> list[Factor]:
    """Indicators, with the commonest level as the reference."""
    levels, counts = people.value_counts(given)
    others = np.argsort(-counts, kind="stable")[1:MAX_LEVELS]
    priority = 1.0 if variable.categorical or len(levels) == 2 else SHAPE_PRIORITY
    return [
        Factor(variable.name, "level", priority * min(1, np.sqrt(count / counts.sum() / COMMON_SHARE)), (level,))
        for level, count in zip(levels[others], counts[others], strict=True)
        if count >= MIN_LEVEL_ROWS
    ]


def _curves(given: FloatArray, variable: Variable, coded: bool, people: PersonIndex) -> list[Factor]:
    masked = donor_values(given, variable, people)
    middle, radius = masked.mean(), MAX_DEVIATIONS * masked.clip(*np.quantile(masked, [0.01, 0.99])).std()
    points = (max(masked.min(), middle - radius), min(masked.max(), middle + radius), middle)
    line = Factor(variable.name, "linear", LINEAR_PRIORITY, points)
    return [line] if coded else [line, Factor(variable.name, "square", SQUARE_PRIORITY, points)]


def _steps(given: FloatArray, name: str, entry: VariablePlan) -> list[Factor]:
    starts = [] if entry.year_only else [start for start in (*entry.bands, entry.top_code) if start is not None]
    edges = [np.nextafter(start, -np.inf) for start in starts]
    edges += [] if entry.year_only or entry.bottom_code is None else [entry.bottom_code]
    cuts = zip(np.quantile(given, list(CUTS), method="lower"), CUTS.values(), strict=True)
    steps: dict[int, Factor] = {}
    for threshold, priority in (*((edge, EDGE_PRIORITY) for edge in edges), *cuts):
        above = int(np.count_nonzero(given > threshold))
        if MIN_LEVEL_ROWS <= above <= len(given) - MIN_LEVEL_ROWS:
            steps.setdefault(above, Factor(name, "above", priority, (threshold,)))
    return list(steps.values())


def _hazard(records: Records, name: str) -> list[Factor]:
    """The event less the cumulative hazard, times a covariate, is the log-rank score. Steps keep the curve's shape."""
    if not (follow_up := records.codebook.follow_ups.get(name)):
        return []
    kinds = event_kinds(records, follow_up)
    known = ~np.isnan(kinds + records[name])
    events = records[name][known & (kinds > 0)]
    if len(events) < MIN_LEVEL_ROWS:
        return []
    times, hazard = nelson_aalen(records[name], np.sign(kinds))
    # Its last steps rest on few people.
    knots = np.quantile(records[name][known], np.linspace(0, 0.98, HAZARD_POINTS))
    curve = Factor(name, "hazard", LINEAR_PRIORITY + 0.01, (*knots, *np.interp(knots, times, hazard)))
    cuts = np.quantile(events, EVENT_CUTS) if len(events) * EVENT_CUTS[0] >= MIN_LEVEL_ROWS else ()
    return [curve, *(Factor(name, "above", SHAPE_PRIORITY, (time,)) for time in cuts)]


def psu_contrasts(name: str, stratum_of: IntArray) -> list[Feature]:
    """Each PSU against the others of its stratum: all that a design-based variance takes from the clusters.

    `stratum_of` has each PSU's stratum, in rising order.
    """
    firsts, ends = (np.searchsorted(stratum_of, stratum_of, side=side) for side in ("left", "right"))
    psus = np.flatnonzero(np.arange(len(stratum_of)) > firsts)[:MAX_PSUS]
    return products([Factor(name, "psu", PSU_PRIORITY, (psu, firsts[psu], ends[psu] - 1)) for psu in psus], 1)


def products(factors: Sequence[Factor], order: int, at_most: int | None = None) -> list[Feature]:
    """The products of up to `order` factors of different variables. None ranks above a part of itself.

    Of each size from two on, only the `at_most` of highest priority are listed.
    """
    ranked = sorted(factors, key=lambda factor: -factor.priority)
    variables = np.unique([factor.name for factor in ranked], return_inverse=True)[1]
    shares = FURTHER_FACTOR * np.array([factor.priority for factor in ranked])
    features = [Feature((factor,), factor.priority) for factor in ranked]
    for size in range(2, order + 1):
        chosen = _combinations(min(len(ranked), MAX_MULTIPLIED[size]), size)
        chosen = chosen[np.diff(np.sort(variables[chosen])).all(axis=1)]
        priorities = shares[chosen].prod(axis=1) / FURTHER_FACTOR
        best = np.argsort(-priorities, kind="stable")[:at_most]
        for members, priority in zip(chosen[best].tolist(), priorities[best].tolist(), strict=True):
            features.append(Feature(tuple(ranked[at] for at in members), priority))
    return features


@cache
def _combinations(count: int, size: int) -> IntArray:
    return np.array(list(combinations(range(count), size)), dtype=np.int64).reshape(-1, size)


def factor_matrix(
    features: Sequence[Feature], draft: DraftRows, weight: str | None = None
) -> tuple[FloatArray, IntArray]:
    """The factors' values, as (factors, records), and for each feature the rows whose product it is."""
    factors = {id(factor): factor for feature in features for factor in feature.factors}
    columns = {name: draft[name] for name in {factor.name for factor in factors.values()}}
    values, rows = np.empty((2 + len(factors), len(draft)), np.float32), {key: at for at, key in enumerate(factors, 2)}
    values[0], values[1] = 1, draft[weight] if weight else 1
    for key, factor in factors.items():
        values[rows[key]] = factor(columns[factor.name])
    members = [[each.weighted, *(rows[id(one)] for one in each.factors), 0, 0, 0][:4] for each in features]
    return values, np.array(members, np.uint32).reshape(-1, 4)


def feature_matrix(features: Sequence[Feature], draft: DraftRows, weight: str | None = None) -> FloatArray:
    """As (features, records), in float32. Without a `weight`, no feature is weighted."""
    matrix = np.empty((len(features), len(draft)), dtype=np.float32)
    multiply_factors(*factor_matrix(features, draft, weight), 0, matrix)
    return matrix


@njit(cache=True)
def multiply_factors(values: FloatArray, members: IntArray, start: int, matrix: FloatArray) -> None:
    """Fill the matrix with the features of the records from `start` on, as far as there are any."""
    records, width = values.shape[1], matrix.shape[1]
    size = min(width, records - start)
    for feature in range(len(members)):
        p, q = members[feature, 0] * records + start, members[feature, 1] * records + start
        r, s = members[feature, 2] * records + start, members[feature, 3] * records + start
        for at in range(0, size - LANES + 1, LANES):
            product = load(values, p + at) * load(values, q + at) * load(values, r + at) * load(values, s + at)
            store(matrix, feature * width + at, product)
        for at in range(size - size % LANES, size):
            matrix[feature, at] = values.flat[p + at] * values.flat[q + at] * values.flat[r + at] * values.flat[s + at]
