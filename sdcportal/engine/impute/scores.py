"""Each variable as one number a record, so that means and correlations can be followed for every type."""

from collections.abc import Callable

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.records.records import Records


def scored_level(original: Records, name: str) -> int | None:
    """For an unordered category, the level whose share stands for it: the commonest observed."""
    if original.variable(name).type != "category":
        return None
    values = original[name]
    return int(np.bincount(values[~np.isnan(values)].astype(int), minlength=1).argmax())


def scorer(original: Records, name: str) -> Callable[[FloatArray], FloatArray]:
    """Numbers stay as they are, and ordered levels count from 1."""
    level = scored_level(original, name)
    if level is not None:
        return lambda values: np.where(np.isnan(values), np.nan, values == level)
    return lambda values: values + (original.variable(name).type == "ordinal")
