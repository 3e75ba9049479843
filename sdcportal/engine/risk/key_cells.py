"""Numbering combinations of keys, by hashing, so that every measure is linear in the rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdcportal.engine.arrays import IntArray


def cells_of(columns: Iterable[NDArray[Any]], rows: int) -> IntArray:
    """Number the distinct combinations from 0, in no useful order. NaN equals NaN."""
    cells, size = np.zeros(rows, dtype=np.int64), 1
    for values in columns:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if size * len(distinct) >= 2**62:
            cells, used = pd.factorize(cells)
            size = len(used)
        cells = cells * len(distinct) + codes
        size *= len(distinct)
    return pd.factorize(cells)[0]


def shared_cells(keys: Iterable[Sequence[NDArray[Any]]], tables: int, rows: int) -> IntArray:
    """One numbering over several tables, one table to a row. Each key gives its column in every table."""
    return cells_of(map(np.concatenate, keys), tables * rows).reshape(tables, rows)


def cell_sizes(cells: IntArray) -> IntArray:
    """For each row, how many rows share its cell."""
    return np.bincount(cells)[cells]
