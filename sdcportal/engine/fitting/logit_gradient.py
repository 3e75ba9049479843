"""The pass over the records that each step of a logit fit makes, in tiles that stay in the processor's cache.

A fit has few classes. On such thin matrices BLAS spends most of its time in copying them, and NumPy goes through
memory once for each operation. Indexes are unsigned, so that the loops can be vectorised.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy import float32, uint64

from sdcportal.engine.core import FloatArray, IntArray

TILE = 512
MAX_LOG_ODDS = float32(30)
"""Beyond this, float32 probabilities underflow into denormal numbers, which are very slow."""
_AT_ONCE = 8


def logit_gradient(
    x: FloatArray, y: IntArray, weights: FloatArray, coefficients: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each record's likelihood, and the gradient of the weighted sum of their logarithms.

    `coefficients` has a row for each class, or just one for the second of two.
    """
    rows, columns = coefficients.shape
    padded, gradient = np.zeros((rows, columns + _AT_ONCE), float32), np.zeros((rows + 3, columns + 3))
    padded[:, :columns], likelihood = coefficients, np.empty(len(y), float32)
    _logit_gradient(x, y, weights, padded, np.zeros((rows + 3, TILE), float32), gradient, likelihood)
    return likelihood, gradient[:rows, :columns]


@register_jitable(fastmath=True)
def _add_dots(tile: FloatArray, first: int, x: FloatArray, start: int, size: int, sums: FloatArray) -> None:
    """Add the products of three rows of the tile and the columns of `x` to those rows of `sums`, twelve at a time."""
    a, begin, last = uint64(first), uint64(start), len(x) - 1
    b, c = a + uint64(1), a + uint64(2)
    for column in range(0, len(x), 4):
        p, q = uint64(column), uint64(min(column + 1, last))
        r, s = uint64(min(column + 2, last)), uint64(min(column + 3, last))
        ap = aq = ar = as_ = bp = bq = br = bs = cp = cq = cr = cs = float32(0)
        for at in range(uint64(size)):
            one, two, three = tile[a, at], tile[b, at], tile[c, at]
            value = x[p, begin + at]
            ap, bp, cp = ap + one * value, bp + two * value, cp + three * value
            value = x[q, begin + at]
            aq, bq, cq = aq + one * value, bq + two * value, cq + three * value
            value = x[r, begin + at]
            ar, br, cr = ar + one * value, br + two * value, cr + three * value
            value = x[s, begin + at]
            as_, bs, cs = as_ + one * value, bs + two * value, cs + three * value
        dots = (ap, aq, ar, as_, bp, bq, br, bs, cp, cq, cr, cs)
        for place in range(12):
            sums[uint64(first + place // 4), uint64(column + place % 4)] += dots[place]


@register_jitable(fastmath=True)
def _exp(value: float) -> float:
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
    y: IntArray,
    weights: FloatArray,
    coefficients: FloatArray,
    tile: FloatArray,
    gradient: FloatArray,
    likelihood: FloatArray,
) -> None:
    """The tile has a row for each class, which holds scores, then odds, then residuals. A last row has their totals."""
    classes, last, one = uint64(len(coefficients)), len(x) - 1, float32(1)
    for start in range(0, len(y), TILE):
        begin, size = uint64(start), uint64(min(TILE, len(y) - start))
        for k in range(classes + uint64(1)):
            for at in range(size):
                tile[k, at] = 0
        for column in range(0, len(x), _AT_ONCE):
            for k in range(classes):
                for at in range(size):
                    score = tile[k, at]
                    for offset in range(_AT_ONCE):
                        own = uint64(column + offset)
                        score += coefficients[k, own] * x[uint64(min(column + offset, last)), begin + at]
                    tile[k, at] = score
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
        for first in range(0, len(coefficients), 3):
            _add_dots(tile, first, x, start, np.int64(size), gradient)
