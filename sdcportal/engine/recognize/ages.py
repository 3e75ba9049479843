"""Ages over 89, which Safe Harbor puts in one group: stated in any unit, or implied by a year of birth."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.plan.variables import MAX_AGE
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.numerals import are_years, numbers_in
from sdcportal.engine.recognize.vocabulary import AGE, AGE_UNITS, AMOUNT, BIRTH, NOT_AN_AGE, SQUARED
from sdcportal.engine.tables.table import SPAN, Column, Table, level_numbers, year_of

MAX_LIFE = 125


@dataclass(frozen=True)
class OldAges:
    records: int
    top_code: float
    """90 years in the column's unit, or the start of the group that holds them."""


@dataclass(frozen=True)
class BirthYears:
    name: str
    years: FloatArray
    others: Mapping[str, FloatArray]
    """The other columns of years."""
    ages_as_of: float | None
    """The one year in which the file's ages were taken, if birth year plus age shows it."""

    @property
    def too_old(self) -> dict[str | None, int]:
        """How many records are over 90 in each of those years. None is the year of the ages."""
        years: dict[str | None, FloatArray | float] = {None: self.ages_as_of or np.nan}
        years.update(self.others.items())
        return {name: count for name, year in years.items() if (count := int(np.sum(year - self.years > MAX_AGE)))}


def units_per_year(age: Cells) -> float:
    """12 for an age that is named as months, and so on. Any other is in years."""
    return next((each for each, unit in AGE_UNITS.items() if age.mentions(unit)), 1.0)


def old_ages(name: str, column: Column) -> OldAges | None:
    """The ages over 90 in a column of ages. 90 itself is allowed, since it stands for "90 or older"."""
    cells = Cells(name, column)
    if column.type == "date" or not cells.mentions(AGE, unless=NOT_AN_AGE):
        return None
    unlabelled = ~np.isin(cells.numbers, level_numbers(list(column.value_labels)))
    numbers, counts = cells.numbers[unlabelled], cells.number_counts[unlabelled]
    per_year = units_per_year(cells)
    top, limit = math.ceil(MAX_AGE * per_year), MAX_LIFE * per_year
    if cells.mentions(SQUARED) and len(numbers) and cells.quantiles(0.5)[0] > MAX_LIFE:
        top, limit = MAX_AGE**2, MAX_LIFE**2
    # A few impossible ages are codes or typing errors. Many mean that the unit is not the one assumed.
    if np.sum(numbers > limit) > 5 or counts[(numbers > 0.85 * limit) & (numbers <= limit)].sum() > 0.1 * counts.sum():
        return None
    if old := int(counts[(numbers > top) & (numbers <= limit)].sum()):
        return OldAges(old, top)
    spans = [(span, count) for answer, count in cells.answers.items() if (span := SPAN.fullmatch(answer))]
    groups = [count for span, count in spans if top < int(span[1]) <= limit or (int(span[1]) == top and span[2])]
    start = max((int(span[1]) for span, _ in spans if int(span[1]) <= top), default=top)
    return OldAges(sum(groups), start) if sum(groups) else None


def birth_years(table: Table) -> Iterator[BirthYears]:
    """Each column of birth years or dates, with the other years from which an age could be computed."""
    columns = [Cells(name, column) for name, column in table.items()]
    births = _years_in(cells for cells in columns if cells.mentions(BIRTH))
    if not births:
        return
    others = _years_in(cells for cells in columns if cells.name not in births)
    ages = [numbers_in(cells.column) for cells in columns if cells.mentions(AGE, unless=NOT_AN_AGE)]
    for name, years in births.items():
        yield BirthYears(name, years, others, next(filter(None, (_year_of_ages(years, each) for each in ages)), None))


def _years_in(columns: Iterable[Cells]) -> dict[str, FloatArray]:
    years = {}
    for cells in columns:
        if cells.column.type == "date" and len(cells.present):
            years[cells.name] = year_of(cells.column.values)
        elif are_years(cells) and not cells.mentions(AMOUNT):
            numbers = numbers_in(cells.column)
            years[cells.name] = np.where((numbers >= 1850) & (numbers <= 2100), numbers, np.nan)
    return years


def _year_of_ages(births: FloatArray, ages: FloatArray) -> float | None:
    years = (births + np.floor(ages))[(ages < MAX_AGE) & ~np.isnan(births)]
    if len(years) < 10:
        return None
    first, last = np.quantile(years, [0.05, 0.95], method="nearest")
    return float(last) if last - first <= 1 else None
