"""Samples and folds that depend on the records' values alone, so that evidence needs no seed."""

import numpy as np
import pandas as pd

from sdcportal.engine.arrays import IntArray
from sdcportal.engine.records.records import Records


def content_order(records: Records) -> IntArray:
    """The rows in an order that is as good as random, and the same however the file was sorted."""
    hashes = np.zeros(len(records), dtype=np.uint64)
    for name in sorted(records.columns):
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(np.nan_to_num(records[name], nan=np.inf)))
    return np.argsort(hashes, kind="stable")


def evenly(positions: IntArray, at_most: int) -> IntArray:
    """A systematic sample that starts with the first."""
    return positions if len(positions) <= at_most else positions[np.arange(at_most) * len(positions) // at_most]
