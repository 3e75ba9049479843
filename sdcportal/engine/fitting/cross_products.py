"""Weighted sums of products of columns, a tile of records at a time.

On such thin matrices BLAS spends most of its time in copying them. Matrices are (columns, records) in float32.
"""

from functools import cache

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy import uint64

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.fitting.lanes import LANES, aligned_zeros, broadcast, load, total

TILE = 1024
TILE_ROWS, COLUMNS = 3, 4
"""Of the sums that are made at once. They fill the processor's registers."""


@cache
def scratch_tile(rows: int) -> FloatArray:
    """For use within one compiled call, which no other thread can interrupt."""
    return aligned_zeros(rows, TILE)


def cross_products(x: FloatArray, y: FloatArray, weights: FloatArray, needed: IntArray) -> FloatArray:
    """X'WY, of whose row k only the first `needed[k]` entries are sure to be filled in."""
    x, y, weights = (np.require(each, np.float32, ["C", "W"]) for each in (x, y, weights))
    columns = np.arange(len(y) + -len(y) % COLUMNS).clip(max=len(y) - 1).astype(np.uint32)
    sums = np.zeros((len(x), len(columns)))
    _cross_products(x, y, columns, weights, needed, scratch_tile(TILE_ROWS), sums)
    return sums[:, : len(y)]


def gram(x: FloatArray, weights: FloatArray) -> FloatArray:
    """X'WX."""
    lower, places = cross_products(x, x, weights, np.arange(1, len(x) + 1)), np.arange(len(x))
    return np.where(places[:, None] >= places, lower, lower.T)


@njit(cache=True, fastmath=True)
def _cross_products(
    x: FloatArray,
    y: FloatArray,
    columns: IntArray,
    weights: FloatArray,
    needed: IntArray,
    tile: FloatArray,
    sums: FloatArray,
) -> None:
    for start in range(0, len(weights), TILE):
        begin, size = uint64(start), uint64(min(TILE, len(weights) - start))
        for first in range(0, len(x), TILE_ROWS):
            most = 0
            for k in range(first, min(first + TILE_ROWS, len(x))):
                most = max(most, needed[k])
                for at in range(size):
                    tile[uint64(k - first), at] = x[uint64(k), begin + at] * weights[begin + at]
            for column in range(0, most, COLUMNS):
                add_dots(tile, np.int64(0), y, columns, column, begin, size, sums, first)


@register_jitable(fastmath=True)
def add_dots(
    tile: FloatArray, top: int, x: FloatArray, columns: IntArray, first: int, begin: int, size: int,
    sums: FloatArray, k: int,
) -> None:  # fmt: skip
    """Add the products of four columns and the tile's three rows from `top` on to the rows of `sums` from k on."""
    start, width, own = np.int64(begin), x.shape[1], top * TILE - np.int64(begin)
    p, q, r, s = columns[first], columns[first + 1], columns[first + 2], columns[first + 3]
    ap = aq = ar = as_ = bp = bq = br = bs = cp = cq = cr = cs = broadcast(0)
    whole = np.int64(size) // LANES * LANES
    for at in range(start, start + whole, LANES):
        a, b, c = load(tile, own + at), load(tile, own + TILE + at), load(tile, own + 2 * TILE + at)
        values = load(x, p * width + at)
        ap, bp, cp = ap + a * values, bp + b * values, cp + c * values
        values = load(x, q * width + at)
        aq, bq, cq = aq + a * values, bq + b * values, cq + c * values
        values = load(x, r * width + at)
        ar, br, cr = ar + a * values, br + b * values, cr + c * values
        values = load(x, s * width + at)
        as_, bs, cs = as_ + a * values, bs + b * values, cs + c * values
    dots = (ap, aq, ar, as_, bp, bq, br, bs, cp, cq, cr, cs)
    for place in range(COLUMNS * min(TILE_ROWS, len(sums) - k)):
        row, column, dot = place // COLUMNS, uint64(first + place % COLUMNS), total(dots[place])
        for left in range(uint64(whole), size):
            dot += tile[uint64(top + row), left] * x[columns[column], begin + left]
        sums[uint64(k + row), column] += dot
