"""Picking a record for each target from the scores of pairs. People with the same keys are one target.

A small file has every pair scored. In a long one that is done for a sample of targets, which gives the surest picks.
Any other target is dropped as soon as someone else's record beats its own, which for most is in the first batch.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, Progress

MAX_PAIRS = 25_000_000
MIN_WATCHED = 1200
MAX_TARGETS = 30_000
MAX_SURVIVORS = 1000
SCALING_ROUNDS = 12
_RECORDS_AT_ONCE = 2048
_FIRST_RECORDS = 256
_TARGETS_AT_ONCE = 96
_TIE = 1e-5
_ROUNDING = 1e-2
# Below this log ratio, float32 odds would be denormal numbers, which are very slow.
_MIN_LOG_ODDS = np.float32(-50)

PairScores = Callable[[IntArray], Callable[[IntArray], FloatArray]]
"""Takes records and then people. Gives the log chance of each person's keys for each record, as (people, records)."""


@dataclass(frozen=True)
class Picks:
    """One entry for each target that was looked for."""

    candidates: IntArray
    """How many records score best."""
    is_picked: BoolArray
    """For each record, whether it is among the best for its own person."""
    sureness: FloatArray
    """The chance that the intruder gives to the pick."""


@dataclass(frozen=True)
class Linkage:
    target_of: IntArray
    """Each record's target, or -1 if its person was not looked for."""
    weights: FloatArray
    """How many targets each stands for. 0 if it was dropped."""
    watched: BoolArray
    """The targets that were scored against every record. Only these have a sureness and answers."""
    alone: Picks
    whole_list: Picks | None
    answers: FloatArray
    """For each target, the records' answers, averaged by each record's chance of being theirs."""


@dataclass(frozen=True)
class _Tile:
    targets: IntArray
    rows: IntArray
    odds: FloatArray
    """As (targets, records), relative to each target's best in this tile."""
    top: FloatArray
    """The log of that best."""


