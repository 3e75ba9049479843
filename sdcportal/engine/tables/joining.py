"""Matching two tables' ids, and putting a household's answers on the rows of its members."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import InputError, IntArray, format_count, listed
from sdcportal.engine.plan.lookup import normalized
from sdcportal.engine.tables.read import DataFile
from sdcportal.engine.tables.table import Column, as_levels, recoded, row_count, rows_of

MIN_AGREEMENT = 0.95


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


def with_households(members: DataFile, households: DataFile, table: str, key: str) -> DataFile:
    """A column that both have is dropped if it repeats the members', and otherwise gets the table's name."""
    rows = _household_rows(members, households, table, key)
    found, names = rows >= 0, {}
    columns = {name: _blank_unless(each, found) for name, each in rows_of(households.table, rows).items()}
    for name, column in columns.items():
        if name not in members.table:
            names[name] = name
        elif not _repeats(column, members.table[name]):
            names[name] = f"{table}_{name}"
    if taken := [name for name in names.values() if name in members.table]:
        raise InputError(
            f'The table "{table}" cannot be joined, since {listed(taken)} would be there twice. Rename one.'
        )
    note = f'The table "{table}" has a row for each "{key}", so its columns are put on the rows of the members.'
    if not found.all():
        note += f" They are blank for {format_count(int((~found).sum()))} rows whose household is not in it."
    if empty := row_count(households.table) - len(np.unique(rows[found])):
        note += f" {format_count(empty).capitalize()} of its rows have no members, and are left out."
    asked = (
        each.model_copy(update={"column": names[each.column]}) for each in households.questions if each.column in names
    )
    joined = replace(
        members,
        table={**members.table, **{new: columns[name] for name, new in names.items()}},
        questions=(*members.questions, *asked),
    )
    for each in (note, *(f'In the table "{table}": {own}' for own in households.layout.notes)):
        joined = joined.noting(each)
    return joined


def _household_rows(members: DataFile, households: DataFile, table: str, key: str) -> IntArray:
    """For each member, the household's row or -1."""
    if key not in members.table or key not in households.table:
        raise InputError(f'To join the table "{table}", both it and the main table need the column "{key}".')
    own, named = person_keys(households.table[key], members.table[key])
    if pd.Series(own[own >= 0]).duplicated().any():
        raise InputError(f'The table "{table}" cannot be joined, since it has several rows for one "{key}".')
    row_of = np.full(max(own.max(), named.max()) + 2, -1)
    row_of[own[own >= 0]] = np.flatnonzero(own >= 0)
    return row_of[named]


def _blank_unless(column: Column, found: np.ndarray) -> Column:
    codes = None if column.missing_code_at is None else np.where(found, column.missing_code_at, -1)
    return replace(column, values=np.where(found, column.values, np.nan), missing_code_at=codes)


def _repeats(column: Column, own: Column) -> bool:
    first, second = person_keys(
        *(replace(each, levels=tuple(map(str.casefold, each.levels))) for each in (column, own))
    )
    return bool(np.sum((first >= 0) & (first == second)) >= MIN_AGREEMENT * np.sum(first >= 0))
