"""A variable as a few groups that are safe to name: its commoner answers, or bands with round edges."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sdcportal.engine.core import MIN_CELL, FloatArray, IntArray
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.bands import band_labels
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import spell_number

OTHER_ANSWERS = "all other answers"
NO_GROUP = -1


@dataclass(frozen=True)
class Grouping:
    name: str
    labels: tuple[str, ...]
    edges: tuple[float, ...] = ()
    by_level: tuple[int, ...] = ()

    def of(self, values: FloatArray) -> IntArray:
        """Each value's group, and NO_GROUP where there is no value."""
        if self.by_level:
            return np.array([*self.by_level, NO_GROUP]).take(np.fmin(values, len(self.by_level)).astype(np.intp))
        # There are few edges, and counting those passed is far quicker than a binary search.
        passed = np.zeros(np.shape(values), dtype=np.int16)
        for edge in self.edges:
            passed += values >= edge
        return np.where(np.isnan(values), NO_GROUP, passed).astype(np.intp)

    def describe(self, group: int) -> str:
        return f"{self.name}: {self.labels[group]}"


def grouping(
    records: Records,
    name: str,
    bands: int = 5,
    levels: int = 12,
    min_people: int = MIN_CELL,
    equal_widths: bool = False,
) -> Grouping:
    """Answers given by under `min_people` people are pooled, and a band holds that many if the file does.

    Bands hold about equal numbers of records or, for a histogram, have equal widths.
    """
    variable, values = records.variable(name), records[name]
    if variable.categorical and variable.levels:
        return _of_levels(variable, records.people.bincount(values, len(variable.levels)), levels, min_people)
    given = ~np.isnan(values)
    values, people = values[given], records.people[given]
    if variable.type == "date":
        months = np.floor(_quantiles(values, bands)).astype("M8[D]").astype("M8[M]")
        edges = _populated(months.astype("M8[D]").astype(float), values, people, min_people)
        return Grouping(name, _date_labels(edges) if edges else ("any date",), edges)
    distinct, counts = people.value_counts(values)
    if 0 < len(distinct) <= bands and counts.min() >= min_people:
        midpoints = (distinct[1:] + distinct[:-1]) / 2
        return Grouping(name, tuple(map(spell_number, distinct.tolist())), tuple(midpoints.tolist()))
    whole = variable.decimals == 0
    proposed = _round_edges(values, bands, whole, equal_widths) if len(distinct) > 1 else np.empty(0)
    edges = _populated(proposed, values, people, min_people)
    return Grouping(name, band_labels(edges, whole) if edges else ("any value",), edges)


def _of_levels(variable: Variable, counts: IntArray, at_most: int, min_people: int) -> Grouping:
    max_named = at_most if np.count_nonzero(counts) <= at_most else at_most - 1
    commonest = np.argsort(-counts, kind="stable")[:max_named]
    named = sorted(int(level) for level in commonest if counts[level] >= min_people)
    by_level = np.full(len(counts), len(named))
    by_level[named] = range(len(named))
    labels = [*map(variable.answer, named), *([OTHER_ANSWERS] if len(named) < len(counts) else [])]
    # Several codes can share one label, and a group is chosen by its name.
    distinct = (f"{label} ({at + 1})" if label in labels[:at] else label for at, label in enumerate(labels))
    return Grouping(variable.name, tuple(distinct), by_level=tuple(by_level.tolist()))


def _quantiles(values: FloatArray, bands: int) -> FloatArray:
    return np.quantile(values, np.arange(1, bands) / bands) if len(values) else values


def _round_edges(values: FloatArray, bands: int, whole: bool, equal_widths: bool) -> FloatArray:
    """An exact quantile is one record's value, so edges are multiples of 1, 2 or 5 times a power of ten."""
    low, high = np.quantile(values, [0.02, 0.98] if equal_widths else [0.1, 0.9])
    width = ((high - low) or values.std()) / bands * (1.5 if equal_widths else 1)
    power = math.floor(math.log10(width))
    step = max(10.0**power * max(m for m in (1, 2, 5) if m == 1 or m * 10.0**power <= width), float(whole))
    first = math.floor(low / step) + 1.0
    if equal_widths:
        multiples = np.arange(first, max(first, high // step) + 1)
    else:
        # A spike at the low end, such as the zeros of a count, gets a band of its own.
        has_spike = np.mean(values <= low) > 1 / bands
        multiples = np.append(np.round(_quantiles(values, bands) / step), [first] if has_spike else [])
    return np.round(multiples * step, max(0, -power))


def _populated(edges: FloatArray, values: FloatArray, people: PersonIndex, min_people: int) -> tuple[float, ...]:
    kept: list[float] = []
    remaining = np.ones(len(values), dtype=bool)
    for edge in np.unique(edges).tolist():
        above = values >= edge
        if min(people.count(remaining & ~above), people.count(above)) >= min_people:
            kept.append(edge)
            remaining = above
    return tuple(kept)


def _date_labels(edges: tuple[float, ...]) -> tuple[str, ...]:
    months = [str(np.datetime64(int(edge), "D"))[:7] for edge in edges]
    between = (f"{start} to before {end}" for start, end in pairwise(months))
    return (f"before {months[0]}", *between, f"from {months[-1]}")


def rarest_merged(counts: IntArray, size: Callable[[list[int]], int], minimum: int) -> list[list[int]]:
    """The rare levels make one group. If that is still rare, the next rarest level joins it."""
    rare = counts < minimum
    if size(np.flatnonzero(rare).tolist()) < minimum and not rare.all():
        rare[np.where(rare, np.inf, counts).argmin()] = True
    return [*([int(level)] for level in np.flatnonzero(~rare)), np.flatnonzero(rare).tolist()]


def neighbours_merged(counts: IntArray, size: Callable[[list[int]], int], minimum: int) -> list[list[int]]:
    """Ordered levels stay ordered: the rarest group joins its smaller neighbour until none is rare."""
    groups, sizes = [[level] for level in range(len(counts))], counts.tolist()
    while len(groups) > 1 and min(sizes) < minimum:
        rarest = sizes.index(min(sizes))
        neighbour = min((index for index in (rarest - 1, rarest + 1) if 0 <= index < len(sizes)), key=sizes.__getitem__)
        first = min(rarest, neighbour)
        groups[first : first + 2] = [groups[first] + groups[first + 1]]
        sizes[first : first + 2] = [size(groups[first])]
    return groups
