"""Dates as days from each person's index date. Later stages see no calendar."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import MIN_CELL, FloatArray, InputError, IntArray, format_count
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.dates import DAYS_IN, MIN_AGE_IN_YEARS, Timing
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import MAX_AGE
from sdcportal.engine.recognize.times import birth_date, index_date
from sdcportal.engine.records.conversion import as_column
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.time_orders import MAX_UNRECORDED, held_orders
from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.parse_dates import MONTH
from sdcportal.engine.tables.table import Column, Table

INDEX_DATE = "(index date)"
"""A withheld variable with the true index dates."""
YEAR = DAYS_IN["years"]
MAX_DAYS = int(MAX_AGE * YEAR)
_DECIMALS_OF_A_TIME = 5
NO_FORMULA: dict[str, object] = {"derived": None, "derived_spelling": {}}


def columns_of(records: Records, names: Collection[str]) -> dict[str, Column]:
    return {name: as_column(records.variable(name), records[name]) for name in names}


def with_days(records: Records, table: Table, plan: Plan, names: Collection[str]) -> Records:
    """The dates in `names` as days from the index. The birth is still exact: `with_times` replaces it."""
    if not names or plan.dates is None:
        return records
    precisions = {
        name: at for name in records.columns if name in table and (at := table[name].precision_at) is not None
    }
    dates = {
        name: replace(each, precision_at=precisions.get(name)) for name, each in columns_of(records, names).items()
    }
    index = plan.dates.index or index_date(dates) or next(iter(names))
    if plan.dates.method == "shift" and index not in names:
        raise InputError(f'Shifted dates need their index date, "{index}", to be released. Choose another, or days.')
    full = _with_days_drawn({name: records[name] for name in (*names, index)}, precisions)
    birth, origin, after = birth_date(dates), full[index], records
    if birth and not (np.nan_to_num(origin - full[birth]) > MIN_AGE_IN_YEARS * YEAR).mean() > 0.05:
        birth = None
    # Each of several tables would draw its own, and an index that many lack did not happen.
    if index in names and not (plan.tables or plan.design.person) and np.isnan(origin).mean() <= MAX_UNRECORDED:
        full[index] = origin = _with_index_drawn(origin, [full[name] for name in names if name not in (index, birth)])
    for name in names:
        timed = has_times(records[name]) and name != birth
        days = np.round(full[name] - origin, _DECIMALS_OF_A_TIME) if timed else np.floor(full[name]) - np.floor(origin)
        # Counted from a birth, a longer time would be an age over 90.
        days = days if name == birth else days.clip(-MAX_DAYS, MAX_DAYS)
        partial = "Some dates lacked their day or month, which was drawn at random."
        timing = Timing(
            kind="index" if name == index else "birth" if name == birth else "date",
            index=index,
            sentence=partial if {name, index} & precisions.keys() and name not in (index, birth) else "",
        )
        variable = records.variable(name)
        update: dict[str, object] = {
            "type": "number" if timed else "integer",
            "decimals": _DECIMALS_OF_A_TIME if timed else 0,
        }
        update |= {"time": timing, "min": None, "max": None, "value_labels": {}, **NO_FORMULA}
        # A date is protected by blur, so its being a quasi-identifier does not make it one to synthesise.
        update["role"] = "clinical" if variable.role == "quasi" else variable.role
        after = after.with_variable(variable.model_copy(update=update), days)
    after = without_outdated(records, after, names, always=[birth] if birth else [])
    return after.with_variable(Variable(name=INDEX_DATE, type="date", released=False), origin)


def _secret_generator(dates: Iterable[FloatArray]) -> np.random.Generator:
    """Every run of one upload draws alike, from a seed as secret as the dates."""
    digest = hashlib.sha256(b"".join(np.nan_to_num(each).tobytes() for each in dates)).digest()
    return np.random.default_rng(int.from_bytes(digest))


def _with_index_drawn(index: FloatArray, others: Sequence[FloatArray]) -> FloatArray:
    """A missing index is placed as a like person's is, so that the gaps between the other dates are not lost.

    Like people have the same dates, with the nearest span between them. Whoever has no such gap is left to imputation.
    """
    if not others or not np.isnan(index).any():
        return index
    dates, rng, result = np.array(others), _secret_generator([index, *others]), index.copy()
    first = np.fmin.reduce(dates)
    spans = np.fmax.reduce(dates) - first
    patterns = np.unique(np.packbits(np.isnan(dates), axis=0), axis=1, return_inverse=True)[1].ravel()
    wanting, known = np.isnan(index) & (spans > 0), ~np.isnan(index) & (spans > 0)
    for pattern in np.unique(patterns[wanting]):
        rows, donors = np.flatnonzero(wanting & (patterns == pattern)), np.flatnonzero(known & (patterns == pattern))
        if len(donors):
            donors = donors[np.argsort(spans[donors])]
            near = np.searchsorted(spans[donors], spans[rows]) + rng.integers(-MIN_CELL, MIN_CELL, len(rows))
            result[rows] = first[rows] + (index - first)[donors[near.clip(0, len(donors) - 1)]]
    drawn = wanting & ~np.isnan(result)
    for other in others:
        pair = {"index": index, "other": other}
        for earlier, _ in held_orders(pair, pair):
            result = np.where(drawn, (np.fmin if earlier == "index" else np.fmax)(result, other), result)
    return result


def _with_days_drawn(dates: dict[str, FloatArray], precisions: Mapping[str, IntArray]) -> dict[str, FloatArray]:
    """A day for each partial date, in order with the person's others. The middle of a month would betray their days."""
    if not (partial := [name for name in dates if name in precisions]):
        return dates
    # Equal partial dates stay equal.
    chance = _secret_generator(dates[name] for name in sorted(dates)).random(len(dates[partial[0]]))
    first, last = dict(dates), dict(dates)
    for name in partial:
        day, inexact = np.nan_to_num(dates[name]).astype("M8[D]"), (precisions[name] > 0) & ~np.isnan(dates[name])
        for ends, step in ((first, 0), (last, 1)):
            month, year = (
                (day.astype(unit) + step).astype("M8[D]").astype(float) - step for unit in ("M8[M]", "M8[Y]")
            )
            ends[name] = np.where(inexact, np.where(precisions[name] == MONTH, month, year), dates[name])
    orders, low, high = held_orders(first, last), dict(first), dict(last)
    for earlier, later in orders:
        low[later] = np.fmax(low[later], low[earlier]).clip(first[later], last[later])
    for earlier, later in orders[::-1]:
        high[earlier] = np.fmin(high[earlier], high[later]).clip(low[earlier], last[earlier])
    drawn = {
        name: np.ceil(low[name]) + np.floor(chance * (np.floor(high[name]) - np.ceil(low[name]) + 1))
        for name in partial
    }
    return dates | {name: np.where(precisions[name] > 0, drawn[name], dates[name]) for name in partial}


