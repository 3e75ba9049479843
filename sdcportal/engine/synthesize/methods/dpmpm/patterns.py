"""The two passes over the records that a mixture's sampler makes: drawing their classes, and counting them.

Variables are packed into groups, and a record's answers in a group form one pattern. Its likelihood then takes one
look-up per group instead of one per variable.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy import uint64

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.fitting.lanes import (
    LANES,
    aligned_zeros,
    broadcast,
    count_at_most,
    load,
    maximum,
    store,
    sums_before,
    total,
    whole_lanes,
)

PATTERNS_PER_GROUP = 128  # More would push the look-up tables out of the processor's cache.
VARIABLES_PER_GROUP = 7
GROUPS_PER_PASS = 8
BLOCK = 16

# Likelihoods are multiplied in single precision, which needs no exp. Within these limits, eight table entries
# times the running odds stay in its normal range, outside which processors are slow.
MIN_ENTRY, TOTAL_ENTRIES = np.float32(2e-4), 4e3
MIN_ODDS, TOTAL_ODDS = np.float32(1e-8), 1e8


@dataclass(frozen=True)
class Patterns:
    of_record: IntArray
    """(records, groups): each record's pattern in each group. Pattern 0 is empty, and fills up the last pass."""
    levels: IntArray
    """(patterns, VARIABLES_PER_GROUP): the levels of each pattern, numbered across all variables, or -1."""
    uses: FloatArray
    """How often each pattern occurs."""

    @classmethod
    def of(cls, codes: IntArray, sizes: IntArray) -> "Patterns":
        """`codes` is (variables, records), from 0, with -1 for a missing answer."""
        records = codes.shape[1]
        groups = _groups(sizes + (codes < 0).any(axis=1), min(PATTERNS_PER_GROUP, records // 8))
        starts = np.cumsum(sizes) - sizes
        of_record = np.zeros((records, len(groups) + -len(groups) % GROUPS_PER_PASS), dtype=np.uint32)
        levels = [np.full((1, VARIABLES_PER_GROUP), -1)]
        for place, group in enumerate(groups):
            combined = np.ravel_multi_index(tuple(codes[group] + 1), tuple(sizes[group] + 1))
            _, examples, numbers = np.unique(combined, return_index=True, return_inverse=True)
            of_record[:, place] = numbers + sum(map(len, levels))
            answers = codes[:, examples][group].T
            levels.append(np.full((len(examples), VARIABLES_PER_GROUP), -1))
            levels[-1][:, : len(group)] = np.where(answers < 0, -1, answers + starts[group])
        return cls(of_record, np.concatenate(levels), np.bincount(of_record.ravel()).astype(float))

    def draw_classes(
        self, weights: FloatArray, probabilities: FloatArray, rng: np.random.Generator
    ) -> tuple[IntArray, float]:
        """Each record's class given its answers, and the log-likelihood of the mixture."""
        records, classes = len(self.of_record), len(weights)
        # The classes that fill up the last lanes have odds of 0.
        width = whole_lanes(classes)
        table, log_scales = aligned_zeros(len(self.levels), width), np.empty(len(self.levels))
        _fill_table(self.levels, probabilities, table, log_scales, np.empty(classes))
        odds, sums = aligned_zeros(BLOCK + 1, width), aligned_zeros(BLOCK, width)
        odds[BLOCK, :classes], places = weights, np.empty(records, np.uint32)
        uniforms, totals = rng.random(records, dtype=np.float32), np.empty(BLOCK, np.float32)
        log_likelihood = _draw_classes(self.of_record, table, uniforms, odds, sums, totals, places)
        by_lane = np.minimum(np.arange(width, dtype=np.uint32).reshape(-1, LANES).T, classes - 1).ravel()
        return by_lane.take(places, mode="clip"), log_likelihood + float(log_scales @ self.uses)

    def count(self, class_of: IntArray, levels: int, classes: int) -> tuple[IntArray, IntArray]:
        """How many records of each class give each level, and how many it has."""
        tallies, counts, members = (np.zeros((rows, classes), np.int32) for rows in (len(self.levels), levels, 1))
        _count(self.of_record, self.levels, class_of, tallies, counts, members[0])
        return counts, members[0]


def _groups(sizes: IntArray, max_patterns: int) -> list[list[int]]:
    """Pack the variables first-fit, largest first."""
    groups: list[list[int]] = []
    for variable in np.argsort(-sizes, kind="stable").tolist():
        for group in groups:
            if len(group) < VARIABLES_PER_GROUP and sizes[group].prod() * sizes[variable] <= max_patterns:
                group.append(variable)
                break
        else:
            groups.append([variable])
    return groups


@njit(cache=True, fastmath=True, error_model="numpy")
def _fill_table(
    levels: IntArray, probabilities: FloatArray, table: FloatArray, log_scales: FloatArray, product: FloatArray
) -> None:
    """Each pattern's probability in each class, scaled to a fixed sum, and the logarithm of its scale."""
    classes = len(product)
    for pattern in range(len(levels)):
        for k in range(classes):
            product[k] = 1.0
        for place in range(VARIABLES_PER_GROUP):
            level = levels[pattern, place]
            if level >= 0:
                for k in range(classes):
                    product[k] *= probabilities[level, k]
        scale = 0.0
        for k in range(classes):
            scale += product[k] / TOTAL_ENTRIES
        for k in range(classes):
            table[pattern, k] = max(np.float32(product[k] / scale), MIN_ENTRY)
        log_scales[pattern] = np.log(scale)


@njit(cache=True, fastmath=True, error_model="numpy")
def _draw_classes(
    of_record: IntArray,
    table: FloatArray,
    uniforms: FloatArray,
    odds: FloatArray,
    sums: FloatArray,
    totals: FloatArray,
    places: IntArray,
) -> float:
    """Classes are innermost, and class k is in lane k % LANES. Records go in blocks, so that none waits for the last.

    The last row of `odds` has the classes' weights, and `sums` holds the cumulative odds within each lane. With the
    classes listed lane by lane, a record's place is the number whose cumulative odds fall short of its random target.
    """
    (records, groups), width = of_record.shape, table.shape[1]
    likelihood, log_likelihood, floor = 1.0, 0.0, broadcast(MIN_ODDS)
    for start in range(0, records, BLOCK):
        size = min(BLOCK, records - start)
        for group in range(0, groups, GROUPS_PER_PASS):
            for i in range(size):
                row, first = uint64(start + i), uint64(group)
                a, b = of_record[row, first] * width, of_record[row, first + uint64(1)] * width
                c, d = of_record[row, first + uint64(2)] * width, of_record[row, first + uint64(3)] * width
                e, f = of_record[row, first + uint64(4)] * width, of_record[row, first + uint64(5)] * width
                g, h = of_record[row, first + uint64(6)] * width, of_record[row, first + uint64(7)] * width
                own, before = i * width, (i if group else BLOCK) * width
                scale, running = broadcast(TOTAL_ODDS / (totals[i] if group else 1)), broadcast(0)
                for k in range(0, width, LANES):
                    some = load(table, a + k) * load(table, b + k) * load(table, c + k) * load(table, d + k)
                    others = load(table, e + k) * load(table, f + k) * load(table, g + k) * load(table, h + k)
                    product = maximum(load(odds, before + k) * scale, floor) * some * others
                    running = running + product
                    if group + GROUPS_PER_PASS < groups:
                        store(odds, own + k, product)
                    store(sums, own + k, running)
                totals[i] = total(running)
                likelihood *= totals[i] / TOTAL_ODDS
                if not 1e-200 < likelihood < 1e200:
                    likelihood, log_likelihood = 1.0, log_likelihood + np.log(likelihood)
        for i in range(size):
            earlier_lanes, passed = sums_before(load(sums, (i + 1) * width - LANES)), 0
            target = broadcast(uniforms[uint64(start + i)] * totals[uint64(i)])
            for k in range(i * width, (i + 1) * width, LANES):
                passed += count_at_most(earlier_lanes + load(sums, k), target)
            places[uint64(start + i)] = passed
    return log_likelihood + np.log(likelihood)


@njit(cache=True)
def _count(
    of_record: IntArray,
    levels: IntArray,
    class_of: IntArray,
    tallies: IntArray,
    counts: IntArray,
    members: IntArray,
) -> None:
    for record in range(len(of_record)):
        own = class_of[record]
        members[own] += 1
        for group in range(of_record.shape[1]):
            tallies[of_record[record, group], own] += 1
    for pattern in range(len(levels)):
        for place in range(VARIABLES_PER_GROUP):
            level = levels[pattern, place]
            if level >= 0:
                for k in range(len(members)):
                    counts[level, k] += tallies[pattern, k]
