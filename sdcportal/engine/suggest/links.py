"""An upload as it is first seen: which table is the main one, and how the others are linked to it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pandas as pd

from sdcportal.engine.core import InputError, listed
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.table_plans import plan_of_table
from sdcportal.engine.plan.tables import MAIN, TablePlan, table_name
from sdcportal.engine.recognize.links import (
    TableLink,
    find_links,
    group_ids,
    household_tables,
    likeliest_main,
    refuse_unlinked,
)
from sdcportal.engine.recognize.meanings import TableMeanings
from sdcportal.engine.tables.cdisc import SUBJECT, is_cdisc, points_at_rows, time_of
from sdcportal.engine.tables.limits import MAX_TABLES
from sdcportal.engine.tables.read import DataFile
from sdcportal.engine.tables.redcap import is_redcap_study, reading_every_form, split_export
from sdcportal.engine.tables.table import row_count
from sdcportal.engine.tables.upload import (
    TableFile,
    join_households,
    read_source,
    sheets_of,
    sources_in,
    subject_table,
)


@dataclass(frozen=True)
class FoundStudy:
    main_name: str
    tables: dict[str, DataFile]
    """The main one first, under `MAIN`."""
    plan: Plan
    """The given plan, with the person, the times and the sheets that were found."""
    notes: tuple[str, ...] = ()
    left_out: dict[str, DataFile] = field(default_factory=dict)
    """The tables that could not be linked."""


def find_study(
    files: Sequence[tuple[str, bytes]], plan: Plan, catalog: bytes | None = None, main: str | None = None
) -> FoundStudy:
    """What the plan says already is kept. A sheet or a ZIP's file that names no person is left out, with a note.

    With `main`, the files have no order, as in a ZIP. The table of that name is the main one, if there is any.
    """
    sources = {source.name: source for source in sources_in(files, ordered=main is None)}
    subjects = subject_table(sources.values())
    main = main if main in sources else subjects or main
    read: dict[str, DataFile] = {}
    for name, source in sources.items():
        own = _reading_plan(plan, name, len(sources) > 1, main if main in sources else None)
        read[name] = read_source(source, own, catalog, len(sources) > 1, beside=read.values())
    for name, source in sources.items():
        if is_redcap_study(read[name], plan) and name not in plan.tables:
            forms = split_export(read_source(source, reading_every_form(plan, sources), catalog, len(sources) > 1))
            person = next(iter(read[name].table))
            split = {name: forms.pop(MAIN)} | {each: data for each, data in (read | forms).items() if each != name}
            return _linked(split, name, _with_person(plan, person), source.packed)
    if subjects and main and SUBJECT in read[main].table:
        return _linked(read, main, _with_person(plan, plan.design.person or SUBJECT), True)
    if len(sources) == 1 and (not plan.read.sheet or plan.tables or plan.read.households):
        (source,) = sources.values()
        if len(sheets := _read_sheets(source, read[source.name], plan, main)) > 1:
            by_name = {each.name: each for each in sheets_of(source, read[source.name])}
            found = _of_households(sheets, by_name, main, plan, None)
            found = found or (
                _linked(sheets, main, plan, True) if main and main in sheets else _best_linked(sheets, sheets, plan)
            )
            if len(found.tables) > 1 or main in sheets or found.plan.read.households:
                reading = found.plan.read.model_copy(update={"sheet": found.tables[MAIN].layout.sheet})
                return replace(found, plan=found.plan.model_copy(update={"read": reading}))
    if of_households := _of_households(read, sources, main, plan, catalog):
        return of_households
    plan = _with_households(plan, {})
    if main and main in sources:
        return _linked(read, main, plan, True)
    first = next(iter(sources.values()))
    packed = [name for name, source in sources.items() if source.packed and name not in plan.tables]
    return (
        _best_linked(read, packed, plan) if first.packed and packed else _linked(read, first.name, plan, first.packed)
    )


def _of_households(
    read: dict[str, DataFile], sources: Mapping[str, TableFile], main: str | None, plan: Plan, catalog: bytes | None
) -> FoundStudy | None:
    """If some tables are of households, the main table is that of their members, with those tables' columns added."""
    tables = {name: data.table for name, data in read.items()}
    # A table of some members' answers can have an age too, so the fullest list of them is preferred.
    for members in sorted(tables, key=lambda name: (name != main, -row_count(tables[name]))):
        given = {name: key for name, key in plan.read.households.items() if name in tables}
        if members not in given and (joined := household_tables(tables, members) | given):
            kept = {name: own for name, own in plan.tables.items() if name != members and name not in joined}
            plan = _with_households(plan, joined).model_copy(update={"tables": kept})
            own = read_source(sources[members], plan, catalog, named=True)
            rest = {name: data for name, data in read.items() if name not in joined}
            rest[members] = join_households(own, sources, plan, catalog)
            return _linked(rest, members, plan, sources[members].packed or bool(sources[members].sheet))
    return None


