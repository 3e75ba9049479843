"""Dates and times in child tables. All of a person's tables share one index date, one blur and one shift."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, InputError, IntArray, Seed
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.dates import FIRST_DATE, Timing
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.table_plans import PERSONS_INDEX, plan_of_table
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.durations import MAX_SCHEDULED, unit_of_visits
from sdcportal.engine.recognize.times import birth_date, index_date
from sdcportal.engine.records.age_scale import years_followed
from sdcportal.engine.records.blur import TimeMap
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.consistency import rounded
from sdcportal.engine.records.conversion import convert
from sdcportal.engine.records.days import INDEX_DATE
from sdcportal.engine.records.durations import MAX_ENTRY_ERRORS
from sdcportal.engine.records.joins import protecting_plan, with_children
from sdcportal.engine.records.links import Links, RowOrder
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.released_times import TimeRelease, days_from_index
from sdcportal.engine.records.row_gaps import row_gaps, with_gaps_following
from sdcportal.engine.records.steadiness import AlongRows
from sdcportal.engine.records.time_orders import timings_of
from sdcportal.engine.tables.cdisc import reference_date
from sdcportal.engine.tables.source import unused_name
from sdcportal.engine.tables.table import Column, Table, row_count
from sdcportal.engine.tables.upload import Upload, further_tables

MIN_FIT = 0.8


def with_index_dates(upload: Table, plan: Plan, links: Links) -> tuple[Table, Plan]:
    """Every table with its person's index date, so that each can be classified alone.

    Where no date of the person's own serves, the main table gains one: that of their first row.
    """
    if not links.orders:
        return upload, plan
    tables = {MAIN: dict(upload), **{name: dict(table) for name, table in further_tables(upload).items()}}
    entries = {
        name: dict(_with_units_stated(table, plan_of_table(plan, name), links.orders.get(name)))
        for name, table in tables.items()
    }
    for table, order in links.orders.items():
        if added := years_followed(tables[table], entries[table], order, plan.dates is not None):
            tables[table][added[0]], entries[table][added[0]] = added[1:]
    dates = plan.dates
    if dates and (found := _index_of_people(tables, plan, links)):
        name, column = found
        if name is None:
            name = unused_name(FIRST_DATE, upload)
            entries[MAIN][name] = VariablePlan(role="quasi", label="Date of the person's first row")
        for table, columns in tables.items():
            columns[name if table == MAIN else PERSONS_INDEX] = _on_rows(column, links, table, row_count(columns))
            entries[table] |= {} if table == MAIN else {PERSONS_INDEX: VariablePlan(role="direct")}
        dates = dates.model_copy(update={"index": name})
    else:
        dates = None
    further = {name: table.model_copy(update={"variables": entries[name]}) for name, table in plan.tables.items()}
    plan = plan.model_copy(update={"variables": entries[MAIN], "tables": further, "dates": dates})
    return Upload(tables.pop(MAIN), tables), plan


def _with_units_stated(table: Table, plan: Plan, order: RowOrder | None) -> Iterator[tuple[str, VariablePlan]]:
    """The day of a visit is a time on the person's time line, however few words its name has."""
    yield from plan.variables.items()
    for name, column in table.items():
        entry, orders_rows = plan.variables.get(name, VariablePlan()), name == plan.design.time
        is_open = entry.duration is None and {column.type, entry.type} <= {None, "integer", "number"}
        unit = unit_of_visits(Cells(name, column), orders_rows) if is_open else None
        if unit and (orders_rows or (order and _rises(column, order))):
            yield name, entry.model_copy(update={"duration": unit})


def _rises(column: Column, order: RowOrder) -> bool:
    steps = np.diff(column.values[order.rows])[np.diff(order.person) == 0]
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(rising > MAX_SCHEDULED and falling <= MAX_ENTRY_ERRORS * rising)


def _dates_in(table: Table, plan: Plan) -> dict[str, Column]:
    entries = {name: plan.variables.get(name, VariablePlan()) for name in table}
    names = (name for name, entry in entries.items() if (entry.type or table[name].type) == "date")
    return {
        name: replace(table[name], type="date", values=convert(name, table[name], entries[name]).values, levels=())
        for name in names
    }


