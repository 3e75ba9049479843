"""Numbers as bands, dates as years, and the numbers that levels stand for."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.errors import InputError
from sdcportal.engine.tables.table import spell_number


def band_of(values: FloatArray, edges: Sequence[float]) -> FloatArray:
    """Each band holds its lower edge."""
    return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, side="right"))


def band_labels(edges: Sequence[float], whole: bool = False) -> tuple[str, ...]:
    """`whole` says that the values and the edges are all whole numbers."""
    spelled = [spell_number(edge) for edge in edges]
    if whole:
        spans = (" to ".join(dict.fromkeys(map(spell_number, (low, high - 1)))) for low, high in pairwise(edges))
        return (f"{spell_number(edges[0] - 1)} and under", *spans, f"{spelled[-1]} and over")
    between = (f"{low} to under {high}" for low, high in pairwise(spelled))
    return (f"under {spelled[0]}", *between, f"{spelled[-1]} and over")


def year_of(days: FloatArray) -> FloatArray:
    years = np.floor(np.nan_to_num(days)).astype("M8[D]").astype("M8[Y]").astype(float) + 1970
    return np.where(np.isnan(days), np.nan, years)


def day_of(text: str) -> float:
    """A date in a condition, as days since 1970."""
    try:
        return float((date.fromisoformat(text) - date(1970, 1, 1)).days)
    except ValueError:
        raise InputError("write a date as '2024-01-31'.") from None


def level_numbers(levels: Sequence[str]) -> FloatArray:
    """NaN for a level that is not a numeral."""
    return np.array([_number(level) for level in levels], dtype=float)


def _number(level: str) -> float:
    try:
        return float(level)
    except ValueError:
        return np.nan


def recoded(indexes: FloatArray, by_level: Sequence[float] | FloatArray) -> FloatArray:
    """Each level's index replaced by its entry in `by_level`. No value stays no value."""
    return np.append(np.asarray(by_level, dtype=float), np.nan)[np.where(np.isnan(indexes), -1, indexes).astype(int)]


def as_levels(values: FloatArray, levels: tuple[str, ...] | None) -> tuple[FloatArray, tuple[str, ...]]:
    """Indexes and their levels. Plain numbers get one level for each distinct value."""
    if levels is not None:
        return values, levels
    distinct = np.unique(values[~np.isnan(values)])
    return np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values)), tuple(map(spell_number, distinct))
