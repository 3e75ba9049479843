"""Which person each row of each table belongs to, and in what order a person's rows come."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, InputError, IntArray, did_you_mean, format_count, group_numbers
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.table_plans import plan_of_table, require_person
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.meanings import TableMeanings
from sdcportal.engine.recognize.repeated_ids import ids_within, numbering_place
from sdcportal.engine.records.conversion import convert
from sdcportal.engine.tables.joining import person_keys
from sdcportal.engine.tables.table import Column, Table, recoded, row_count
from sdcportal.engine.tables.upload import further_tables

MIN_LINKED_SHARE = 0.1
MIN_SHARE_IN_ORDER = 0.95


@dataclass(frozen=True)
class RowOrder:
    """The rows of one table that belong to a person, sorted by person and then by time."""

    rows: IntArray
    person: IntArray
    times: FloatArray
    blank: int = 0
    """How many rows name no person."""
    unknown: int = 0
    """How many name one whom the main table lacks."""
    untimed: int = 0


@dataclass(frozen=True)
class Links:
    people: int
    orders: Mapping[str, RowOrder]
    """By table. It has `MAIN` only for a long file."""
    within: str | None = None
    """The site or household in which the person's id starts again."""

    def notes(self) -> Iterator[str]:
        if self.within:
            yield f'The person’s id starts again in each "{self.within}", so the two together name a person.'
        for name, order in self.orders.items():
            if order.blank:
                yield f"{in_table(name)}, {format_count(order.blank)} rows name no person, so they are left out."
            if order.unknown:
                rows = f"{format_count(order.unknown)} rows name a person who is not in the main table"
                yield f"{in_table(name)}, {rows}, so they are left out."
            if order.untimed:
                yield f"{in_table(name)}, {format_count(order.untimed)} rows have no time, so they come last."


def in_table(name: str) -> str:
    return "In the main table" if name == MAIN else f'In the table "{name}"'


def without_times(plan: Plan) -> Plan:
    """For linking that asks only whose each row is. Sorting by time is most of the work."""
    tables = {name: own.model_copy(update={"time": None}) for name, own in plan.tables.items()}
    return plan.model_copy(update={"design": plan.design.model_copy(update={"time": None}), "tables": tables})


def link_tables(upload: Table, plan: Plan) -> Links:
    """People are numbered as they first appear in the main table. If nobody repeats there, that is by their row."""
    further = further_tables(upload)
    if absent := [name for name in plan.tables if name not in further]:
        raise InputError(f'The table "{absent[0]}" is in the codebook, but not among the files.')
    if not (plan.tables or plan.design.person):
        return Links(row_count(upload), {})
    ids = _column(upload, require_person(plan), MAIN)
    place = numbering_place(TableMeanings(upload), require_person(plan))
    numbers, _ = pd.factorize(ids_within(upload, require_person(plan), place))
    people, orders = int(numbers.max()) + 1, {}
    if not people:
        raise InputError(f'"{plan.design.person}" is to name the person, but it is empty.')
    if people < np.count_nonzero(numbers >= 0):
        orders[MAIN] = _ordered(upload, plan, MAIN, numbers, numbers < 0)
    else:
        people, numbers = len(numbers), np.arange(len(numbers))
    for name in plan.tables:
        own = plan_of_table(plan, name)
        others = _column(further[name], str(own.design.person), name)
        known, named = person_keys(ids, others)
        if place:
            known, named = _with_places(known, named, place, upload, further[name], name)
        person_of = np.full(max(known.max(), named.max()) + 2, -1)
        person_of[known[known >= 0]] = numbers[known >= 0]
        person = person_of[named]
        if np.mean(person >= 0) < MIN_LINKED_SHARE:
            raise InputError(
                f'{in_table(name)}, hardly any value of "{own.design.person}" is found in "{plan.design.person}" of '
                "the main table. Check that both columns name the person in the same way."
            )
        orders[name] = _ordered(further[name], own, name, person, named < 0)
    return Links(people, orders, place)


def _with_places(
    known: IntArray, named: IntArray, place: str, main: Table, table: Table, name: str
) -> tuple[IntArray, IntArray]:
    """Both tables' ids, told apart by their site or household."""
    if place not in table:
        raise InputError(
            f'The person’s id starts again in each "{place}", so the table "{name}" needs that column too. '
            "Add it, or give each person an id of their own."
        )
    ids, places = np.append(known, named), np.concatenate(person_keys(main[place], table[place]))
    keys = np.where(ids < 0, -1, group_numbers([places, ids], len(ids)))
    return keys[: len(known)], keys[len(known) :]


def _column(table: Table, name: str, of: str) -> Column:
    if name not in table:
        raise InputError(f'{in_table(of)}, there is no column "{name}".{did_you_mean(name, table)}')
    return table[name]


def _ordered(table: Table, plan: Plan, name: str, person: IntArray, blank: np.ndarray) -> RowOrder:
    rows = np.flatnonzero(person >= 0)
    rows = rows[np.argsort(person[rows], kind="stable")]
    owners = person[rows]
    times, untimed = 1.0 * (np.arange(len(rows)) - np.searchsorted(owners, owners)), 0
    if time := plan.design.time:
        column = _column(table, time, name)
        given = _as_times(time, column, plan.variables.get(time, VariablePlan()), rows, owners, times)
        order = np.lexsort([given, owners])
        rows, untimed = rows[order], int(np.isnan(given).sum())
        filled = pd.Series(given[order]).groupby(owners).ffill()
        times = filled.fillna(0 if untimed == len(rows) else filled.median()).to_numpy()
        if column.type == "date":
            # The calendar is not released, so nothing may be modelled on it.
            times = times - times[np.searchsorted(owners, owners)]
    return RowOrder(rows, owners, times, int(blank.sum()), int((~blank & (person < 0)).sum()), untimed)


def _as_times(
    name: str, column: Column, entry: VariablePlan, rows: IntArray, person: IntArray, ranks: FloatArray
) -> FloatArray:
    """Words such as "Screening" and "Baseline" go in the codebook's order, or else in the one that the file keeps."""
    converted = convert(name, column, entry)
    values = converted.values[rows]
    if not converted.levels or entry.levels:
        return values
    usual = pd.Series(ranks).groupby(values).mean().rank(method="first") - 1
    as_in_file = recoded(values, usual.reindex(np.arange(len(converted.levels), dtype=float)).to_numpy())
    steps = np.diff(as_in_file)[np.diff(person) == 0]
    return as_in_file if len(steps) and np.mean(steps < 0) <= 1 - MIN_SHARE_IN_ORDER else values
