"""`[read]`: corrections to how a data file is read. What is unset is worked out from the file."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt

from sdcportal.engine.core import Frozen

Unit = Literal["years", "months", "weeks", "days", "hours", "minutes", "kg", "g", "lb", "cm", "m", "in"]


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        raise ValueError('This encoding is unknown. Use a name such as "utf-8" or "windows-1252".') from None
    return codecs.lookup(name).name


class CellReading(Frozen):
    """How the cells of a column are parsed."""

    na: Literal["missing", "answer"] | None = None
    """What NA, N/A, NULL and the like stand for."""
    words: Literal["missing", "only_words", "answer"] | None = None
    """How to read stray words among numbers or dates. With "missing", bounds and partial dates become missing too."""
    units: Literal["same", "answer"] | Unit | None = None
    """How to read mixed units. Given a unit, all are converted to it, and bare numbers are taken to be in it."""
    decimal: Literal[".", ",", "list"] | None = None
    """With "list", 1,3 is two codes."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    two_digit_years: Literal["1900-1999", "1930-2029", "2000-2099"] | None = None
    letter_case: Literal["merge", "keep"] | None = None
    """Whether "Yes" and "YES" are one answer."""


class Reading(CellReading):
    """The keys of `CellReading` hold for every column that does not set its own."""

    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    separator: str | None = Field(None, pattern=r"^[\t ,;:|~^]$")
    header_line: PositiveInt | None = None
    split_dates: Literal["join", "keep"] | None = None
    """Whether a year, a month and a day column become one date. Unset, they do unless the plan names one of them."""
    households: dict[str, str] = {}
    """The tables with a row for each household, each with the column by which it is joined to the main table."""
    columns: dict[str, CellReading] = {}

    def of_column(self, name: str) -> CellReading:
        shared = self.model_dump(include=set(CellReading.model_fields))
        return CellReading(**shared | self.columns.get(name, CellReading()).model_dump(exclude_none=True))

    def answered(self, column: str, key: str, value: str) -> Self:
        """This reading with one of a `Question`'s choices taken."""
        content = self.model_dump()
        content["columns"].setdefault(column, {})[key] = value
        return self.model_validate(content)
