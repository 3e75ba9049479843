"""Which numbers are lengths of time, and in what unit, by their names and their values."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray
from sdcportal.engine.plan.dates import DAYS_IN, TimeUnit, Timing
from sdcportal.engine.recognize.ages import MAX_LIFE, units_per_year
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.vocabulary import AGE, NOT_AN_AGE, any_of, split_words
from sdcportal.engine.tables.table import Table

MIN_DISTINCT = 8
MAX_STEP = 4
"""In days. Months with one decimal, or years with two, all but give the day."""
MIN_AGREEMENT = 0.9
MIN_TIED_SHARE, MIN_TIES_OVER_CHANCE = 0.1, 5
MAX_SCHEDULED = 32
"""A column with no more values than this counts the visits, or the days of a month."""
_TIE_ROWS = 5000
_UNITS: dict[TimeUnit, str] = {
    "days": r"\w*days|day|dys?|[a-z]{2,3}dy",
    "weeks": r"\w*weeks|wks",
    "months": r"\w*months|month|mos|mths|mons?",
    "years": r"\w*years|year|\w*yrs",
    "hours": "hours|hrs",
}
_UNIT_WORDS = {unit: any_of(words) for unit, words in _UNITS.items()}
_FOLLOW_UP = any_of(
    r"surv(?:ival)?(?: ?time|days|months|years|yrs)?|futime|follow ?up|fup?|lenfol|tte|ttp|os|pfs|dfs|rfs|efs",
    r"los|stay|wait\w*|(?:time|days|weeks|months|years|hours) (?:to|until|at risk|on study)|study day",
)
_SPAN = any_of(r"dur(?:ation)?|elapsed|interval|since|delay|lag|gap|between|after")
_ONLY_A_TIME = any_of(
    r"(?:\w+ )?los$|futime|lenfol|length of stay|^(?:surv(?:ival)?|follow ?up|fup?|stay|os|pfs|dfs|rfs)$"
)
_TIME = any_of(r"\w*time")
_START = re.compile("start|entry|enter")
_DAY = any_of(r"days?|a?dy")
_ELAPSED = any_of(r"\w*time\w*|t|fu|follow ?up|t?start|t?stop|elapsed")
_NOT_A_TIME = any_of(
    r"per|past|age|aged|old|birth|rate|score|cost|percent|pct|seconds?|secs?|ms|min(?:ute)?s?|log|ln|sqrt"
)
# Programs differ over the length of a month and a year.
LENGTHS: dict[TimeUnit, tuple[float, ...]] = {
    "days": (1,),
    "years": (365.25, 365, 365.24),
    "months": (365.25 / 12, 30.44, 30.4, 365 / 12, 30, 30.5),
    "weeks": (7,),
    "hours": (1 / 24,),
}


def find_durations(table: Table, to_events: Collection[str], stated: Mapping[str, TimeUnit]) -> dict[str, Timing]:
    """`to_events` are known to be times to an event, and `stated` has the units that the codebook gives."""
    numbers = {name: Cells(name, column) for name, column in table.items() if column.type in ("integer", "number")}
    spells = set(_starts_and_stops(numbers))
    found, unknown = {}, []
    for name, cells in numbers.items():
        unit = stated.get(name) or next((unit for unit, words in _UNIT_WORDS.items() if cells.mentions(words)), None)
        follows = name in to_events or name in spells or _is_follow_up(cells, unit)
        if name not in stated and not (follows or _is_span(cells, unit) or _is_made_of_days(cells)):
            continue
        if name not in stated and (cells.distinct < MIN_DISTINCT or 1900 < cells.numbers[0] < cells.numbers[-1] < 2100):
            continue
        days = _day_length(cells.present, [unit] if unit else ["days", "years", "months", "weeks"])
        found[name] = Timing(kind="duration", days=days or DAYS_IN[unit or "days"], follow_up=follows)
        unknown += [name] if not (days or unit or cells.mentions(any_of("los|stay"))) else []
    if unknown:
        # Fractions in no stated unit. One guess serves them all, which keeps their order.
        longest = max(numbers[name].numbers[-1] for name in unknown)
        days = DAYS_IN["years" if longest <= 30 else "months" if longest <= 400 else "days"]
        found |= {name: Timing(kind="duration", days=days, follow_up=False) for name in unknown}
    for name, timing in found.items():
        if timing.days > 1 and np.diff(numbers[name].numbers).min(initial=np.inf) * timing.days > MAX_STEP:
            found[name] = timing.model_copy(update={"to_the_day": False})
    for name, cells in numbers.items():
        tied = (each for time, each in found.items() if each.to_the_day and _is_often_equal(cells, numbers[time]))
        if name not in found and (same := next(tied, None)):
            found[name] = same
    return {name: each for name, each in found.items() if each.to_the_day or each.follow_up}


def _is_often_equal(cells: Cells, time: Cells) -> bool:
    """A time to another event is censored at the same day, and would give that day away however it is named."""
    step = 1 + len(time.column.values) // _TIE_ROWS
    values, times = cells.column.values, time.column.values
    # One spell ends when that of the next row starts.
    pairs = (values, times), (values[:-1], times[1:]), (values[1:], times[:-1])
    return any(_are_tied(own[::step], other[::step]) for own, other in pairs)


def _are_tied(values: FloatArray, times: FloatArray) -> bool:
    tied, counts = np.unique(values[values == times], return_counts=True)
    if len(tied) <= MIN_DISTINCT:
        return False
    # Everyone may share the end of follow-up, or a zero.
    rows = ~np.isnan(values + times) & (times != tied[counts.argmax()])
    by_chance = (pd.Series(values[rows]).value_counts() * pd.Series(times[rows]).value_counts()).sum() / rows.sum()
    return bool(counts.sum() - counts.max() >= max(MIN_TIED_SHARE * rows.sum(), MIN_TIES_OVER_CHANCE * by_chance))


def unit_of_visits(cells: Cells, orders_rows: bool) -> TimeUnit | None:
    """Of a column that rises along a person's rows, if it tells the day. A visit's number and an age do not count."""
    if orders_rows and cells.mentions(_DAY, unless=AGE):
        return "days"
    is_time = cells.mentions(_ELAPSED) or any(cells.mentions(words) for words in _UNIT_WORDS.values())
    if not is_time or cells.mentions(_NOT_A_TIME) or cells.distinct <= MAX_SCHEDULED:
        return None
    timing = find_durations({cells.name: cells.column}, [cells.name], {}).get(cells.name)
    if timing is None or not timing.to_the_day:
        return None
    return min(DAYS_IN, key=lambda unit: abs(DAYS_IN[unit] - timing.days))


def exact_age_units(cells: Cells) -> float | None:
    """The units per year of an age that is given finely enough to tell the day."""
    if cells.distinct <= MAX_SCHEDULED or not cells.mentions(AGE, unless=NOT_AN_AGE):
        return None
    units = units_per_year(cells)
    return units if np.diff(cells.numbers).min() * DAYS_IN["years"] / units <= MAX_STEP else None


def _is_follow_up(cells: Cells, unit: TimeUnit | None) -> bool:
    """A weight at follow-up is no time, so the name must also have a unit or the word "time"."""
    if cells.mentions(_NOT_A_TIME):
        return False
    return bool(cells.mentions(_ONLY_A_TIME) or (cells.mentions(_FOLLOW_UP) and (unit or cells.mentions(_TIME))))


def _is_span(cells: Cells, unit: TimeUnit | None) -> bool:
    if unit in (None, "hours") or cells.mentions(_NOT_A_TIME):
        return False
    # Days out of the last 30 are a count, which nobody else knows.
    counted = unit == "days" and cells.mentions(any_of(r"\w*days")) and cells.distinct > MAX_SCHEDULED
    return bool(counted or cells.mentions(_SPAN) or cells.mentions(_TIME))


def _is_made_of_days(cells: Cells) -> bool:
    """Whatever its name, a number that is whole days over 365.25 was computed from two dates."""
    fractions = cells.numbers[cells.numbers % 1 != 0]
    if len(fractions) <= max(MAX_SCHEDULED, cells.distinct / 2) or cells.mentions(_NOT_A_TIME):
        return False
    sample = fractions[:: 1 + len(fractions) // 200]
    # Many measurements are whole multiples of a thirtieth or a 365th.
    return rounding_error(sample) < 1e-3 and _day_length(sample, ["years", "months"]) in (365.25, 365.25 / 12)


def _starts_and_stops(numbers: Mapping[str, Cells]) -> Iterator[str]:
    """Pairs such as tstart and tstop, or entry and exit."""
    by_words = {split_words(name): name for name in numbers}
    for words, start in by_words.items():
        stops = (by_words.get(_START.sub(end, words)) for end in ("stop", "end", "exit") if _START.search(words))
        for stop in filter(None, stops):
            first, last = numbers[start], numbers[stop]
            if not first.distinct or last.mentions(AGE) or (first.column.values > last.column.values).any():
                continue
            # A longer name, such as weight_start, may be a measurement's.
            is_bare = len(_START.sub("", words)) <= 2 and first.numbers[0] <= MAX_LIFE
            yield from (start, stop) if is_bare or (last.whole and first.numbers[0] < last.numbers[-1] / 10) else ()


def rounding_error(values: FloatArray) -> float:
    """Half the last recorded place."""
    places = next((each for each in range(7) if np.allclose(values, values.round(each), rtol=0, atol=1e-9)), 5)
    return 0.5 * 10.0**-places + 1e-9


def _day_length(values: FloatArray, units: list[TimeUnit]) -> float | None:
    """The length of a unit under which the values are whole days. Coarse values would fit any, and tell nothing."""
    sample = np.unique(values[:2000])
    error = rounding_error(sample)
    for length in (length for unit in units for length in LENGTHS[unit] if length >= 1):
        allowed = 0 if length == 1 else error * length
        if allowed < 0.3 and np.mean(np.abs(sample * length - np.round(sample * length)) <= allowed) >= MIN_AGREEMENT:
            return length
    return None
