"""Identifiers in a column of numbers: record numbers, small places and dates.

A cost or a count can resemble any of them, and withholding it would be wrong too. So a pattern that is very unlikely by
chance counts under any name, and a weaker one only if the name and label suggest nothing else.
"""

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray
from sdcportal.engine.recognize.cells import MIN_RECORDS, Cells
from sdcportal.engine.recognize.vocabulary import (
    AGE,
    AMOUNT,
    ANY_MONTH,
    BARE_DAY,
    BARE_MONTH,
    CALENDAR,
    CLINICAL,
    CODE,
    DATE,
    DAY,
    DURATION,
    EVENT,
    HOME,
    MONTH,
    SQUARED,
    STATE,
    WEEK,
    YEAR,
)
from sdcportal.engine.tables.table import Column, level_numbers, recoded

# This many values one step apart, with no tie, is unlikely in a measurement: about half as many ties are expected.
MIN_CLOSE_NEIGHBOURS = 20
MIN_LONG_NUMBER = 1e5
MAX_COMPARED = 5000
RESTRICTED_ZIP3 = (
    *(36, 59, 63, 102, 203, 556, 692, 790, 821, 823, 830, 831, 878, 879, 884, 890, 893),
    *(202, 204, 205, 369, 753, 772),
)
"""Areas of at most 20,000 people: those of the 2000 census, which HHS lists, and those that the 2010 census adds."""
_NO_ANSWER = (-9, -8, -7, -1, 77, 88, 97, 98, 99)


def are_years(cells: Cells) -> bool:
    numbers = cells.numbers[(cells.numbers > 99) & (cells.numbers < 7777)]
    # Sources that were de-identified before have often had their dates moved into the next centuries.
    last = 2300 if cells.mentions(YEAR) else 2100
    return cells.whole and len(numbers) > 0.7 * len(cells.numbers) and 1850 <= numbers[0] <= numbers[-1] <= last


def are_record_numbers(cells: Cells) -> bool:
    numbers, counts = cells.numbers, cells.number_counts
    if not cells.whole or len(numbers) < MIN_RECORDS or numbers[0] < 0 or are_years(cells):
        return False
    gaps = np.diff(numbers).astype(np.int64)
    unique, named = counts.max() == 1, any(map(cells.mentions, (CLINICAL, AGE, CALENDAR, STATE)))
    if unique and np.sum(gaps == np.gcd.reduce(gaps)) >= (max(50, len(gaps) / 2) if named else MIN_CLOSE_NEIGHBOURS):
        return True
    if named:
        return False
    if cells.nearly_unique and (gaps.mean() < 2 or (cells.is_flat and (np.diff(cells.present) > 0).all())):
        return True
    if np.median(numbers) >= MIN_LONG_NUMBER and not cells.is_heaped:
        length = len(str(int(numbers[0])))
        one_length = length == len(str(int(numbers[-1])))
        long_or_packed = length > 7 or np.median(gaps) <= 3
        if (one_length and long_or_packed) or (cells.is_flat and (one_length or numbers[-1] > 5e6)):
            return True
    return not cells.nearly_unique and cells.is_flat and _repeat_like_ids(cells, packed=bool(np.median(gaps) == 1))


def _repeat_like_ids(cells: Cells, packed: bool) -> bool:
    """Whether each number fills one block of rows, or the counts vary less than they would by chance."""
    counts, steps = cells.number_counts, np.diff(cells.present)
    if counts.mean() > len(counts):
        return False
    in_blocks, even = np.count_nonzero(steps) < 1.05 * len(counts), counts.var() < 0.25 * (counts.mean() - 1)
    # Visit and item numbers have equal counts too, but fewer distinct values.
    return bool((packed and even and len(counts) >= 50) or (in_blocks and (packed or (even and (steps >= 0).all()))))


