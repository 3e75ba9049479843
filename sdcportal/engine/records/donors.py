"""The values that one record may lend to another."""

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.evidence.cells import MIN_CELL
from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.records.consistency import rounded

MAX_CODES = 12


def is_coded(values: FloatArray, variable: Variable) -> bool:
    """A category, or numbers so few that they may well be one's codes, with no meaning in between."""
    if variable.categorical:
        return True
    present = values[~np.isnan(values)]
    return len(np.unique(present[:1000])) <= MAX_CODES and len(np.unique(present)) <= MAX_CODES


def lendable(values: FloatArray, variable: Variable) -> FloatArray:
    """Numbers with no gaps, blurred where they are rare, as seeing one in a file would show who took part.

    A rare number moves halfway between its neighbours. The few at each end become their mean, which keeps the total.
    """
    if is_coded(values, variable):
        return values
    order = np.argsort(values, kind="stable")
    ranked = values[order]
    for end in (ranked[:MIN_CELL], ranked[-MIN_CELL:]):
        # The mean of equal numbers can round to one beside them, which would upset the order.
        end[:] = end.mean().clip(end[0], end[-1])
    counts = np.unique(ranked, return_counts=True)[1]
    rare = np.flatnonzero(np.repeat(counts < MIN_CELL, counts))
    ranked[rare] = (ranked[rare - 1] + ranked[rare + 1]) / 2
    blurred = np.empty_like(values)
    step = _step(values, variable)
    blurred[order] = rounded(np.round(ranked / step) * step if step else ranked, variable)
    return blurred


def _step(values: FloatArray, variable: Variable) -> float | None:
    """What every value is a multiple of, such as 500 or 0.25, if that is coarser than its last decimal."""
    if variable.decimals is None:
        return None
    units = np.round(values * 10.0**variable.decimals)
    common = int(np.gcd.reduce(units.astype(np.int64))) if np.abs(units).max() < 2**53 else 1
    return common / 10.0**variable.decimals if common > 1 else None
