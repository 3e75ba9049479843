"""How well a study's tables fit their links, for the steward who confirms them. The counts are exact."""

from collections.abc import Iterator

import numpy as np

from sdcportal.engine.core import InputError, IntArray, listed
from sdcportal.engine.plan.dates import TimeLine
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.table_plans import PERSONS_INDEX
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.recognize.repeats import check_one_row_each
from sdcportal.engine.recognize.times import birth_date
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.links import Links, RowOrder, link_tables
from sdcportal.engine.records.row_times import with_index_dates
from sdcportal.engine.records.splitting import child_table, repeated_visits
from sdcportal.engine.records.study import classify_study, contradicted
from sdcportal.engine.suggest.suggestion import CheckupResult, LinkCounts, LinkProblem
from sdcportal.engine.suggest.time_line import spread
from sdcportal.engine.tables.table import Table, row_count
from sdcportal.engine.tables.upload import further_tables

MAX_EXAMPLES = 5


def check_links(upload: Table, plan: Plan) -> CheckupResult:
    """Every variable needs a role, since only a key or a steady answer can be contradicted."""
    try:
        links = link_tables(upload, plan)
    except InputError as error:
        return CheckupResult(fault=str(error))
    tables, fault, line = {MAIN: upload, **further_tables(upload)}, "", None
    problems = {name: [*_unlinked(order, row_count(tables[name]))] for name, order in links.orders.items()}
    try:
        dated = with_index_dates(upload, plan, links)
        line = _time_line(*dated, links)
        check_one_row_each(upload, plan)
        study = classify_study(*dated, links)
    except InputError as error:
        fault = str(error)
    else:
        for name, order in links.orders.items():
            problems[name] += _inconsistent(child_table(study.classified[name], order), study.people.children[name])
    counts = {MAIN: LinkCounts(people=links.people, most_rows=1)}
    for name, order in links.orders.items():
        sizes = np.bincount(order.person)
        counts[name] = LinkCounts(people=np.count_nonzero(sizes), most_rows=int(sizes.max()), problems=problems[name])
    return CheckupResult(fault=fault, links=counts, time_line=line)


def _time_line(upload: Table, plan: Plan, links: Links) -> TimeLine | None:
    """The tables have their index dates already."""
    if not (plan.dates and (index := plan.dates.index)):
        return None
    spreads, partial = {}, []
    for name, table in {MAIN: upload, **further_tables(upload)}.items():
        start, order = table[index if name == MAIN else PERSONS_INDEX], links.orders.get(name)
        for column in (each for each in table if table[each].type == "date" and each != PERSONS_INDEX):
            days = table[column].values - start.values
            found = spread(days)
            people = len(np.unique(order.person[~np.isnan(days[order.rows])])) if order else found.people
            spreads[qualified(name, column)] = found.model_copy(update={"people": people})
            partial += [qualified(name, column)] if table[column].precision_at is not None else []
    birth = birth_date({name: column for name, column in upload.items() if column.type == "date"})
    return TimeLine(index=index, birth=birth, dates={index: spreads}, partial=tuple(partial))


def _unlinked(order: RowOrder, rows: int) -> Iterator[LinkProblem]:
    parts = {"no person": order.blank, "a person who is not in the main table": order.unknown}
    if found := [f"{_rows(count)} with {what}" for what, count in parts.items() if count]:
        examples = _first(np.setdiff1d(np.arange(rows), order.rows))
        yield LinkProblem(title=", and ".join(found), outcome="Left out of the release.", examples=examples)
    if order.untimed:
        yield LinkProblem(title=f"{_rows(order.untimed)} with no time", outcome="Kept, after the person’s other rows.")


def _inconsistent(before: ChildTable, after: ChildTable) -> Iterator[LinkProblem]:
    if len(repeats := repeated_visits(after)):
        same = listed(filter(None, [after.layout.time, after.layout.kind]))
        yield LinkProblem(
            title=f"{_rows(len(repeats))} with the person and the {same} of another row",
            outcome="Kept, as events can coincide. If one was entered twice, correct the file and upload it again.",
            examples=_first(repeats),
        )
    for name in after.layout.follows:
        wrong = contradicted(before, after, name)
        if people := len(np.unique(after.person[wrong])):
            who = "1 person who contradicts" if people == 1 else f"{people:,} people who contradict"
            yield LinkProblem(
                title=f'{who} themselves on "{name}"',
                outcome="Treated as an error. Each person gets their most frequent value.",
                examples=_first(after.rows[wrong]),
            )


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _first(rows: IntArray) -> tuple[int, ...]:
    return tuple((np.sort(rows)[:MAX_EXAMPLES] + 1).tolist())
