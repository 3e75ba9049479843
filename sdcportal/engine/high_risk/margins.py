"""Choosing among each picked record's candidates so that a key's weighted margins stay as they were.

The true values would match every margin exactly. So no more values may stay true than in the unadjusted draws.
"""

import numpy as np
from numba import njit

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.inference.survey import weights_of
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.groupings import NO_GROUP, grouping
from sdcportal.engine.records.records import Records

KEY_BANDS, KEY_LEVELS = 10, 30
MIN_MARGIN_RECORDS = 10
PICKED_PER_MARGIN = 3
OVERALL_IMPORTANCE = 20.0
TOLERANCE = 0.03
"""In standard errors. An exact match would tell an intruder more, and an analyst nothing more."""
SWEEPS = 30


class Margins:
    """A key's answers overall, and within the groups of declared analyses and of the core variables."""

    def __init__(self, released: Records, key: str, core: tuple[str, ...], plan: Plan) -> None:
        self._true, self._weights = released[key], weights_of(released)
        self._bands = grouping(released, key, KEY_BANDS, KEY_LEVELS)
        names = [name for analysis in plan.analyses if key in analysis.mentions() for name in analysis.mentions()]
        self._subgroups: list[IntArray] = [np.zeros(len(released), dtype=np.int64)]
        """Each record's group, from 0, under each way of dividing the file. The likeliest to be analysed come first."""
        for name in dict.fromkeys([*names, *core]):
            if name != key and key not in released.codebook.ancestors(name):
                self._subgroups.append(grouping(released, name).of(released[name]) - NO_GROUP)
        self._scales = [self._inverse_errors(groups) for groups in self._subgroups]

    def choose(self, rows: IntArray, candidates: FloatArray, sizes: IntArray | int = 1) -> IntArray:
        """The candidate for each row. Rows are in random order, and the first candidates are the unadjusted draws.

        `sizes` counts the records that change with each row.
        """
        margins = np.cumsum([np.count_nonzero(scales) for scales in self._scales])
        used = max(1, int(np.searchsorted(margins, len(rows) / PICKED_PER_MARGIN, side="right")))
        starts = np.cumsum([0, *map(len, self._scales[: used - 1])])
        groups = np.column_stack([start + groups[rows] for start, groups in zip(starts, self._subgroups, strict=False)])
        return _choose(
            self._bands.of(candidates),
            candidates == self._true[rows, None],
            self._bands.of(self._true[rows]),
            (self._weights[rows] * sizes).astype(float),
            groups,
            np.concatenate(self._scales[:used]),
        )

    def _inverse_errors(self, groups: IntArray) -> FloatArray:
        """(groups, answers): one over the standard error of each weighted count. Zero leaves out a rare cell."""
        answered, shape = ~np.isnan(self._true), (int(groups.max()) + 1, len(self._bands.labels))
        cells, weights = groups[answered] * shape[1] + self._bands.of(self._true[answered]), self._weights[answered]
        counts, totals, squares = (np.bincount(cells, weights**n, np.prod(shape)).reshape(shape) for n in range(3))
        shares = totals / np.maximum(totals.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        variances = (1 - shares) ** 2 * squares + shares**2 * (squares.sum(axis=1, keepdims=True) - squares)
        return np.where((counts >= MIN_MARGIN_RECORDS) & (variances > 0), variances, np.inf) ** -0.5


@njit(cache=True)
def _choose(
    bands: IntArray, is_true: BoolArray, true_bands: IntArray, weights: FloatArray, groups: IntArray, scales: FloatArray
) -> IntArray:
    """Greedy coordinate descent on the margins' squared gaps. Group 0 is the whole file."""
    chosen, gaps = np.zeros(len(bands), np.int64), np.zeros(scales.shape)
    for row in range(len(bands)):
        for group in groups[row]:
            gaps[group, bands[row, 0]] += weights[row]
            gaps[group, true_bands[row]] -= weights[row]
    # The number of true values may not grow: a record gets its own back only if another has lost its own. When that
    # limit binds, a penalty on true values moves them to the records where they help the margins most.
    spare, penalty = 0, 0.0
    for _ in range(SWEEPS):
        refused, forgone = 0, 0.0
        for row in range(len(bands)):
            now, weight = chosen[row], weights[row]
            best, best_gain = now, 1e-9
            for other in range(bands.shape[1]):
                old, new = bands[row, now], bands[row, other]
                # An answer too rare to have a margin would absorb the errors of the other answers.
                if old == new or scales[0, new] == 0:
                    continue
                gain = penalty * (int(is_true[row, now]) - int(is_true[row, other]))
                for group in groups[row]:
                    saved = _saving(gaps[group, old], -weight, scales[group, old])
                    saved += _saving(gaps[group, new], weight, scales[group, new])
                    gain += saved * (OVERALL_IMPORTANCE if group == 0 else 1.0)
                if gain > best_gain and is_true[row, other] and spare == 0:
                    refused, forgone = refused + 1, forgone + gain
                elif gain > best_gain:
                    best, best_gain = other, gain
            for group in groups[row]:
                gaps[group, bands[row, now]] -= weight
                gaps[group, bands[row, best]] += weight
            spare += int(is_true[row, now]) - int(is_true[row, best])
            chosen[row] = best
        penalty = penalty + forgone / refused / 2 if refused and not spare else penalty / 2
    return chosen


@njit(cache=True)
def _saving(gap: float, change: float, scale: float) -> float:
    return max(abs(gap) * scale - TOLERANCE, 0.0) ** 2 - max(abs(gap + change) * scale - TOLERANCE, 0.0) ** 2
