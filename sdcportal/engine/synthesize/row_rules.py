"""Rules between a person's keys and their rows. The models of the people see only a person's first row."""

from collections.abc import Callable

import numpy as np

from sdcportal.engine.core import IntArray
from sdcportal.engine.records.consistency import violations
from sdcportal.engine.records.joins import drawn_along_rows, replaced_columns, with_rows_following
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.sampler import SequentialSampler, apply_draft

TRIES = (4, 32, 256)
"""Draws for each person who still breaks a rule, round by round."""
MAX_DRAWS = 200_000


def within_row_rules(
    copy: Records,
    true: Records,
    drawn: tuple[str, ...],
    sampler_for: Callable[[Records], SequentialSampler],
    rng: np.random.Generator,
) -> Records:
    """People whose new keys break a rule in any row are drawn again. The truth is the last resort."""
    if not may_break_rows(true, drawn):
        return copy
    sampler, allowed = sampler_for(copy), row_breaches(true, drawn)
    waiting = np.flatnonzero(row_breaches(copy, drawn) > allowed)
    for tries in TRIES:
        if not len(waiting):
            break
        draft = sampler.draw(np.repeat(waiting, np.clip(MAX_DRAWS // len(waiting), 1, tries)), rng)
        tried = copy.take(draft.rows).with_columns(draft.drawn)
        fitting = np.flatnonzero(row_breaches(tried, drawn) <= allowed[draft.rows])
        draft = draft.take(fitting[np.unique(draft.rows[fitting], return_index=True)[1]])
        copy, waiting = apply_draft(DraftRows(copy, draft.rows, draft.drawn)), np.setdiff1d(waiting, draft.rows)
    return apply_draft(DraftRows(copy, waiting, {name: true[name][waiting] for name in sampler.names}))


def may_break_rows(people: Records, drawn: tuple[str, ...]) -> bool:
    return any(_may_break(people, table, drawn) for table in people.children)


def _may_break(people: Records, table: str, drawn: tuple[str, ...]) -> bool:
    child = people.children[table]
    codebook = child.records.codebook
    has_conditions = bool(codebook.rules) or any(each.asked_when for each in codebook.variables.values())
    return has_conditions and any(each.source in drawn for each in child.layout.follows.values())


def row_breaches(people: Records, drawn: tuple[str, ...]) -> IntArray:
    """For each person, the breaches in their rows. Columns that are yet to be drawn along the rows are left blank."""
    total = np.zeros(len(people), dtype=np.int64)
    for table, child in with_rows_following(people).children.items():
        if _may_break(people, table, drawn):
            later = replaced_columns(child, [child.layout.firsts[name] for name in drawn_along_rows(child, drawn)])
            rows = child.records.with_columns({name: np.full(len(child.person), np.nan) for name in later})
            for breaches in violations(rows).values():
                total += np.bincount(child.person[breaches], minlength=len(people))
    return total
