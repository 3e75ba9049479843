"""The distribution of the number of cases in each family, by recursion over its members and not by enumeration.

`p` holds each member's chance of being a case, in a column for each quadrature node. Members of a family follow one
another, and `bounds` holds where each family starts and then where the last ends. The top count includes all above it.
"""

import numpy as np
from numba import njit

from sdcportal.engine.arrays import FloatArray, IntArray


@njit(cache=True)
def count_chances(p: FloatArray, bounds: IntArray, top: int) -> FloatArray:
    """Families × nodes × counts."""
    chances = np.zeros((len(bounds) - 1, p.shape[1], top + 1))
    for family in range(len(bounds) - 1):
        for node in range(p.shape[1]):
            chances[family, node, 0] = 1.0
            for row in range(bounds[family], bounds[family + 1]):
                for count in range(min(top - 1, row - bounds[family]), -1, -1):
                    moved = chances[family, node, count] * p[row, node]
                    chances[family, node, count + 1] += moved
                    chances[family, node, count] -= moved
    return chances


@njit(cache=True)
def count_slopes(p: FloatArray, bounds: IntArray, payoffs: FloatArray, largest: int) -> FloatArray:
    """The derivative in each p of its family's expected payoff, where `payoffs` is families × counts."""
    top = payoffs.shape[1] - 1
    slopes, ahead, chances = np.zeros(p.shape), np.zeros((largest + 1, top + 1)), np.zeros(top + 1)
    for family in range(len(bounds) - 1):
        first, size = bounds[family], bounds[family + 1] - bounds[family]
        for node in range(p.shape[1]):
            # ahead[j, t] is the expected payoff given t cases among the first j members.
            for count in range(top + 1):
                ahead[size, count], chances[count] = payoffs[family, count], 0.0
            for member in range(size - 1, 0, -1):
                for count in range(top + 1):
                    rise = ahead[member + 1, min(count + 1, top)] - ahead[member + 1, count]
                    ahead[member, count] = ahead[member + 1, count] + p[first + member, node] * rise
            chances[0] = 1.0
            for member in range(size):
                for count in range(min(top - 1, member), -1, -1):
                    rise = ahead[member + 1, count + 1] - ahead[member + 1, count]
                    slopes[first + member, node] += chances[count] * rise
                    moved = chances[count] * p[first + member, node]
                    chances[count + 1] += moved
                    chances[count] -= moved
    return slopes
