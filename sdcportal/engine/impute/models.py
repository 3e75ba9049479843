"""One function for each model: fit it with posterior weights, and return a way to draw values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, rank_by_size
from sdcportal.engine.fitting.binning import bin_columns
from sdcportal.engine.fitting.cart import fit_tree
from sdcportal.engine.fitting.logit import MAX_CLASSES, TOLERANCE, LogitFit, draw_classes, fit_logit
from sdcportal.engine.fitting.predictors import MIN_LEVEL_ROWS
from sdcportal.engine.fitting.ridge import PredictiveMeanMatcher, fit_ridge, posterior_weights
from sdcportal.engine.fitting.submatrix import Submatrix
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.recipe import ImputationModel
from sdcportal.engine.records.consistency import rounded

MIN_LEAF = 5
PROVISIONAL_TOLERANCE = 0.04
"""A fifth of a standard error. Draws that a later sweep replaces pass only a small part of that on."""


class _LevelClasses(NamedTuple):
    levels: FloatArray
    rare: BoolArray
    """The levels that share the last class."""
    of_record: IntArray

    @classmethod
    def of(cls, values: FloatArray, ordered: bool) -> "_LevelClasses":
        levels, y = _numbered(values)
        counts = np.bincount(y)
        rare = (counts < MIN_LEVEL_ROWS) | (rank_by_size(counts) >= MAX_CLASSES)
        rare &= not ordered and len(levels) > 2
        classes = np.where(rare, (~rare).sum(), (~rare).cumsum() - 1)
        return cls(levels, rare, classes.astype(np.min_scalar_type(len(levels)))[y])


@dataclass
class WarmStart:
    """Kept from sweep to sweep, so that a fit starts near its answer."""

    logit: LogitFit | None = None
    classes: _LevelClasses | None = None


@dataclass(frozen=True)
class ImputationTask:
    variable: Variable
    x: Submatrix
    y: FloatArray
    new_x: FloatArray
    """The predictors of the records that need a value."""
    last: WarmStart
    bends: bool = False
    by_ranks: bool = False
    provisional: bool = False


Draw = Callable[[IntArray, int], FloatArray]
"""Values for some of the records in `new_x`. The second argument widens the donor pool after a violation."""


def sampler(model: ImputationModel, task: ImputationTask, rng: np.random.Generator) -> Draw:
    if task.y.min() == task.y.max():
        return lambda positions, widen: np.full(len(positions), task.y[0])
    return _MODELS[model](task, rng)


def _matching(task: ImputationTask, rng: np.random.Generator) -> Draw:
    if task.by_ranks:
        values, places, counts = np.unique(task.y, return_inverse=True, return_counts=True)
        scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())
        draw = _matching(replace(task, y=scores[places], by_ranks=False), rng)
        return lambda positions, widen: values[scores.searchsorted(draw(positions, widen))]
    matcher = PredictiveMeanMatcher(task.x.values, task.y, posterior_weights(len(task.y), rng), task.bends)
    predictions = matcher.predict(task.new_x)
    return lambda positions, widen: matcher.draw(predictions[positions], rng, widen)


def _linear(task: ImputationTask, rng: np.random.Generator) -> Draw:
    """Normal errors. Unlike matching, this can reach beyond the observed range."""
    x, y, weights = task.x.values, task.y, posterior_weights(len(task.y), rng)
    residuals = y - fit_ridge(x, y, np.ones(len(y))) @ x
    sigma = np.sqrt(residuals @ residuals / rng.chisquare(max(len(y) - len(x), 2)))
    means = fit_ridge(x, y, weights) @ task.new_x
    return lambda positions, widen: rounded(rng.normal(means[positions], sigma), task.variable)


def _two_part(task: ImputationTask, rng: np.random.Generator) -> Draw:
    """Whether the value is zero by logit, and if not its amount by matching."""
    nonzero = task.y != 0
    is_nonzero = sampler("logit", replace(task, y=nonzero.astype(float)), rng)
    amount = sampler("matching", replace(task, x=replace(task.x, rows=task.x.rows[nonzero]), y=task.y[nonzero]), rng)
    return lambda positions, widen: np.where(is_nonzero(positions, widen), amount(positions, widen), 0.0)


def _logit(task: ImputationTask, rng: np.random.Generator, ordered: bool) -> Draw:
    """Binary, multinomial or ordinal logit. Rare unordered levels share one class, and are drawn in proportion."""
    task.last.classes = task.last.classes or _LevelClasses.of(task.y, ordered)
    levels, rare, classes = task.last.classes
    weights = posterior_weights(len(classes), rng)
    probabilities: FloatArray = np.ones((1, task.new_x.shape[1]))
    if (~rare).sum() + rare.any() > 1:
        tolerance = PROVISIONAL_TOLERANCE if task.provisional else TOLERANCE
        task.last.logit = fit_logit(task.x, classes, weights, ordered, task.last.logit, tolerance)
        probabilities = task.last.logit.probabilities(task.new_x)
    rare_weights = np.bincount(levels.searchsorted(task.y), weights)[rare] if rare.any() else np.empty(0)

    def draw(positions: IntArray, widen: int) -> FloatArray:
        values = np.append(levels[~rare], np.nan)[draw_classes(probabilities[:, positions], rng)]
        if (shared := np.isnan(values)).any():
            values[shared] = rng.choice(levels[rare], shared.sum(), p=rare_weights / rare_weights.sum())
        return values

    return draw


def _numbered(y: FloatArray) -> tuple[FloatArray, IntArray]:
    """The distinct values, and each record's place among them. Codes need no sorting."""
    codes = y.astype(np.intp)
    if not (0 <= codes.min() <= codes.max() < len(y) and (codes == y).all()):
        return np.unique(y, return_inverse=True)
    present = np.bincount(codes) > 0
    return np.flatnonzero(present).astype(float), (present.cumsum() - 1)[codes]


def _cart(task: ImputationTask, rng: np.random.Generator) -> Draw:
    """A donor from the record's leaf, by the Bayesian bootstrap (Burgette and Reiter 2010)."""
    known = len(task.y)
    binned = bin_columns(list(np.hstack([task.x.values, task.new_x])), [False] * len(task.new_x))
    tree = fit_tree(binned.take(np.arange(known)), task.y, task.variable.categorical, MIN_LEAF)
    leaves = tree.leaves(binned.codes[known:])
    return lambda positions, widen: task.y[tree.donors(leaves[positions], rng)]


_MODELS: dict[ImputationModel, Callable[[ImputationTask, np.random.Generator], Draw]] = {
    "matching": _matching,
    "two_part": _two_part,
    "linear": _linear,
    "logit": partial(_logit, ordered=False),
    "ordinal": partial(_logit, ordered=True),
    "cart": _cart,
}
