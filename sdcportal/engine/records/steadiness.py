"""How a column behaves along a person's rows: it stays the same, follows the clock, or really changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, IntArray

MAX_CONTRADICTING = 0.01
"""The share of people whose rows may disagree on a key by mistake. Beyond it, the key is taken to change."""
MAX_CONTRADICTING_ON_TRAIT = 0.2
"""Likewise for what cannot change, such as sex."""
MIN_REPEATED = 10
MIN_SHARE_ON_CLOCK = 0.9


@dataclass(frozen=True)
class Clock:
    at_first_row: FloatArray
    """For each person."""
    offsets: FloatArray
    """For each row."""


@dataclass(frozen=True)
class AlongRows:
    """One column of a table that is sorted by person and time."""

    values: FloatArray
    person: IntArray
    people: int

    @cached_property
    def _given(self) -> BoolArray:
        return ~np.isnan(self.values)

    @cached_property
    def _counts(self) -> IntArray:
        return np.bincount(self.person[self._given], minlength=self.people)

    @cached_property
    def _first_given(self) -> IntArray:
        """For each row with a value, the first such row of its person."""
        rows = np.flatnonzero(self._given)
        return rows[np.searchsorted(self.person[rows], self.person[rows])]

    @cached_property
    def _contradicting(self) -> IntArray:
        return np.unique(self.person[self._given][self.values[self._given] != self.values[self._first_given]])

    @property
    def varies(self) -> bool:
        return bool(len(self._contradicting))

    def is_steady_key(self, is_trait: bool) -> bool:
        repeated = np.count_nonzero(self._counts > 1)
        allowed = max(MAX_CONTRADICTING_ON_TRAIT * repeated, 2) if is_trait else MAX_CONTRADICTING * repeated
        return len(self._contradicting) <= allowed

    def is_steady_answer(self) -> bool:
        """Stricter, as a rare event is no error. Blanks are the person's value only if that is plainly constant."""
        rows = np.bincount(self.person, minlength=self.people)[self._counts > 0].sum()
        if self.varies or rows == self._counts.sum():
            return not self.varies
        plain = np.count_nonzero(self._counts > 1) >= MIN_REPEATED and np.ptp(self.values[self._given]) > 0
        return bool(plain and 2 * self._counts.sum() > rows)

    def commonest(self) -> FloatArray:
        """Each person's commonest value, or the earliest of several."""
        result = np.full(self.people, np.nan)
        result[self.person[self._first_given]] = self.values[self._first_given]
        if self.varies:
            rows = self._given & np.isin(self.person, self._contradicting)
            counts = pd.DataFrame({"person": self.person[rows], "value": self.values[rows]}).value_counts(sort=False)
            best = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("person")
            result[best["person"].to_numpy()] = best["value"].to_numpy()
        return result

    def counts_time(self, times: FloatArray) -> bool:
        """Whether every cell is exactly a start of the person's own plus elapsed time, as years of service are."""
        if not self._given.all():
            return False
        change, elapsed = self.values - self.values[self._first_given], times - times[self._first_given]
        slope = change @ elapsed / (elapsed @ elapsed or 1)
        is_own = len(np.unique(self.values - slope * times)) > MIN_REPEATED
        return bool(slope > 0 and np.allclose(change, slope * elapsed) and is_own)

    def clock(self, times: FloatArray, decimals: int | None, is_age: bool) -> Clock | None:
        """Set if the column is a person's value plus elapsed time. A cell far from that is taken for an error.

        An age need only rise, since visits may be numbered and not dated.
        """
        given, first = np.flatnonzero(self._given), self._first_given
        change, elapsed = self.values[given] - self.values[first], times[given] - times[first]
        later = given != first
        if not later.any():
            return None
        unit = 10.0**-decimals if decimals is not None else 0.01 * np.abs(change).mean()
        slope = float(change @ elapsed / (elapsed @ elapsed or 1))
        fits = np.abs(change - slope * elapsed) <= unit + 0.1 * np.abs(slope * elapsed)
        slope = float(change[fits] @ elapsed[fits] / (elapsed[fits] @ elapsed[fits] or 1))
        errors = (change - slope * elapsed)[fits]
        explained = 1 - errors @ errors / (change[fits] @ change[fits] or 1)
        proportional = slope > 0 and fits[later].mean() >= MIN_SHARE_ON_CLOCK and (is_age or explained >= 0.8)
        if not (proportional or (is_age and np.mean(change[later] >= 0) >= MIN_SHARE_ON_CLOCK)):
            return None
        starts = np.searchsorted(self.person, self.person)
        since = slope * (times - times[starts])
        expected = pd.Series(self.values - since).groupby(self.person).transform("median").to_numpy() + since
        wrong = proportional & (np.abs(self.values - expected) > unit + 0.1 * np.abs(since))
        values = np.where(wrong | ~self._given, _rounded(expected, decimals), self.values)
        offsets = np.where(np.isnan(values), _rounded(since, decimals), values - values[starts])
        at_first_row = np.full(self.people, np.nan)
        at_first_row[self.person] = values[starts]
        return Clock(at_first_row, offsets)


def _rounded(values: FloatArray, decimals: int | None) -> FloatArray:
    return values if decimals is None else np.round(values, decimals)
