"""Numbering groups of rows from 0, and arithmetic on such groups."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdcportal.engine.core.arrays import BoolArray, FloatArray, IntArray

# Whole numbers that span less than this serve as their own codes.
_MAX_SPAN = 2**20


def group_numbers(columns: Iterable[NDArray[Any]], rows: int, sort: bool = True) -> IntArray:
    """Number the distinct combinations of values from 0. NaN equals NaN.

    They are in sorted order, with NaN last. Without `sort` they are in order of first appearance, in linear time.
    """
    cells: IntArray = np.zeros(rows, dtype=np.int64)
    size = 1
    for values in columns:
        codes, span = _codes(values, sort)
        if size * span >= 2**62:
            cells, size = _factorize(cells, sort)
            if size == rows:
                return cells
        cells *= span
        cells += codes
        size *= span
    if sort and size <= 8 * rows:
        # Counting is much quicker than sorting, and every survey fit comes through here.
        return (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    return _factorize(cells, sort)[0]


def _codes(values: NDArray[Any], sort: bool) -> tuple[IntArray, int]:
    """Codes from 0 and a bound on them. Most columns hold level indexes or small whole numbers."""
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if high - low < _MAX_SPAN:
        codes = values.astype(np.int64, copy=False)
        if values.dtype.kind != "f" or np.array_equal(codes, values):
            return codes - int(low) if low else codes, int(high - low) + 1
    return _factorize(values, sort)


def _factorize(values: NDArray[Any], sort: bool) -> tuple[IntArray, int]:
    if sort:
        distinct, codes = np.unique(values, return_inverse=True)
    else:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, len(distinct)


def renumbered(*labels: IntArray | BoolArray) -> IntArray:
    return group_numbers(labels, len(labels[0]))


def group_sizes(cells: IntArray) -> IntArray:
    """For each row, how many rows share its cell."""
    return np.bincount(cells)[cells]


def group_rows(groups: IntArray) -> list[IntArray]:
    """The positions of each group that occurs, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(groups) else []


def sum_by(groups: IntArray, values: FloatArray, count: int = 0) -> FloatArray:
    """The column sums of each group, of which there are at least `count`."""
    return np.stack([np.bincount(groups, column, count) for column in values.T], axis=1, dtype=float)


def rank_by_size(counts: IntArray) -> IntArray:
    """0 for the largest group, 1 for the next, and so on. Of equals, the earlier comes first."""
    return np.argsort(np.argsort(-counts, kind="stable"))
