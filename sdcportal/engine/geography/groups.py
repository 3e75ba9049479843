"""Arithmetic on numbered groups of tracts."""

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.records.records import cell_numbers

BLANK = -1
"""The group of whatever belongs to none."""


def totals(groups: IntArray, values: FloatArray) -> FloatArray:
    """The column sums of each group, for groups numbered from 0."""
    return np.column_stack([np.bincount(groups, column) for column in values.T])


def renumbered(*labels: IntArray) -> IntArray:
    """Number the distinct combinations of labels from 0."""
    return cell_numbers([label.astype(float) for label in labels], len(labels[0]))


def members(groups: IntArray) -> list[IntArray]:
    """The positions of each group that occurs, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(groups) else []
