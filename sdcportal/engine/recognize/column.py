"""Recognising what a column holds, from its values, label and name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.recognize import numerals, text, vocabulary
from sdcportal.engine.recognize.cells import MAX_LENGTH, MIN_RECORDS, Cells
from sdcportal.engine.tables.table import Column, Table

Kind = Literal[
    "name",
    "person_id",
    "record_number",
    "contact",
    "place",
    "date",
    "date_part",
    "free_text",
    "sensitive",
    "age",
    "year",
    "demographic",
    "region",
    "clinical",
    "unknown",
]
"""A `person_id` is named as the person's own id. A `record_number` may also be a family's or a visit's."""
IDENTIFYING: tuple[Kind, ...] = ("name", "person_id", "record_number", "contact", "place", "date", "date_part")
MAX_YEAR_COLUMNS = 6

_SMALL_PLACE = "a place smaller than a state"
_RECORD_OR_FAMILY = "the number of a record or family"
_DEMOGRAPHIC_ANSWER = re.compile(
    r"((non|not)[- ]?)?(hispanic|latin[oa]|white|black|asian|caucasian|african[- ]american|afam|cauc)\b.*"
    r"|(fe)?males?|m|f|(wo)?m[ae]n|boys?|girls?|(never )?married|single|widowed|divorced|separated"
    r"|.*\b(high school|college|bachelor|graduate)\b.*",
    re.I,
)


@dataclass(frozen=True)
class Recognition:
    kind: Kind
    reason: str
    """A sentence that quotes no value. Empty for the kind "unknown"."""


def recognize(name: str, column: Column) -> Recognition:
    cells = Cells(name, column)
    return next(_identifiers(cells), None) or next(_other_kinds(cells))


def recognize_table(table: Table) -> dict[str, Recognition]:
    """`recognize` for each column, plus pairs: coordinates, a day and a month, and days that track a year."""
    found = {name: recognize(name, column) for name, column in table.items()}
    for pair in pairwise(table):
        for name, other in (pair, pair[::-1]):
            beside = found[other].kind == "place" and found[name].kind == "unknown"
            if beside and all(numerals.could_be_coordinates(Cells(each, table[each])) for each in (name, other)):
                found[name] = _by_values("place", "coordinates")
            unknown = {found[name].kind, found[other].kind} in ({"unknown"}, {"unknown", "date_part"})
            if unknown and numerals.are_day_and_month(Cells(name, table[name]), Cells(other, table[other])):
                found[name], found[other] = (
                    _by_values("date_part", "days of the month"),
                    _by_values("date_part", "months"),
                )
    year_columns = list(islice(_year_columns(table, found), MAX_YEAR_COLUMNS))
    for name, column in table.items():
        wide = found[name].kind == "unknown" and column.type == "integer" and np.any(np.abs(column.values) > 366)
        if wide and any(numerals.are_days_of(column.values, years) for years in year_columns):
            found[name] = _by_values("date", "dates that are written as numbers")
    return found


def _year_columns(table: Table, found: dict[str, Recognition]) -> Iterator[FloatArray]:
    """Calendar years, and negated ages, which rise with the year of birth."""
    for name, column in table.items():
        cells = Cells(name, column)
        if not column.levels and found[name].kind == "age":
            yield -column.values
        elif not column.levels and cells.mentions(vocabulary.YEAR) and numerals.are_years(cells):
            yield column.values


def holds_unread_dates(name: str, column: Column) -> bool:
    """Whether it clearly holds dates that were not parsed as such. Every check of a plan calls this, so it is cheap."""
    if column.levels and text.are_written_dates(list(column.levels[:50])):
        return True
    return numerals.are_named_dates(Cells(name, column))


def _by_values(kind: Kind, what: str) -> Recognition:
    return Recognition(kind, f"Its values look like {what}.")


def _by_name(
    cells: Cells, kind: Kind, pattern: re.Pattern[str], what: str, unless: re.Pattern[str] | None = None
) -> Iterator[Recognition]:
    if description := cells.mentions(pattern, unless):
        yield Recognition(kind, f"Its {description} suggests {what}.")


