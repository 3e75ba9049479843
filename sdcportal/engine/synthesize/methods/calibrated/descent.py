"""Greedy coordinate descent: each record takes the candidate that brings the file's sums nearest their targets."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numba.extending import register_jitable

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.fitting.lanes import LANES, broadcast, load, prefetch, total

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

    def sums(self, drawn: FloatArray, kept: FloatArray) -> FloatArray:
        sums = np.zeros_like(self.weights)
        for rows, columns in self.blocks:
            sums[rows, columns] = drawn[:, rows].T @ kept[:, columns]
        return sums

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
    # Each rectangle is copied, as NumPy is several times as quick on contiguous arrays.
    blocks = [(*block, weights[block].copy(), gaps[block].copy()) for block in stairs.blocks]
    gradient, work = np.empty_like(steps), np.empty((3, len(weights) + len(score_gaps)), dtype=np.float32)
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
            pulls = [weight * gap for _, _, weight, gap in blocks]
            distance = sum(np.vdot(pull, gap) for pull, (*_, gap) in zip(pulls, blocks, strict=True))
            if distance <= enough and score_gaps @ score_gaps + np.sum(psu_gaps**2) <= score_enough:
                break
            batch = slice(start, start + size)
            kept = candidates.kept[batch]
            for pull, (rows, columns) in zip(pulls, stairs.blocks, strict=True):
                np.matmul(kept[:, columns], pull.T, out=gradient[: len(kept), rows])
            count = _choose(
                candidates.features, candidates.combinations[batch], candidates.scales[batch], candidates.scores[batch],
                gradient, curvature[batch], caution, score_weight, choices[batch], score_gaps,
                candidates.psu[batch], psu_gaps, steps, movers, work,
            )  # fmt: skip
            moved = kept.take(movers[:count], axis=0)
            for rows, columns, _, gap in blocks if count else ():
                gap += steps[:count, rows].T @ moved[:, columns]
    for rows, columns, _, gap in blocks:
        gaps[rows, columns] = gap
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
    work: FloatArray,
) -> int:
    """Returns how many records changed. They lead `movers`, and the changes in their features lead `steps`.

    `work` holds the record's present features and then its scores, negated, and for each the loss's slope and bend.
    """
    height, terms, count = features.shape[1], scores.shape[2], 0
    candidates, local_terms, first = combinations.shape[1], psu_gaps.shape[1], np.uint64(height)
    for record in range(len(choices)):
        current, own_psu = choices[record], psu[record]
        row, scale = combinations[record, current], scales[record, current]
        for j in range(height):
            work[0, j], work[1, j] = -features[row, j] * scale, gradient[record, j] * np.float32(2)
            work[2, j] = curvature[record, j] * caution
        for term in range(np.uint64(terms)):
            work[0, first + term], work[2, first + term] = -scores[record, current, term], score_weight
            work[1, first + term] = np.float32(2) * score_weight * score_gaps[term]
        for term in range(np.uint64(local_terms)):
            work[1, first + term] += np.float32(2) * score_weight * psu_gaps[own_psu, term]
            work[2, first + term] += score_weight
        best, best_change = current, np.float32(0)
        for candidate in range(candidates):
            prefetch(features, combinations[min(record + 1, len(choices) - 1), candidate] * height, height)
            if candidate == current:
                continue
            start = combinations[record, candidate] * height
            change = _rise(features, start, scales[record, candidate], work, np.int64(0), height)
            change += _rise(scores, (record * candidates + candidate) * terms, np.float32(1), work, height, terms)
            if change < best_change:
                best, best_change = candidate, change
        if best != current:
            row, scale = combinations[record, best], scales[record, best]
            for j in range(height):
                steps[count, j] = features[row, j] * scale + work[0, j]
            for term in range(terms):
                score_gaps[term] += scores[record, best, term] - scores[record, current, term]
            for term in range(local_terms):
                psu_gaps[own_psu, term] += scores[record, best, term] - scores[record, current, term]
            choices[record], movers[count] = best, record
            count += 1
    return count


@register_jitable(fastmath=True)
def _rise(values: FloatArray, start: int, scale: float, work: FloatArray, first: int, size: int) -> float:
    """Of the loss, if the entries of `work` from `first` on give way to the scaled values from `start` on."""
    width, whole, factor, sums = work.shape[1], size - size % LANES, broadcast(scale), broadcast(0)
    for j in range(0, whole, LANES):
        step = load(values, start + j) * factor + load(work, first + j)
        sums = sums + step * (load(work, width + first + j) + step * load(work, 2 * width + first + j))
    rise = total(sums)
    for j in range(size % LANES):
        at = np.uint64(first + whole + j)
        last = values.flat[np.uint64(start + whole + j)] * scale + work[0, at]
        rise += last * (work[1, at] + last * work[2, at])
    return rise
