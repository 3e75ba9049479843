"""Finding how a study's tables hang together: the column that names the person, and the one that orders their rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdcportal.engine.core import InputError, group_numbers, listed
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.groups import has_small_groups
from sdcportal.engine.recognize.meanings import TableMeanings
from sdcportal.engine.recognize.repeated_ids import IdEvidence, person_ids
from sdcportal.engine.recognize.repeats import find_repetitions, repetitions_beside
from sdcportal.engine.recognize.row_groups import RowGroups
from sdcportal.engine.tables.joining import person_keys
from sdcportal.engine.tables.table import Column, Table, row_count

MIN_FOUND = 0.5
"""The share of a table's people who must be in the main table, for the two to be linked unasked."""
MIN_SHARE_IN_MAIN = 0.9
MAX_CANDIDATES = 12
_ID_STRENGTH = {"person": 3, "id": 2}


@dataclass(frozen=True)
class TableLink:
    person: str | None = None
    time: str | None = None


def household_tables(tables: Mapping[str, Table], members: str) -> dict[str, str]:
    """The tables with one row for each household of the people in `members`, each with the column that joins them."""
    people, found = TableMeanings(tables[members]), dict[str, str]()
    others = {name: table for name, table in tables.items() if name != members}
    for key in (key for key in people.table if any(key in table for table in others.values())):
        once = [name for name, table in others.items() if key in table and pd.Index(table[key].values).is_unique]
        # If one of those tables has a sex or an age, the key names people, and the "members" are their relatives.
        of_people = (TableMeanings(others[name]).columns("sex", "birth", "age") for name in once)
        if once and people.meanings[key] in ("group", "id", "other") and not any(of_people):
            found |= {
                name: key for name in once if name not in found and _names_households(others[name][key], people, key)
            }
    return found


def _names_households(column: Column, people: TableMeanings, key: str) -> bool:
    own = people.table[key]
    if not has_small_groups(Cells(key, own)):
        return False
    if np.isin(*person_keys(own, column)).mean() < MIN_FOUND:
        return False
    # Otherwise the rows are one person's visits, or a household's purchases.
    return IdEvidence(people, key, RowGroups.of(own.values, people.random_rows)).different_people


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