def link(
    order: IntArray,
    blocks: IntArray,
    cells: IntArray,
    scores: PairScores,
    answers: NDArray[np.uint16] | None,
    progress: Progress,
) -> Linkage:
    """`blocks` number the kept keys, which must agree, and `cells` all the keys. `order` is as good as random.

    Targets are scored in the order of their cells. Without `answers`, only the picks of a long file are worked out.
    """
    people = order[np.sort(np.unique(cells[order], return_index=True)[1])]
    pairs, everyone = int(np.bincount(blocks)[blocks[people]].sum()), len(people)
    watching = max(MIN_WATCHED, everyone * MAX_PAIRS // pairs)
    people = people[: max(watching, MAX_TARGETS)]
    ranks = np.lexsort([cells[people], blocks[people]])
    people, watched = people[ranks], (ranks < watching) & (answers is not None or pairs <= MAX_PAIRS)
    answers = np.empty((len(cells), 0), dtype=np.uint16) if answers is None else answers
    target_of = np.full(cells.max() + 1, -1)
    target_of[cells[people]] = np.arange(len(people))
    target_of = target_of[cells]
    rows = order[np.argsort(blocks[order], kind="stable")]
    rows = rows[np.isin(blocks[rows], blocks[people])]
    own = _own_scores(rows[(target_of[rows] >= 0) & ~watched[target_of[rows]]], target_of, scores)
    weights = np.full(len(people), everyone / len(people))
    tiles = _tiles(people, rows, blocks, scores, np.where(watched, np.inf, own), weights, progress)
    kept = list(tiles) if watching >= everyone and pairs <= MAX_PAIRS else None
    alone, averages = _pick(iter(kept or tiles), target_of, answers)
    whole_list = _pick(_balanced(kept, target_of), target_of, answers[:, :0])[0] if kept else None
    return Linkage(target_of, weights, watched, alone, whole_list, averages)


def _own_scores(rows: IntArray, target_of: IntArray, scores: PairScores) -> FloatArray:
    """Each target's best score among these records of its own."""
    best, rows = np.full(target_of.max() + 1, -np.inf), rows[np.argsort(target_of[rows], kind="stable")]
    for start in range(0, len(rows), _RECORDS_AT_ONCE // 4):
        batch = rows[start : start + _RECORDS_AT_ONCE // 4]
        np.maximum.at(best, target_of[batch], scores(batch)(batch).diagonal())
    return best


def _batches(blocks: IntArray, growing: bool) -> Iterator[slice]:
    """Of the sorted `blocks`. A large block has its own, which start small if they are `growing`."""
    start = 0
    while start < len(blocks):
        first, last = np.searchsorted(blocks, [blocks[start], blocks[start] + 1]).tolist()
        end = min(start + _RECORDS_AT_ONCE, len(blocks))
        if last - first >= _FIRST_RECORDS:
            end = min(end, start + max(3 * (start - first), _FIRST_RECORDS)) if growing else end
            end = last if last - end < _FIRST_RECORDS // 2 else end
        yield slice(start, end)
        start = end


def _tiles(
    people: IntArray,
    rows: IntArray,
    blocks: IntArray,
    scores: PairScores,
    to_beat: FloatArray,
    weights: FloatArray,
    progress: Progress,
) -> Iterator[_Tile]:
    """If too many targets are unbeaten, every other one is dropped and `weights` are changed to make up for it."""
    sought, unbeaten, in_order = blocks[people], np.ones(len(people), dtype=bool), blocks[rows]
    for span in _batches(in_order, growing=bool(np.isfinite(to_beat).any())):
        progress(span.start / len(rows))
        batch, shown = rows[span], in_order[span]
        score = scores(batch)
        left = np.arange(*np.searchsorted(sought, [shown[0], shown[-1] + 1]))
        left = left[unbeaten[left]]
        for start in range(0, len(left), _TARGETS_AT_ONCE):
            targets = left[start : start + _TARGETS_AT_ONCE]
            low, high = np.searchsorted(shown, [sought[targets[0]], sought[targets[-1]] + 1])
            logs = score(people[targets])[:, low:high]
            if mixed := shown[low] != shown[high - 1]:
                logs = np.where(sought[targets, None] == shown[low:high], logs, -np.inf)
            top = logs.max(axis=1)
            unbeaten[targets] = still = top <= to_beat[targets] + _ROUNDING
            weights[targets] *= still
            if still.any():
                logs = logs if still.all() else logs[still]
                logs -= top[still, None]
                odds = np.exp(np.maximum(logs, _MIN_LOG_ODDS, out=logs))
                if mixed:
                    odds *= logs > _MIN_LOG_ODDS
                yield _Tile(targets[still], batch[low:high], odds, top[still].astype(float))
        left = left[unbeaten[left] & np.isfinite(to_beat[left]) & (sought[left] == shown[-1])]
        first, last = np.searchsorted(in_order, [shown[-1], shown[-1] + 1])
        if len(left) > MAX_SURVIVORS and first + _RECORDS_AT_ONCE <= span.stop < last:
            unbeaten[left[1::2]], weights[left[1::2]] = False, 0
            weights[left[::2]] *= len(left) / len(left[::2])


def _pick(tiles: Iterator[_Tile], target_of: IntArray, answers: NDArray[np.uint16]) -> tuple[Picks, FloatArray]:
    size, own = target_of.max() + 1, np.full(len(target_of), -np.inf)
    best, candidates = np.full(size, -1e30), np.zeros(size, dtype=np.int64)
    counted = np.pad(answers, ((0, 0), (1, 0)), constant_values=1)
    sums = np.zeros((size, counted.shape[1]))
    for tile in tiles:
        at, higher = tile.targets, np.maximum(best[tile.targets], tile.top)
        tied = (tile.odds >= 1 - _TIE).view(np.uint8).sum(axis=1, dtype=np.uint16)
        candidates[at] = candidates[at] * (best[at] >= higher - _TIE) + tied * (tile.top >= higher - _TIE)
        more = tile.odds @ counted[tile.rows].astype(np.float32)
        sums[at] = sums[at] * np.exp(best[at] - higher)[:, None] + more * np.exp(tile.top - higher)[:, None]
        best[at] = higher
        target = np.searchsorted(at, target_of[tile.rows]).clip(max=len(at) - 1)
        mine = np.flatnonzero(at[target] == target_of[tile.rows])
        mine = mine[tile.odds[target[mine], mine] >= 1 - _TIE]
        own[tile.rows[mine]] = tile.top[target[mine]]
    sums[candidates == 0, 0] = np.inf
    return Picks(candidates.clip(1), own >= best[target_of] - _TIE, 1 / sums[:, 0]), sums[:, 1:] / sums[:, :1]


def _balanced(tiles: list[_Tile], target_of: IntArray) -> Iterator[_Tile]:
    """Each record is one person's, so one that suits many targets counts for less with each (Sinkhorn 1964)."""
    sizes, weights = np.bincount(target_of), np.ones(len(target_of))
    best = np.full(len(sizes), -np.inf)
    for tile in tiles:
        best[tile.targets] = np.maximum(best[tile.targets], tile.top)
    levels = [np.exp(np.maximum(tile.top - best[tile.targets], _MIN_LOG_ODDS)) for tile in tiles]
    for _ in range(SCALING_ROUNDS):
        totals, claims = np.zeros(len(sizes)), np.full(len(weights), 1e-6)
        for tile, level in zip(tiles, levels, strict=True):
            totals[tile.targets] += level * (tile.odds @ weights[tile.rows].astype(np.float32))
        for tile, level in zip(tiles, levels, strict=True):
            shares = level * sizes[tile.targets] / totals[tile.targets]
            claims[tile.rows] += np.maximum(shares, 1e-12).astype(np.float32) @ tile.odds
        weights = 1 / claims
    for tile in tiles:
        odds = tile.odds * weights[tile.rows].astype(np.float32)
        top = odds.max(axis=1)
        yield _Tile(tile.targets, tile.rows, odds / top[:, None], tile.top + np.log(top))
