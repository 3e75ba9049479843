"""What single and boosted trees share: predictors binned to one byte a cell, and the best cut of one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, rank_by_size
from sdcportal.engine.fitting.binary_search import count_below

MAX_BINS = 255
"""Bin 0, for no value, is not counted in this."""
CUT_WORDS = 4
"""A cut is a set of 256 bits, one for each bin that goes right."""

Codes = NDArray[np.uint8]


@dataclass(frozen=True)
class Binning:
    """How one column's values map to bins."""

    edges: FloatArray
    bins: Codes
    """The bin of each stretch between the edges."""

    @cached_property
    def size(self) -> int:
        return int(self.bins.max()) + 1

    def __call__(self, values: FloatArray) -> Codes:
        return self.bins.take(count_below(self.edges, values)) * ~np.isnan(values)


@dataclass(frozen=True)
class Binned:
    codes: Codes
    """A row for each record and a column for each predictor."""
    binnings: tuple[Binning, ...]
    nominal: BoolArray
    """The columns whose values have no order."""

    @property
    def sizes(self) -> IntArray:
        return np.array([binning.size for binning in self.binnings], dtype=np.int64)

    def take(self, rows: IntArray | BoolArray) -> "Binned":
        return replace(self, codes=self.codes[rows] if rows.dtype == bool else self.codes.take(rows, axis=0))

    def select(self, columns: Sequence[int]) -> "Binned":
        binnings = tuple(self.binnings[column] for column in columns)
        return Binned(np.ascontiguousarray(self.codes[:, list(columns)]), binnings, self.nominal[list(columns)])


def bin_columns(columns: Sequence[FloatArray], nominal: Sequence[bool], max_bins: int = MAX_BINS) -> Binned:
    """Ordered columns get at most `max_bins` bins of about equal size. There must be at least one column."""
    binnings = tuple(_binning(values, unordered, max_bins) for values, unordered in zip(columns, nominal, strict=True))
    codes = np.column_stack([binning(values) for binning, values in zip(binnings, columns, strict=True)])
    return Binned(codes, binnings, np.array(nominal, dtype=bool))


def _binning(values: FloatArray, nominal: bool, max_bins: int) -> Binning:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    edges = (distinct[:-1] + distinct[1:]) / 2
    if nominal and len(distinct) > MAX_BINS:
        return Binning(edges, np.minimum(rank_by_size(counts) + 1, MAX_BINS).astype(np.uint8))
    if not nominal and len(distinct) > max_bins:
        middle_rank = np.cumsum(counts) - counts / 2
        edges = edges[np.diff(middle_rank * max_bins // counts.sum()) > 0]
    return Binning(edges, np.arange(1, len(edges) + 2).astype(np.uint8))


@njit(cache=True, inline="always")
def goes_right(word: int, code: int) -> int:
    """`word` is word `code >> 6` of the cut."""
    return (word >> (code & 63)) & 1


@njit(cache=True)
def best_cut(
    histogram: FloatArray,
    nominal: bool,
    min_weight: float,
    ridge: float,
    level_cost: float,
    best: float,
    cut: IntArray,
    order: IntArray,
    work: FloatArray,
) -> float:
    """The highest gain in Σ sum² / (weight + ridge). If it is above `best`, `cut` is set to the cut that gives it.

    A histogram has a row for each bin. Its first column is the bin's weight, and the others are sums of the response.
    This gain is the fall in squared error, in Gini impurity or in a loss's Newton approximation, by what is summed.
    A nominal predictor's gain is less `level_cost` a level, as its many cuts fit noise. `order` (256 long) and
    `work` (3 rows, as long as 256 and as the histogram is wide) are scratch space.
    """
    bins, width = histogram.shape
    total, left = work[0], work[1]
    used = 0
    for k in range(width):
        total[k] = 0.0
    for code in range(bins):
        if histogram[code, 0] > 0:
            order[used] = code
            used += 1
            for k in range(width):
                total[k] += histogram[code, k]
    if used < 2:
        return best
    uncut = level_cost * (used - 2) if nominal else 0.0
    for k in range(1, width):
        uncut += total[k] ** 2 / (total[0] + ridge)
    if nominal and used > 2:
        _sort_levels(histogram, ridge, order, used, total, work[2])
    # Records with no value are tried below the lowest bin and then above the highest.
    for turn in range(2 if not nominal and order[0] == 0 else 1):
        if turn:
            for place in range(used - 1):
                order[place] = order[place + 1]
            order[used - 1] = 0
        for k in range(width):
            left[k] = 0.0
        last, heavier_right = -1, False
        for place in range(used - 1):
            on_left, on_right = 0.0, 0.0
            left[0] += histogram[order[place], 0]
            for k in range(1, width):
                left[k] += histogram[order[place], k]
                on_left += left[k] ** 2
                on_right += (total[k] - left[k]) ** 2
            if left[0] >= min_weight and total[0] - left[0] >= min_weight:
                gain = on_left / (left[0] + ridge) + on_right / (total[0] - left[0] + ridge) - uncut
                if gain > best:
                    best, last, heavier_right = gain, place, 2 * left[0] < total[0]
        if last >= 0:
            _write_cut(cut, order, used, last, nominal, heavier_right, bins)
    return best


@njit(cache=True)
def _sort_levels(
    histogram: FloatArray, ridge: float, order: IntArray, used: int, total: FloatArray, means: FloatArray
) -> None:
    """Order levels by the mean of the response that varies most. With one, this finds the best cut (Breiman 1984)."""
    response, widest = 1, -1.0
    for k in range(1, histogram.shape[1]):
        spread = -(total[k] ** 2) / total[0]
        for place in range(used):
            spread += histogram[order[place], k] ** 2 / histogram[order[place], 0]
        if spread > widest:
            response, widest = k, spread
    for place in range(used):
        code, slot = order[place], place
        mean = histogram[code, response] / (histogram[code, 0] + ridge)
        while slot > 0 and means[slot - 1] > mean:
            means[slot], order[slot] = means[slot - 1], order[slot - 1]
            slot -= 1
        means[slot], order[slot] = mean, code


@njit(cache=True)
def _write_cut(
    cut: IntArray, order: IntArray, used: int, last: int, nominal: bool, heavier_right: bool, bins: int
) -> None:
    """A bin that held no record follows its neighbours if it has any, and otherwise the heavier side."""
    for word in range(CUT_WORDS):
        cut[word] = -1 if heavier_right else 0
    if not nominal:
        below, above = order[last], order[last + 1]
        middle = 0 if below == 0 else bins if above == 0 else (below + above) // 2
        for code in range(1, bins):
            cut[code >> 6] = cut[code >> 6] & ~(1 << (code & 63)) | (np.int64(code > middle) << (code & 63))
    for place in range(used):
        code = order[place]
        cut[code >> 6] = cut[code >> 6] & ~(1 << (code & 63)) | (np.int64(place > last) << (code & 63))
