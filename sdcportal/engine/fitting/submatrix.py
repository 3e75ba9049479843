"""Some columns and records of a matrix of predictors. Copying them can take as long as fitting a model to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, IntArray

_NEARLY_ALL = 0.75
_FEW_CELLS = 40_000


@dataclass(frozen=True)
class Submatrix:
    matrix: FloatArray
    """As (columns, records), in float32."""
    columns: IntArray
    rows: IntArray

    @classmethod
    def whole(cls, matrix: FloatArray) -> "Submatrix":
        return cls(matrix, *map(np.arange, matrix.shape))

    @property
    def has_nearly_all_rows(self) -> bool:
        return len(self.rows) >= _NEARLY_ALL * self.matrix.shape[1]

    @cached_property
    def values(self) -> FloatArray:
        """A copy. It is several times as quick with `rows_in_place`."""
        matrix, columns, rows = self.matrix, self.columns, self.rows
        if len(rows) * len(columns) <= _FEW_CELLS:
            return matrix.take(columns[:, None] * matrix.shape[1] + rows)
        moved = np.flatnonzero(rows != np.arange(len(rows)))
        if 3 * len(moved) < len(rows) <= matrix.shape[1]:
            x, sources = matrix[columns, : len(rows)], rows[moved]
            for column, out in zip(columns, x, strict=True):
                out[moved] = matrix[column].take(sources)
            return x
        x = np.empty((len(columns), len(rows)), dtype=np.float32)
        for column, out in zip(columns, x, strict=True):
            matrix[column].take(rows, out=out, mode="clip")
        return x


def rows_in_place(wanted: BoolArray) -> IntArray:
    """The wanted rows. If they are nearly all, the last fill the gaps, so that the others can be copied as a block."""
    count = np.count_nonzero(wanted)
    if count < _NEARLY_ALL * len(wanted):
        return np.flatnonzero(wanted)
    rows = np.arange(count)
    rows[np.flatnonzero(~wanted[:count])] = count + np.flatnonzero(wanted[count:])
    return rows
