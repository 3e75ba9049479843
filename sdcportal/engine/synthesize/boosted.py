"""The models behind `calibrated`: a variable's whole distribution, by halving it again and again.

The sorted values are cut near their middle, and each part is cut likewise. Cross-fitted boosting gives a record's
chance of falling above each cut. So numbers, ordered answers and categories are all modelled alike, with no assumption
about their shape (nested dichotomies; Frank and Kramer 2004).
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.fitting.binning import Binned, Codes
from sdcportal.engine.fitting.boosting import FOLDS, Boosted, boost, leaf_of
from sdcportal.engine.progress import Progress, part
from sdcportal.engine.records.draft import Draft
from sdcportal.engine.synthesize.binned import BinnedPredictors
from sdcportal.engine.synthesize.protocol import Model, Task

HALVINGS_OF_NUMBERS = 6
HALVINGS_OF_CATEGORIES = 9


@dataclass(frozen=True)
class _Halves:
    name: str
    predictors: BinnedPredictors
    folds: IntArray
    ranked: FloatArray
    parts: IntArray
    """Each part's start and end among the ranked values, lower half (0 if it is not cut; the upper half follows it),
    and its trees' start, end and depth."""
    offsets: FloatArray
    trees: tuple[IntArray, IntArray, FloatArray]

    def draw(self, draft: Draft, rng: np.random.Generator) -> FloatArray:
        codes, uniforms = self.predictors.codes(self.name, draft), rng.random(len(draft))
        return self.ranked[_descend(codes, self.folds[draft.rows], uniforms, self.parts, self.offsets, *self.trees)]


def fit_boosted(task: Task, rng: np.random.Generator, progress: Progress) -> dict[str, Model]:
    predictors = BinnedPredictors(task)
    folds = rng.permutation(len(task.records)) % FOLDS
    models: dict[str, Model] = {}
    for turn, name in enumerate(task.predictors):
        rows, values = task.observed(name)
        shuffled = rng.permutation(len(rows))
        rows, values = rows[shuffled], values[shuffled]
        nominal = task.records.variable(name).type == "category"
        step = part(progress, turn / len(task.predictors), (turn + 1) / len(task.predictors))
        ranked, parts, fits = _halve(predictors.of(name).take(rows), values, folds[rows], nominal, step)
        trees = (
            np.concatenate([fit.columns for fit in fits]),
            np.concatenate([fit.cuts for fit in fits]),
            np.concatenate([fit.steps for fit in fits]),
        )
        models[name] = _Halves(name, predictors, folds, ranked, parts, np.array([fit.offsets for fit in fits]), trees)
    return models


def _halve(
    predictors: Binned, values: FloatArray, folds: IntArray, nominal: bool, progress: Progress
) -> tuple[FloatArray, IntArray, list[Boosted]]:
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    # A category's levels are ranked by size, which does not depend on how they are spelled or listed.
    keys = np.argsort(np.argsort(-counts, kind="stable"))[level] if nominal else level
    order = np.argsort(keys, kind="stable")
    breaks = np.flatnonzero(np.diff(keys[order])) + 1
    most = HALVINGS_OF_CATEGORIES if nominal else HALVINGS_OF_NUMBERS
    queue = [(0, len(values), 0)]
    parts, fits, trees = [], [], 0
    for start, end, halvings in queue:
        inside = breaks[np.searchsorted(breaks, start, side="right") : np.searchsorted(breaks, end)]
        rows, middle, lower = order[:0], start, 0
        if len(inside) and halvings < most:
            rows, middle, lower = (
                np.sort(order[start:end]),
                inside[np.abs(2 * inside - start - end).argmin()],
                len(queue),
            )
            queue += [(start, middle, halvings + 1), (middle, end, halvings + 1)]
        fits.append(boost(predictors.take(rows), keys[rows] >= keys[order[middle]], folds[rows]))
        parts.append((start, end, lower, trees, trees := trees + len(fits[-1].steps), fits[-1].depth))
        progress(min(halvings / most, 1))
    return values[order], np.array(parts, dtype=np.int64), fits


@njit(cache=True)
def _descend(
    codes: Codes,
    folds: IntArray,
    uniforms: FloatArray,
    parts: IntArray,
    offsets: FloatArray,
    columns: IntArray,
    cuts: IntArray,
    steps: FloatArray,
) -> IntArray:
    """The inverse of each record's distribution function, at its uniform number."""
    ranks = np.zeros(len(codes), np.int64)
    for row in range(len(codes)):
        at, fold, uniform = 0, folds[row], uniforms[row]
        while parts[at, 2]:
            score = offsets[at, fold]
            for tree in range(parts[at, 3], parts[at, 4]):
                score += steps[tree, fold, leaf_of(codes, row, parts[at, 5], columns, cuts, tree, fold)]
            below = min(max(1 / (1 + np.exp(score)), 1e-12), 1 - 1e-12)
            if uniform < below:
                at, uniform = parts[at, 2], uniform / below
            else:
                at, uniform = parts[at, 2] + 1, (uniform - below) / (1 - below)
        ranks[row] = min(parts[at, 0] + int(uniform * (parts[at, 1] - parts[at, 0])), parts[at, 1] - 1)
    return ranks