def _identifiers(cells: Cells) -> Iterator[Recognition]:
    """The identifiers that the column may hold, strongest evidence first."""
    if cells.column.type == "date":
        yield Recognition("date", "It holds dates, which others can know.")
    if cells.answers:
        if text.are_written_dates(cells.sample):
            yield _by_values("date", "dates")
        if what := text.written_places(cells):
            yield _by_values("place", what)
        if what := text.contact_details(cells):
            yield Recognition("contact", f"It holds what look like {what}.")
    if numerals.are_named_dates(cells):
        yield Recognition("date", "It seems to hold exact dates, although they were not read as dates.")
    yield from _named_identifiers(cells)
    if cells.answers:
        if text.are_names(cells):
            yield _by_values("name", "the names of people or small places")
        if text.mention_names(cells):
            yield Recognition("name", "Some of its answers seem to name people.")
        if text.has_dates(cells):
            yield Recognition("date", "Its answers hold dates or months.")
        if text.are_coded_numbers(cells) or _are_document_numbers(cells):
            yield _by_values("record_number", "record numbers")
    if what := numerals.part_of_a_date(cells):
        yield Recognition("date_part", f"It seems to hold {what}, which are parts of dates.")
    consecutive = cells.nearly_unique and cells.whole and np.median(np.diff(cells.numbers)) == 1
    if consecutive and numerals.are_record_numbers(cells):
        yield _by_values("record_number", "record numbers")
    places = numerals.numbered_places(cells)
    if numerals.are_numbered_dates(cells) and not (places and cells.numbers[0] > 9999):
        yield _by_values("date", "dates that are written as numbers")
    if places:
        yield _by_values("place", places)
    if numerals.are_record_numbers(cells):
        yield _by_values("record_number", "record numbers")
    if cells.spellings and cells.nearly_unique and np.mean([len(answer.split()) for answer in cells.sample]) < 3:
        yield Recognition("record_number", "It is text that differs from record to record, as names and ids do.")


def _are_document_numbers(cells: Cells) -> bool:
    """Passports and licences, however few people have one."""
    each_their_own = 3 <= cells.distinct == len(cells.present)
    return each_their_own and all(re.fullmatch(r"[A-Z]{1,3}\d{6,}[A-Z]?", answer) for answer in cells.sample)


def _named_identifiers(cells: Cells) -> Iterator[Recognition]:
    """Identifiers suggested by the name or label. Few distinct values, as in "Has a phone", rule one out."""

    def varied(min_distinct: int) -> bool:
        return cells.distinct >= min(min_distinct, len(cells.present)) and not cells.indicator

    is_text = bool(cells.answers) and not len(cells.numbers)
    if varied(3) and not cells.is_count:
        yield from _by_name(cells, "name", vocabulary.PERSON_NAME, "a person's name")
    if is_text and varied(8):
        yield from _by_name(cells, "name", vocabulary.NAME_PART, "a person's name")
    yield from _named_places(cells)
    many = len(cells.answers) >= 13 or cells.distinct >= 0.5 * len(cells.present)
    if varied(8) and (many if is_text else cells.whole and not cells.is_count and not cells.is_quantity_or_code):
        yield from _by_name(cells, "contact", vocabulary.CONTACT, "a way to reach a person")
    if is_text and varied(13):
        yield from _by_name(cells, "record_number", vocabulary.BIOMETRIC, "a photograph or biometric record")
        yield from _by_name(cells, "date", vocabulary.DATE, "dates", unless=vocabulary.DURATION)
    if cells.indicator or not len(cells.present):
        return
    spread = cells.counts.max() <= max(1, 0.25 * len(cells.present)) and (cells.whole or is_text)
    if varied(13) or (varied(4) and spread):
        yield from _by_name(cells, "person_id", vocabulary.PERSON_ID, "a person's own number")
    if varied(5) and spread and not (is_text and text.are_ordinary_words(cells)):
        yield from _by_name(cells, "person_id", vocabulary.PERSON, "a person's own number")
    if varied(13) and (cells.whole or is_text) and not cells.is_count and not cells.mentions(vocabulary.CODE):
        yield from _by_name(cells, "record_number", vocabulary.RECORD_NUMBER, "a record, account or device number")
    if cells.distinct >= MIN_RECORDS and cells.whole and cells.counts.max() <= 0.1 * len(cells.present):
        if cells.is_flat or cells.distinct >= 50:
            yield from _by_name(cells, "record_number", vocabulary.UNIT, _RECORD_OR_FAMILY)
        if cells.distinct >= 50 and not (cells.is_count or cells.is_heaped or cells.mentions(vocabulary.CLINICAL)):
            yield from _by_name(cells, "record_number", vocabulary.NUMBERED, _RECORD_OR_FAMILY)