def _index_of_people(
    tables: dict[str, dict[str, Column]], plan: Plan, links: Links
) -> tuple[str | None, Column] | None:
    """Each person's index date, with its column in the main table if it has one."""
    assert plan.dates is not None
    own: dict[str, Column] = {}
    firsts: dict[str, FloatArray] = {}
    times = []
    for table, columns in tables.items():
        own_plan, order = plan_of_table(plan, table), links.orders.get(table)
        dates = _dates_in(columns, own_plan)
        for name, column in dates.items():
            if order is None:
                own[name] = column
                continue
            along = AlongRows(column.values[order.rows], order.person, links.people)
            if table == MAIN and along.is_steady_key(is_trait=False):
                coarsest = (
                    None
                    if column.precision_at is None
                    else _by_person(column.precision_at[order.rows], order.person, links, "max").astype(np.int8)
                )
                own[name] = Column("date", along.commonest(), label=column.label, precision_at=coarsest)
            elif name != birth_date(dates):
                firsts[qualified(table, name)] = _by_person(along.values, order.person, links, "min")
                times += [qualified(table, name)] if name == own_plan.design.time else []
    if (named := plan.dates.index) is None:
        earliest = [firsts[name] for name in times or firsts]
        options = own | ({"": Column("date", np.fmin.reduce(earliest))} if earliest else {})
        chosen = reference if (reference := reference_date(tables[MAIN])) in own else index_date(options)
        return None if chosen is None or chosen == birth_date(options) else (chosen or None, options[chosen])
    if named not in own and named not in firsts:
        raise InputError(
            f'"{named}" cannot be the index date, because no table has dates of that name. Choose another.'
        )
    return (named, own[named]) if named in own else (None, Column("date", firsts[named]))


def _by_person(values: np.ndarray, person: IntArray, links: Links, how: str) -> FloatArray:
    return pd.Series(values).groupby(person).agg(how).reindex(range(links.people)).to_numpy(dtype=float)


def _on_rows(column: Column, links: Links, table: str, rows: int) -> Column:
    if (order := links.orders.get(table)) is None:
        return column
    values, precision = np.full(rows, np.nan), None
    values[order.rows] = column.values[order.person]
    if column.precision_at is not None:
        precision = np.zeros(rows, dtype=np.int8)
        precision[order.rows] = column.precision_at[order.person]
    return Column("date", values, label=column.label, precision_at=precision)


def _own_times(child: ChildTable) -> dict[str, Timing]:
    timings = timings_of(child.records)
    return {
        name: each
        for name, each in timings.items()
        if each.kind in ("date", "duration") and name not in child.layout.follows
    }


def with_latest_times(people: Records, table: str) -> Records:
    """The intruder may know any one interval, so each person gets their latest time of each kind, to be measured."""
    child = people.children[table]
    for name, timing in _own_times(child).items():
        if table == MAIN and name not in child.layout.firsts:
            continue
        variable, latest = child.records.variable(name), pd.Series(child.records[name]).groupby(child.person).max()
        summary = Variable(
            name=qualified(table, f"{name} (latest)"),
            type=variable.type,
            decimals=variable.decimals,
            time=Timing(kind="duration", days=timing.days, to_the_day=timing.to_the_day, follow_up=timing.follow_up),
            of_rows="summary",
            summary_of=qualified(table, name),
        )
        people = people.with_variable(summary, latest.reindex(range(len(people))).to_numpy())
    return people


def times_in_rows(people: Records) -> list[tuple[IntArray, FloatArray]]:
    """Every exact time of the child tables, in days, with its person."""
    return [
        (child.person, days_from_index(child.records, name))
        for child in people.children.values()
        for name, timing in _own_times(child).items()
        if timing.to_the_day and not child.records.variable(name).derived
    ]


