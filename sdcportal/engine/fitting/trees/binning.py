"""Predictors as one byte a cell, which is all that a tree needs of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sdcportal.engine.arrays import BoolArray, FloatArray, IntArray
from sdcportal.engine.numbering import rank_by_size

MAX_BINS = 255
"""Bin 0, for no value, comes on top."""

Codes = NDArray[np.uint8]


@dataclass(frozen=True)
class Binning:
    """How one column's values map to bins."""

    edges: FloatArray
    bins: Codes
    """The bin of each stretch between the edges."""

    @property
    def size(self) -> int:
        return int(self.bins.max()) + 1

    def __call__(self, values: FloatArray) -> Codes:
        return self.bins[np.searchsorted(self.edges, values)] * ~np.isnan(values)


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
        return replace(self, codes=self.codes[rows])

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
