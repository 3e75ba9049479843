"""The two ends of a number that few people answered.

An extreme draw disturbs many sums at once, so the choice among candidates shuns it. Steps at the outer quantiles make
up for that, but they need hundreds of answers. With fewer, the count of draws at each end is matched instead.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import MIN_CELL, FloatArray, IntArray
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.synthesize.methods.calibrated.features import CUTS, MIN_LEVEL_ROWS
from sdcportal.engine.synthesize.task import SynthesisTask

MAX_ANSWERS = MIN_LEVEL_ROWS / min(CUTS)


@dataclass(frozen=True)
class Tail:
    name: str
    value: float
    """The highest or the lowest that is drawn: the mean of the people at that end."""
    rows: IntArray
    """Those people's."""

    def scores(self, draws: FloatArray, rows: IntArray) -> FloatArray:
        """As (records, candidates, 1), in standard errors. Whose the tail is has no bearing on a record's choice."""
        excess = (draws == self.value) - np.isin(rows, self.rows)[:, None].astype(np.float32)
        return excess[:, :, None] / np.sqrt(len(self.rows))


def sparse_tails(task: SynthesisTask, drawn: Iterable[str]) -> list[Tail]:
    tails = []
    for name in drawn:
        values, variable = task.records[name], task.records.variable(name)
        is_sparse = 2 * MIN_LEVEL_ROWS <= np.count_nonzero(~np.isnan(values)) < min(MAX_ANSWERS, len(values) / 2)
        if is_sparse and not is_coded(values, variable):
            rows, donors = task.donors(name)
            tails += [Tail(name, float(end), rows[donors == end]) for end in (donors.min(), donors.max())]
    return [tail for tail in tails if len(tail.rows) >= MIN_CELL]
