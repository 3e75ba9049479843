"""A release that is already published, and which of its records are about the people of a new upload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, InputError, IntArray, group_numbers
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.blur import NO_TIMES, TimeMap
from sdcportal.engine.records.consent import consenting
from sdcportal.engine.records.conversion import convert
from sdcportal.engine.records.records import EarlierFile, Records
from sdcportal.engine.tables.table import Column, Table, as_levels, recoded, row_count

# Two rows are one person only if most of their answers agree, which exposes ids that were given out afresh.
MIN_AGREEMENT = 0.7
NOT_ITS_UPLOAD = "An earlier release was not made from the file given with it: their records do not pair up."


@dataclass(frozen=True)
class EarlierRelease:
    files: Sequence[Records]
    synthesized: tuple[str, ...]
    records: IntArray
    """For each row of the present input, that person's record in the files, or -1."""
    changes: Mapping[str, FloatArray] = field(default_factory=dict)
    """For each time in the files, what the earlier upload had less what the present one has, row by row."""
    traced: float | None = None
    """The share of people who are in both uploads. Releases for two consent groups have none in common."""
    row_times: TimeMap = NO_TIMES
    """The times that its tables of visits and events hold, for the people of the present input."""
    high_risk: bool = False
    """It replaced the keys of a few high-risk records only."""
    same_answers: Mapping[str, BoolArray] = field(default_factory=dict)
    """For each high-risk key of the present plan, the rows whose answer is the one that the earlier upload had."""

    @classmethod
    def of(
        cls,
        files: Sequence[Records],
        synthesized: Sequence[str],
        link: Sequence[int],
        source: Table,
        table: Table,
        plan: Plan,
        by_consent: bool = False,
    ) -> "EarlierRelease":
        """`link` leads from the files' records to the rows of `source`, the upload that they were made from.

        If its people were chosen `by_consent`, some rows have no record.
        """
        linked = np.intersect1d(link, np.arange(row_count(source)))
        if len(linked) != len(link) or not (by_consent or len(link) == row_count(source)):
            raise InputError(NOT_ITS_UPLOAD)
        table, record_of_row = consenting(table, plan).table, np.full(row_count(source) + 1, -1)
        record_of_row[list(link)] = np.arange(len(link))
        rows, variables = same_people(table, source, plan), files[0].codebook.variables
        times = (name for name, each in variables.items() if each.time and not each.categorical)
        changes = {
            name: np.where(rows >= 0, amounts(name, source, plan)[rows], np.nan) - amounts(name, table, plan)
            for name in times
            if name in table and name in source
        }
        traced = np.sum(rows >= 0) / min(len(rows), row_count(source))
        keys = plan.synthesize.high_risk.keys if plan.synthesize and plan.synthesize.high_risk else ()
        both = {key: _stacked(table[key], source[key]) for key in keys if key in table and key in source}
        same = {key: (rows >= 0) & (each[: len(rows)] == each[len(rows) :][rows]) for key, each in both.items()}
        return cls(files, tuple(synthesized), record_of_row[rows], changes, traced, same_answers=same)

    def as_high_risk(self, plan: Plan) -> "EarlierRelease":
        """Nearly all of its keys are true, so beside whole synthetic columns they count as known, not as a copy."""
        return replace(self, high_risk=True, synthesized=() if plan.draws_every_value else self.synthesized)

    def of_people(self, values: FloatArray) -> FloatArray:
        """A column of the files, on the rows of the present input."""
        return np.where(self.records >= 0, values[self.records], np.nan)

    def aligned(self, rows: IntArray) -> list[EarlierFile]:
        return [EarlierFile(file, self.records[rows], self.synthesized, self.traced) for file in self.files]


def amounts(name: str, table: Table, plan: Plan) -> FloatArray:
    entry = plan.variables.get(name, VariablePlan()).model_copy(update={"release": None})
    converted = convert(name, table[name], entry)
    return converted.values * np.nan if converted.levels else converted.values


def same_people(table: Table, earlier: Table, plan: Plan) -> IntArray:
    """For each row, that person's row in the earlier upload, or -1.

    Rows are paired by each direct identifier in turn, by position, by all of their answers, and by the answers that
    a refresh left alone. The pairing that is right for most people is taken, unless it is wrong for most of its own.
    """
    rows, earlier_rows = row_count(table), row_count(earlier)
    columns = {name: _stacked(table[name], earlier[name]) for name in table if name in earlier}
    direct = [name for name in columns if name in plan.variables and plan.variables[name].role == "direct"]
    answers = [values for name, values in columns.items() if name not in direct]
    if not answers:
        return _paired(group_numbers([columns[direct[0]]], rows + earlier_rows), rows) if direct else np.full(rows, -1)
    changes = [_change(values, rows) for values in answers]
    unchanged = [values for values, change in zip(answers, changes, strict=True) if change <= np.median(changes)]
    pairings = [_paired(group_numbers([columns[name]], rows + earlier_rows), rows) for name in direct]
    pairings.append(np.where(np.arange(rows) < earlier_rows, np.arange(rows), -1))
    pairings.append(_paired(group_numbers(answers, rows + earlier_rows), rows))
    cells = group_numbers(unchanged, rows + earlier_rows)
    pairings.append(np.where(np.bincount(cells)[cells[:rows]] == 2, _paired(cells, rows), -1))

    def agreeing(pairing: IntArray) -> int:
        same = np.zeros(rows)
        for values in unchanged:
            now, before = values[:rows], values[rows:][pairing]
            same += (now == before) | (np.isnan(now) & np.isnan(before))
        return int(((pairing >= 0) & (same >= MIN_AGREEMENT * len(unchanged))).sum())

    # A prime stride pairs unrelated rows however the files are sorted, which gives the agreement by chance.
    by_chance = agreeing((np.arange(rows) * 7919 + earlier_rows // 2) % earlier_rows) / (rows + 1)
    right = [round((agreeing(each) - by_chance * np.sum(each >= 0)) / (1 - by_chance)) for each in pairings]
    best = pairings[int(np.argmax(right))]
    return best if 2 * max(right) >= np.sum(best >= 0) else np.full(rows, -1)


def _change(values: FloatArray, rows: int) -> int:
    """How many values of the smaller upload have no equal in the other."""
    cells = group_numbers([values], len(values))
    now, before = (np.bincount(part, minlength=cells.max() + 1) for part in (cells[:rows], cells[rows:]))
    return min(rows, len(values) - rows) - int(np.minimum(now, before).sum())


def _stacked(column: Column, earlier: Column) -> FloatArray:
    """Both uploads' values on one scale, although each numbers its categories in its own way. No answer is then 0."""
    if not column.levels and not earlier.levels:
        return np.concatenate([column.values, earlier.values])
    numbers, parts = {"": 0}, []
    for each in (column, earlier):
        indexes, answers = as_levels(each.values, each.levels or None)
        parts.append(np.nan_to_num(recoded(indexes, [numbers.setdefault(text, len(numbers)) for text in answers])))
    return np.concatenate(parts)


def _paired(cells: IntArray, rows: int) -> IntArray:
    """Within a cell, the first row now is the first row before, and so on."""
    ranks = np.concatenate([pd.Series(part).groupby(part).cumcount() for part in (cells[:rows], cells[rows:])])
    places = group_numbers([cells, ranks], len(cells))
    earlier_row = np.full(len(cells), -1)
    earlier_row[places[rows:]] = np.arange(len(cells) - rows)
    return earlier_row[places[:rows]]
