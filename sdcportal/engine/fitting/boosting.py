"""Cross-fitted gradient boosting of a yes-or-no response (Friedman 2001), with Newton steps in the leaves.

Each fold has its own trees, grown on the other folds, so no record's prediction comes from trees that saw it. They are
ours as a file needs hundreds of fits, and scikit-learn's take several times as long (benchmark `fitting.boosting`).
A leaf multiplies the odds, so no row needs an exponential or a logarithm.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy import uint64

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.fitting.binning import CUT_WORDS, Binned, Codes
from sdcportal.engine.fitting.newton_tree import (
    add_histograms,
    child,
    highest,
    newton_step,
    packed,
    score_cuts,
    write_cut,
)

FOLDS = 4
MAX_ROUNDS = 100
PATIENCE = 8
LEARNING_RATE = 0.25
MAX_ROWS = 60_000
MAX_COLUMNS = 24
ROUNDS_PER_SCREEN = 8
MAX_LOG_ODDS = 20.0
_ONE = uint64(1)


@dataclass(frozen=True)
class BoostedTrees:
    """Trees are complete, and are held by round, fold and node."""

    depth: int
    base_odds: FloatArray
    columns: IntArray
    cuts: IntArray
    factors: FloatArray
    """What each leaf multiplies the odds by."""
    gain: float
    """In the log likelihood of the held-out records."""

    def probabilities(self, codes: Codes, rows: IntArray, folds: IntArray) -> FloatArray:
        """For some rows of `codes`, each by the trees of its fold. `folds` has one for each of `rows`."""
        chances, flat = np.empty(len(rows)), (self.columns.ravel(), self.cuts.ravel(), self.factors.ravel())
        _predict(self.depth, self.base_odds, *flat, codes, rows, folds, chances)
        return chances


def boost(predictors: Binned, response: BoolArray, folds: IntArray, haste: int = 1) -> BoostedTrees:
    """The rows must be in random order. Boosting stops when it no longer helps the held-out records.

    `haste` multiplies the learning rate, and divides the rounds and the columns that a tree chooses from.
    """
    codes, response, folds = predictors.codes[:MAX_ROWS], response[:MAX_ROWS], folds[:MAX_ROWS]
    (rows, width), sizes = codes.shape, predictors.sizes
    counts = np.bincount(folds + FOLDS * response, minlength=2 * FOLDS).reshape(2, FOLDS)
    no, yes = counts.sum(axis=1, keepdims=True) - counts + 1e-9
    base_odds = np.exp(np.minimum(np.maximum(np.log(yes / no), -MAX_LOG_ODDS), MAX_LOG_ODDS))
    depth = 2 + (rows >= 600) + (rows >= 4000)
    shape, bins = (MAX_ROUNDS // haste, FOLDS, 2**depth), int(sizes.sum())
    columns, cuts, factors = np.zeros(shape, np.uint16), np.zeros((*shape, CUT_WORDS), uint64), np.empty(shape)
    # The scratch space is made here, as each allocation in compiled code would add to the time to compile it.
    gains = np.empty(2 * bins, np.float32)
    used, gain = _boost(
        codes, sizes, predictors.nominal, response, folds, haste, depth,
        columns.ravel(), cuts.ravel(), factors.ravel(), base_odds.repeat(rows).reshape(FOLDS, rows),
        np.arange(width, dtype=np.uint32), np.empty((FOLDS, min(width, MAX_COLUMNS // haste)), np.uint32),
        np.empty(rows, np.uint32), np.empty(rows, np.uint32), np.empty(rows, np.int64), np.empty(rows, np.uint8),
        np.empty(bins << depth, np.int64), np.empty(2 << depth, np.int64), np.zeros(width + 1, uint64),
        np.zeros(width + 1, uint64), np.empty(2 * bins, np.int64), np.empty(2 * bins, np.uint8),
        gains, gains.view(np.int32), np.empty(width, np.int32),
    )  # fmt: skip
    return BoostedTrees(depth, base_odds, columns[:used].copy(), cuts[:used].copy(), factors[:used].copy(), gain)


@njit(cache=True, fastmath=True, error_model="numpy")
def _predict(
    depth: int,
    base_odds: FloatArray,
    columns: IntArray,
    cuts: IntArray,
    factors: FloatArray,
    codes: Codes,
    rows: IntArray,
    folds: IntArray,
    chances: FloatArray,
) -> None:
    leaves = _ONE << uint64(depth)
    for place in range(len(rows)):
        if place and rows[place] == rows[place - 1]:
            chances[place] = chances[place - 1]
            continue
        row, odds, tree = uint64(rows[place]), base_odds[folds[place]], folds[place] * leaves
        while tree < uint64(len(factors)):
            node = child(codes, row, columns, cuts, tree, child(codes, row, columns, cuts, tree, _ONE))
            if depth > 2:
                node = child(codes, row, columns, cuts, tree, node)
            if depth > 3:
                node = child(codes, row, columns, cuts, tree, node)
            odds *= factors[tree + node - leaves]
            tree += uint64(FOLDS) * leaves
        chances[place] = odds / (1 + odds)


@njit(cache=True, fastmath=True, error_model="numpy")
def _boost(
    codes: Codes, sizes: IntArray, nominal: BoolArray, response: BoolArray, folds: IntArray, haste: int, depth: int,
    columns: IntArray, cuts: IntArray, factors: FloatArray, odds: FloatArray,
    every: IntArray, actives: IntArray,
    sample: IntArray, members: IntArray, derivatives: IntArray, nodes: IntArray,
    sums: IntArray, totals: IntArray, starts: IntArray,
    ends: IntArray, lefts: IntArray, levels: IntArray,
    gains: FloatArray, ranks: IntArray, merits: IntArray,
) -> tuple[int, float]:  # fmt: skip
    """Fills in the trees, and returns how many rounds of them to use, and their gain.

    `odds` has each row's by each fold's trees. The arguments after it are scratch space; `ranks` is a view of `gains`.
    """
    rows, leaves = len(response), _ONE << uint64(depth)
    first_loss, best_loss, best_round = 0.0, 1e300, 0
    for turn in range(MAX_ROUNDS // haste):
        loss = _held_out_loss(odds, response, folds)
        first_loss = first_loss if turn else loss
        # Gains too small to matter would otherwise go on for ever under near separation.
        if loss < best_loss - 0.1:
            best_loss, best_round = loss, turn
        elif turn - best_round >= PATIENCE // haste:
            break
        for fold in range(FOLDS):
            tree, active = uint64(turn * FOLDS + fold) * leaves, actives[fold]
            count, totals[1] = _sample(odds, response, folds, fold, turn, sample, derivatives)
            for row in range(rows):
                nodes[row] = 1
            if turn * haste % ROUNDS_PER_SCREEN == 0:
                # Make active the columns that best explain the residuals, judged on this fold's training rows alone.
                if len(every) > len(active):
                    _root_histogram(codes, sizes, sample, count, derivatives, nodes, every, starts, sums)
                    score_cuts(sums, uint64(0), totals[1], every, starts, nominal, ends, lefts, levels, gains)
                for column in range(len(every)):
                    merits[column] = highest(ranks, ends[column], ends[column + 1]) if len(every) > len(active) else 0
                _take_best(merits, active)
            _root_histogram(codes, sizes, sample, count, derivatives, nodes, active, starts, sums)
            first = _ONE
            while first < leaves:
                if first > _ONE:
                    _child_histograms(
                        codes, sample, count, members, derivatives, nodes, active, starts, sums, totals, first
                    )
                for node in range(first, first + first):
                    total, base = totals[node], (node - _ONE) * starts[len(active)]
                    score_cuts(sums, base, total, active, starts, nominal, ends, lefts, levels, gains)
                    # A node with no good cut sends every row left.
                    left, best = total, highest(ranks, uint64(0), ends[len(active)])
                    if best:
                        chosen, place = uint64(0), 0
                        while ranks[chosen] != best:
                            chosen += _ONE
                        while ends[place + 1] <= chosen:
                            place += 1
                        left, column = lefts[chosen], active[place]
                        columns[tree + node], bins = column, uint64(sizes[column])
                        begin, end = ends[place], ends[place + 1]
                        write_cut(cuts, tree + node, chosen, begin, end, bins, nominal[column], total, lefts, levels)
                    totals[node + node], totals[node + node + _ONE] = left, total - left
                for row in range(rows):
                    nodes[row] = child(codes, uint64(row), columns, cuts, tree, uint64(nodes[row]))
                first += first
            for leaf in range(leaves):
                step = LEARNING_RATE * haste * newton_step(totals[leaves + leaf])
                factors[tree + leaf] = np.exp(min(max(step, -MAX_LOG_ODDS), MAX_LOG_ODDS))
            for row in range(rows):
                odds[fold, row] *= factors[tree + nodes[row] - leaves]
    return best_round, first_loss - best_loss


@register_jitable(error_model="numpy")
def _held_out_loss(odds: FloatArray, response: BoolArray, folds: IntArray) -> float:
    loss, inverse_likelihood = 0.0, 1.0
    for row in range(len(response)):
        own, yes = odds[folds[row], row], np.float64(response[row])
        inverse_likelihood *= (1 + own) / (yes * own + (1 - yes))
        if inverse_likelihood > 1e100:
            loss, inverse_likelihood = loss + np.log(inverse_likelihood), 1.0
    return loss + np.log(inverse_likelihood)


@register_jitable(fastmath=True, error_model="numpy")
def _sample(
    odds: FloatArray,
    response: BoolArray,
    folds: IntArray,
    fold: int,
    turn: int,
    sample: IntArray,
    derivatives: IntArray,
) -> tuple[np.int64, int]:
    """Each round's trees see a different half of the rows. Returns how many train this one, and their sums."""
    rows, count, total = uint64(len(response)), uint64(0), 0
    row = uint64(rows * (turn * 618 % 1000 / 1000))
    for _ in range(len(response) // 2):
        chance, trains = odds[fold, row] / (1 + odds[fold, row]), folds[row] != fold
        sample[count], derivatives[row] = row, packed(response[row] - chance, chance * (1 - chance))
        count, total = count + uint64(trains), total + derivatives[row] * trains
        row = row + _ONE if row + _ONE < rows else uint64(0)
    return np.int64(count), total


@register_jitable
def _take_best(merits: IntArray, active: IntArray) -> None:
    for place in range(len(active)):
        best = 0
        for column in range(len(merits)):
            best = column if merits[column] > merits[best] else best
        active[place], merits[best] = best, -1


@register_jitable
def _root_histogram(
    codes: Codes,
    sizes: IntArray,
    sample: IntArray,
    count: int,
    derivatives: IntArray,
    nodes: IntArray,
    active: IntArray,
    starts: IntArray,
    sums: IntArray,
) -> None:
    for place in range(len(active)):
        starts[place + 1] = starts[place] + uint64(sizes[active[place]])
    for cell in range(starts[len(active)]):
        sums[cell] = 0
    add_histograms(codes, sample, count, derivatives, nodes, active, starts, sums)


@register_jitable
def _child_histograms(
    codes: Codes,
    sample: IntArray,
    count: int,
    members: IntArray,
    derivatives: IntArray,
    nodes: IntArray,
    active: IntArray,
    starts: IntArray,
    sums: IntArray,
    totals: IntArray,
    first: int,
) -> None:
    """Of the level that begins at node `first`. Only the lighter of two siblings is summed over its rows."""
    width, lighter, found = starts[len(active)], uint64(0), uint64(0)
    for parent in range(first >> _ONE, first):
        left = parent + parent
        lighter |= _ONE << (left + uint64(np.uint32(totals[left + _ONE]) < np.uint32(totals[left])))
    for cell in range((first - _ONE) * width, (first + first - _ONE) * width):
        sums[cell] = 0
    for member in range(count):
        members[found] = sample[member]
        found += (lighter >> nodes[sample[member]]) & _ONE
    add_histograms(codes, members, np.int64(found), derivatives, nodes, active, starts, sums)
    for node in range(first, first + first):
        if not (lighter >> node) & _ONE:
            own, sibling, parent = (
                (node - _ONE) * width,
                ((node ^ _ONE) - _ONE) * width,
                ((node >> _ONE) - _ONE) * width,
            )
            for cell in range(width):
                sums[own + cell] = sums[parent + cell] - sums[sibling + cell]
