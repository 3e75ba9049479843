"""The pass over the records that each step of a logit fit makes, in tiles that stay in the processor's cache.

A fit has few classes. On such thin matrices BLAS spends most of its time in copying them, and NumPy goes through
memory once for each operation. Indexes are unsigned, so that the loops can be vectorised.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy import float32, uint64

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.fitting.cross_products import COLUMNS, TILE, TILE_ROWS, add_dots, scratch_tile
from sdcportal.engine.fitting.lanes import LANES, broadcast, load, store

MAX_LOG_ODDS = float32(30)
"""Beyond this, float32 probabilities underflow into denormal numbers, which are very slow."""
_AT_ONCE = 8


def logit_gradient(
    x: FloatArray, columns: IntArray, y: IntArray, weights: FloatArray, coefficients: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each record's likelihood, and the gradient of the weighted sum of their logarithms.

    `coefficients` are for these `columns` of `x`. They have a row for each class, or just one for the second of two.
    """
    rows, used = coefficients.shape
    # The columns that fill up the last group are the intercept again, with a coefficient of 0.
    width = used + -used % _AT_ONCE
    padded, gradient, all_columns = (
        np.zeros((rows, width), float32),
        np.zeros((rows, width)),
        np.zeros(width, np.uint32),
    )
    padded[:, :used], all_columns[:used], likelihood = coefficients, columns, np.empty(len(y), float32)
    _logit_gradient(x, all_columns, y, weights, padded, scratch_tile(rows + 2), gradient, likelihood)
    return likelihood, gradient[:, :used]


@register_jitable(fastmath=True)
def _add_scores(
    tile: FloatArray, k: int, x: FloatArray, columns: IntArray, first: int, begin: int, size: int, slopes: FloatArray
) -> None:
    """Add eight columns, times row k of `slopes`, to that row of the tile."""
    start, width, own = np.int64(begin), x.shape[1], np.int64(k) * TILE - np.int64(begin)
    p, q, r, s = columns[first], columns[first + 1], columns[first + 2], columns[first + 3]
    t, u, v, w = columns[first + 4], columns[first + 5], columns[first + 6], columns[first + 7]
    a, b = broadcast(slopes[k, first]), broadcast(slopes[k, first + 1])
    c, d = broadcast(slopes[k, first + 2]), broadcast(slopes[k, first + 3])
    e, f = broadcast(slopes[k, first + 4]), broadcast(slopes[k, first + 5])
    g, h = broadcast(slopes[k, first + 6]), broadcast(slopes[k, first + 7])
    whole = np.int64(size) // LANES * LANES
    for at in range(start, start + whole, LANES):
        some = load(tile, own + at) + a * load(x, p * width + at) + b * load(x, q * width + at)
        some = some + c * load(x, r * width + at) + d * load(x, s * width + at)
        some = some + e * load(x, t * width + at) + f * load(x, u * width + at)
        store(tile, own + at, some + g * load(x, v * width + at) + h * load(x, w * width + at))
    for left in range(uint64(whole), size):
        for place in range(first, first + _AT_ONCE):
            tile[k, left] += slopes[k, place] * x[columns[place], begin + left]


@register_jitable(fastmath=True)
def _exp(value: float32) -> float32:
    """To 3e-7, by a power of two and a Taylor series. The library's is not vectorised."""
    value = value if value > -MAX_LOG_ODDS else -MAX_LOG_ODDS
    value = value if value < MAX_LOG_ODDS else MAX_LOG_ODDS
    twos = np.rint(value * float32(1.44269504))
    rest = value - twos * float32(0.69314718)
    series = float32(1 / 24) + rest * (float32(1 / 120) + rest * float32(1 / 720))
    series = float32(1) + rest * (float32(1) + rest * (float32(1 / 2) + rest * (float32(1 / 6) + rest * series)))
    return series * np.int32((np.int32(twos) + 127) << 23).view(float32)


@njit(cache=True, fastmath=True, error_model="numpy")
def _logit_gradient(
    x: FloatArray,
    columns: IntArray,
    y: IntArray,
    weights: FloatArray,
    coefficients: FloatArray,
    tile: FloatArray,
    gradient: FloatArray,
    likelihood: FloatArray,
) -> None:
    """A class's row of the tile holds scores, then odds, then residuals. The row after the last has the total odds."""
    classes, one = uint64(len(coefficients)), float32(1)
    for start in range(0, len(y), TILE):
        begin, size = uint64(start), uint64(min(TILE, len(y) - start))
        for k in range(classes + uint64(1)):
            for at in range(size):
                tile[k, at] = 0
        for column in range(0, len(columns), _AT_ONCE):
            for k in range(classes):
                _add_scores(tile, k, x, columns, column, begin, size, coefficients)
        if classes == 1:
            for at in range(size):
                sign = float32(2 * y[begin + at] - 1)
                chance = one / (one + _exp(-sign * tile[0, at]))
                likelihood[begin + at], tile[0, at] = chance, (one - chance) * sign * weights[begin + at]
        else:
            for at in range(size):
                likelihood[begin + at] = tile[0, at]
            for k in range(classes):
                for at in range(size):
                    likelihood[begin + at] = max(likelihood[begin + at], tile[k, at])
            for k in range(classes):
                for at in range(size):
                    odds = _exp(tile[k, at] - likelihood[begin + at])
                    tile[k, at], tile[classes, at] = odds, tile[classes, at] + odds
            for at in range(size):
                own = uint64(y[begin + at])
                likelihood[begin + at] = tile[own, at] / tile[classes, at]
                tile[own, at] -= tile[classes, at]
            for k in range(classes):
                for at in range(size):
                    tile[k, at] *= -weights[begin + at] / tile[classes, at]
        for column in range(0, len(columns), COLUMNS):
            for first in range(0, len(coefficients), TILE_ROWS):
                add_dots(tile, first, x, columns, column, begin, size, gradient, first)
