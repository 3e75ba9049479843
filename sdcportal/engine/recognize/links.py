"""Finding how a study's tables hang together: the column that names the person, and the one that orders their rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdcportal.engine.core import InputError, IntArray, group_numbers, listed
from sdcportal.engine.plan.lookup import normalized
from sdcportal.engine.recognize.repeated_ids import TableMeanings, person_ids
from sdcportal.engine.recognize.repeats import find_repetitions, repetitions_beside
from sdcportal.engine.tables.table import Column, Table, as_levels, recoded, row_count

MIN_FOUND = 0.5
"""The share of a table's people who must be in the main table, for the two to be linked unasked."""
MIN_SHARE_IN_MAIN = 0.9
MAX_CANDIDATES = 12
_ID_STRENGTH = {"person": 3, "id": 2}


@dataclass(frozen=True)
class TableLink:
    person: str | None = None
    time: str | None = None


def person_keys(first: Column, second: Column) -> tuple[IntArray, IntArray]:
    """Two columns of ids on one numbering, with -1 for a blank. One file may hold "007" where the other has 7."""
    if not (first.levels or second.levels):
        keys = pd.factorize(np.concatenate([first.values, second.values]))[0]
        return keys[: len(first.values)], keys[len(first.values) :]
    numbering: dict[str, int] = {}

    def key_of(answer: str) -> int:
        if not (first.levels and second.levels):
            answer = normalized(answer.lstrip("0") or "0")
        return numbering.setdefault(answer.strip(), len(numbering))

    def numbered(column: Column) -> IntArray:
        indexes, answers = as_levels(column.values, column.levels or None)
        return np.nan_to_num(recoded(indexes, [key_of(answer) for answer in answers]), nan=-1).astype(np.int64)

    return numbered(first), numbered(second)


def likeliest_main(tables: Mapping[str, Table]) -> str:
    """The table that names most people, and among those the one with the fewest rows for each, or else the widest.

    A table with one row each comes first even if it lacks a few people, since visits can have stray ids.
    """

    def fitness(name: str) -> tuple[int, int, int]:
        table = tables[name]
        meanings = TableMeanings(table).meanings
        ids = sorted(
            (each for each in table if meanings[each] in _ID_STRENGTH), key=lambda each: -_ID_STRENGTH[meanings[each]]
        )
        shared = [each for each in (*ids, *table) if sum(each in other for other in tables.values()) > 1]
        column = next(iter([*shared, *ids]), None)
        return (len(pd.unique(table[column].values)) if column else 0), -row_count(table), len(table)

    found = {name: fitness(name) for name in tables}
    most = max(people for people, _, _ in found.values())
    of_people = [name for name, (people, rows, _) in found.items() if people == -rows >= MIN_SHARE_IN_MAIN * most]
    return max(of_people or tables, key=found.__getitem__)


def find_links(
    main: Table, further: Mapping[str, Table], person: str | None = None
) -> tuple[TableLink, dict[str, TableLink]]:
    """The main table's link and those of the others. One that cannot be linked has no person."""
    if person is None and not further:
        person = _repeating_person(main)
    options = [person] if person else _candidates(main) if further else []
    matches = {name: {each: _match(main, name, table) for each, table in further.items()} for name in options}
    person = max(options, key=lambda name: sum(score for score, _ in matches[name].values()), default=None)
    if person is None:
        return TableLink(), dict.fromkeys(further, TableLink())
    links = {name: _link(further[name], column) for name, (_, column) in matches[person].items()}
    return _link(main, person), links


def _repeating_person(table: Table) -> str | None:
    """Left to the steward: an id that may be a family's or a matched set's."""
    found = (each.column for each in find_repetitions(table) if not each.could_be_cluster)
    person, data = next(found, None), TableMeanings(table)
    if data.columns("instance"):
        # A REDCap row leaves the other instruments blank, and those blanks would be imputed.
        return None
    if person is None or data.meanings[person] == "person":
        return person
    has_own_id = any(len(pd.unique(values)) == len(values) for values in data.columns("id", "person").values())
    time = _link(table, person).time if has_own_id else None
    return None if has_own_id and (time is None or data.meanings[time] == "age") else person


def group_ids(main: Table, person: str) -> tuple[str, ...]:
    """The other ids that repeat. If further tables name people by `person`, these are groups of different people."""
    found = (each.column for each in repetitions_beside(main, person) if each.column and each.column != person)
    return tuple(name for name in found if TableMeanings({name: main[name]}).meanings[name] != "person")


def refuse_unlinked(links: Mapping[str, TableLink]) -> None:
    if unlinked := [name for name, link in links.items() if link.person is None]:
        raise InputError(
            f"No column of {listed(unlinked)} names the people of the main table. Every table needs one that does. "
            "Leave out a table that is not about people, or say which column it is.",
            in_plan="Give a plan with person under [design] and under [tables.NAME].",
        )


def _candidates(table: Table) -> list[str]:
    """The columns that could name a person, those named as ids first."""
    meanings = TableMeanings(table).meanings
    whole = (name for name, column in table.items() if column.type in ("integer", "category", "text"))
    usable = (name for name in whole if meanings[name] in (*_ID_STRENGTH, "other", "row", "case"))
    return sorted(usable, key=lambda name: -_ID_STRENGTH.get(meanings[name], 0))[:MAX_CANDIDATES]


def _match(main: Table, person: str, table: Table) -> tuple[float, str | None]:
    """The table's column that best names the same people, with a score.

    Small whole numbers are found among any ids, so the values alone are believed only if they are words.
    """
    meanings, best = TableMeanings(table).meanings, (0.0, None)
    strength = _ID_STRENGTH.get(TableMeanings({person: main[person]}).meanings[person], 0)
    for name in dict.fromkeys([*([person] if person in table else []), *_candidates(table)]):
        same_name, named = name.casefold() == person.casefold(), _ID_STRENGTH.get(meanings[name], 0)
        if not (same_name or (named and strength) or table[name].levels):
            continue
        known, own = (np.unique(keys[keys >= 0]) for keys in person_keys(main[person], table[name]))
        found = np.isin(own, known).sum()
        many = len(known) >= min(20, row_count(main))
        if found and found >= MIN_FOUND * len(own) and (many or (named and strength)):
            score = found / row_count(main) + same_name + min(named, strength) / 2
            best = max(best, (score, name), key=lambda each: each[0])  # type: ignore[assignment]
    return best


def _link(table: Table, person: str | None) -> TableLink:
    """The time is the column that best tells a person's rows apart and, among equals, a number that rises."""
    if person is None:
        return TableLink()
    rows, ids = row_count(table), person_ids(table, person)
    people = len(pd.unique(ids))
    if people == rows:
        return TableLink(person)
    meanings, order = TableMeanings(table).meanings, np.argsort(ids, kind="stable")
    same_person = np.diff(ids[order]) == 0

    def fitness(name: str) -> tuple[float, bool, bool, float]:
        column = table[name]
        visits = group_numbers([ids, column.values], rows, sort=False).max() + 1
        rising = np.mean(np.diff(column.values[order])[same_person] >= 0)
        return (
            round((visits - people) / (rows - people), 1),
            meanings[name] != "age",
            not column.levels,
            round(rising, 1),
        )

    timed = [name for name in table if name != person and meanings[name] in ("time", "instance", "age")]
    ranked = {name: fitness(name) for name in timed[: 2 * MAX_CANDIDATES]}
    best = max(ranked, key=ranked.__getitem__, default=None)
    return TableLink(person, best if best and ranked[best][0] > 0 else None)
