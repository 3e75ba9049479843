"""The weights that a release gets. An exact weight is a function of sex, age and race, so many records share each."""

from collections.abc import Iterable, Sequence

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, sum_by
from sdcportal.engine.inference.survey import weights_of
from sdcportal.engine.records.records import Records

CLASS_WIDTH = 1.15
"""The ratio of the largest weight in a class to the smallest, before classes are merged."""
MIN_CLASS = 20
DISCLOSING_SHARE = 0.97
"""A class discloses a value if this share of its records have it, though under `COMMON_SHARE` of all records do."""
COMMON_SHARE = 0.9
MAX_DISCLOSED = 0.05
"""The share of all records whose value of a synthesised variable their class may disclose."""
MAX_SHIFT = 0.01
"""Merging may move a weighted share by its standard error, or by this much if that is more."""


def released_weights(original: Records, synthesized: Iterable[str]) -> FloatArray:
    """`original` holds the true values.

    Weights that were made from a variable cannot hide it and still do their work. They are then left to tell it,
    which the check of giveaways reports, since merging them would bias every weighted estimate.
    """
    weights, protected = weights_of(original), [original[name] for name in synthesized if name in original.columns]
    coarse = coarsen_weights(weights, protected)
    while protected and max(shifts := [_largest_shift(column, weights, coarse) for column in protected]) > 1:
        del protected[int(np.argmax(shifts))]
        coarse = coarsen_weights(weights, protected)
    return coarse


def _largest_shift(column: FloatArray, weights: FloatArray, coarse: FloatArray) -> float:
    """In the weighted share of any value, as a multiple of what is allowed."""
    known = ~np.isnan(column) & (weights > 0)
    if not known.any():
        return 0.0
    codes, weights, coarse = np.unique(column[known], return_inverse=True)[1], weights[known], coarse[known]
    before, after = (np.bincount(codes, each) / each.sum() for each in (weights, coarse))
    errors = np.sqrt(np.maximum(before * (1 - before), 0) * np.square(weights).sum()) / weights.sum()
    return float(np.max(np.abs(after - before) / np.maximum(errors, MAX_SHIFT)))


def coarsen_weights(weights: FloatArray, protected: Sequence[FloatArray]) -> FloatArray:
    """Replace each weight by the mean of its class of similar weights, which keeps the total. Zero stays zero.

    This is microaggregation. Neighbouring classes are merged until each has
    `MIN_CLASS` records, and until they disclose few records' values of any `protected` column.
    """
    positive = weights > 0
    values, protected = weights[positive], [column[positive] for column in protected]
    classes = np.unique(np.floor(np.log(values) / np.log(CLASS_WIDTH)), return_inverse=True)[1]
    # Merging works on a small table for each protected column, not on the records.
    sums = sum_by(classes, np.column_stack([np.ones(len(values)), values]), classes.max() + 1)
    tables, starts = [_cross_table(classes, column) for column in protected], np.arange(len(sums))
    while True:
        sizes, totals = np.add.reduceat(sums, starts).T
        faulty = sizes < MIN_CLASS
        for table in tables:
            faulty |= _discloses_too_much(np.add.reduceat(table, starts))
        if len(starts) == 1 or not faulty.any():
            break
        # Of the merges that mend a faulty class, take the one that changes the weights least (Ward's criterion).
        cost = np.diff(totals / sizes) ** 2 / (1 / sizes[:-1] + 1 / sizes[1:])
        starts = np.delete(starts, 1 + np.where(faulty[:-1] | faulty[1:], cost, np.inf).argmin())
    means = np.array([float(f"{mean:.4g}") for mean in totals / sizes])
    coarse = np.zeros(len(weights))
    coarse[positive] = means[np.searchsorted(starts, classes, side="right") - 1]
    return coarse


def _cross_table(classes: IntArray, column: FloatArray) -> FloatArray:
    """Counts of classes × values. A value too rare to fill the smallest class shares the last column with others."""
    known = ~np.isnan(column)
    _, codes, counts = np.unique(column[known], return_inverse=True, return_counts=True)
    common = counts >= DISCLOSING_SHARE * MIN_CLASS
    table = np.zeros((classes.max() + 1, common.sum() + 1))
    np.add.at(table, (classes[known], np.where(common, np.cumsum(common) - 1, -1)[codes]), 1)
    return table


def _discloses_too_much(table: FloatArray) -> BoolArray:
    sizes = table.sum(axis=1)
    surprising = table[:, :-1][:, table[:, :-1].sum(axis=0) < COMMON_SHARE * sizes.sum()]
    disclosing = (surprising.max(axis=1, initial=0) >= DISCLOSING_SHARE * sizes) & (sizes > 0)
    return disclosing & (sizes[disclosing].sum() > MAX_DISCLOSED * sizes.sum())
