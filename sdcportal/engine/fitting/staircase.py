"""Products with a matrix of which only the top of each column matters, such as a triangular one.

BLAS would multiply the rest too, and on small batches it spends most of its time in copying. All matrices here are
C-contiguous float32, and those on the right of a product have whole lanes of columns.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.fitting.lanes import LANES, aligned_zeros, broadcast, load, spread, store

RECORDS_AT_ONCE = 48
"""Few enough to stay in the processor's cache. A power of two would crowd them into a small part of it."""
_ROWS = 8


class Staircase:
    def __init__(self, matters: BoolArray) -> None:
        depths = (matters * np.arange(1, len(matters) + 1)[:, None]).max(axis=0, initial=0)
        self.depths: IntArray = depths.reshape(-1, LANES).max(axis=1, initial=0).astype(np.int64)
        """For each lane of columns, how many rows matter."""

    def product(self, x: FloatArray, matrix: FloatArray) -> FloatArray:
        """`x @ matrix`, for a matrix that is zero where it does not matter."""
        result = aligned_zeros(len(x), matrix.shape[1])
        add_product(result, x, False, matrix, self.depths)
        return result

    def cross_product(self, x: FloatArray, y: FloatArray) -> FloatArray:
        """`x.T @ y`, where it matters."""
        result = aligned_zeros(x.shape[1], y.shape[1])
        add_cross_product(result, x, y, self.depths)
        return result


@njit(cache=True)
def add_product(result: FloatArray, x: FloatArray, transposed: bool, matrix: FloatArray, depths: IntArray) -> None:
    """Of `x`, or of its transpose, and the matrix."""
    across, along = (1, x.shape[1]) if transposed else (x.shape[1], 1)
    for start in range(0, len(result), RECORDS_AT_ONCE):
        end = min(start + RECORDS_AT_ONCE, len(result))
        for lane in range(len(depths)):
            _add_panel(result, start, end, lane * LANES, x, across, along, matrix, np.int64(0), depths[lane])


@njit(cache=True)
def add_cross_product(result: FloatArray, x: FloatArray, y: FloatArray, depths: IntArray) -> None:
    for start in range(0, len(x), RECORDS_AT_ONCE):
        end = min(start + RECORDS_AT_ONCE, len(x))
        for lane in range(len(depths)):
            _add_panel(result, np.int64(0), depths[lane], lane * LANES, x, np.int64(1), x.shape[1], y, start, end)


@register_jitable
def _add_panel(
    result: FloatArray, top: int, bottom: int, column: int,
    left: FloatArray, across: int, along: int, right: FloatArray, first: int, last: int,
) -> None:  # fmt: skip
    """One lane of columns, in the rows from `top` to `bottom`, summed over the inner index from `first` to `last`.

    Entry (row, inner) of the left factor is at row × across + inner × along.
    """
    width, final = result.shape[1], (bottom - 1) * across
    for row in range(top, bottom, _ROWS):
        # Rows beyond the last repeat it, and are not stored.
        p = row * across
        q, r, s = min(p + across, final), min(p + 2 * across, final), min(p + 3 * across, final)
        t, u = min(p + 4 * across, final), min(p + 5 * across, final)
        v, w = min(p + 6 * across, final), min(p + 7 * across, final)
        a = b = c = d = e = f = g = h = broadcast(0)
        for inner in range(first, last):
            values, at = load(right, inner * width + column), inner * along
            a, b = a + spread(left, p + at) * values, b + spread(left, q + at) * values
            c, d = c + spread(left, r + at) * values, d + spread(left, s + at) * values
            e, f = e + spread(left, t + at) * values, f + spread(left, u + at) * values
            g, h = g + spread(left, v + at) * values, h + spread(left, w + at) * values
        sums = (a, b, c, d, e, f, g, h)
        for turn in range(min(_ROWS, bottom - row)):
            place = (row + turn) * width + column
            store(result, place, load(result, place) + sums[turn])
