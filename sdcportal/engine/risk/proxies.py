"""Proxies: released columns that follow a key so closely that an intruder would match on them in its place.

Unlike a giveaway, a proxy need not be exactly right. A tax of roughly a fifth of the income finds the record.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdcportal.engine.core import (
    BoolArray,
    FloatArray,
    IntArray,
    Progress,
    group_sizes,
    in_steps,
    no_progress,
    renumbered,
)
from sdcportal.engine.evidence.risk import Proxy
from sdcportal.engine.records.groupings import grouping
from sdcportal.engine.records.records import Comparison, Records, content_order, systematic_sample
from sdcportal.engine.risk.giveaways import Predictor, predictors_in
from sdcportal.engine.risk.keys import MATCHING_BANDS, NO_KEYS, Key
from sdcportal.engine.risk.strategies import agree

MIN_EXPLAINED = 0.7
_MIN_SCORE = 0.05
_MIN_RECORDS = 20
_MAX_SCREENED = 4000
_MAX_BINS = 32


@dataclass(frozen=True)
class _SortedColumn:
    """Every key is tried with every predictor, so each is sorted only once."""

    values: FloatArray
    cells: IntArray
    """Numbered in the values' order, perhaps with gaps."""

    @classmethod
    def of(cls, values: FloatArray) -> "_SortedColumn":
        return cls(values, np.unique(values, return_inverse=True)[1])

    def take(self, rows: BoolArray) -> "_SortedColumn":
        return self if rows.all() else _SortedColumn(self.values[rows], self.cells[rows])

    @cached_property
    def sizes(self) -> IntArray:
        return group_sizes(self.cells)

    @cached_property
    def ranks(self) -> FloatArray:
        """Centred on 0. Ties share their mean rank."""
        counts = np.bincount(self.cells)
        return (np.cumsum(counts) - (counts + len(self.cells)) / 2)[self.cells]

    def cell_means(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.cells, values)[self.cells] / self.sizes


@dataclass(frozen=True)
class _Prediction:
    explained: float
    """The share of the key's variation that the predictor explains, beyond chance."""
    on_one_scale: Callable[[], tuple[FloatArray, FloatArray]]
    """The key and its prediction, which is NaN where a record is alone in its cell, and so would predict itself."""
    variety: float = 1.0
    """The chance that two records differ on that scale."""


_Method = Callable[[_SortedColumn, _SortedColumn], _Prediction]
"""Takes the key and a predictor, for the records that have both."""


def find_proxies(
    comparison: Comparison, keys: Collection[str], withheld: Records = NO_KEYS, progress: Progress = no_progress
) -> dict[str, tuple[Proxy, Key]]:
    """The best proxy, if any, of each key that is synthesised, coarsened or withheld. It is chosen on a sample."""
    codebook = comparison.files[0].codebook
    changed = [name for name in codebook.released if name in comparison.synthesized or codebook[name].coarsening]
    sources = dict.fromkeys(changed, comparison.original) | dict.fromkeys(withheld.columns, withheld)
    sources = {name: sources[name] for name in sorted(keys) if name in sources}
    sample = systematic_sample(content_order(comparison.original), _MAX_SCREENED)
    predictors, found = list(predictors_in(comparison, codebook.released, sample)) if sources else [], {}
    columns = [_SortedColumn(predictor.values, predictor.cells) for predictor in predictors]
    for (name, records), _ in in_steps(sources.items(), progress):
        hidden = comparison.synthesized if name in comparison.synthesized else (name,)
        truth, numeric = _SortedColumn.of(records[name][sample]), not records.variable(name).categorical
        tried, scores = [], []
        for predictor, column in zip(predictors, columns, strict=True):
            both = ~np.isnan(truth.values + column.values)
            if predictor.column not in hidden and np.count_nonzero(both) >= _MIN_RECORDS:
                pair = truth.take(both), column.take(both)
                for method in _methods(numeric, predictor):
                    tried.append((predictor, method))
                    scores.append(_score(method(*pair), len(sample)))
        if max(scores, default=0) >= _MIN_SCORE:
            predictor, method = tried[int(np.argmax(scores))]
            views = predictors_in(comparison, [predictor.column], np.arange(len(records)))
            whole = next(view for view in views if agree(view.values[sample], predictor.values).all())
            proxy = Proxy(key=name, column=predictor.column, through=predictor.through)
            found[name] = proxy, _as_key(records, name, method, whole.values)
    return found


