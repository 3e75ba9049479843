"""Greedy coordinate descent: each record takes the candidate that brings the file's sums nearest their targets."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sdcportal.engine.core import FloatArray, IntArray

TOLERANCE = 0.1
SCORE_TOLERANCE = 0.04
"""The root mean square gaps, in standard errors, at which matching stops."""
MIN_SCORE_WEIGHT, MAX_SCORE_WEIGHT = 2.0, 100.0
"""It rises from sweep to sweep. A high weight from the start would forbid most changes."""
MIN_CAUTION = 0.6
"""The first sweep counts only this share of the noise that a change adds, which gets it past local minima."""
ERROR_WEIGHT = 3.0
"""What a relative change in a standard error counts for, beside a gap of one standard error."""
MAX_PSU_NOISE = 0.25
"""As a share of a variance. Gaps in the PSUs' sums add noise to it, which is made up for up to this much."""
MOMENTS_PER_BATCH_ROW = 48


@dataclass(frozen=True)
class Candidates:
    """A block of records, in random order. A record adds drawn[j] × kept[k] to moment (j, k)."""

    features: FloatArray
    """The drawn features of each distinct combination of values."""
    combinations: IntArray
    """As (records, candidates): each one's row of `features`."""
    scales: FloatArray
    """Likewise: what its features are multiplied by, to cap its leverage."""
    kept: FloatArray
    """As (records, features)."""
    scores: FloatArray
    """As (records, candidates, terms): further sums, each of which should come to zero."""
    psu: IntArray
    """The first scores should also come to zero within each PSU. As many of the last are their standard errors."""

    def drawn(self, choices: IntArray) -> FloatArray:
        rows = np.arange(len(choices))
        features = self.features.take(self.combinations[rows, choices], axis=0)
        features *= self.scales[rows, choices, None]
        return features


class Staircase:
    """Weights fall to zero down the rows and along the columns, so a few rectangles hold all that are not."""

    def __init__(self, weights: FloatArray) -> None:
        widths = ((weights > 0) * np.arange(1, weights.shape[1] + 1)).max(axis=1, initial=0)
        widths = np.maximum.accumulate(widths[::-1])[::-1]
        self.weights, start = weights, 0
        self.blocks: list[tuple[slice, slice]] = []
        while start < len(widths):
            end = start + max(int(np.count_nonzero(3 * widths[start:] >= widths[start])), 8)
            self.blocks.append((slice(start, end), slice(0, widths[start])))
            start = end

    def add_sums(self, sums: FloatArray, drawn: FloatArray, kept: FloatArray) -> FloatArray:
        for rows, columns in self.blocks:
            sums[rows, columns] += drawn[:, rows].T @ kept[:, columns]
        return sums

    def sums(self, drawn: FloatArray, kept: FloatArray) -> FloatArray:
        return self.add_sums(np.zeros_like(self.weights), drawn, kept)

    def along_rows(self, values: FloatArray, kept: FloatArray) -> FloatArray:
        """`kept @ values.T`, for values that are zero wherever the weights are."""
        result = np.empty((len(kept), len(values)), dtype=np.float32)
        for rows, columns in self.blocks:
            np.matmul(kept[:, columns], values[rows, columns].T, out=result[:, rows])
        return result


