"""Signs that a table has several rows for one person, with an id or without. Roles are not consulted."""

from collections.abc import Iterator
from math import comb

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, IntArray, group_sizes, listed
from sdcportal.engine.plan.design import Repetition, unexplained_repetitions
from sdcportal.engine.plan.plan import Plan, require_known
from sdcportal.engine.recognize.consecutive_rows import consecutive_rows
from sdcportal.engine.recognize.meanings import TableMeanings
from sdcportal.engine.recognize.repeated_ids import (
    MAX_COLUMNS_COMPARED,
    MIN_PEOPLE,
    MIN_PEOPLE_UNNAMED,
    IdEvidence,
    person_ids,
    repeating_ids,
)
from sdcportal.engine.recognize.replicates import replicate_sets
from sdcportal.engine.recognize.row_groups import RowGroups, codes_of, pairs_sharing, ranks_in_runs
from sdcportal.engine.tables.table import Table, row_count, rows_of

MAX_COLUMNS = 30
# A few copies are common in real files, and hardly move a risk figure.
MIN_SHARE_COPIES = 0.2
MAX_COPIES_BY_CHANCE = 0.1
MAX_SHARE_WITH_NEAR_COPY = 0.9


def find_repetitions(table: Table) -> tuple[Repetition, ...]:
    if row_count(table) <= MIN_PEOPLE:
        return ()
    # A household's members have much the same replicate weights, and would pass for one person.
    replicates = {name for each in replicate_sets(table) for name in each.replicates.columns}
    data = TableMeanings({name: column for name, column in table.items() if name not in replicates})
    if found := repeating_ids(data):
        return tuple(found)
    without_id = _copied_rows(data)
    if not (without_id or data.has_unique_person_id):
        without_id = _unlinked_visits(data) or consecutive_rows(data)
    return (without_id,) if without_id else ()


def repetitions_beside(table: Table, person: str | None) -> tuple[Repetition, ...]:
    """The named person may have several rows, but those people must then be different ones."""
    found = find_repetitions(table)
    if person is None or person not in table:
        return found
    first = np.flatnonzero(~pd.Series(person_ids(table, person)).duplicated().to_numpy())
    return find_repetitions(rows_of(table, first)) if len(first) < row_count(table) else found


def check_one_row_each(table: Table, plan: Plan) -> tuple[str, ...]:
    """Refuse several rows for one person, unless the plan names the person. Gives a note on each sign set aside."""
    require_known((("the shared ids", name) for name in plan.people.shared_ids), table)
    found = repetitions_beside(table, plan.design.person)
    if left := unexplained_repetitions(found, plan.people, plan.design):
        raise left[0].refusal()
    return tuple(
        f"{each.sentence} The {'steward' if each.is_denied(plan.people) else 'survey design'} says that they are "
        "different people. If that is wrong, the true risk is higher than every figure here."
        for each in found
    )


def _copied_rows(data: TableMeanings) -> Repetition | None:
    """Duplicate rows, where the columns are too varied for that to be chance.

    In a table of a few categories duplicates are expected, but then rows that differ in one answer are commoner still.
    """
    rows = row_count(data.table)
    columns = [column.values for name, column in data.table.items() if data.meanings[name] != "row"]
    codes: IntArray = np.zeros(rows, dtype=np.int64)
    for values in columns:
        codes = codes_of(codes, values)
        if rows - codes.max() - 1 < MIN_SHARE_COPIES * rows:
            return None
    _, first, sizes = np.unique(codes, return_index=True, return_counts=True)
    copied = sizes > 1
    if copied.sum() < MIN_PEOPLE_UNNAMED:
        return None
    if np.gcd.reduce(sizes) == 1 and _are_by_chance([codes_of(values[first]) for values in columns], copied):
        return None
    reason = "rows are the same in every column far more often than chance explains"
    return Repetition(people=len(sizes), rows=rows, reason=reason)


def _unlinked_visits(data: TableMeanings) -> Repetition | None:
    """Combinations of sex, age and other traits that occur once at each visit."""
    for name, people in _implied_people(data):
        evidence = IdEvidence(data, name, RowGroups.of(people, data.random_rows))
        reason = f'rows that agree on {listed(evidence.traits, at_most=4)} turn up once at each "{name}"'
        return Repetition(people=int(people.max()) + 1, rows=len(people), reason=reason)
    return None


