"""A binary search for many values at once. NumPy's mispredicts half of its branches, and takes ten times as long."""

import numpy as np
from numba import njit
from numpy import uint32

from sdcportal.engine.core import FloatArray, IntArray

_AT_ONCE = 256


def count_below(ranked: FloatArray, values: FloatArray) -> IntArray:
    """`ranked.searchsorted(values)`, where `ranked` holds no NaN."""
    # Every other type or layout would be compiled apart.
    ranked, flat = (np.require(each, float, ["C", "W"]).ravel() for each in (ranked, values))
    counts = np.zeros(len(flat), uint32)
    _count_below(ranked, flat, counts)
    return counts.astype(np.intp).reshape(values.shape)


@njit(cache=True)
def _count_below(ranked: FloatArray, values: FloatArray, counts: IntArray) -> None:
    for start in range(0, len(values), _AT_ONCE):
        some, lows, size = values[start : start + _AT_ONCE], counts[start : start + _AT_ONCE], uint32(len(ranked) + 1)
        while size > 1:
            half = uint32(size >> uint32(1))
            for at in range(len(some)):
                lows[at] += half * uint32(not some[at] <= ranked[np.uint64(lows[at] + half - uint32(1))])
            size = uint32(size - half)
