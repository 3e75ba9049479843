"""Recognising the groups above the person: households, and sites or physicians."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, group_sizes
from sdcportal.engine.recognize import text, vocabulary
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.column import recognize
from sdcportal.engine.recognize.copies import in_order
from sdcportal.engine.recognize.row_groups import RANDOM_ROWS, RowGroups, codes_of
from sdcportal.engine.recognize.vocabulary import any_of

MIN_SITES, MIN_FAMILIES = 3, 20
MIN_ROWS_A_SITE, MAX_ROWS_A_FAMILY = 3, 12
MAX_ROLES, MAX_UNNAMED_IDS, MAX_COLUMNS_COMPARED = 30, 4, 200
NEARLY_ALL = 0.95
_ID = " ?(?:id|no|nr|num|number|code|name)"
CLUSTER = any_of(f"^(?:(?:sampl\\w+|survey) )?clust(?:er)?(?:{_ID})?$")
_SITES = "site|cent(?:er|re)|hospital|clinic|facility|inst(?:itution)?|physician|doctor|surgeon|therapist|interviewer"
_SITE = any_of(
    f"^(?:(?:study|trial|treating|attending) )?(?:{_SITES})(?:{_ID})?$",
    f"^(?:provider|practice|school|ward|gp|inv|investigator|hosp){_ID}$",
    f"^(?:comm|community|village)(?:{_ID})?$",
    "data access group|^trial id$",
    CLUSTER.pattern,
)
_MAYBE_SITE = any_of(
    f"^(?:sch(?:ool)?|class(?:room)?|teacher|provider|practice|ward|invest(?:igator)?|phys?|doc|nurse)(?:{_ID})?$"
)
"""These can also be years of schooling or an investment, so the values must look like ids."""
_FAMILY = any_of(
    f"^(?:house ?hold|hh|fam(?:ily)?|mom|mother|couple|(?:twin |matched )?pair|match(?:ed|ing)? set)(?:{_ID})?$",
    f"^match(?:{_ID})$",
)


def is_site(cells: Cells) -> bool:
    """Not a kind of site, such as "public" or "colon", and not a count of visits to one."""
    named = cells.mentions(_SITE) or (
        cells.mentions(_MAYBE_SITE) and recognize(cells.name, cells.column).kind == "record_number"
    )
    if not (named and MIN_SITES <= cells.distinct <= len(cells.present) / MIN_ROWS_A_SITE):
        return False
    if cells.mentions(vocabulary.BODY_SITE) or cells.mentions(vocabulary.AMOUNT) or cells.column.type == "date":
        return False
    if len(cells.numbers):
        return cells.whole and not cells.is_count and not cells.column.value_labels
    return not text.are_ordinary_words(cells)


def family_id(columns: Sequence[Cells]) -> Cells | None:
    """By its name, or else by what its rows have in common. Surveys call it DB030, HV002 or SERIAL."""
    named = (each for each in columns if each.mentions(_FAMILY) and has_small_groups(each))
    return next(named, None) or next(_unnamed_families(columns), None)


def _unnamed_families(columns: Sequence[Cells]) -> Iterator[Cells]:
    for cells in islice(filter(_could_number_families, columns), MAX_UNNAMED_IDS):
        family = codes_of(cells.column.values)
        sizes, order = group_sizes(family), np.argsort(cells.column.values, kind="stable")
        groups = RowGroups.of(family, np.random.default_rng(0).integers(len(family), size=RANDOM_ROWS))
        others = [each.column.values for each in columns[:MAX_COLUMNS_COMPARED] if each is not cells]
        shared = (values for values in others if groups.agreement(values).beyond_chance(NEARLY_ALL))
        # A file may be sorted by a measurement, but what is computed from that one only rises or falls with it.
        turning = sum(min(np.sum(np.diff(each[order]) > 0), np.sum(np.diff(each[order]) < 0)) >= 10 for each in shared)
        if turning + any(heads(each, family) is not None for each in others) >= 2 or any(
            holds_sizes(each, sizes) for each in others
        ):
            yield cells


def _could_number_families(cells: Cells) -> bool:
    if not has_small_groups(cells) or np.count_nonzero(cells.counts > 1) < MIN_FAMILIES:
        return False
    # An amount that a group shares comes in runs too, but only its id counts upwards.
    steps = np.diff(in_order(cells.column))
    is_sorted = np.count_nonzero(steps < 0) <= (1 - NEARLY_ALL) * cells.distinct
    kinds = ("record_number", "unknown") if is_sorted else ("record_number",)
    return recognize(cells.name, cells.column).kind in kinds


def holds_sizes(values: FloatArray, sizes: IntArray) -> bool:
    """Among twins, any column that is nearly always 2 would agree, so the families of other sizes must agree too."""
    agrees, unusual = values == sizes, sizes != np.bincount(sizes).argmax()
    return bool(unusual.any() and agrees.mean() >= NEARLY_ALL and agrees[unusual].mean() > 0.5)


def heads(values: FloatArray, family: IntArray) -> BoolArray | None:
    """The rows with an answer that one member of nearly every family has, such as "head". Families count from 0."""
    several, answers = np.bincount(family) > 1, pd.unique(values)
    if several.any() and len(answers) <= MAX_ROLES:
        for answer in np.sort(answers):
            is_sole = np.bincount(family, values == answer) == 1
            if min(is_sole.mean(), is_sole[several].mean()) >= NEARLY_ALL:
                return np.asarray(values == answer)
    return None


def has_small_groups(cells: Cells) -> bool:
    rows = len(cells.column.values)
    if len(cells.present) < rows or cells.is_count:
        return False
    small = max(MIN_FAMILIES, rows / MAX_ROWS_A_FAMILY) <= cells.distinct < rows
    return small and (cells.whole or bool(cells.column.levels)) and cells.counts.max() <= 0.05 * rows + MIN_ROWS_A_SITE
