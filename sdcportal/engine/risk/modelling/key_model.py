"""Each record's chances over one key's values, learnt from the released copies alone.

Ridge regressions reduce the kept columns to a few scores. A multinomial logit turns those into chances, and boosting
adds what they missed. Curves for a number and the limits that other columns set are pooled with that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.fitting.binning import Binned, Codes, bin_columns
from sdcportal.engine.fitting.class_boosting import boost_classes
from sdcportal.engine.fitting.logit import fit_logit
from sdcportal.engine.risk.modelling.features import TREE_BINS, Features
from sdcportal.engine.risk.modelling.scale import Scale

MAX_LABELS = 12_000
"""Pairs of a record and a copy to learn from. A long file gives one for each training record."""
MAX_TESTED_LABELS, MAX_CHAINED_LABELS = 3000, 6000
FOLDS = 4
# Values count as ruled out where the margin would have put this many answers, and no copy has any.
MIN_ABSENT = 12
# The share of every record's chances that follows the margin, so that no one key can veto a record.
DOUBT = 0.002
# Fitting these weights to the copies finds fewer people, as it also fits the synthesiser's own errors.
CLOSED_LOG_ODDS = -3.0
CLASSES_WEIGHT, NORMAL_WEIGHT, STUDENT_WEIGHT = 0.45, 0.33, 0.27


@dataclass(frozen=True)
class FeatureRows:
    """Some records, as every key's model takes them."""

    features: Features
    rows: IntArray
    _parts: dict[bytes, "FeatureRows"] = field(default_factory=dict)

    def only(self, wanted: BoolArray) -> "FeatureRows":
        """The keys' models usually lack the same records, and so share the work on them."""
        if wanted.all():
            return self
        return self._parts.setdefault(wanted.tobytes(), FeatureRows(self.features, self.rows[wanted]))

    @cached_property
    def x(self) -> FloatArray:
        return self.features.matrix(self.rows)

    @cached_property
    def codes(self) -> Codes:
        return self.features.codes(self.rows)


