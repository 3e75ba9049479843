"""The sums over each person's rows that a regression on those rows depends on.

The score of such a regression adds up a function of the person's keys times a function of the row. So each feature of
the rows, summed within the person, is a kept feature for calibration to multiply by the keys.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray, group_rows
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.tables import qualified
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.children import Follows
from sdcportal.engine.records.dependencies import kept_predictors, recomputed_variables
from sdcportal.engine.records.groupings import grouping
from sdcportal.engine.records.joins import drawn_along_rows, joined, replaced_columns, with_children
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.methods.calibrated.features import (
    COMMON_SHARE,
    FURTHER_FACTOR,
    MAX_DEVIATIONS,
    MIN_LEVEL_ROWS,
    Factor,
    Feature,
    factors_of,
    feature_matrix,
    products,
)

MAX_ROW_SUMS = 240
"""For all tables together."""
MAX_KINDS = 20
MAX_CELLS = 100_000_000
"""A table's rows times its features."""
SAMPLE_ROWS = 10_000
_AT_ONCE = 20
_CLOCK = "the clock"


def with_row_sums(people: Records, drawn: Collection[str], rng: np.random.Generator) -> tuple[Records, list[Feature]]:
    """The people with a column for each sum, and those columns as features. A flat file has none."""
    columns: dict[str, FloatArray] = {}
    features, drawn = [], {*drawn, *recomputed_variables(people.codebook, drawn)}
    for table, child in people.children.items():
        rows = _kept_rows(people, table, drawn)
        kinds: list[IntArray] = [np.arange(len(child.records))]
        if not (rows.columns and len(rows)):
            continue
        if (kind := child.layout.kind) in set(child.records.codebook.answers) - {*replaced_columns(child, drawn)}:
            groups = grouping(child.records, str(kind), levels=MAX_KINDS, min_people=MIN_LEVEL_ROWS)
            kinds = [at for at in group_rows(1 + groups.of(child.records[str(kind)])) if len(at) >= MIN_LEVEL_ROWS]
        at_most = min(MAX_ROW_SUMS // len(people.children) // max(len(kinds), 1), MAX_CELLS // len(rows))
        for at in kinds:
            for sums, priority in _sums(rows.take(at), len(people), max(at_most, 1), rng):
                name = qualified(table, f"row sum {len(columns)}")
                columns[name] = sums
                if len(kinds) > 1:
                    priority = min(priority, 1) * min(np.sqrt(len(at) / len(rows) / COMMON_SHARE), 1)
                bounds = (-np.inf, np.inf, 0.0)
                features.append(Feature((Factor(name, "linear", priority, bounds),), priority))
    return people.with_columns(columns), features


def with_firsts_held(people: Records, drawn: Collection[str]) -> Records:
    """A changing column follows its drawn first value, so that an analysis of rows can judge that draw."""
    tables = {}
    for table, child in people.children.items():
        names = [name for name in drawn_along_rows(child, drawn) if not child.records.variable(name).derived]
        follows = child.layout.follows | {name: Follows(source=child.layout.firsts[name]) for name in names}
        firsts = {name: first for name, first in child.layout.firsts.items() if name not in names}
        tables[table] = replace(child, layout=child.layout.model_copy(update={"follows": follows, "firsts": firsts}))
    return with_children(people, tables)


def _kept_rows(people: Records, table: str, drawn: Collection[str]) -> Records:
    """The rows with only the columns that stay, the person's among them, and what the clock adds to an age."""
    child = people.children[table]
    own = [name for name in kept_predictors(people, drawn) if not (people.variable(name).of_rows or child.layout.kind)]
    rows = joined(people, table, own)
    replaced = replaced_columns(child, drawn)
    names = {*kept_predictors(rows, replaced), child.layout.time} - {*replaced, *rows.codebook.design.frame}
    names.discard(child.layout.kind)
    for offsets in list(child.offsets.values())[:1]:
        rows = rows.with_variable(Variable(name=_CLOCK, type="number"), offsets)
        names.add(_CLOCK)
    return replace(rows, columns={name: rows[name] for name in rows.codebook.released if name in names})


def _sums(rows: Records, people: int, at_most: int, rng: np.random.Generator) -> Iterator[tuple[FloatArray, float]]:
    """Each has a mean square of 1, and is clipped so that no person's rows stand out."""
    sample = DraftRows(rows, np.sort(rng.permutation(len(rows))[:SAMPLE_ROWS]))
    factors = [each for name in sorted(rows.columns) for each in factors_of(sample, name, VariablePlan())]
    ranked = sorted([Feature((), 1 / FURTHER_FACTOR), *products(factors, 2)], key=lambda each: -each.priority)[:at_most]
    everyone = DraftRows(rows, np.arange(len(rows)))
    for start in range(0, len(ranked), _AT_ONCE):
        some = ranked[start : start + _AT_ONCE]
        for feature, values in zip(some, feature_matrix(some, everyone), strict=True):
            sums = np.bincount(np.asarray(rows.people.ids), values, people)
            if scale := np.sqrt(np.mean(sums[sums != 0] ** 2)) if sums.any() else 0:
                sums = (sums / scale).clip(-2 * MAX_DEVIATIONS, 2 * MAX_DEVIATIONS)
                yield sums / np.sqrt(np.mean(sums**2)), feature.priority
