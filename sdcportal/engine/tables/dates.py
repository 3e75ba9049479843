"""Dates as people write them, and as days since 1970. A time of day is kept as the clock showed it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcportal.engine.arrays import FloatArray

MILLISECONDS_A_DAY = 86_400_000

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NAMES = {name[:length]: number for number, name in enumerate(_MONTHS, start=1) for length in (3, 4, 9)}
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<gap>[-/., ]*)"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<next_gap>[-/., ]*)(?P<third>\d{1,4})"
    r"(?:(?:t|,? +|:)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?$"
)


class DateParts:
    """The three parts of each spelling, before it is known which is the day."""

    def __init__(self, spellings: pa.Array) -> None:
        spellings = pc.replace_substring_regex(spellings, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        found = pc.extract_regex(pc.utf8_lower(spellings), _DATE)
        text = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}
        length = {name: pc.binary_length(part).to_numpy() for name, part in text.items()}
        self._first, self._second, self._third = (_figures(text[name]) for name in ("first", "second", "third"))
        self._first_month, self._second_month = _months(text["first"]), _months(text["second"])
        named = ~np.isnan(self._first_month) | ~np.isnan(self._second_month)
        same_gaps = pc.equal(text["gap"], text["next_gap"]).to_numpy(zero_copy_only=False)
        punctuated = pc.match_substring_regex(text["gap"], "^[-/.] ?$").to_numpy(zero_copy_only=False)
        self._year_first = (length["first"] == 4) & ~np.isnan(self._first)
        self._shaped = np.where(named, (length["next_gap"] > 0) | ~np.isnan(self._second_month), same_gaps & punctuated)
        self._shaped &= np.where(self._year_first, length["third"] <= 2, np.isin(length["third"], (2, 4)))
        self._short_year = self._shaped & ~self._year_first & (length["third"] == 2)
        self.dotted = bool(pc.any(pc.starts_with(text["gap"], ".")).as_py())
        self.has_short_years = bool(self._short_year.any())
        hour, minute, seconds = (np.nan_to_num(_figures(text[name])) for name in ("hour", "minute", "seconds"))
        afternoon = pc.equal(text["half"], "pm").to_numpy(zero_copy_only=False)
        hour = np.where(length["half"] > 0, hour % 12 + 12 * afternoon, hour)
        self._milliseconds = np.rint(((hour * 60 + minute) * 60 + seconds) * 1000)

    def days(self, order: str, earliest_year: int) -> FloatArray:
        """NaN where a spelling is no date in this order. A four-digit year or a month's name overrules the order."""
        year_first = self._year_first | (self._short_year & (order == "ymd") & np.isnan(self._first_month))
        month_first = ~year_first & np.isnan(self._second_month) & (~np.isnan(self._first_month) | (order == "mdy"))
        year = np.where(year_first, self._first, self._third)
        year = np.where(self._short_year, earliest_year + (year - earliest_year) % 100, year)
        month = np.where(
            month_first, np.fmin(self._first, self._first_month), np.fmin(self._second, self._second_month)
        )
        day = np.select([year_first, month_first], [self._third, self._second], self._first)
        valid = self._shaped & (month >= 1) & (month <= 12) & (day >= 1) & (year >= 1000)
        months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
        start, end = (
            edge.astype("datetime64[D]").astype(np.int64) for edge in (months, months + np.timedelta64(1, "M"))
        )
        valid &= day <= end - start
        return np.where(valid, days_of((start + day - 1) * MILLISECONDS_A_DAY + self._milliseconds), np.nan)


def _figures(parts: pa.Array) -> FloatArray:
    figures = pc.if_else(pc.ascii_is_decimal(pc.utf8_slice_codeunits(parts, 0, 1)), parts, None)
    return figures.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _months(parts: pa.Array) -> FloatArray:
    numbers = pa.array(_MONTH_NAMES.values(), pa.float64()).take(pc.index_in(parts, pa.array(_MONTH_NAMES)))
    return numbers.to_numpy(zero_copy_only=False)


def iso_days(spellings: pa.Array) -> FloatArray | None:
    """The quick way, for dates that a program wrote."""
    try:
        return days_of_timestamps(spellings.cast(pa.timestamp("ms")))
    except pa.ArrowInvalid:
        return None


def days_of(milliseconds: FloatArray) -> FloatArray:
    """Every reader goes through whole milliseconds, so that one moment is one number in every format."""
    return np.rint(milliseconds) / MILLISECONDS_A_DAY


def milliseconds_of(days: FloatArray) -> FloatArray:
    return np.rint(days * MILLISECONDS_A_DAY)


def days_of_timestamps(moments: pa.Array) -> FloatArray:
    milliseconds = moments.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
    return days_of(milliseconds.to_numpy(zero_copy_only=False).astype(float))


def has_times(days: FloatArray) -> bool:
    return bool((np.floor(days) < days).any())


def timestamps_of(days: FloatArray) -> pa.Array:
    """Plain dates, unless one has a time of day."""
    moments = pa.array(milliseconds_of(days), from_pandas=True).cast(pa.int64()).cast(pa.timestamp("ms"))
    return moments if has_times(days) else moments.cast(pa.date32())


def spell_dates(days: FloatArray) -> pa.Array:
    """ISO 8601, with no more of the time of day than the column needs."""
    moments = timestamps_of(days)
    if has_times(days) and not np.nansum(milliseconds_of(days) % 1000):
        moments = moments.cast(pa.timestamp("s"))
    return pc.replace_substring(moments.cast(pa.string()), " ", "T")