class KeyModel:
    def __init__(self, features: Features, scale: Scale, copies: Sequence[FloatArray], remembers: bool) -> None:
        """If it `remembers`, each record's chances are worked out once for all the intruders and their searches."""
        self.scale, self.copies = scale, copies
        self._known = np.full((len(copies[0]), len(scale.margin)), np.nan, dtype=np.float32) if remembers else None
        values = np.stack([scale(copy[features.training]) for copy in copies])
        self.regression = features.regress(scale.responses[values])
        self._closed = _closed_values(features.binned, values, scale)
        count, records = values.shape
        turn, record = np.divmod(np.arange(min(values.size, max(MAX_LABELS, records))), records)
        record, turn = (each[np.argsort(record, kind="stable")] for each in (record, turn))
        copy, held_out = (record + turn) % count, record % FOLDS == 0
        labels, scores, binned = (
            values[copy, record],
            self.regression.held_out[copy, record],
            features.binned.take(record),
        )

        self.labels, self._scores, self._codes = labels, scores, binned.codes
        self._spread = scores.std(axis=0) + np.float32(1e-3)
        self._seen, classes = np.unique(scale.classes[labels], return_inverse=True)
        self._logit = fit_logit(self._design(scores), classes, np.ones(len(labels))) if len(self._seen) > 1 else None
        self._score_bins = bin_columns(list(scores.T[:4]), [False] * len(scores.T[:4]), TREE_BINS)
        predictors = Binned(
            self._with_scores(binned.codes, scores),
            binned.binnings + self._score_bins.binnings,
            np.append(binned.nominal, self._score_bins.nominal),
        )
        self._trees = boost_classes(predictors, scale.classes[labels], self._linear(scores), held_out)

        tested = np.flatnonzero(held_out)[:MAX_TESTED_LABELS]
        if scale.amounts is not None:
            errors = (scale.responses[labels, :2] - scores[:, :2])[labels < len(scale.amounts)]
            self.errors = np.sqrt(np.mean(errors**2, axis=0)) + np.float32(1e-3)
            """Of the predicted normal score and standardised amount."""
            self._typical = np.log(np.exp(self._curves(scores[tested])).mean(axis=1, keepdims=True) + np.float32(1e-9))
        right = self._chances(scores[tested], binned.codes[tested])[np.arange(len(tested)), labels[tested]]
        self.own_weight = _own_weight(right, values[:, record[tested]], copy[tested])

        information = max(float(np.mean(np.log(right / scale.margin[labels[tested]]))), 0.0)
        by_trees = self._trees.gains[: len(features.sources)]
        linear = features.by_source(self.regression.explained)
        linear /= linear.sum() or 1
        self.gains = by_trees + linear * max(information - by_trees.sum(), 0)
        """For each of the features' sources, what it tells of the key, in nats."""

    def scores(self, batch: FeatureRows) -> FloatArray:
        return batch.x @ self.regression.coefficients

    def from_columns(self, batch: FeatureRows) -> FloatArray:
        """The chances, as (records, values), that the kept columns alone give."""
        if self._known is None:
            return self._chances(self.scores(batch), batch.codes)
        if (unknown := np.isnan(self._known[batch.rows, 0])).any():
            new = batch.only(unknown)
            self._known[new.rows] = self._chances(self.scores(new), new.codes)
        return self._known[batch.rows]

    @cached_property
    def held_out_chances(self) -> FloatArray:
        """For the first of `labels`, from regressions that did not see them."""
        return self._chances(self._scores[:MAX_CHAINED_LABELS], self._codes[:MAX_CHAINED_LABELS])

    def with_copies(self, chances: FloatArray, rows: IntArray) -> FloatArray:
        chances = chances * np.float32(1 - self.own_weight)
        for copy in self.copies:
            chances[np.arange(len(rows)), self.scale(copy[rows])] += self.own_weight / len(self.copies)
        return chances

    def _design(self, scores: FloatArray) -> FloatArray:
        return np.vstack([np.ones(len(scores)), (scores / self._spread).T], dtype=np.float32)

    def _linear(self, scores: FloatArray) -> FloatArray:
        chances = np.zeros((len(scores), self.scale.in_class.shape[1]), dtype=np.float32)
        chances[:, self._seen] = self._logit.probabilities(self._design(scores)).T if self._logit else 1
        return np.log(chances + np.float32(1e-5))

    def _with_scores(self, codes: Codes, scores: FloatArray) -> Codes:
        pairs = zip(self._score_bins.binnings, scores.T, strict=False)
        return np.column_stack([codes, *(binning(score) for binning, score in pairs)])

    def _curves(self, scores: FloatArray) -> FloatArray:
        """Log densities about the predictions: normal on the scale of ranks, and Student's t on that of amounts."""
        positions = self.scale.responses[:, :2].T
        width = np.pad(np.gradient(positions[:, :-1], axis=1), ((0, 0), (0, 1)))
        spread = self.errors[:, None] ** 2 + width**2 / 8
        squares = (positions[:, None] - scores.T[:2, :, None]) ** 2 / spread[:, None]
        squares[:, :, -1] = 0
        return np.stack([-np.minimum(squares[0], 40) / 2, -2.5 * np.log1p(squares[1] / 2)])

    def _chances(self, scores: FloatArray, codes: Codes) -> FloatArray:
        """A logarithmic opinion pool (Genest and Zidek 1986) of each model's ratio to the margin."""
        scale, margin = self.scale, self.scale.margin.astype(np.float32)
        boosted = log_softmax(self._trees.improve(self._linear(scores), self._with_scores(codes, scores)), axis=1)
        ratios = (boosted - np.log(margin @ scale.in_class))[:, scale.classes]
        if scale.amounts is not None:
            # The curves know nothing of who has an answer.
            blank = ratios[:, -1:] - np.log(np.exp(ratios[:, :-1]) @ margin[:-1] / margin[:-1].sum())[:, None]
            normal, student = self._curves(scores) - self._typical
            ratios = CLASSES_WEIGHT * ratios + NORMAL_WEIGHT * normal + STUDENT_WEIGHT * student
            ratios[:, -1:] = blank + np.log(np.exp(ratios[:, :-1]) @ margin[:-1] / margin[:-1].sum())[:, None]
        closed = np.zeros(ratios.shape, dtype=bool)
        for column, table in self._closed.items():
            closed |= table[codes[:, column]]
        ratios[closed] += CLOSED_LOG_ODDS
        return (1 - DOUBT) * softmax(ratios + np.log(margin), axis=1) + DOUBT * margin


def _closed_values(binned: Binned, values: IntArray, scale: Scale) -> dict[int, BoolArray]:
    """For each column that confines the key, as a skip or a rule does, the values that each of its bins rules out."""
    found, size = {}, len(scale.margin)
    for column, bins in enumerate(binned.sizes.tolist()):
        cells = binned.codes[:, column].astype(np.int64) * size + values
        counts = np.bincount(cells.ravel(), minlength=bins * size).reshape(bins, size)
        # Copies of one record are not independent evidence.
        expected = counts.sum(axis=1, keepdims=True) * scale.margin / np.sqrt(len(values))
        closed = (counts == 0) & (expected >= MIN_ABSENT)
        if scale.amounts is not None:
            below = counts[:, :-1].cumsum(axis=1)
            for tail in (below == 0, below - counts[:, :-1] == below[:, -1:]):
                closed[:, :-1] |= tail & ((expected[:, :-1] * tail).sum(axis=1, keepdims=True) >= MIN_ABSENT)
        if closed.any():
            found[column] = closed
    return found


def _own_weight(by_model: FloatArray, values: IntArray, copy: IntArray) -> float:
    """The weight of a record's other copies beside the model, which best predicts the copy that is left out."""
    if len(values) == 1:
        return 0.0
    votes = ((values == values[copy, np.arange(len(copy))]).sum(axis=0) - 1) / (len(values) - 1)
    weights = np.linspace(0, 0.98, 25)[:, None]
    return float(weights[np.log((1 - weights) * by_model + weights * votes).sum(axis=1).argmax(), 0])
