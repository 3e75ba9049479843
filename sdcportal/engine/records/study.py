"""From an upload of one or more tables to the records of its people, for a run or for an analysis as it stands."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sdcportal.engine.core import InputError, format_count, listed
from sdcportal.engine.plan.plan import Plan, require_known
from sdcportal.engine.plan.table_plans import plan_of_table
from sdcportal.engine.plan.tables import MAIN, PERSON_ID, qualified
from sdcportal.engine.recognize.meanings import TableMeanings
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.classification import as_analysed, classify
from sdcportal.engine.records.consent import consenting
from sdcportal.engine.records.joins import with_children, with_firsts_updated, with_rows_following
from sdcportal.engine.records.links import Links, RowOrder, in_table, link_tables
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.row_gaps import with_gaps_marked
from sdcportal.engine.records.row_times import with_index_dates, with_latest_times
from sdcportal.engine.records.sequences import with_rare_sequences_hidden
from sdcportal.engine.records.splitting import Meanings, child_table, first_rows, repeated_visits, split
from sdcportal.engine.records.steadiness import AlongRows
from sdcportal.engine.records.summaries import with_kinds_held
from sdcportal.engine.tables.table import Table
from sdcportal.engine.tables.upload import further_tables


@dataclass(frozen=True)
class ClassifiedStudy:
    people: Records
    classified: Mapping[str, Records]
    """Each table in the order of the upload, before it was linked. The main one is under `MAIN`."""
    reconciled: Mapping[str, Mapping[str, int | None]]
    """By table and column: the cells that were merged or set to the person's value. None is a small count."""
    notes: tuple[str, ...]


def classify_study(upload: Table, plan: Plan, links: Links) -> ClassifiedStudy:
    """The tables have their index dates already."""
    tables = {MAIN: upload, **further_tables(upload)}
    own = tuple(each for each in plan.analyses if not each.table)
    classified = {MAIN: classify(upload, plan.model_copy(update={"analyses": own}))}
    if not links.orders:
        return ClassifiedStudy(classified[MAIN], classified, {}, ())
    for name in plan.tables:
        try:
            classified[name] = classify(tables[name], plan_of_table(plan, name))
        except InputError as error:
            raise InputError(f"{in_table(name)}: {error}") from None
    for name, records in classified.items():
        if PERSON_ID in records.codebook.released:
            raise InputError(
                f'{in_table(name)}, "{PERSON_ID}" is released, but a release uses that name for its own number of '
                "each person. Withhold it, or rename it in the file."
            )
    raw = {name: child_table(classified[name], order) for name, order in links.orders.items()}
    raw = {name: with_gaps_marked(child, None if MAIN in raw else classified[MAIN]) for name, child in raw.items()}
    people = first_rows(raw[MAIN]) if MAIN in raw else classified[MAIN]
    meanings = {name: _meanings(table) for name, table in tables.items()}
    sequences = {}
    for name, child in raw.items():
        people = split(people, name, child, meanings[name], meanings[MAIN])
        sequences[name] = with_rare_sequences_hidden(people.children[name], name == MAIN)
        people = with_kinds_held(with_children(people, {name: sequences[name].child}), name)
    people = with_firsts_updated(with_rows_following(people))
    people = reduce(with_latest_times, raw, people)
    _check_names(people, tables, plan)
    notes, reconciled = [*links.notes()], {}
    for name, child in people.children.items():
        notes += _notes(name, raw[name], child)
        notes += [f"{in_table(name)}, {sequences[name].note}."] if sequences[name].note else []
        cells = {column: _differs(raw[name], child, column) for column in child.layout.follows} | sequences[name].hidden
        reconciled[name] = {column: child.records.people.suppress_small(rows) for column, rows in cells.items()}
    return ClassifiedStudy(people, classified, reconciled, tuple(notes))


def people_of(upload: Table, plan: Plan) -> Records:
    """The people with their child tables, classified as a run starts from them."""
    upload = consenting(upload, plan).table
    links = link_tables(upload, plan)
    return classify_study(*with_index_dates(upload, plan, links), links).people


def study_as_analysed(upload: Table, plan: Plan) -> Records:
    """Every column of every table, with no value changed."""
    upload = consenting(upload, plan).table
    links = link_tables(upload, plan)
    upload, plan = with_index_dates(upload, plan, links)
    further = {name: as_analysed(table, plan_of_table(plan, name)) for name, table in further_tables(upload).items()}
    return as_linked({MAIN: as_analysed(upload, plan), **further}, links.orders)


