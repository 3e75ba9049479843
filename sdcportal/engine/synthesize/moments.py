"""The sums that a calibrated file is made to match, for the analyses that nobody declared.

A regression's estimates are fixed by sums of products of its variables. Each moment here is the sum of a feature of the
drawn variables times a feature of the kept ones. Both lists are ranked by need and made orthonormal in that order, so
each moment adds something new and has a sampling variance near 1.

Every moment holds a trace of every record's true values. Matching M of them on n records raises the odds of drawing
a record's true values by a factor of about exp(M / n), so their number is capped.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.arrays import BoolArray, FloatArray
from sdcportal.engine.inference.survey import weights_of
from sdcportal.engine.records.draft import Draft
from sdcportal.engine.records.records import Records
from sdcportal.engine.synthesize.features import (
    MIN_LEVEL_ROWS,
    Factor,
    Feature,
    factors_of,
    feature_matrix,
    singles_and_pairs,
)

MAX_MOMENTS = 6000
MAX_DRAWN_FEATURES = 160
MAX_KEPT_FEATURES = 600
PAIRED_FACTORS = 40
DRAWN_PAIR_NEED = 0.5
KEPT_PAIR_NEED = 0.2
MARGIN_NEED = 10.0
UNWEIGHTED_NEED = 0.3
# A kept variable counts for less if it has nothing to do with the drawn ones, down to this share.
UNRELATED_NEED = 0.5
STRONG_CORRELATION = 0.2
SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Side:
    features: tuple[Feature, ...]
    basis: FloatArray
    """Turns the features into orthonormal ones."""
    weights: FloatArray

    def __call__(self, draft: Draft) -> FloatArray:
        """As (records, features)."""
        return _weighted(feature_matrix(self.features, draft), self.features, self.weights[draft.rows]).T @ self.basis


@dataclass(frozen=True)
class Moments:
    drawn: Side
    kept: Side
    matched: BoolArray
    """Which drawn feature is paired with which kept one."""


def choose_moments(
    records: Records,
    drawn: Sequence[str],
    kept: Sequence[str],
    declared: Collection[str],
    at_most: int,
    rng: np.random.Generator,
) -> Moments:
    """The margins, and the most needed of the other moments, up to `at_most`. `declared` variables count for more."""
    sample = Draft(records, np.sort(rng.permutation(len(records))[:SAMPLE_ROWS]))
    at_most = min(at_most, MAX_MOMENTS)
    drawn_factors, kept_factors = (
        [factor for name in sorted(names) for factor in factors_of(sample[name], records.variable(name))]
        for names in (drawn, kept)
    )
    kept_factors = _by_relevance(kept_factors, drawn_factors, sample, declared)
    weights = weights_of(records)
    drawn_features = singles_and_pairs(drawn_factors, PAIRED_FACTORS, DRAWN_PAIR_NEED)
    kept_features = [Feature((), MARGIN_NEED), *singles_and_pairs(kept_factors, PAIRED_FACTORS, KEPT_PAIR_NEED)]
    if weights.min() < weights.max():
        plain = [replace(each, need=each.need * UNWEIGHTED_NEED) for each in kept_features if len(each.factors) < 2]
        kept_features = [*(replace(feature, weighted=True) for feature in kept_features), *plain]
    weights = weights / np.sqrt(np.mean(weights**2))
    rows, row_values = _side(drawn_features, MAX_DRAWN_FEATURES, sample, weights, centred=True)
    columns, column_values = _side(kept_features, min(at_most + 1, MAX_KEPT_FEATURES), sample, weights, centred=False)
    need = np.outer([row.need for row in rows.features[1:]], [column.need for column in columns.features])
    need *= _effective_records(row_values[1:], column_values) * len(records) / len(sample) >= MIN_LEVEL_ROWS
    matched = np.zeros(need.shape, dtype=bool)
    matched.flat[np.argsort(-need, axis=None, kind="stable")[:at_most]] = True
    matched[:, 0] |= np.array([len(row.factors) == 1 and row.need >= 0.5 for row in rows.features[1:]], dtype=bool)
    matched &= need > 0
    height, width = (int(used.max(initial=0)) + 1 for used in np.nonzero(matched))
    return Moments(
        Side(rows.features[: height + 1], rows.basis[: height + 1, 1 : height + 1], weights),
        Side(columns.features[:width], columns.basis[:width, :width], weights),
        matched[:height, :width],
    )


def _by_relevance(kept: list[Factor], drawn: list[Factor], sample: Draft, declared: Collection[str]) -> list[Factor]:
    """A correlation that chance could give is ignored: to pick moments by their noise would hand that noise back."""
    drawn_values, kept_values = (feature_matrix(singles_and_pairs(side, 0, 0), sample) for side in (drawn, kept))
    correlations = np.abs(kept_values @ drawn_values.T).max(axis=1, initial=0) / len(sample)
    by_chance = np.sqrt(2 * np.log(1 + len(kept) * len(drawn)) / len(sample))
    relevance = dict.fromkeys(declared, 1.0)
    for factor, correlation in zip(kept, correlations, strict=True):
        strength = min(correlation / STRONG_CORRELATION, 1) if correlation > by_chance else 0
        relevance[factor.name] = max(relevance.get(factor.name, 0), UNRELATED_NEED + (1 - UNRELATED_NEED) * strength)
    return [replace(factor, need=factor.need * relevance[factor.name]) for factor in kept]


def _side(
    features: list[Feature], at_most: int, sample: Draft, weights: FloatArray, centred: bool
) -> tuple[Side, FloatArray]:
    """The most needed features that add to those before them, and their unweighted values in the sample."""
    ranked = sorted(features, key=lambda feature: -feature.need)[: min(at_most, len(sample) // 2 + 1)]
    ranked = [Feature((), np.inf), *ranked] if centred else ranked
    values = feature_matrix(ranked, sample)
    weighted = _weighted(values.copy(), ranked, weights[sample.rows])
    independent, basis = _orthonormal(weighted @ weighted.T / len(sample))
    used = tuple(feature for feature, adds in zip(ranked, independent, strict=True) if adds)
    return Side(used, basis.astype(np.float32), weights), values[independent]


def _orthonormal(products: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Gram-Schmidt. A feature that earlier ones all but explain is left out, as what remains of it is a rare cell."""
    independent, root = np.zeros(len(products), dtype=bool), np.zeros(products.shape)
    for turn in range(len(products)):
        left = products[turn, turn:] - root[:turn, turn] @ root[:turn, turn:]
        if left[0] > 0.01 * products[turn, turn]:
            independent[turn], root[turn, turn:] = True, left / np.sqrt(left[0])
    return independent, np.linalg.inv(root[np.ix_(independent, independent)])


def _weighted(values: FloatArray, features: Sequence[Feature], weights: FloatArray) -> FloatArray:
    for row, feature in zip(values, features, strict=True):
        if feature.weighted:
            row *= weights
    return values


def _effective_records(rows: FloatArray, columns: FloatArray) -> FloatArray:
    """How many records each moment rests on: (Σ x²)² / Σ x⁴, which for a cell's indicator is the cell's count."""
    rows, columns = rows * rows, columns * columns
    return (rows @ columns.T) ** 2 / np.maximum((rows * rows) @ (columns * columns).T, 1e-30)
