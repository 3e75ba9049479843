"""A panel with neither an id nor a visit column, in which each person's rows still follow one another."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, listed
from sdcportal.engine.plan.design import Repetition
from sdcportal.engine.recognize.meanings import TableMeanings
from sdcportal.engine.recognize.repeated_ids import (
    MAX_COLUMNS_COMPARED,
    MAX_CONDITIONS,
    MIN_PEOPLE_UNNAMED,
    UNRELATED,
    IdEvidence,
)
from sdcportal.engine.recognize.row_groups import RowGroups, codes_of
from sdcportal.engine.tables.table import row_count

MAX_RUNS_A_ROW = 0.7
MIN_STEADY = 3
"""Matched sets and twins share a sex and an age, so a person's rows must share more."""


def consecutive_rows(data: TableMeanings) -> Repetition | None:
    """Runs of rows that agree on sex or age and on more, in a file that was not merely sorted by those columns."""
    rows = row_count(data.table)
    if not data.columns("sex", "birth", "age"):
        return None
    for starts in _starts_of_runs(data):
        if not MIN_PEOPLE_UNNAMED <= starts.sum() <= MAX_RUNS_A_ROW * rows:
            continue
        runs = IdEvidence(data, "", RowGroups.of(np.cumsum(1 * starts), data.random_rows))
        if not runs.same("sex", "birth", "age") or runs.different_people or runs.matched_sets:
            continue
        if any(len(pd.unique(data.table[name].values)) > starts.sum() / 2 for name in runs.same("group", "id")):
            continue
        steady = runs.same("sex", "birth", "age", "trait", "other", at_most=MAX_COLUMNS_COMPARED)
        unsorted = [name for name in steady if _goes_both_ways(data.table[name].values, starts)]
        if len(unsorted) >= MIN_STEADY and set(unsorted) & set(runs.traits) and _has_measurement(runs):
            reason = f"runs of rows that follow one another agree on {listed(unsorted, at_most=4)}"
            return Repetition(people=int(starts.sum()), rows=rows, reason=reason)
    return None


def _starts_of_runs(data: TableMeanings) -> Iterator[BoolArray]:
    """Where a count of years, such as an age or a length of service, breaks off; then where the traits change."""
    for values in data.columns("age", "time", "other", at_most=MAX_COLUMNS_COMPARED).values():
        # A count that always starts alike may number the members of a pair or set.
        starts = np.append(True, np.diff(values) != 1)
        if starts.mean() <= MAX_RUNS_A_ROW and 2 < len(pd.unique(values[starts])) < starts.sum() / 2:
            yield starts
    if data.columns("birth", "age"):
        yield np.diff(codes_of(*data.columns("sex", "birth", "age", "trait").values()), prepend=-1) != 0


def _has_measurement(runs: IdEvidence) -> bool:
    """A table that was expanded from counts has runs too, but nothing of many values changes along them."""
    columns, sample = runs.data.columns("other", "outcome", at_most=MAX_COLUMNS_COMPARED), runs.data.random_rows
    varied = (values for values in columns.values() if len(pd.unique(values[sample])) > MAX_CONDITIONS)
    return any(runs.groups.agreement(values).kappa < UNRELATED for values in varied)


def _goes_both_ways(values: FloatArray, starts: BoolArray) -> bool:
    """From run to run, a column that the file is sorted by seldom changes, or mostly in one direction."""
    firsts = values[starts][~np.isnan(values[starts])]
    shares, steps = np.bincount(codes_of(firsts)) / len(firsts), np.diff(firsts)
    return bool(min(np.mean(steps > 0), np.mean(steps < 0)) >= 0.35 * (1 - shares @ shares) > 0)
