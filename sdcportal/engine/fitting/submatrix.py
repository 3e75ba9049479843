"""Some columns and records of a matrix of predictors. Copying them can take as long as fitting a model to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from sdcportal.engine.core import FloatArray, IntArray

_NEARLY_ALL = 0.75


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
        """A copy."""
        x = np.empty((len(self.columns), len(self.rows)), dtype=np.float32)
        _gather(self.matrix, self.columns.astype(np.uint32), self.rows.astype(np.uint32), x)
        return x


@njit(cache=True)
def _gather(matrix: FloatArray, columns: IntArray, rows: IntArray, x: FloatArray) -> None:
    """NumPy's indexing takes several times as long."""
    for place in range(len(columns)):
        for at in range(len(rows)):
            x[place, at] = matrix[columns[place], rows[at]]
