"""An upload's profile and the questions about how to read it. It holds cell values, so it is for stewards only."""

import json
from collections.abc import Iterable
from typing import Literal, get_args

from sdcportal.engine.core import Frozen, InputError
from sdcportal.engine.plan.design import Repetition
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.reading import Unit

Format = Literal["text", "excel", "parquet", "sav", "por", "dta", "xpt", "sas7bdat"]
ColumnType = Literal["integer", "number", "category", "date", "text"]


class FileLayout(Frozen):
    """How the file was read. A field that does not apply to the format is unset."""

    format: Format
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    notes: tuple[str, ...] = ()
    """Sentences on the rows that were dropped and the columns that were renamed."""
    date_parts: tuple[str, ...] = ()
    """The year, month and day columns that were joined into dates."""


class Choice(Frozen):
    value: str
    label: str


class Question(Frozen):
    """An ambiguous reading. `Reading.answered(column, key, choice.value)` settles it."""

    column: str
    key: str
    text: str
    choices: tuple[Choice, ...]
    assumed: str | None = None
    """The choice that holds until another is made. Without one, a run that uses the column stops."""
    about_dates: bool = False
    """Until this is answered the column is read as dates, which are withheld by default."""


class ValueCount(Frozen):
    value: str
    label: str = ""
    count: int


class Histogram(Frozen):
    edges: tuple[float, ...]
    """One more than the counts. Dates are in days since 1970."""
    counts: tuple[int, ...]


class ColumnProfile(Frozen):
    name: str
    type: ColumnType
    label: str = ""
    missing: int
    missing_kinds: tuple[ValueCount, ...] = ()
    """The missing cells by their code. An empty cell has the code ""."""
    distinct: int
    mean: float | None = None
    levels: tuple[ValueCount, ...] = ()
    """The commonest answers of a category, or every value of a number that has few."""
    histogram: Histogram | None = None
    bounds: tuple[ValueCount, ...] = ()
    """The cells that give only a bound, such as "below 5"."""
    partial_dates: int = 0
    multi_select: bool = False

    @property
    def remarks(self) -> list[str]:
        """Notes on bounds, partial dates and multi-select answers, shown beside the type and range."""
        remarks = [f"{bound.count:,} marked as {bound.value}" for bound in self.bounds]
        remarks += [f"{self.partial_dates:,} without a day"] if self.partial_dates else []
        return remarks + (["several answers in a cell"] if self.multi_select else [])


class TableProfile(Frozen):
    rows: int
    variables: tuple[ColumnProfile, ...]
    layout: FileLayout
    questions: tuple[Question, ...] = ()
    repetitions: tuple[Repetition, ...] = ()


# For each key of `CellReading`: what is unclear, and what each choice means.
_WORDING = {
    "na": (
        "holds a mark such as NA, which can be an answer or a missing value",
        {"answer": "It is an answer", "missing": "It is a missing value"},
    ),
    "words": (
        "holds mostly numbers or dates, but also other text",
        {
            "missing": "Those cells are missing values",
            "only_words": "Words are missing values, but bounds such as <5 and partial dates are kept",
            "answer": "Every cell is a category, kept as written",
        },
    ),
    "units": (
        "holds numbers that are not all written with the same unit",
        {unit: f"Convert to {unit}; a number without a unit is in {unit}" for unit in get_args(Unit)}
        | {"same": "They are all in one unit, so use the numbers as they are"}
        | {"answer": "Every cell is a category, kept as written"},
    ),
    "decimal": (
        "has numbers that depend on what their comma or point means",
        {
            ".": "The point is the decimal mark",
            ",": "The comma is the decimal mark",
            "list": "The comma separates codes, as when several boxes are ticked",
        },
    ),
    "date_order": (
        "has dates that can be read with the day first or the month first",
        {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"},
    ),
    "two_digit_years": (
        "has dates without a century",
        {years: f"The years lie in {years}" for years in ("1900-1999", "1930-2029", "2000-2099")},
    ),
    "letter_case": (
        "has answers that differ only in capitals, spacing or punctuation",
        {"merge": "They are the same answer", "keep": "They are different answers"},
    ),
}


def question(
    column: str, key: str, assumed: str | None = None, place: str = "", among: tuple[str, ...] = ()
) -> Question:
    problem, meanings = _WORDING[key]
    choices = tuple(Choice(value=value, label=meanings[value]) for value in among or meanings)
    return Question(column=column, key=key, text=f'"{column}" {problem}{place}.', choices=choices, assumed=assumed)


def advice_in_plan(asked: Question) -> str:
    """What to write in the plan."""
    options = " or ".join(f'{asked.key} = "{choice.value}" ({choice.label.lower()})' for choice in asked.choices)
    advice = f"In the plan, under [read.columns.{json.dumps(asked.column, ensure_ascii=False)}], set {options}."
    return f"{advice} {amounts_advice(asked)}".strip()


def amounts_advice(asked: Question) -> str:
    """A word among numbers can also mean zero or a bound, which the codebook says and not the reading."""
    if asked.key != "words" or asked.about_dates:
        return ""
    return 'If a word stands for an amount, give the variable codes = { none = "zero", "<LOD" = "<0.5" } or the like.'


def blocking_questions(questions: Iterable[Question], plan: Plan) -> list[Question]:
    """The questions without a default, about columns that the plan releases or computes with."""
    used = {name for _, name in (*plan.codebook_mentions(), *plan.release_mentions())}

    def matters(asked: Question) -> bool:
        entry = plan.variables.get(asked.column)
        if asked.column in used:
            return True
        if entry is None or entry.role == "direct":
            return False
        if entry.release is not None:
            return entry.release
        if plan.dates and not entry.year_only:
            return True
        # Exact dates are withheld by default, and a year does not depend on which of day and month comes first.
        if asked.key == "date_order":
            return entry.year_only and any(choice.value == "ymd" for choice in asked.choices)
        return entry.year_only or not (asked.about_dates or asked.key == "two_digit_years")

    return [asked for asked in questions if asked.assumed is None and matters(asked)]


def refuse_open_questions(questions: Iterable[Question], plan: Plan) -> None:
    for asked in blocking_questions(questions, plan):
        raise InputError(f"{asked.text} Say how it is to be read.", in_plan=advice_in_plan(asked))
