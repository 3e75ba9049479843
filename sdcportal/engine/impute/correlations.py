"""Correlations between every two columns, over the records that have both."""

from collections.abc import Sequence

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.fitting.ridge.linear import chunks


def pairwise_correlations(columns: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """Pearson's r, which is NaN where a column does not vary, and the number of records behind each.

    By matrix products, as pandas takes the 140,000 pairs of a wide study one by one.
    """
    pairs, sums, squares, products = np.zeros((4, len(columns), len(columns)))
    centres = np.array([np.nansum(values) / max((~np.isnan(values)).sum(), 1) for values in columns])
    for rows in chunks(len(columns[0]) if len(columns) else 0):
        x = np.array([values[rows] for values in columns]) - centres[:, None]
        present = (~np.isnan(x)).astype(float)
        x[present == 0] = 0
        pairs += present @ present.T
        sums += x @ present.T
        squares += (x * x) @ present.T
        products += x @ x.T
    spread = pairs * squares - sums**2
    spread[spread <= 1e-9 * pairs * squares] = np.nan
    return (pairs * products - sums * sums.T) / np.sqrt(spread * spread.T), pairs
