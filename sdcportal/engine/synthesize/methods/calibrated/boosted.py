"""The models behind `calibrated`: a variable's whole distribution, by halving it again and again.

The sorted values are cut near their middle, and each part is cut likewise. Cross-fitted boosting gives a record's
chance of falling above each cut. So numbers, ordered answers and categories are all modelled alike, with no assumption
about their shape (nested dichotomies; Frank and Kramer 2004).
"""

from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray, Progress, in_steps, part, rank_by_size
from sdcportal.engine.fitting.binning import Binned
from sdcportal.engine.fitting.boosting import FOLDS, MAX_ROWS, BoostedTrees, boost
from sdcportal.engine.records.records import DraftRows
from sdcportal.engine.synthesize.task import BinnedPredictors, ConditionalModel, SynthesisTask

MAX_NUMBER_DEPTH = 6
MAX_CATEGORY_DEPTH = 9
MIN_ROWS = 30
MAX_UNHURRIED = 20
"""Of more variables, only the quasi-identifiers are boosted in small steps. Large ones take half the time."""
MIN_NUMBER_DEPTH, MIN_GAIN = 2, 1.0
"""Below that depth, a range of numbers whose halves cannot be told apart by this many nats is cut no further."""


@dataclass(frozen=True)
class _Dichotomy:
    """A range of the ranked values. If it is cut, `upper` gives the chance of falling in the second of its halves."""

    start: int
    end: int
    upper: BoostedTrees | None = None
    halves: tuple["_Dichotomy", ...] = ()


@dataclass(frozen=True)
class _NestedDichotomies:
    name: str
    predictors: BinnedPredictors
    folds: IntArray
    ranked: FloatArray
    places: IntArray
    """Where each record's own value stands among the ranked ones, or -1."""
    root: _Dichotomy

    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        return self.draw_several(draft, rng, 1)[:, 0]

    def draw_several(self, draft: DraftRows, rng: np.random.Generator, times: int) -> FloatArray:
        (codes, positions), folds = self.predictors.all_codes(self.name, draft), self.folds[draft.rows]
        positions, folds, own = (each.repeat(times) for each in (positions, folds, self.places[draft.rows]))
        starts, ends = np.empty((2, len(own)), dtype=np.int64)
        waiting = [(self.root, np.arange(len(own)))]
        while waiting:
            node, members = waiting.pop()
            if node.upper is None:
                starts[members], ends[members] = node.start, node.end
            elif len(members):
                chances = node.upper.probabilities(codes, positions.take(members), folds.take(members))
                above = rng.random(len(members)) < chances
                waiting += zip(node.halves, (members.compress(~above), members.compress(above)), strict=True)
        # No record is its own donor.
        among = (starts <= own) & (own < ends) & (ends - starts > 1)
        donors = rng.integers(starts, ends - among)
        return self.ranked[donors + (among & (donors >= own))].reshape(-1, times)


def fit_boosted(task: SynthesisTask, rng: np.random.Generator, progress: Progress) -> dict[str, ConditionalModel]:
    # People in one cluster are alike, so a record's stratum and PSU would point to its true values. Calibration
    # restores as much of the clustering as variances need.
    clusters = (task.plan.design.strata, task.plan.design.psu)
    known = {name: tuple(other for other in names if other not in clusters) for name, names in task.predictors.items()}
    predictors = BinnedPredictors(replace(task, predictors=known))
    folds = task.records.people.random_folds(len(task.records), FOLDS, rng).astype(np.uint8)
    models: dict[str, ConditionalModel] = {}
    for name, step in in_steps(task.predictors, progress):
        rows, values = task.donors(name)
        shuffled = rng.permutation(len(rows))
        rows, values = rows[shuffled], values[shuffled]
        ranks: IntArray
        _, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
        if nominal := task.records.variable(name).type == "category":
            # Levels have no order of their own, so they are ranked by size.
            ranks = rank_by_size(counts)[ranks]
        hurried = len(task.predictors) > MAX_UNHURRIED and task.records.variable(name).role != "quasi"
        below = np.append(0, np.bincount(ranks).cumsum())
        halving = _Halving(predictors.of(name), predictors.columns(name), folds, below, nominal, 1 + hurried)
        root = halving.fit(rows, ranks, 0, len(counts), 0, step)
        order, places = np.argsort(ranks, kind="stable"), np.full(len(task.records), -1, dtype=np.int32)
        places[rows[order]] = np.arange(len(rows))
        models[name] = _NestedDichotomies(name, predictors, folds, values[order], places, root)
    return models


@dataclass(frozen=True)
class _Halving:
    """Fits one variable's dichotomies. Its donors are in random order."""

    predictors: Binned
    """For all records."""
    columns: IntArray
    """Where each predictor will stand in the codes that are drawn from."""
    folds: IntArray
    below: IntArray
    """How many donors lie below each rank, and last how many there are."""
    nominal: bool
    haste: int

    def fit(self, rows: IntArray, ranks: IntArray, low: int, high: int, depth: int, progress: Progress) -> _Dichotomy:
        """`rows` and `ranks` are of the donors whose rank is from `low` to below `high`."""
        whole = _Dichotomy(int(self.below[low]), int(self.below[high]))
        max_depth = MAX_CATEGORY_DEPTH if self.nominal else MAX_NUMBER_DEPTH
        if high - low == 1 or depth == max_depth or len(rows) < MIN_ROWS:
            return whole
        middle = low + 1 + int(np.abs(2 * self.below[low + 1 : high] - whole.start - whole.end).argmin())
        above, fitted = ranks >= middle, rows[:MAX_ROWS]
        upper = boost(self.predictors.take(fitted), above, self.folds[fitted], self.haste)
        progress(0.2)
        if not self.nominal and depth >= MIN_NUMBER_DEPTH and upper.gain < MIN_GAIN:
            return whole
        halves = (
            self.fit(rows.compress(~above), ranks.compress(~above), low, middle, depth + 1, part(progress, 0.2, 0.6)),
            self.fit(rows.compress(above), ranks.compress(above), middle, high, depth + 1, part(progress, 0.6, 1)),
        )
        columns = self.columns.astype(upper.columns.dtype)[upper.columns]
        return replace(whole, upper=replace(upper, columns=columns), halves=halves)