def without_outdated(
    before: Records, after: Records, changed: Collection[str], always: Collection[str] = (), formulas: bool = True
) -> Records:
    """Drop each condition on the changed variables that no longer means what it did. Its results and skips stay."""

    def is_outdated(text: str | None) -> bool:
        names = parse(text).names if text else ()
        if not text or set(names).isdisjoint(changed):
            return False
        plain = (after.variable(name).model_copy(update={"asked_when": None, **NO_FORMULA}) for name in names)
        skips = {name: before.skipped(name) for name in names}
        alone = replace(after, codebook=after.codebook.with_variables(*plain), coded_skips=skips)
        try:
            same = np.allclose(before.evaluate(text).numbers, alone.evaluate(text).numbers, atol=1e-4, equal_nan=True)
        except InputError:
            return True
        return not same or not set(names).isdisjoint(always)

    variables, skips = [], dict(after.coded_skips)
    for name, variable in after.codebook.variables.items():
        update: dict[str, object] = {"asked_when": None} if is_outdated(variable.asked_when) else {}
        update |= NO_FORMULA if formulas and is_outdated(variable.derived) else {}
        if update or variable.derived != before.variable(name).derived:
            variables.append(variable.model_copy(update=update))
            skips[name] = before.skipped(name)
    rules = tuple(rule for rule in after.codebook.rules if not is_outdated(rule))
    codebook = after.codebook.with_variables(*variables).model_copy(update={"rules": rules})
    return replace(after, codebook=codebook, coded_skips=skips)


def time_notes(table: Table, records: Records) -> Iterator[str]:
    """For reviewers: the people whose dates could not be placed."""
    if INDEX_DATE not in records.codebook:
        return
    dates = {name: each.time for name, each in records.codebook.variables.items() if each.time and each.time.from_date}
    dated = np.any([~np.isnan(table[name].values) for name in dates if name in table], axis=0)
    index = str(next(iter(dates.values())).index)
    if index in table and (drawn := np.isnan(table[index].values) & ~np.isnan(records[INDEX_DATE])).any():
        count = format_count(records.people.suppress_small(drawn))
        yield f'The index date, "{index}", was missing for {count} people, and was drawn to fit their other dates.'
    if (lost := dated & np.isnan(records[INDEX_DATE])).any():
        count = format_count(records.people.suppress_small(lost))
        yield f'The index date, "{index}", is missing for {count} people, so their other dates count as missing too.'