def _with_households(plan: Plan, joined: dict[str, str]) -> Plan:
    return plan.model_copy(update={"read": plan.read.model_copy(update={"households": joined})})


def _best_linked(read: dict[str, DataFile], possible_mains: Iterable[str], plan: Plan) -> FoundStudy:
    """Providers and claims have ids too. Of the tables with a sex or a birth, most others name the people's."""
    tables = {name: read[name].table for name in possible_mains}
    found = _linked(read, likeliest_main(tables), plan, True)
    for name, table in tables.items():
        if found.left_out and name != found.main_name and TableMeanings(table).columns("sex", "birth"):
            found = max(found, _linked(read, name, plan, True), key=lambda each: len(each.tables))
    return found


def _with_person(plan: Plan, person: str) -> Plan:
    return plan.model_copy(update={"design": plan.design.model_copy(update={"person": person})})


def _reading_plan(plan: Plan, name: str, several: bool, main: str | None) -> Plan:
    if several and name in plan.tables:
        return plan_of_table(plan, name)
    return Plan() if main and name != main else plan


def _read_sheets(source: TableFile, largest: DataFile, plan: Plan, main: str | None) -> dict[str, DataFile]:
    read = {}
    for sheet in sheets_of(source, largest) if 1 < len(largest.layout.sheets) <= MAX_TABLES else ():
        own = _reading_plan(
            plan, sheet.name, True, main if main and main in map(table_name, largest.layout.sheets) else None
        )
        # A cover page is no table.
        with suppress(InputError):
            unset = own.model_copy(update={"read": own.read.model_copy(update={"sheet": None})})
            read[sheet.name] = read_source(sheet, unset, None, named=True)
    return read


def _linked(read: dict[str, DataFile], main: str, plan: Plan, may_leave_out: bool) -> FoundStudy:
    further = {name: data.table for name, data in read.items() if name != main}
    says_otherwise = bool(plan.people.summary) and not (further or plan.design.person)
    own, links = (TableLink(), {}) if says_otherwise else find_links(read[main].table, further, plan.design.person)
    for name, link in links.items():
        if points_at_rows(further[name]):
            links[name] = TableLink()
        elif (
            link.person and is_cdisc(further[name]) and pd.Series(further[name][link.person].values).duplicated().any()
        ):
            links[name] = TableLink(link.person, time_of(further[name]) or link.time)
    for name, table in plan.tables.items():
        if name in links:
            links[name] = TableLink(table.person or links[name].person, table.time or links[name].time)
    if not may_leave_out:
        refuse_unlinked(links)
    left_out = [name for name, link in links.items() if link.person is None]
    tables = {
        name: plan.tables.get(name, TablePlan()).model_copy(update={"person": link.person, "time": link.time})
        for name, link in links.items()
        if link.person
    }
    design = plan.design.model_copy(update={"person": own.person, "time": plan.design.time or own.time})
    people = plan.people
    if tables and own.person and not people.shared_ids:
        people = people.model_copy(update={"shared_ids": group_ids(read[main].table, own.person)})
    pointing = [name for name in left_out if points_at_rows(further[name])]
    reasons = {
        "no column names the people of the main table": [name for name in left_out if name not in pointing],
        "they hold only the ids of other tables' rows": pointing,
    }
    return FoundStudy(
        main_name=main,
        tables={MAIN: read[main]} | {name: read[name] for name in tables},
        plan=plan.model_copy(update={"design": design, "tables": tables, "people": people}),
        notes=tuple(f"Left out, as {why}: {listed(names, MAX_TABLES)}." for why, names in reasons.items() if names),
        left_out={name: read[name] for name in left_out},
    )
