"""Finding the same people in two uploads, so that a new release is judged together with the earlier ones."""

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.records import cell_numbers
from sdcportal.engine.tables.table import Column, Table, row_count, spell_number

# Two rows are one person only if most of their answers agree, which exposes ids that were given out afresh.
LEAST_AGREEMENT = 0.7


def same_people(table: Table, earlier: Table, plan: Plan) -> IntArray:
    """For each row, that person's row in the earlier upload, or -1.

    Rows are paired by each direct identifier in turn, by position, and by all of their answers. The pairing under
    which most people's answers agree is taken.
    """
    rows, earlier_rows = row_count(table), row_count(earlier)
    columns = {name: _stacked(table[name], earlier[name]) for name in table if name in earlier}
    direct = [name for name in columns if name in plan.variables and plan.variables[name].role == "direct"]
    answers = [values for name, values in columns.items() if name not in direct]
    pairings = [_paired(cell_numbers([columns[name]], rows + earlier_rows), rows) for name in direct]
    pairings.append(np.where(np.arange(rows) < earlier_rows, np.arange(rows), -1))
    pairings.append(_paired(cell_numbers(answers, rows + earlier_rows), rows))

    def agreeing(pairing: IntArray) -> int:
        same = np.zeros(rows)
        for values in answers:
            now, before = values[:rows], values[rows:][pairing]
            same += (now == before) | (np.isnan(now) & np.isnan(before))
        return int(((pairing >= 0) & (same >= LEAST_AGREEMENT * len(answers))).sum())

    return max(pairings, key=agreeing)


def _stacked(column: Column, earlier: Column) -> FloatArray:
    """Both uploads' values on one scale, although each numbers its categories in its own way."""
    if not column.levels and not earlier.levels:
        return np.concatenate([column.values, earlier.values])
    numbers: dict[str, int] = {}
    parts = []
    for each in (column, earlier):
        distinct, position = np.unique(each.values, return_inverse=True)
        spelled = (
            "" if np.isnan(value) else each.levels[int(value)] if each.levels else spell_number(value)
            for value in distinct
        )
        parts.append(np.array([numbers.setdefault(text, len(numbers)) for text in spelled], dtype=float)[position])
    return np.concatenate(parts)


def _paired(cells: IntArray, rows: int) -> IntArray:
    """Within a cell, the first row now is the first row before, and so on."""
    ranks = np.concatenate([_rank_in_cell(cells[:rows]), _rank_in_cell(cells[rows:])])
    places = cell_numbers([cells.astype(float), ranks.astype(float)], len(cells))
    earlier_row = np.full(len(cells), -1)
    earlier_row[places[rows:]] = np.arange(len(cells) - rows)
    return earlier_row[places[:rows]]


def _rank_in_cell(cells: IntArray) -> IntArray:
    order = np.argsort(cells, kind="stable")
    ranks = np.empty(len(cells), dtype=int)
    ranks[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return ranks