def as_linked(tables: Mapping[str, Records], orders: Mapping[str, RowOrder]) -> Records:
    """The people of these tables. Of a long main table, they own the columns that never change."""
    children = {name: child_table(tables[name], order) for name, order in orders.items()}
    if MAIN not in children:
        return with_children(tables[MAIN], children)
    rows, people = children[MAIN], first_rows(children[MAIN])
    for name in rows.records.columns:
        along = AlongRows(rows.records[name], rows.person, len(people))
        if along.is_steady_answer():
            people = people.with_columns({name: along.commonest()})
        elif name in people.codebook.design.frame:
            raise InputError(f'"{name}" is part of the survey design, but differs between the rows of one person.')
        else:
            people = people.with_variable(people.variable(name).model_copy(update={"of_rows": "first"}), people[name])
    return with_children(people, children)


def _meanings(table: Table) -> Meanings:
    found = TableMeanings(table).meanings

    def meaning(*kinds: str) -> set[str]:
        return {name for name in found if found[name] in kinds}

    return Meanings(ages=meaning("age"), births=meaning("birth"), traits=meaning("sex", "birth"))


def _check_names(people: Records, tables: Mapping[str, Table], plan: Plan) -> None:
    """The recipe and the policy may name a further table's column, if the person has a variable for it."""
    parts = {"the synthesis": plan.synthesize, "the intruders' keys": plan.policy}
    columns = {qualified(name, column) for name, table in tables.items() for column in table}
    named = [(place, name) for place, part in parts.items() if part for name in part.mentions()]
    imputed = [("the imputation", name) for name in (plan.impute.mentions() if plan.impute else ())]
    further = [(place, name) for place, name in named if plan.is_in_further_table(name)]
    require_known(
        [*further, *(each for each in imputed if plan.is_in_further_table(each[1]))], {*columns, *people.columns}
    )
    for place, name in further:
        if name not in people.codebook:
            raise InputError(
                f'"{name}" is named in {place}, but cannot be used there: it is withheld, gives the time or kind '
                "of a row, or copies a variable of the main table. Remove it from that list."
            )


def _differs(before: ChildTable, after: ChildTable, name: str) -> np.ndarray:
    return ~np.isclose(before.records[name], after.records[name], rtol=1e-9, equal_nan=True)


def contradicted(before: ChildTable, after: ChildTable, name: str) -> np.ndarray:
    """The rows whose own answer gave way to the person's value."""
    return _differs(before, after, name) & ~np.isnan(before.records[name])


def _notes(table: str, before: ChildTable, after: ChildTable) -> Iterator[str]:
    place, layout, people = in_table(table), after.layout, after.records.people
    rows = f"{len(after.person):,} rows belong to {format_count(len(np.unique(after.person)))} people"
    yield f"{place}, {rows}." + (f' Each row is about one "{layout.kind}".' if layout.kind else "")
    varied = (name for name in layout.follows if len(np.unique(before.records[name])) > 1)
    if steady := [name for name in varied if name not in after.offsets]:
        yield f"{place}, each person has one value of {listed(steady, 30)}."
    if after.offsets:
        yield f"{place}, a value of the person plus the time that has passed gives {listed(after.offsets, 30)}."
    for name in layout.follows:
        changed, blank = _differs(before, after, name), np.isnan(before.records[name])
        if contradicting := people.count(contradicted(before, after, name)):
            yield (
                f'{place}, {format_count(contradicting)} people contradict themselves on "{name}". '
                "That is treated as an error, and each gets their most frequent value."
            )
        if filled := people.count(changed & blank):
            yield f'{place}, blanks in "{name}" are filled for {format_count(filled)} people from their own records.'
    if repeats := len(repeated_visits(after)):
        same = listed(filter(None, [layout.time, layout.kind]))
        yield f"{place}, {format_count(repeats)} rows have the person and the {same} of another row. All are kept."
    if keys := [name for name in (layout.time,) if name in after.records.codebook.quasi and name not in layout.follows]:
        yield (
            f"{place}, {listed(keys)} orders the rows, so it is not replaced. "
            "The intruder is assumed to know its first value."
        )
