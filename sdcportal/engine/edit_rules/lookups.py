"""Functional dependencies: columns that are looked up from one with many answers, as a prestige score from occupation.

Structural zeros already hold those of a column with few answers.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sdcportal.engine.core import MIN_CELL, FloatArray, IntArray, group_numbers
from sdcportal.engine.edit_rules.relations import MAX_ERROR_SHARE
from sdcportal.engine.plan.codebook import Lookup, Relation
from sdcportal.engine.records.donors import MAX_CODES
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.relatives import families_of

MIN_CONFIRMATIONS = 30
"""Of people who have the value that another's answer foretells, where that is not the commonest value anyway."""
MIN_COVERAGE = 0.25
"""The share of rows whose answer must be a common one. Most of an amount's values are rare."""
_SAMPLE_ROWS, _SCREENED_PAIRS = 4096, 256


def find_lookups(records: Records, relations: Sequence[Relation]) -> list[Lookup]:
    """A pair that one of the `relations` ties needs none."""
    codebook = records.codebook
    plain = (codebook[name] for name in sorted(codebook.answers))
    names = [each.name for each in plain if not (each.derived or each.time or each.of_rows == "summary")]
    # Relatives share an income and a region, though neither is looked up from the other.
    family = families_of(records)
    people = records.people if family is None else PersonIndex(family)
    tied, found = {frozenset(each.names) for each in relations}, []
    for source, target in _screened(records, names):
        if {source, target} not in tied and (lookup := _verified(records, people, source, target)):
            tied.add(frozenset(lookup.names))
            found.append(lookup)
    return found


def _screened(records: Records, names: list[str]) -> Iterator[tuple[str, str]]:
    """The pairs in which rows that agree on the source differ on the target far less often than other rows do."""
    rows = np.random.default_rng(0).permutation(len(records))[:_SAMPLE_ROWS]
    sample = np.array([records[name][rows] for name in names]).T.copy()
    # Of a category and a number that are equivalent, the category is the source.
    for at in sorted(range(len(names)), key=lambda at: not records.variable(names[at]).categorical):
        order = np.argsort(sample[:, at], kind="stable")
        steps = np.diff(sample[order, at])
        if np.count_nonzero(steps > 0) >= MAX_CODES:
            alike = np.flatnonzero(steps == 0)
            alike = alike[:: 1 + len(alike) // _SCREENED_PAIRS]
            first, second = sample[order[alike]], sample[order[alike + 1]]
            near, far = ((np.abs(first - other) > 0).sum(axis=0) for other in (second, sample[: len(first)]))
            yield from ((names[at], names[each]) for each in np.flatnonzero(near < 0.15 * far) if each != at)


def _verified(records: Records, people: PersonIndex, source: str, target: str) -> Lookup | None:
    """Each answer's commonest value, if all but a few entry errors have it."""
    if not (both := ~np.isnan(records[source] + records[target])).any():
        return None
    answers, values, people = records[source][both], records[target][both], people[both]
    cells = group_numbers([answers, values], len(answers))
    examples = np.unique(cells, return_index=True)[1]
    answers, values, holders = answers[examples], values[examples], people.bincount(cells, len(examples))
    usual = _largest_of_each(answers, holders)
    unforeseen = usual[values[usual] != values[_commonest(values, holders)]]
    confirmations, errors = (holders[unforeseen] - 1).sum(), holders.sum() - holders[usual].sum()
    # The value of a rare answer is left out, since it could name that answer.
    common = usual[holders[usual] >= MIN_CELL]
    if confirmations < MIN_CONFIRMATIONS or errors > MAX_ERROR_SHARE * confirmations or len(usual) <= MAX_CODES:
        return None
    if holders[common].sum() < MIN_COVERAGE * holders.sum():
        return None
    return Lookup(source=source, target=target, answers=answers[common].tolist(), values=values[common].tolist())


def _largest_of_each(answers: FloatArray, holders: IntArray) -> IntArray:
    order = np.lexsort([-holders, answers])
    return order[np.unique(answers[order], return_index=True)[1]]


def _commonest(values: FloatArray, holders: IntArray) -> int:
    """A position that holds it."""
    codes = group_numbers([values], len(values))
    return int(np.bincount(codes, holders)[codes].argmax())
