"""Numbers as bands, and the numbers that levels stand for."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.tables.table import spell_number


def band_of(values: FloatArray, edges: Sequence[float]) -> FloatArray:
    """Each band holds its lower edge."""
    return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, side="right"))


def band_labels(edges: Sequence[float]) -> tuple[str, ...]:
    spelled = [spell_number(edge) for edge in edges]
    between = (f"{low} to under {high}" for low, high in pairwise(spelled))
    return (f"under {spelled[0]}", *between, f"{spelled[-1]} and over")


def level_numbers(levels: Sequence[str]) -> FloatArray:
    """NaN for a level that is not a numeral."""
    return np.array([_number(level) for level in levels], dtype=float)


def _number(level: str) -> float:
    try:
        return float(level)
    except ValueError:
        return np.nan
