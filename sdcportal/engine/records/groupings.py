"""A variable as a few groups that are safe to name: its commoner answers, or bands with round edges."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.evidence.cells import MIN_CELL
from sdcportal.engine.records.bands import band_labels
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
            return np.array([*self.by_level, NO_GROUP])[np.nan_to_num(values, nan=-1).astype(int)]
        return np.where(np.isnan(values), NO_GROUP, np.searchsorted(self.edges, values, side="right"))

    def describe(self, group: int) -> str:
        return f"{self.name}: {self.labels[group]}"


def grouping(records: Records, name: str, bands: int = 5, levels: int = 12, fewest: int = MIN_CELL) -> Grouping:
    """Answers given by under `fewest` records are pooled. A numeric band always holds that many, if the file does."""
    variable, values = records.variable(name), records[name]
    values = values[~np.isnan(values)]
    if variable.categorical and variable.levels:
        counts = np.bincount(values.astype(int), minlength=len(variable.levels))
        commonest = np.argsort(-counts, kind="stable")[: levels if np.count_nonzero(counts) <= levels else levels - 1]
        named = sorted(int(level) for level in commonest if counts[level] >= fewest)
        by_level = np.full(len(counts), len(named))
        by_level[named] = range(len(named))
        others = [OTHER_ANSWERS] if len(named) < len(counts) else []
        return Grouping(name, (*map(variable.answer, named), *others), by_level=tuple(by_level.tolist()))
    distinct, counts = np.unique(values, return_counts=True)
    if variable.type != "date" and 0 < len(distinct) <= bands and counts.min() >= fewest:
        midpoints = (distinct[1:] + distinct[:-1]) / 2
        return Grouping(name, tuple(map(spell_number, distinct.tolist())), tuple(midpoints.tolist()))
    if variable.type == "date":
        edges = _populated(_month_starts(values, bands), values, fewest)
        return Grouping(name, _date_labels(edges) if edges else ("any date",), edges)
    edges = _populated(_round_quantiles(values, bands, variable.decimals == 0), values, fewest)
    return Grouping(name, band_labels(edges) if edges else ("any value",), edges)


def _quantiles(values: FloatArray, bands: int) -> FloatArray:
    return np.quantile(values, np.arange(1, bands) / bands) if len(values) else values


def _round_quantiles(values: FloatArray, bands: int, whole: bool) -> FloatArray:
    """An exact quantile is one record's value, so each is moved to a multiple of 1, 2 or 5 times a power of ten."""
    if len(values) == 0 or np.ptp(values) == 0:
        return values[:0]
    low, high = np.quantile(values, [0.1, 0.9])
    width = ((high - low) or values.std()) / bands
    power = math.floor(math.log10(width))
    step = max(10.0**power * max(m for m in (1, 2, 5) if m == 1 or m * 10.0**power <= width), float(whole))
    # The step above the lowest quantile parts a heap, such as the zeros of a count, from the values beyond it.
    multiples = np.round(np.append(_quantiles(values, bands), low + step) / step)
    heaped = np.mean(values <= low) > 1 / bands
    return np.round((multiples if heaped else multiples[:-1]) * step, max(0, -power))


def _month_starts(days: FloatArray, bands: int) -> FloatArray:
    return np.floor(_quantiles(days, bands)).astype("M8[D]").astype("M8[M]").astype("M8[D]").astype(float)


def _populated(edges: FloatArray, values: FloatArray, fewest: int) -> tuple[float, ...]:
    kept: list[float] = []
    below_last = 0
    for edge in np.unique(edges).tolist():
        below = int(np.count_nonzero(values < edge))
        if min(below - below_last, len(values) - below) >= fewest:
            kept.append(edge)
            below_last = below
    return tuple(kept)


def _date_labels(edges: tuple[float, ...]) -> tuple[str, ...]:
    months = [str(np.datetime64(int(edge), "D"))[:7] for edge in edges]
    between = (f"{start} to before {end}" for start, end in pairwise(months))
    return (f"before {months[0]}", *between, f"from {months[-1]}")
