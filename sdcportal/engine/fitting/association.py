"""How closely two grouped variables go together. Groups count from 0, and a record in none has -1."""

import numpy as np

from sdcportal.engine.arrays import IntArray


def crosstab(first: IntArray, second: IntArray) -> IntArray:
    """Of the groups that occur."""
    height, width = int(first.max()) + 2, int(second.max()) + 2
    table = np.bincount((first + 1) * width + second + 1, minlength=height * width).reshape(height, width)[1:, 1:]
    return table[np.ix_(table.any(axis=1), table.any(axis=0))]


def excess_chi_square(table: IntArray) -> float:
    """Pearson's statistic less its degrees of freedom, which is what chance alone would give."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(np.sum((table - expected) ** 2 / expected)) - (len(table) - 1) * (len(table.T) - 1)


def cramers_v(first: IntArray, second: IntArray) -> float:
    """From 0 to 1, less what chance alone would give."""
    table = crosstab(first, second)
    if min(table.shape) < 2:
        return 0.0
    return float(np.sqrt(max(excess_chi_square(table), 0) / table.sum() / (min(table.shape) - 1)))
