"""Arithmetic on groups that are numbered from 0."""

import numpy as np

from sdcportal.engine.arrays import BoolArray, FloatArray, IntArray


def renumbered(*labels: IntArray | BoolArray) -> IntArray:
    """Number the distinct combinations of labels from 0, in sorted order."""
    numbers: IntArray = np.zeros(len(labels[0]), dtype=np.int64)
    for label in labels:
        low, high = int(label.min(initial=0)), int(label.max(initial=0))
        codes = numbers * (high - low + 1) + label - low
        # Counting is much quicker than sorting, and every survey fit comes through here.
        if codes.max(initial=0) <= 8 * len(codes):
            numbers = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        else:
            numbers = np.unique(codes, return_inverse=True)[1]
    return numbers


def members(groups: IntArray) -> list[IntArray]:
    """The positions of each group that occurs, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(groups) else []


def sum_by(groups: IntArray, values: FloatArray, count: int = 0) -> FloatArray:
    """The column sums of each group, of which there are at least `count`."""
    return np.stack([np.bincount(groups, column, count) for column in values.T], axis=1, dtype=float)


def rank_by_size(counts: IntArray) -> IntArray:
    """0 for the largest group, 1 for the next, and so on. Of equals, the earlier comes first."""
    return np.argsort(np.argsort(-counts, kind="stable"))
