"""Which numbers are worked out from a person's times: gaps, later ages, and totals of a rate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.recognize.durations import (
    LENGTHS,
    MAX_SCHEDULED,
    MAX_STEP,
    MIN_AGREEMENT,
    MIN_DISTINCT,
    rounding_error,
)

MIN_SUMS = 0.98
_SCREENED_ROWS, _MAX_POINTS, _MAX_FACTORS = 9, 60, 300


def find_products(time: FloatArray, numbers: Mapping[str, FloatArray]) -> Iterator[tuple[str, str]]:
    """Each total with its rate, such as a cumulative and a daily dose, whose ratio is this time."""
    names = list(islice(numbers, _MAX_FACTORS))
    rows = np.flatnonzero(time > 0)
    rows = rows[:: max(1, len(rows) // 100)]
    if len(names) < 2 or len(np.unique(time[rows])) < MIN_DISTINCT:
        return
    values = np.array([numbers[name][rows] for name in names])
    for name, total in zip(names, values, strict=True):
        given = np.flatnonzero(total > 0)[:30]
        if len(np.unique(time[rows][given])) >= MIN_DISTINCT:
            close = np.abs(values[:, given] * time[rows][given] - total[given]) <= 0.01 * total[given]
            yield from ((name, names[at]) for at in np.flatnonzero(close.mean(axis=1) >= MIN_AGREEMENT)[:1])


def find_later_age(
    age: FloatArray, ages: Mapping[str, FloatArray], years: Mapping[str, FloatArray]
) -> tuple[str, str] | None:
    """The other age and the time whose sum this age is, as far as rounding lets one tell."""
    rows = np.flatnonzero(~np.isnan(age))
    rows, misses = rows[:: 1 + len(rows) // 2000], {}
    for name, first in ages.items() if len(rows) >= MAX_SCHEDULED else ():
        allowed = 2 * max(rounding_error(each[rows][~np.isnan(each[rows])]) for each in (age, first)) + 2 / 365
        gap = age[rows] - first[rows]
        for time, values in years.items() if np.sum(gap > 2 * allowed) > len(rows) / 10 else ():
            if np.mean((errors := np.abs(gap - values[rows])) <= allowed) >= MIN_SUMS:
                misses[name, time] = np.nanmean(errors)
    return min(misses, key=misses.__getitem__, default=None)


@dataclass(frozen=True)
class TimeDifference:
    """A column that is `(later - earlier + added) / days`. Counting both ends adds 1."""

    later: str
    earlier: str
    added: int
    days: float
    misses: float
    """The share of the rows in which it is something else."""


def find_difference(values: FloatArray, points: Mapping[str, FloatArray]) -> TimeDifference | None:
    """The two of a person's times, in days, that these values are the gap between."""
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[:: max(1, len(rows) // 2000)]
    distinct, first = np.unique(values[rows], return_index=True)
    if len(distinct) < MIN_DISTINCT:
        return None
    names, error = list(islice(points, _MAX_POINTS)), rounding_error(distinct)
    screened = rows[first[np.linspace(0, len(first) - 1, _SCREENED_ROWS).astype(int)]]
    times = np.array([points[name][screened] for name in names])
    gaps, best, most = times[:, None] - times, None, 0
    for days in (length for lengths in LENGTHS.values() for length in lengths):
        # With times of day, a gap in whole days may have been cut short.
        allowed = error * days if days != 1 or error < 0.5 else 0.999
        if allowed > MAX_STEP:
            continue
        for added in (0, 1):
            close = np.abs(gaps + added - values[screened] * days) <= allowed
            for later, earlier in np.argwhere(close.sum(axis=2) > _SCREENED_ROWS / 2):
                misses = np.abs(points[names[later]][rows] - points[names[earlier]][rows] + added - values[rows] * days)
                agreeing = int(np.sum(misses <= allowed))
                if agreeing > most and (share := agreeing / np.sum(~np.isnan(misses))) >= MIN_AGREEMENT:
                    best, most = TimeDifference(names[later], names[earlier], added, days, 1 - share), agreeing
    return best
