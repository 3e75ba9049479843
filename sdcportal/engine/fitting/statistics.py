"""Summary statistics that several stages share: association, correlation and split R-hat.

A grouped variable's groups count from 0, and a record in none has -1.
"""

from collections.abc import Sequence

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.families.newton import ROWS_AT_ONCE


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


def pairwise_correlations(columns: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """Pearson's r, which is NaN where a column does not vary, and the number of records behind each.

    By matrix products, as pandas takes the 140,000 pairs of a wide study one by one.
    """
    pairs, sums, squares, products = np.zeros((4, len(columns), len(columns)))
    centres = np.array([np.nansum(values) / max((~np.isnan(values)).sum(), 1) for values in columns])
    for start in range(0, len(columns[0]) if len(columns) else 0, ROWS_AT_ONCE):
        x = np.array([values[start : start + ROWS_AT_ONCE] for values in columns]) - centres[:, None]
        present = (~np.isnan(x)).astype(float)
        x[present == 0] = 0
        pairs += present @ present.T
        sums += x @ present.T
        squares += (x * x) @ present.T
        products += x @ x.T
    spread = pairs * squares - sums**2
    spread[spread <= 1e-9 * pairs * squares] = np.nan
    return (pairs * products - sums * sums.T) / np.sqrt(spread * spread.T), pairs


def split_r_hat(traces: FloatArray) -> float:
    """Of chains × an even number of iterations, with each chain cut in two (Gelman et al. 2013, section 11.4)."""
    length = traces.shape[1] // 2
    halves = traces.reshape(-1, length)
    if not np.ptp(halves, axis=1).any():
        return np.inf if np.ptp(halves) else 1.0
    within, between = halves.var(axis=1, ddof=1).mean(), length * halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt((length - 1 + between / within) / length))