def _methods(numeric: bool, predictor: Predictor) -> Iterator[_Method]:
    yield from (_by_mean,) if numeric else (_by_mode, _by_mode_of_predictor)
    if predictor.ordered:
        yield _by_rank if numeric else _by_mode_in_bins


def _score(prediction: _Prediction, records: int) -> float:
    if prediction.explained < MIN_EXPLAINED:
        return 0.0
    covered = np.count_nonzero(~np.isnan(prediction.on_one_scale()[1]))
    return round(prediction.explained * prediction.variety * covered / records, 9) if covered >= _MIN_RECORDS else 0.0


def _as_key(records: Records, name: str, method: _Method, predictor: FloatArray) -> Key:
    """A record without the predictor is blank, and so is never found."""
    both = ~np.isnan(records[name]) & ~np.isnan(predictor)
    known = method(_SortedColumn.of(records[name][both]), _SortedColumn.of(predictor[both])).on_one_scale()
    target, predicted = np.full(len(predictor), known[0].min()), np.full(len(predictor), np.nan)
    target[both], predicted[both] = known
    bands = None if records.variable(name).categorical else grouping(records, name, bands=MATCHING_BANDS)
    return Key(name, [target], [predicted], True, bands)


def _by_rank(truth: _SortedColumn, predictor: _SortedColumn) -> _Prediction:
    """Predict the key by matching ranks, in the direction of Spearman's correlation."""
    first, second = truth.ranks, predictor.ranks
    correlation = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1)

    def predict() -> tuple[FloatArray, FloatArray]:
        predicted = np.empty(len(first))
        predicted[np.argsort(second * correlation)] = np.sort(truth.values)
        return truth.values, predictor.cell_means(predicted)

    return _Prediction(float(correlation) ** 2, predict)


def _by_mean(truth: _SortedColumn, predictor: _SortedColumn) -> _Prediction:
    """Predict the key by its mean within each predictor value. The fit is leave-one-out, on ranks."""
    ranks, sizes = truth.ranks, predictor.sizes
    shared = sizes > 1
    errors = ((ranks - predictor.cell_means(ranks)) * sizes)[shared] / (sizes[shared] - 1)
    spread = ranks[shared].var() if shared.any() else 0
    explained = 1 - np.mean(errors**2) / spread if spread else 0.0
    return _Prediction(explained, lambda: (truth.values, np.where(shared, predictor.cell_means(truth.values), np.nan)))


def _by_mode(truth: _SortedColumn, predictor: _SortedColumn) -> _Prediction:
    """Predict the key by its mode within each predictor value (Goodman and Kruskal's tau, over pairs)."""
    cells, sizes = predictor.cells, predictor.sizes
    alike, shared = group_sizes(renumbered(cells, truth.cells)), sizes > 1

    def predict() -> tuple[FloatArray, FloatArray]:
        most, commonest = np.zeros(cells.max() + 1, dtype=np.int64), np.full(cells.max() + 1, np.inf)
        np.maximum.at(most, cells, alike)
        np.minimum.at(commonest, cells, np.where(alike == most[cells], truth.values, np.inf))
        return truth.values, np.where(shared, commonest[cells], np.nan)

    if not shared.any():
        return _Prediction(0.0, predict)
    variety = 1 - np.mean(truth.take(shared).sizes - 1) / (shared.sum() - 1)
    within = 1 - np.mean((alike[shared] - 1) / (sizes[shared] - 1))
    return _Prediction(1 - within / variety if variety else 0.0, predict, variety)


def _by_mode_of_predictor(truth: _SortedColumn, predictor: _SortedColumn) -> _Prediction:
    """For a predictor that is coarser than the key, as a county is beside a ZIP code."""
    back = _by_mode(predictor, truth)

    def predict() -> tuple[FloatArray, FloatArray]:
        modes = back.on_one_scale()[1]
        return np.nan_to_num(modes), predictor.values + 0 * modes

    return _Prediction(back.explained, predict, back.variety)


def _by_mode_in_bins(truth: _SortedColumn, predictor: _SortedColumn) -> _Prediction:
    bins = np.floor(predictor.ranks / len(predictor.cells) * min(_MAX_BINS, len(predictor.cells) // 5))
    return _by_mode(truth, _SortedColumn(bins, (bins - bins.min()).astype(np.int64)))