def _named_places(cells: Cells) -> Iterator[Recognition]:
    if cells.yes_or_no or not len(cells.present):
        return
    says_zip = cells.mentions(vocabulary.SMALL_PLACE) and any("zip" in each for each in cells.descriptions.values())
    if cells.mentions(vocabulary.ZIP3) or (says_zip and cells.whole and cells.numbers[-1] < 1000):
        if numerals.has_restricted_zip3(cells):
            yield Recognition("place", "It holds three-digit ZIP codes, of which some have at most 20,000 people.")
        if not len(cells.numbers) or cells.numbers[-1] < 1000:
            return
    if len(cells.numbers) > 1 and (not cells.whole or cells.distinct > 12) and not cells.is_quantity_or_code:
        yield from _by_name(cells, "place", vocabulary.COORDINATE, "coordinates")
    if (len(cells.numbers) and not cells.whole) or any(map(cells.mentions, (vocabulary.STATE, vocabulary.ORGAN_TRACT))):
        return
    # These only mention a place: "County income" is an amount, and "Do you live in a city?" a kind of place.
    about = vocabulary.AMOUNT if len(cells.numbers) or text.are_ordinary_words(cells) else None
    short = any(
        0 < len(each.split()) <= 2 and vocabulary.SMALL_PLACE.search(each) for each in cells.descriptions.values()
    )
    named = bool(cells.answers) and not text.are_ordinary_words(cells)
    if named and not len(cells.numbers) and cells.distinct >= 8 and not text.are_regions(cells):
        yield from _by_name(cells, "place", vocabulary.HOME, _SMALL_PLACE, unless=vocabulary.CLINICAL)
    if short or named or cells.distinct > 5 or (cells.whole and cells.numbers[0] > 1000):
        yield from _by_name(cells, "place", vocabulary.SMALL_PLACE, _SMALL_PLACE, unless=about)
    if cells.distinct > 5 if len(cells.numbers) else not text.are_ordinary_words(cells):
        yield from _by_name(cells, "place", vocabulary.TOWN, _SMALL_PLACE, unless=about)


def _other_kinds(cells: Cells) -> Iterator[Recognition]:
    """The other kinds that the column may be, most sensitive first. The last, "unknown", always applies."""
    has_narrative = any(len(spelling) >= MAX_LENGTH for spelling in cells.spellings)
    if cells.column.type == "text" or has_narrative or (cells.spellings and cells.nearly_unique):
        yield Recognition("free_text", "It is free text, which can name people and places.")
    yield from _by_name(cells, "sensitive", vocabulary.SENSITIVE, "something that people keep private")
    yield from _by_name(cells, "age", vocabulary.AGE, "an age", unless=vocabulary.NOT_AN_AGE)
    if numerals.are_years(cells) and (cells.mentions(vocabulary.BIRTH) or cells.mentions(vocabulary.DEATH)):
        yield Recognition("year", "It holds years of birth or death, which others can know.")
    if cells.mentions(vocabulary.YEAR) and not (cells.yes_or_no and cells.mentions(vocabulary.DEMOGRAPHIC_INDICATOR)):
        yield from _by_name(cells, "year", vocabulary.BIRTH, "a year of birth")
    known = "something that others can know"
    yield from _by_name(cells, "demographic", vocabulary.DEMOGRAPHIC, known)
    if cells.distinct <= 2 or cells.yes_or_no or (cells.whole and cells.distinct <= 5 and cells.numbers[:2].max() <= 2):
        yield from _by_name(cells, "demographic", vocabulary.DEMOGRAPHIC_INDICATOR, known, unless=vocabulary.NO_RACE)
    if len(cells.sample) > 1 and cells.share(_DEMOGRAPHIC_ANSWER) >= 0.5 and not _are_letters(cells):
        yield Recognition("demographic", "Its answers are a sex, race, marital status or education.")
    yield from _regions(cells)
    if numerals.are_years(cells) and cells.mentions(vocabulary.YEAR):
        yield Recognition("clinical", "It holds calendar years, which Safe Harbor allows.")
    yield from _by_name(cells, "clinical", vocabulary.CLINICAL, "a measurement or finding")
    if _are_body_sites(cells):
        yield Recognition("clinical", "Its answers are parts of the body.")
    yield Recognition("unknown", "")


def _are_letters(cells: Cells) -> bool:
    """Whether there are one-letter answers that do not include both F and M, and so are not sexes."""
    letters = {answer.casefold() for answer in cells.sample if len(answer) == 1}
    return bool(letters) and not letters >= {"f", "m"}


def _are_body_sites(cells: Cells) -> bool:
    return sum(bool(vocabulary.BODY_SITE.search(answer.casefold())) for answer in cells.sample) > len(cells.sample) / 5


def _regions(cells: Cells) -> Iterator[Recognition]:
    if text.are_regions(cells):
        yield _by_values("region", "states or countries")
    if len(cells.numbers) and not cells.whole:
        return
    about = vocabulary.AMOUNT if cells.distinct > 12 else None
    for pattern in (vocabulary.ZIP3, vocabulary.REGION, vocabulary.SMALL_PLACE, vocabulary.TOWN):
        if not cells.mentions(vocabulary.ORGAN_TRACT):
            yield from _by_name(cells, "region", pattern, "a place", unless=about)
    if not (cells.is_count or cells.indicator or cells.mentions(vocabulary.BODY_SITE) or _are_body_sites(cells)):
        yield from _by_name(cells, "region", vocabulary.FACILITY, "a place", unless=vocabulary.DURATION)
