"""The orders and ties among a person's times, and keeping them in imputed and synthetic values."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.dates import Timing
from sdcportal.engine.recognize.times import OPTIONAL_EVENT
from sdcportal.engine.recognize.vocabulary import split_words
from sdcportal.engine.records.consistency import rederived, rounded
from sdcportal.engine.records.records import Records

MAX_BROKEN = 0.005
MIN_TIED = 0.9
MAX_UNRECORDED = 0.1
"""More blanks than this in a time are taken for events that did not happen."""
_MAX_ROWS = 20_000


def timings_of(records: Records) -> dict[str, Timing]:
    """The released times that are still numbers or dates."""
    variables = records.codebook.variables.items()
    return {name: each.time for name, each in variables if each.time and each.released and not each.categorical}


def own_times(records: Records) -> dict[str, Timing]:
    """Those that are computed from no others."""
    return {name: each for name, each in timings_of(records).items() if not records.variable(name).derived}


def held_orders(first: Mapping[str, FloatArray], last: Mapping[str, FloatArray]) -> list[tuple[str, str]]:
    """The pairs in order for all but a few entry errors, earliest first. A time lies from `first` to `last`."""
    pairs = []
    for one, other in combinations(first, 2):
        rows = slice(None, None, 1 + len(first[one]) // _MAX_ROWS)
        both = np.sum(~np.isnan(first[one][rows] + first[other][rows]))
        for earlier, later in ((one, other), (other, one)):
            if both >= MIN_CELL and np.sum(first[earlier][rows] > last[later][rows]) <= MAX_BROKEN * both:
                pairs.append((earlier, later))
    before = {name: sum(later == name for _, later in pairs) for name in first}
    return sorted(pairs, key=lambda pair: (before[pair[1]], before[pair[0]]))


def time_orders(records: Records) -> list[tuple[str, str]]:
    days = {name: records[name] * each.days for name, each in own_times(records).items()}
    return held_orders(days, days)


def comparable_orders(records: Records) -> list[tuple[str, str]]:
    """The orders that the models' draws can be held to: between two times in one unit."""
    times = {name: each for name, each in own_times(records).items() if each.kind != "index"}
    return [(a, b) for a, b in time_orders(records) if a in times and b in times and times[a].days == times[b].days]


def may_not_have_happened(records: Records, name: str) -> bool:
    """Whether a time's blanks may be events that never came. A status, a skip rule or a missing code says otherwise."""
    variable = records.variable(name)
    if not variable.time or variable.asked_when or variable.follow_up or name in records.coded_skips:
        return False
    blank = records.missing(name) & (records.missing_kind_at.get(name, -1) < 0)
    optional = OPTIONAL_EVENT.search(split_words(f"{name} {variable.label}"))
    return bool(blank.mean() > (0 if optional else MAX_UNRECORDED))


def with_times_in_order(tables: Sequence[Records], records: Records) -> list[Records]:
    """Each drawn time is moved as little as the upload's ties and orders need. A recorded time never moves."""
    times = own_times(records)
    drawn = [{name: _differs(table[name], records[name]) for name in times} for table in tables]
    if not any(rows.any() for each in drawn for rows in each.values()):
        return list(tables)
    orders, ties, results = time_orders(records), list(_ties(records, times)), []
    for table, free in zip(tables, drawn, strict=True):
        columns = {name: table[name] for name in times}
        for one, other, status, answer in ties:
            rows = free[one] & ~np.isnan(columns[other]) & (table[status] == answer if status else True)
            columns[one] = _moved(records.variable(one), columns[one], rows, columns[other] * times[other].days)
        columns |= keeping_orders(columns, records, orders, free)
        changed = {name: values for name, values in columns.items() if _differs(values, table[name]).any()}
        results.append(with_times_changed(table, changed))
    return results


def keeping_orders(
    columns: Mapping[str, FloatArray],
    records: Records,
    orders: Sequence[tuple[str, str]],
    free: Mapping[str, BoolArray],
) -> dict[str, FloatArray]:
    """Where an order is broken, the later time is raised if it is free to move, and otherwise the earlier lowered."""
    columns, times = dict(columns), timings_of(records)
    for moving, pairs in ((1, orders), (0, orders[::-1])):
        for pair in pairs:
            earlier, later = (columns[name] * times[name].days for name in pair)
            name, rows = pair[moving], free[pair[moving]] & (earlier > later + 1e-9)
            columns[name] = _moved(records.variable(name), columns[name], rows, earlier if moving else later, moving)
    return columns


def with_times_changed(table: Records, columns: Mapping[str, FloatArray]) -> Records:
    """What is computed from them follows, but only in the rows where the formula's result changes."""
    if not columns:
        return table
    before, after = rederived(table, columns), rederived(table.with_columns(columns), columns)
    followers = {name: _differs(after[name], before[name]) for name in after.columns if after[name] is not table[name]}
    return table.with_columns({name: np.where(rows, after[name], table[name]) for name, rows in followers.items()})


def with_times_set(table: Records, columns: Mapping[str, FloatArray]) -> Records:
    """As `with_times_changed`, but a column that has a formula of its own keeps the values given here."""
    return with_times_changed(table, columns).with_columns(columns)


def _differs(values: FloatArray, others: FloatArray) -> BoolArray:
    return (values != others) & ~np.isnan(values)


def _moved(
    variable: Variable, values: FloatArray, rows: BoolArray, days: FloatArray, up: int | None = None
) -> FloatArray:
    """`up` says which way to round, where the variable is too coarse to hold these days."""
    if not rows.any():
        return values
    assert variable.time is not None
    wanted = days / variable.time.days
    if up is not None and variable.decimals is not None:
        wanted = wanted + (0.499 if up else -0.499) * 10.0**-variable.decimals
    return np.where(rows, rounded(wanted, variable), values)


def _ties(records: Records, times: Mapping[str, Timing]) -> Iterator[tuple[str, str, str | None, float]]:
    """Two times that are equal for nearly all, or nearly all of one status, as when censored at one visit."""
    for one, other in combinations(times, 2):
        gap = np.abs(records[one] * times[one].days - records[other] * times[other].days)
        tied, known = gap < 0.5, ~np.isnan(gap)
        if tied.sum() < MIN_CELL:
            continue
        statuses = {each.status for name in (one, other) if (each := records.codebook.follow_ups.get(name))}
        groups: list[tuple[str | None, float, BoolArray]] = [(None, np.nan, known)]
        for status in sorted(statuses):
            groups += [(status, each, known & (records[status] == each)) for each in np.unique(records[status])]
        for by, answer, rows in groups:
            if rows.sum() >= MIN_CELL and tied[rows].mean() >= MIN_TIED:
                yield from ((one, other, by, answer), (other, one, by, answer))