class _RowRelease(TimeRelease):
    """One child table's times, moved as its people's are."""

    _person: IntArray

    def __init__(self, child: ChildTable, plan: Plan, seed: Seed, people: TimeRelease) -> None:
        super().__init__(child.records, plan, (), seed, replaced=[*timings_of(child.records)])
        self._person, self._true_age = child.person, people._true_age
        self.shifts = people.shifts and INDEX_DATE in child.records.codebook
        self.offsets = people.offsets[child.person] if self.shifts and people.offsets is not None else None

    def _within_max_age(self, files: list[Records]) -> list[Records]:
        """It is the person's age that is top-coded, and the rows follow."""
        return files


def with_rows_timed(
    before: Comparison, after: Comparison, release: TimeRelease, time_map: TimeMap, plan: Plan, seed: Seed
) -> Comparison:
    """`after` has the people's times released. Their rows get the same blur and shift."""
    original, observed, files = after.original, list(after.observed), list(after.files)
    for table, child in before.original.children.items():
        rows = [file.children[table].records for file in before.files]
        if timings_of(child.records):
            own = _RowRelease(child, protecting_plan(plan, table, child), seed, release)
            original = _with_rows(original, table, own.original(child.records))
            true = own.observed([each.children[table].records for each in before.observed])
            observed = [_with_rows(people, table, each) for people, each in zip(observed, true, strict=True)]
            gaps = row_gaps(child, None if table == MAIN else before.original)
            rows = [
                with_gaps_following(each, file.children[table], None if table == MAIN else file, gaps, time_map)
                for each, file in zip(own.files(rows, time_map), before.files, strict=True)
            ]
        files = [
            _with_rows(people, table, _following(each, table, unreleased, people, time_map))
            for people, each, unreleased in zip(files, rows, before.files, strict=True)
        ]
    return replace(after, original=original, observed=observed, files=files)


def _with_rows(people: Records, table: str, rows: Records) -> Records:
    return with_children(people, {table: replace(people.children[table], records=rows)})


def _following(rows: Records, table: str, before: Records, after: Records, time_map: TimeMap) -> Records:
    """Rows follow a top-coded age. An age at a visit follows the blurred time, or it would give the true one."""
    child = before.children[table]
    for name in rows.columns if table == MAIN else ():
        if name in after.columns and not after.variable(name).of_rows and after[name] is not before[name]:
            variable = after.variable(name).model_copy(update={"not_on": rows.variable(name).not_on})
            rows = rows.with_variable(variable, after[name][child.person])
    for name, offsets in child.offsets.items():
        follows, variable = child.layout.follows[name], rows.variable(name)
        # A time has been blurred already. Moved twice, it would give the true one away.
        is_time = variable.time and variable.time.kind in ("date", "duration")
        if is_time or variable.categorical or after.variable(follows.source).categorical:
            continue
        change = np.nan_to_num(follows.sign * (after[follows.source] - before[follows.source]))[child.person]
        moved = rows[name] + change + _with_the_clock(child, rows, offsets, time_map)
        top = variable.coarsening and variable.coarsening.top
        if not np.array_equal(
            values := rounded(np.minimum(moved, top or np.inf), variable), rows[name], equal_nan=True
        ):
            rows = rows.with_columns({name: values})
    return rows


def _with_the_clock(child: ChildTable, blurred: Records, offsets: FloatArray, time_map: TimeMap) -> FloatArray:
    """What the blur of each row's time adds to a column that has these offsets."""
    first = np.searchsorted(child.person, child.person)
    times = {name: days_from_index(child.records, name) for name in _own_times(child) if name in timings_of(blurred)}
    since, gained = {name: np.nan_to_num(days - days[first]) for name, days in times.items()}, offsets - offsets[first]
    # The rows may be ordered by a visit's number, while the column follows its date.
    fits = {name: float((days @ gained) ** 2 / (days @ days * (gained @ gained) or 1)) for name, days in since.items()}
    time = max(fits, key=lambda name: (round(fits[name], 4), name == child.layout.time), default=None)
    if time is None or (time != child.layout.time and fits[time] < MIN_FIT):
        return np.zeros(len(offsets))
    moved = np.nan_to_num(time_map(child.person, times[time]) - times[time])
    return moved * float(since[time] @ gained / (since[time] @ since[time] or 1))