def _implied_people(data: TableMeanings) -> Iterator[tuple[str, IntArray]]:
    traits = data.columns("sex", "birth", "age", "trait")
    if not data.columns("birth", "age") or len(traits) < 2:
        return
    for name, times in data.columns("time").items():
        # In a file that is sorted by person, time goes back where the next one starts.
        starts = np.append(True, ~(np.diff(times) > 0))
        runs = np.cumsum(starts) - 1
        if MIN_PEOPLE_UNNAMED <= runs[-1] < 0.9 * len(runs):
            within = IdEvidence(data, name, RowGroups.of(runs, data.random_rows))
            steady = codes_of(*(traits[each] for each in within.traits)) if within.same_sex_and_age else None
            # A file that is sorted by sex and age has the same ones on both sides of a start.
            if steady is not None and np.mean(np.diff(steady)[starts[1:]] != 0) > 0.5 and _is_sparse(within, steady):
                yield name, runs
        # In any row order: rows with the same traits are spread over the visits more evenly than by chance.
        cells = codes_of(*traits.values())
        similar = IdEvidence(data, name, RowGroups.of(cells, data.random_rows))
        spread = len(similar.groups.rows) and similar.groups.distinctness(times).beyond_chance(0.3, 1e-9)
        if spread and _is_sparse(similar, cells):
            visits = codes_of(cells, times)
            turn = np.argsort(visits, kind="stable")
            rank = np.empty_like(turn)
            rank[turn] = ranks_in_runs(visits[turn])
            yield name, codes_of(cells, rank)


def _is_sparse(evidence: IdEvidence, cells: IntArray) -> bool:
    """Whether the traits' cells are uneven, as in a file of people. A table of rates has each cell equally often."""
    table = evidence.data.table
    possible = np.prod([codes_of(table[name].values).max() + 1.0 for name in evidence.traits])
    return bool(cells.max() + 1 < 0.9 * possible or np.ptp(np.bincount(cells)) > 0)


def _are_by_chance(columns: list[IntArray], copied: BoolArray) -> bool:
    """Whether chance explains the duplicates. `columns` has each distinct row once; `copied` marks repeated ones."""
    columns, count = _not_derived(columns), len(copied)
    chance = count * np.prod([(pairs_sharing(codes) + 1) / comb(count, 2) for codes in columns])
    near = _near_copies(columns)
    if near[copied].mean() > MAX_SHARE_WITH_NEAR_COPY:
        return True
    # Chance nearly always leaves some rows unique, so if almost none is, weaker evidence is enough.
    if copied.mean() >= 0.95:
        return bool(chance > 0.5)
    # Chance duplicates lie in dense regions, among near copies. A person's repeated rows lie anywhere.
    crowded = near[copied].mean() > near[~copied].mean() + 0.15
    return bool(crowded or chance > MAX_COPIES_BY_CHANCE * copied.mean())


def _not_derived(columns: list[IntArray]) -> list[IntArray]:
    """The most varied columns, without those that only repeat another, as an age group repeats an age."""
    kept: list[IntArray] = []
    for codes in sorted(columns, key=lambda codes: -codes.max())[:MAX_COLUMNS_COMPARED]:
        sources = (other for other in kept if pairs_sharing(other) >= MIN_PEOPLE_UNNAMED)
        if not any(pairs_sharing(other) == pairs_sharing(codes_of(other, codes)) for other in sources):
            kept.append(codes)
        if len(kept) == MAX_COLUMNS:
            break
    return kept


def _near_copies(columns: list[IntArray]) -> BoolArray:
    """For each row, whether another differs from it in one column at most."""
    rng = np.random.default_rng(0)
    hashes = [rng.integers(2**63, size=codes.max() + 1, dtype=np.uint64)[codes] for codes in columns]
    whole, near = np.sum(hashes, axis=0), np.zeros(len(columns[0]), dtype=bool)
    for each in hashes:
        near |= group_sizes(codes_of(whole - each)) > 1
    return near