def numbered_places(cells: Cells) -> str | None:
    numbers = cells.numbers
    if not len(numbers) or cells.is_quantity_or_code:
        return None
    if not cells.whole:
        # Longitudes in the Americas, a range in which few measurements lie.
        return "coordinates" if could_be_coordinates(cells) and -170 < numbers[0] <= numbers[-1] < -60 else None
    if len(numbers) >= 3 and any(_are_census_codes(numbers, digits) for digits in (6, 7, 10)):
        return "census tracts or blocks"
    if len(numbers) >= 10 and _are_census_codes(numbers, 0) and np.mean(numbers % 2) > 0.9 and not cells.is_heaped:
        return "county codes"
    return "ZIP codes" if _are_zip_codes(cells) else None


def could_be_coordinates(cells: Cells) -> bool:
    """Degrees, to the nearest 100 metres or better."""
    numbers = cells.numbers
    precise = np.abs(numbers * 100 - np.round(numbers * 100)) > 1e-3
    return len(numbers) >= 5 and bool(np.abs(numbers).max() <= 180 and precise.mean() > 0.7)


def _are_census_codes(numbers: FloatArray, digits: int) -> bool:
    """A state's and a county's FIPS codes, and then so many digits. Most counties have odd numbers."""
    state, county = np.divmod(numbers // 10**digits, 1000)
    valid = (((state >= 1) & (state <= 56)) | (state == 72)) & (county >= 1) & (county <= 840)
    return bool(valid.mean() > 0.95 and np.mean(county % 2) > 0.7)


def _are_zip_codes(cells: Cells) -> bool:
    numbers, counts = cells.numbers, cells.number_counts
    if len(numbers) < 3 or numbers[0] < 501 or numbers[-1] > 99_999 or are_years(cells):
        return False
    if cells.spellings and all(len(each) == 5 for each in cells.spellings if each.isdecimal()):
        return True
    if cells.is_heaped or np.mean(numbers % 5 == 0) > 0.6 or any(map(cells.mentions, (CLINICAL, AGE, SQUARED))):
        return False
    if cells.mentions(HOME) or len(numbers) < 5:
        return bool(cells.mentions(HOME))
    gaps = np.diff(numbers).astype(np.int64)
    if numbers[0] < 15_000 and numbers[-1] > 94_000 and len(numbers) >= MIN_RECORDS and cells.is_flat:
        return True
    # ZIP codes have many ties although neighbouring numbers are unused, unlike a measurement.
    shared = counts.mean() >= 2 and np.mean(gaps == 1) < 1 - np.exp(-counts.mean() / 2) and np.gcd.reduce(gaps) == 1
    shared &= np.average(gaps == 1, weights=counts[1:] - 1 + 1e-9) < 0.7
    local = len(np.unique(numbers // 100)) <= len(numbers) / 3
    if numbers[0] > 50_000 and local and counts.mean() >= 2 and numbers[-1] - numbers[0] < 3000:
        return True
    # The codes of a state or two that lost their leading zero.
    local |= counts.mean() >= 3 and numbers[-1] < 3 * numbers[0]
    # Amounts in converted units, such as ounces in grams, are evenly spaced.
    shared &= gaps.min() < max(4, 0.9 * np.median(gaps))
    return bool(shared and (np.median(numbers) >= 10_000 or (local and numbers[0] > 1000)))


def has_restricted_zip3(cells: Cells) -> bool:
    """Also where they are written as 036xx."""
    written = [int(answer[:3]) for answer in cells.spellings if answer[:3].isdecimal()]
    return bool(np.isin(cells.numbers if len(cells.numbers) else written, RESTRICTED_ZIP3).any())


def are_named_dates(cells: Cells) -> bool:
    """Whether the column is named as a date, and holds numbers other than years or small counts."""
    if not cells.mentions(DATE, unless=DURATION) or not len(cells.numbers) or are_years(cells):
        return False
    return bool(len(cells.numbers) > 2 and np.abs(cells.quantiles(0.1, 0.9)).max() > 366 and not cells.mentions(AMOUNT))


def are_numbered_dates(cells: Cells) -> bool:
    if len(cells.numbers) < 4 or are_years(cells):
        return False
    if not cells.whole and not cells.mentions(AMOUNT) and _are_decimal_years(cells):
        return True
    if cells.whole and not cells.mentions(CODE) and _are_packed_dates(cells.numbers):
        return True
    if len(cells.numbers) <= 12:
        return False
    if cells.whole and _fall_on_weekdays(cells):
        return True
    is_quantity_or_code = cells.mentions(AMOUNT) or cells.mentions(DURATION) or cells.mentions(AGE)
    return not is_quantity_or_code and (_are_day_counts(cells) or _are_second_counts(cells))


def _are_decimal_years(cells: Cells) -> bool:
    low, high = cells.quantiles(0.01, 0.99)
    return bool(low >= 1880 and high <= 2060 and len(np.unique(np.round(cells.numbers % 1, 3))) > 2)


def _are_packed_dates(numbers: FloatArray) -> bool:
    """Such as 20240131, 01312024, 920615, 199206 or 9206. Registries write an unknown part as 99."""
    if numbers[len(numbers) // 2] > 1e11:
        numbers = numbers // (10**6 if numbers[len(numbers) // 2] > 1e13 else 10**4)
    numbers = numbers[numbers > 99]
    if len(numbers) < 4:
        return False
    rest, last = np.divmod(numbers, 100)
    first, middle = np.divmod(rest, 100)

    def within(part: FloatArray, top: int) -> BoolArray:
        return ((part >= 1) & (part <= top)) | (part == 99)

    def year(part: FloatArray) -> BoolArray:
        return (part >= 1880) & (part <= 2060)

    ending, (front, second) = numbers % 10_000, np.divmod(first, 100)
    with_century = (
        year(first) & within(middle, 12) & within(last, 31),
        year(rest) & within(last, 12),
        year(ending) & within(front, 31) & within(second, 31) & (np.minimum(front, second) <= 12),
        year(ending) & within(first, 12),
    )
    if any(fits.mean() > 0.9 for fits in with_century):
        return True
    without = (
        (first <= 99) & within(middle, 12) & within(last, 31),
        within(first, 31) & within(middle, 31) & (np.minimum(first, middle) <= 12),
        (rest <= 99) & within(last, 12),
    )
    varied = len(numbers) >= MIN_RECORDS and len(np.unique(middle)) >= 3 and len(np.unique(last)) >= 5
    # Other numbers in the same range lack the gaps between the end of a month and the start of the next.
    has_gaps = numbers[0] > 9999 or np.mean(last > 31) == 0
    # Those gaps show only if the numbers span enough.
    spans_months = numbers[-1] - numbers[0] > 4000 or np.mean(last <= 31) > 0.98
    return bool(varied and has_gaps and spans_months and any(fits.mean() > 0.98 for fits in without))


def _fall_on_weekdays(cells: Cells) -> bool:
    """Whether, modulo 7, two adjacent values are rare, as weekends are among clinic dates."""
    if len(cells.numbers) < 60 or np.abs(cells.numbers).max() > 80_000:
        return False
    days = np.bincount((cells.numbers % 7).astype(int), minlength=7)
    weekend = (days + np.roll(days, 1)).min()
    return bool(weekend < 0.03 * days.sum() and np.sort(days)[2] > 0.1 * days.sum())


def _are_day_counts(cells: Cells) -> bool:
    """Whether these are days since an epoch, as in Excel, SAS, Stata or R. Amounts are heaped or right-skewed."""
    low, start, middle, end, high = cells.quantiles(0.02, 0.05, 0.5, 0.95, 0.98)
    if high - low < 12 or high > 50_000 or low < -25_000 or cells.is_heaped:
        return False
    skewed = end - middle > 1.5 * (middle - start)
    # Those who had no event often share the study's last day.
    if cells.mentions(EVENT) and cells.number_counts[:-1].max() < 0.2 * len(cells.present):
        # A time since the start of a study begins near zero.
        return bool(low > 3000 or low < -1000 or (low > 366 and high - low > 366 and not skewed))
    if not cells.whole or cells.mentions(CLINICAL) or cells.mentions(CODE):
        return False
    # A study's dates start and stop abruptly, or crowd towards its end. An amount has tails on both sides.
    abrupt = (cells.is_flat and not skewed) or middle - start > 1.5 * (end - middle)
    return bool((low >= 7000 and high < 1.5 * low) or (low >= 3000 and abrupt) or (low < -1000 and cells.is_flat))


def are_days_of(days: FloatArray, years: FloatArray) -> bool:
    """Whether the numbers rise by about 365 with each of these years, as days since any epoch do."""
    both = np.flatnonzero(~np.isnan(days + years))[:MAX_COMPARED]
    if len(both) < MIN_RECORDS:
        return False
    spread, left = (np.ptp(np.quantile(each, [0.1, 0.9])) for each in (days[both], days[both] - 365.25 * years[both]))
    return bool(spread > 500 and left < max(min(366, spread / 2), spread / 5))


def _are_second_counts(cells: Cells) -> bool:
    """Seconds or milliseconds since 1960 or 1970, or SPSS's seconds since 1582."""
    low, high = cells.quantiles(0.02, 0.98)
    if np.mean(cells.numbers % 86_400 == 0) > 0.95:
        return True
    return any(start <= low and high <= end for start, end in ((3e8, 2.4e9), (3e11, 2.4e12), (1e10, 1.45e10)))


def numbers_in(column: Column) -> FloatArray:
    return recoded(column.values, level_numbers(column.levels)) if column.levels else column.values


def are_day_and_month(day: Cells, month: Cells) -> bool:
    """By the values alone: both fill their range evenly, and no month has more days than the calendar gives it."""
    if not (day.whole and month.whole and 28 <= day.distinct < 40 and 12 <= month.distinct < 20):
        return False
    days, months = (numbers_in(each.column) for each in (day, month))
    answered = ~(np.isnan(days + months) | np.isin(days, (0, *_NO_ANSWER)) | np.isin(months, (0, *_NO_ANSWER)))
    days, months = days[answered], months[answered]
    if not len(days) or min(days.min(), months.min()) < 1 or days.max() > 31 or months.max() > 12:
        return False
    impossible = days > np.array([31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])[months.astype(int) - 1]
    return bool(9 < days.mean() < 18 and 4.5 < months.mean() < 7.5 and impossible.mean() <= 0.003)


def part_of_a_date(cells: Cells) -> str | None:
    """Whether the column holds calendar months or days, as opposed to those of a study's schedule."""
    if not cells.whole or cells.mentions(DURATION):
        return None
    rare_zero = (cells.numbers == 0) & (cells.number_counts <= len(cells.present) / 20)
    usable = ~(np.isin(cells.numbers, _NO_ANSWER) | rare_zero)
    numbers, counts = cells.numbers[usable], cells.number_counts[usable]
    if len(numbers) < 2 or numbers[0] < 1:
        return None
    # Calendar parts are near uniform, whereas counts, such as days in hospital, are mostly small.
    filled, level = len(numbers) / (numbers[-1] - numbers[0] + 1), np.average(numbers, weights=counts) / numbers[-1]
    bare = cells.mentions(BARE_MONTH) and level > 0.4 and (numbers[-1] > 9 or numbers[0] > 2)
    month = cells.mentions(MONTH) or bare or (cells.mentions(ANY_MONTH) and len(numbers) == 12 and level > 0.45)
    if month and numbers[-1] <= 12 and filled >= min(0.7, len(cells.present) / 30):
        return "months"
    day = cells.mentions(DAY) or (cells.mentions(BARE_DAY) and numbers[-1] >= 30)
    if day and 28 <= numbers[-1] <= 31 and filled >= min(0.6, len(cells.present) / 60) and level > 0.35:
        return "days of the month"
    of_year = (300 < numbers[-1] <= 366 and cells.mentions(DAY)) or (50 < numbers[-1] < 54 and cells.mentions(WEEK))
    return "days or weeks of the year" if of_year and cells.is_flat else None
