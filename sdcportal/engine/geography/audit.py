"""The check on the output. It sees released values as an intruder would, and nothing of how they were made."""

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.evidence.geography import Smallest


def audit(released: FloatArray, areas: IntArray, people: FloatArray, homes: IntArray) -> Smallest | None:
    """The least that any combination of an area and released values stands for. None if nothing is released.

    `homes` holds the tract of each record that gets values.
    """
    filled = ~np.isnan(released).all(axis=1)
    if not filled.any():
        return None
    seen = np.column_stack([areas, np.nan_to_num(released, nan=np.inf)])[filled]
    groups = np.unique(seen, axis=0, return_inverse=True)[1].ravel()
    records = np.bincount(homes, minlength=len(people))
    return Smallest(
        people=int(np.bincount(groups, people[filled]).min()),
        tracts=int(np.bincount(groups).min()),
        records=int(np.bincount(groups, records[filled]).min()),
    )
