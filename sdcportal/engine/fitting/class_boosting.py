"""Gradient boosting of a multinomial model, with one tree a round for all the classes (Friedman 2001).

It starts from another model's scores, so the trees need only find what that model missed. scikit-learn's boosting
cannot start from scores, and grows a tree for each class.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import log_softmax, softmax

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.fitting.binning import CUT_WORDS, Binned, Codes, best_cut, goes_right
from sdcportal.engine.fitting.boosting import MAX_COLUMNS, ROUNDS_PER_SCREEN
from sdcportal.engine.fitting.newton_tree import LEVEL_COST

MAX_ROUNDS = 60
PATIENCE = 5
LEARNING_RATE = 0.25
RIDGE = 10.0
MIN_LEAF = 10.0


@dataclass(frozen=True)
class ClassTrees:
    trees: tuple[tuple[IntArray, IntArray, FloatArray], ...]
    """Each tree's columns and cuts, with node i's children at 2i and 2i + 1, and each leaf's step for each class."""
    gains: FloatArray
    """Each predictor's share of the held-out gain, which is in nats for each row."""

    def improve(self, scores: FloatArray, codes: Codes) -> FloatArray:
        scores = scores.copy()
        for columns, cuts, steps in self.trees:
            scores += steps[_leaves(codes, columns, cuts)]
        return scores


def boost_classes(predictors: Binned, classes: IntArray, scores: FloatArray, held_out: BoolArray) -> ClassTrees:
    """`scores` are log odds, as (rows, classes). The rows must be in random order."""
    codes, sizes, training = predictors.codes, predictors.sizes, np.flatnonzero(~held_out)
    depth, every = 3 + (len(training) >= 6000), np.arange(len(sizes))
    scores, is_class = scores.astype(np.float32), np.eye(scores.shape[1], dtype=np.float32)[classes]
    trees, gains, losses, active = [], [], [], every
    for turn in range(MAX_ROUNDS + 1):
        losses.append(-float((log_softmax(scores[held_out], axis=1) * is_class[held_out]).sum()))
        best = int(np.argmin(np.array(losses) + 0.1 * np.arange(turn + 1)))
        if turn - best >= PATIENCE or turn == MAX_ROUNDS:
            break
        # Each tree sees a different half of the rows.
        rows = np.roll(training, int(len(training) * (turn * 0.618 % 1)))[: len(training) // 2]
        chances = softmax(scores[rows], axis=1)
        gradient, curvature = is_class[rows] - chances, chances * (1 - chances)
        scaled, seen = gradient / np.sqrt(curvature.mean(axis=0) + np.float32(0.02)), codes[rows]
        if len(every) > MAX_COLUMNS and turn % ROUNDS_PER_SCREEN == 0:
            alone = _grow(seen, sizes, predictors.nominal, scaled, every, 1)[3]
            active = np.argsort(-alone, kind="stable")[:MAX_COLUMNS]
        columns, cuts, gain, _ = _grow(seen, sizes, predictors.nominal, scaled, active, depth)
        leaves = _leaves(codes, columns, cuts)
        in_leaf = np.eye(len(columns), dtype=np.float32)[leaves[rows]].T
        steps = LEARNING_RATE * (in_leaf @ gradient) / (in_leaf @ curvature + RIDGE)
        scores += steps[leaves]
        trees.append((columns, cuts, steps))
        gains.append(np.bincount(columns, gain, len(sizes)))
    used = np.sum([np.zeros(len(sizes)), *gains[:best]], axis=0)
    return ClassTrees(tuple(trees[:best]), used / (used.sum() or 1) * (losses[0] - losses[best]) / held_out.sum())


@njit(cache=True)
def _leaves(codes: Codes, columns: IntArray, cuts: IntArray) -> IntArray:
    leaves = np.zeros(len(codes), np.int64)
    for row in range(len(codes)):
        node = 1
        while node < len(columns):
            code = np.int64(codes[row, columns[node]])
            node += node + goes_right(cuts[node, code >> 6], code)
        leaves[row] = node - len(columns)
    return leaves


@njit(cache=True)
def _grow(
    codes: Codes, sizes: IntArray, nominal: BoolArray, gradient: FloatArray, active: IntArray, depth: int
) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
    """Each node's column, cut and gain, and each column's gain at the root. With no good cut, every row goes left."""
    rows, classes = gradient.shape
    columns, cuts = np.zeros(1 << depth, np.int64), np.zeros((1 << depth, CUT_WORDS), np.int64)
    gains, alone, node = np.zeros(1 << depth), np.zeros(len(sizes)), np.zeros(rows, np.int64)
    order, work, cut = np.zeros(256, np.int64), np.zeros((3, 256)), np.zeros(CUT_WORDS, np.int64)
    for level in range(depth):
        first = 1 << level
        for column in active:
            sums = np.zeros((first, sizes[column], classes + 1))
            for row in range(rows):
                own, code = np.uint64(node[row]), codes[row, np.uint64(column)]
                sums[own, code, 0] += 1
                for k in range(classes):
                    sums[own, code, np.uint64(k + 1)] += gradient[row, k]
            for at in range(first):
                gain = best_cut(sums[at], nominal[column], MIN_LEAF, RIDGE, LEVEL_COST, 0.0, cut, order, work)
                if level == 0:
                    alone[column] = gain
                if gain > gains[first + at]:
                    gains[first + at], columns[first + at] = gain, column
                    for word in range(CUT_WORDS):
                        cuts[first + at, word] = cut[word]
        for row in range(rows):
            reached = first + node[row]
            value = np.int64(codes[row, columns[reached]])
            node[row] += node[row] + goes_right(cuts[reached, value >> 6], value)
    return columns, cuts, gains, alone
