"""Exact dates that a file holds as words or as plain numbers."""

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.records.lookup import WRITTEN_DATE
from sdcportal.engine.suggest.vocabulary import DATE_WORD, words
from sdcportal.engine.tables.table import Column


def holds_unread_dates(name: str, column: Column) -> bool:
    """Numbers count only under a date's name, since amounts can look the same."""
    if column.levels:
        some = column.levels[:50]
        return sum(bool(WRITTEN_DATE.fullmatch(level)) for level in some) > len(some) / 2
    if not DATE_WORD.search(words(name)):
        return False
    distinct = np.unique(column.values[~np.isnan(column.values)])
    return could_be_day_counts(distinct) or could_be_packed_dates(distinct)


def could_be_day_counts(distinct: FloatArray) -> bool:
    """Within living memory as a spreadsheet, SAS or Stata counts days, and not rounded as amounts are."""
    if len(distinct) <= 12:
        return False
    low, high = np.quantile(distinct, [0.02, 0.98])
    return bool(low >= 10_000 and high <= 50_000 and high - low >= 12 and np.mean(distinct % 10 == 0) < 0.4)


def could_be_packed_dates(distinct: FloatArray) -> bool:
    """Whole numbers such as 20240131."""
    if len(distinct) <= 12 or (distinct % 1).any() or not 19000101 <= np.median(distinct) <= 21001231:
        return False
    return bool(np.mean((distinct % 100 <= 31) & (distinct // 100 % 100 <= 12)) > 0.95)
