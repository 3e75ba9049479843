"""Where a study's time line starts: its index date, the date of birth, and the ages at the index."""

import numpy as np

from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.vocabulary import AGE, BIRTH, NOT_AN_AGE, NOT_YEARS, any_of
from sdcportal.engine.tables.table import Table

_INDEX_WORDS = (
    any_of(r"index\w*|time ?zero|t 0|origin"),
    any_of(
        r"rand(?:om\w*|dt|date)?|enrol\w*|entry|accept\w*|inclu\w+|recruit\w*|trtsdt|rfstdtc|first (?:exposure|dose)"
    ),
    any_of(r"base(?:line)?|dx\w*|diag\w*|adm|admi[ts]\w*|intime|arrival"),
    any_of(r"surg\w*|op|operation|start\w*|begin\w*|consent\w*|regist\w*|interview\w*"),
)
OPTIONAL_EVENT = any_of(
    r"death\w*|dth\w*|died|dod|recur\w*|relaps\w*|progress\w*|transplant\w*|tx|readmi\w+|event|fail\w*|withdr\w+",
    r"metast\w+|complication|infect\w+|stroke|(?:time|days|weeks|months|years) (?:to|until)",
)
_AT_INDEX = any_of(r"^age(?: (?:in )?(?:years?|yrs?))?$|base(?:line)?|bl|0", *(each.pattern for each in _INDEX_WORDS))


def birth_date(dates: Table) -> str | None:
    """The earliest of those that are named so, or else a date that lies decades before all the others."""
    middles = {name: np.median(cells.present) for name in dates if len((cells := Cells(name, dates[name])).present)}
    in_order = sorted(middles, key=middles.__getitem__)
    if named := [name for name in in_order if Cells(name, dates[name]).mentions(BIRTH)]:
        return named[0]
    return in_order[0] if len(in_order) > 1 and middles[in_order[1]] - middles[in_order[0]] > 25 * 365 else None


def index_date(dates: Table) -> str | None:
    """Of the dates that nearly everyone has in full, the one whose name best says "start", and then the earliest."""
    birth = birth_date(dates)
    columns = [cells for name in dates if name != birth and len((cells := Cells(name, dates[name])).present)]
    most = max((len(cells.present) for cells in columns), default=0)

    def rank(cells: Cells) -> tuple[bool, bool, int, float]:
        partial = cells.column.precision_at is not None and bool(np.mean(cells.column.precision_at > 0) > 0.5)
        # A standard name such as TRTSDT is described by its meaning, so it is searched as it stands too.
        says = (cells.mentions(words) or words.search(cells.name.casefold()) for words in _INDEX_WORDS)
        named = next((at for at, found in enumerate(says) if found), len(_INDEX_WORDS))
        return len(cells.present) < 0.9 * most, partial, named, float(np.mean(cells.present))

    return min(columns, key=rank).name if columns else birth


def is_age_in_years(cells: Cells) -> bool:
    return bool(cells.mentions(AGE, unless=NOT_AN_AGE)) and not cells.mentions(NOT_YEARS)


def baseline_ages(table: Table) -> list[str]:
    """The ages in years that were taken when follow-up began."""
    columns = (Cells(name, column) for name, column in table.items())
    return [cells.name for cells in columns if is_age_in_years(cells) and cells.mentions(_AT_INDEX)]