def descend(
    candidates: Candidates,
    choices: IntArray,
    stairs: Staircase,
    curvature: FloatArray,
    gaps: FloatArray,
    score_gaps: FloatArray,
    psu_gaps: FloatArray,
    sweeps: int,
) -> None:
    """Lower Σ weight × gap² + score weight × Σ score gap², by changing `choices` and with them the gaps.

    `curvature` has, for each record and drawn feature, Σ weight × kept² over that row.

    The gaps are brought up to date after each batch of records, by matrix products. A batch is small beside the number
    of moments, so its records seldom push at the same ones.
    """
    weights, records = stairs.weights, len(choices)
    effective_moments = weights.sum() ** 2 / max((weights**2).sum(), 1e-9)
    size = int(max(effective_moments / MOMENTS_PER_BATCH_ROW, np.sqrt(records) / 6, 1))
    steps, movers = np.empty((size, len(weights)), dtype=np.float32), np.empty(size, dtype=np.int64)
    enough, score_enough = TOLERANCE**2 * weights.sum(), SCORE_TOLERANCE**2 * len(score_gaps)
    pulls = np.zeros_like(gaps)
    cautions, score_weights = (
        np.linspace(MIN_CAUTION, 1, sweeps),
        np.geomspace(MIN_SCORE_WEIGHT, MAX_SCORE_WEIGHT, sweeps),
    )
    errors, noise = score_gaps[len(score_gaps) - psu_gaps.shape[1] :], np.zeros(psu_gaps.shape[1], dtype=np.float32)
    for caution, score_weight in np.column_stack([cautions, score_weights]).astype(np.float32):
        errors -= noise
        noise = ERROR_WEIGHT / 2 * np.minimum(np.sum(psu_gaps**2, axis=0), MAX_PSU_NOISE)
        errors += noise
        for start in range(0, records, size):
            distance = 0.0
            for block in stairs.blocks:
                np.multiply(weights[block], gaps[block], out=pulls[block])
                distance += np.vdot(pulls[block], gaps[block])
            if distance <= enough and score_gaps @ score_gaps + np.sum(psu_gaps**2) <= score_enough:
                break
            batch = slice(start, start + size)
            kept = candidates.kept[batch]
            count = _choose(
                candidates.features, candidates.combinations[batch], candidates.scales[batch], candidates.scores[batch],
                stairs.along_rows(pulls, kept), curvature[batch], caution, score_weight, choices[batch], score_gaps,
                candidates.psu[batch], psu_gaps, steps, movers,
            )  # fmt: skip
            stairs.add_sums(gaps, steps[:count], kept[movers[:count]])
    errors -= noise


@njit(cache=True, fastmath=True)
def _choose(
    features: FloatArray,
    combinations: IntArray,
    scales: FloatArray,
    scores: FloatArray,
    gradient: FloatArray,
    curvature: FloatArray,
    caution: float,
    score_weight: float,
    choices: IntArray,
    score_gaps: FloatArray,
    psu: IntArray,
    psu_gaps: FloatArray,
    steps: FloatArray,
    movers: IntArray,
) -> int:
    """Returns how many records changed. They lead `movers`, and the changes in their features lead `steps`."""
    height, terms, count = features.shape[1], scores.shape[2], 0
    own, slope = np.empty(height, np.float32), np.empty(height, np.float32)
    for record in range(len(choices)):
        current, local = choices[record], psu_gaps[psu[record]]
        row, scale, bend = features[combinations[record, current]], scales[record, current], curvature[record]
        for j in range(height):
            own[j], slope[j] = row[j] * scale, gradient[record, j] * np.float32(2) / caution
        best, best_change = current, np.float32(0)
        for candidate in range(combinations.shape[1]):
            if candidate == current:
                continue
            row, scale = features[combinations[record, candidate]], scales[record, candidate]
            change, score_change = np.float32(0), np.float32(0)
            for j in range(height):
                step = row[j] * scale - own[j]
                change += step * (slope[j] + step * bend[j])
            for term in range(terms):
                step = scores[record, candidate, term] - scores[record, current, term]
                score_change += step * (score_gaps[term] + score_gaps[term] + step)
            for term in range(len(local)):
                step = scores[record, candidate, term] - scores[record, current, term]
                score_change += step * (local[term] + local[term] + step)
            change = caution * change + score_weight * score_change
            if change < best_change:
                best, best_change = candidate, change
        if best != current:
            row, scale = features[combinations[record, best]], scales[record, best]
            for j in range(height):
                steps[count, j] = row[j] * scale - own[j]
            for term in range(terms):
                score_gaps[term] += scores[record, best, term] - scores[record, current, term]
            for term in range(len(local)):
                local[term] += scores[record, best, term] - scores[record, current, term]
            choices[record], movers[count] = best, record
            count += 1
    return count
