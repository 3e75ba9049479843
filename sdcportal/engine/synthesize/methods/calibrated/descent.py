"""Greedy coordinate descent: each record takes the candidate that brings the file's sums nearest their targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.fitting.lanes import LANES, aligned_zeros, broadcast, load, prefetch, store, total
from sdcportal.engine.fitting.staircase import Staircase, add_cross_product, add_product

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
    """A block of records, in random order. A record adds kept[k] × drawn[j] to moment (k, j).

    Zeros fill up the last lanes of the features and the scores.
    """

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


def descend(
    candidates: Candidates,
    choices: IntArray,
    weights: FloatArray,
    curvature: FloatArray,
    gaps: FloatArray,
    score_gaps: FloatArray,
    psu_gaps: FloatArray,
    sweeps: int,
) -> None:
    """Lower Σ weight × gap² + score weight × Σ score gap², by changing `choices` and with them the gaps.

    `curvature` has, for each record and drawn feature, Σ weight × kept² over that feature's moments.

    The gaps are brought up to date after each batch of records, by matrix products. A batch is small beside the number
    of moments, so its records seldom push at the same ones.
    """
    (depth, width), depths = weights.shape, Staircase(weights > 0).depths
    effective_moments = weights.sum() ** 2 / max((weights**2).sum(), 1e-9)
    size = int(max(effective_moments / MOMENTS_PER_BATCH_ROW, np.sqrt(len(choices)) / 6, 1))
    enough = np.array([TOLERANCE**2 * weights.sum(), SCORE_TOLERANCE**2 * len(score_gaps)])
    pulls, gradient, steps = aligned_zeros(depth, width), aligned_zeros(size, width), aligned_zeros(size, width)
    moved, work = aligned_zeros(size, depth), aligned_zeros(3, width + candidates.scores.shape[2])
    cautions, score_weights = (
        np.linspace(MIN_CAUTION, 1, sweeps),
        np.geomspace(MIN_SCORE_WEIGHT, MAX_SCORE_WEIGHT, sweeps),
    )
    errors, noise = score_gaps[len(score_gaps) - psu_gaps.shape[1] :], np.zeros(psu_gaps.shape[1], dtype=np.float32)
    for caution, score_weight in np.column_stack([cautions, score_weights]).astype(np.float32):
        errors -= noise
        noise = ERROR_WEIGHT / 2 * np.minimum(np.sum(psu_gaps**2, axis=0), MAX_PSU_NOISE)
        errors += noise
        _sweep(
            candidates.features, candidates.combinations, candidates.scales, candidates.kept, candidates.scores,
            candidates.psu, curvature, choices, weights, depths, gaps, score_gaps, psu_gaps,
            caution, score_weight, enough, pulls, gradient, steps, moved, work,
        )  # fmt: skip
    errors -= noise


@njit(cache=True, fastmath=True)
def _sweep(
    features: FloatArray, combinations: IntArray, scales: FloatArray, kept: FloatArray, scores: FloatArray,
    psu: IntArray, curvature: FloatArray, choices: IntArray, weights: FloatArray, depths: IntArray,
    gaps: FloatArray, score_gaps: FloatArray, psu_gaps: FloatArray,
    caution: float, score_weight: float, enough: FloatArray,
    pulls: FloatArray, gradient: FloatArray, steps: FloatArray, moved: FloatArray, work: FloatArray,
) -> None:  # fmt: skip
    """The arguments from `pulls` on are scratch space.

    `work` holds a record's present features and then its scores, negated, and for each the loss's slope and bend.
    """
    (records, candidates, terms), width = scores.shape, features.shape[1]
    first, two = np.uint64(width), np.float32(2)
    for start in range(0, records, len(gradient)):
        distance = _pull(weights, depths, gaps, pulls)
        if distance <= enough[0] and _squares(score_gaps) + _squares(psu_gaps) <= enough[1]:
            return
        end, count = min(start + len(gradient), records), 0
        for place in range(0, gradient.size, LANES):
            store(gradient, place, broadcast(0))
        add_product(gradient[: end - start], kept[start:end], np.bool_(False), pulls, depths)
        for record in range(start, end):
            current, own_psu = choices[record], psu[record]
            row, negated = combinations[record, current] * width, broadcast(-scales[record, current])
            for j in range(0, width, LANES):
                store(work, j, load(features, row + j) * negated)
                store(work, work.shape[1] + j, load(gradient, (record - start) * width + j) * broadcast(two))
                store(work, 2 * work.shape[1] + j, load(curvature, record * width + j) * broadcast(caution))
            for term in range(np.uint64(len(score_gaps))):
                work[0, first + term], work[2, first + term] = -scores[record, current, term], score_weight
                work[1, first + term] = two * score_weight * score_gaps[term]
            for term in range(np.uint64(psu_gaps.shape[1])):
                work[1, first + term] += two * score_weight * psu_gaps[own_psu, term]
                work[2, first + term] += score_weight
            best, best_change = current, np.float32(0)
            for candidate in range(candidates):
                prefetch(features, combinations[min(record + 1, records - 1), candidate] * width, width)
                if candidate == current:
                    continue
                row = combinations[record, candidate] * width
                rises = _rise(features, row, scales[record, candidate], work, np.int64(0), width)
                of_scores = _rise(scores, (record * candidates + candidate) * terms, np.float32(1), work, width, terms)
                change = total(rises + of_scores)
                if change < best_change:
                    best, best_change = candidate, change
            if best != current:
                row, scale = combinations[record, best] * width, broadcast(scales[record, best])
                for j in range(0, width, LANES):
                    store(steps, count * width + j, load(features, row + j) * scale + load(work, j))
                for k in range(0, kept.shape[1], LANES):
                    store(moved, count * kept.shape[1] + k, load(kept, record * kept.shape[1] + k))
                for term in range(len(score_gaps)):
                    score_gaps[term] += scores[record, best, term] - scores[record, current, term]
                for term in range(psu_gaps.shape[1]):
                    psu_gaps[own_psu, term] += scores[record, best, term] - scores[record, current, term]
                choices[record], count = best, count + 1
        add_cross_product(gaps, moved[:count], steps[:count], depths)


@register_jitable
def _pull(weights: FloatArray, depths: IntArray, gaps: FloatArray, pulls: FloatArray) -> float:
    """Set each pull to its weight × gap. Returns Σ weight × gap²."""
    width, squares = gaps.shape[1], broadcast(0)
    for lane in range(len(depths)):
        for place in range(lane * LANES, depths[lane] * width, width):
            pull = load(weights, place) * load(gaps, place)
            store(pulls, place, pull)
            squares = squares + pull * load(gaps, place)
    return total(squares)


@register_jitable(fastmath=True)
def _squares(values: FloatArray) -> float:
    squares = np.float64(0)
    for value in values.flat:
        squares += np.float64(value * value)
    return squares


@register_jitable
def _rise(values: FloatArray, start: int, scale: float, work: FloatArray, first: int, size: int) -> Any:
    """Of the loss, lane by lane, if the entries of `work` from `first` on give way to the scaled ones from `start`."""
    width, factor, sums = work.shape[1], broadcast(scale), broadcast(0)
    for j in range(0, size, LANES):
        step = load(values, start + j) * factor + load(work, first + j)
        sums = sums + step * (load(work, width + first + j) + step * load(work, 2 * width + first + j))
    return sums
