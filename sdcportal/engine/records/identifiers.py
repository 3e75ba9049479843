"""Telling record numbers from measurements that happen to differ from record to record."""

import numpy as np

from sdcportal.engine.arrays import FloatArray

MIN_RECORDS = 20
NEARLY_ALL = 0.9
# Measurements with this many values one step apart would have about half as many ties.
_CLOSE_NEIGHBOURS = 20
_LONG_NUMBER = 1e5


def nearly_unique(distinct: int, answered: int) -> bool:
    return distinct >= max(MIN_RECORDS, NEARLY_ALL * answered)


def are_record_numbers(distinct: FloatArray, answered: int) -> bool:
    """Whether sorted whole numbers are packed too tightly to be measurements, or are all of one great length."""
    if not nearly_unique(len(distinct), answered) or np.abs(distinct).max() > 2**62:
        return False
    gaps = np.diff(distinct).astype(np.int64)
    packed = gaps.mean() < 2 or (len(distinct) == answered and np.sum(gaps == np.gcd.reduce(gaps)) >= _CLOSE_NEIGHBOURS)
    return bool(packed or (distinct[0] >= _LONG_NUMBER and len(str(int(distinct[0]))) == len(str(int(distinct[-1])))))
