"""Counting the rows that share a target's keys when a blank matches every value, as in sdcMicro."""

from collections.abc import Sequence

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.risk.key_cells import cells_of, shared_cells

# Rows with a rarer pattern of blanks match only rows with that very pattern, which keeps the work linear.
MAX_PATTERNS = 32


def totals_matching(
    targets: Sequence[FloatArray], rows: Sequence[FloatArray], weights: FloatArray
) -> tuple[IntArray, FloatArray]:
    """For each target, the number and the total weight of the rows that agree wherever both have a value."""
    size = len(weights)
    cells = shared_cells(zip(targets, rows, strict=True), 2, size)
    counts, totals = _totals(cells[0], cells[1], weights)
    blanks = [np.isnan(np.concatenate(key)) for key in zip(targets, rows, strict=True)]
    gappy = [index for index, blank in enumerate(blanks) if blank.any()]
    whole = shared_cells(((targets[i], rows[i]) for i in range(len(rows)) if i not in gappy), 2, size)
    pattern = cells_of((blanks[index] for index in gappy), 2 * size)
    example = np.empty(pattern.max() + 1, dtype=int)
    example[pattern] = np.arange(2 * size)
    blank_in = np.array([blanks[index][example] for index in gappy], dtype=bool).reshape(len(gappy), len(example))
    common = np.lexsort([*blank_in, -np.bincount(pattern)])[:MAX_PATTERNS]
    members = [[np.flatnonzero(side == number) for number in common] for side in pattern.reshape(2, size)]
    for first, seekers in zip(common, members[0], strict=True):
        for second, sought in zip(common, members[1], strict=True):
            if first == second or len(seekers) == 0 or len(sought) == 0:
                continue
            both = np.array(gappy)[~blank_in[:, first] & ~blank_in[:, second]]
            keys = [(whole[0], whole[1]), *((targets[index], rows[index]) for index in both)]
            joint = cells_of((np.append(a[seekers], b[sought]) for a, b in keys), len(seekers) + len(sought))
            more, heavier = _totals(joint[: len(seekers)], joint[len(seekers) :], weights[sought])
            counts[seekers] += more
            totals[seekers] += heavier
    return counts, totals


def _totals(targets: IntArray, rows: IntArray, weights: FloatArray) -> tuple[IntArray, FloatArray]:
    cells = int(targets.max()) + 1
    totals = np.bincount(rows, weights, minlength=cells).astype(float)
    return np.bincount(rows, minlength=cells)[targets], totals[targets]
