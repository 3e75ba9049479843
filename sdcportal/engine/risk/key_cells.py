"""Numbering combinations of keys, by hashing, so that every measure is linear in the rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdcportal.engine.arrays import IntArray

_SMALL = 2**20


def cells_of(columns: Iterable[NDArray[Any]], rows: int) -> IntArray:
    """Number the distinct combinations from 0, in no useful order. NaN equals NaN."""
    cells, size = np.zeros(rows, dtype=np.int64), 1
    for values in columns:
        codes, width = _coded(values)
        if size * width >= 2**62:
            cells, used = pd.factorize(cells)
            size = len(used)
        cells *= width
        cells += codes
        size *= width
    return pd.factorize(cells)[0]


def _coded(values: NDArray[Any]) -> tuple[IntArray, int]:
    """Codes from 0 and a bound on them. Most keys are level indexes or small whole numbers, which need no hashing."""
    if values.min(initial=0) >= 0 and (top := values.max(initial=0)) < _SMALL:
        codes = values.astype(np.int64)
        if np.array_equal(codes, values):
            return codes, int(top) + 1
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, len(distinct)


def shared_cells(keys: Iterable[Sequence[NDArray[Any]]], tables: int, rows: int) -> IntArray:
    """One numbering over several tables, one table to a row. Each key gives its column in every table."""
    return cells_of(map(np.concatenate, keys), tables * rows).reshape(tables, rows)


def cell_sizes(cells: IntArray) -> IntArray:
    """For each row, how many rows share its cell."""
    return np.bincount(cells)[cells]
