"""The sums that a calibrated file is made to match, for the analyses that nobody declared.

A regression's estimates are fixed by sums of products of its variables. Each moment here is the sum of a feature of
the drawn variables times a feature of the kept ones. Both lists are ranked by priority and made orthonormal in that
order, so each moment adds something new and has a sampling variance near 1.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.fitting.cross_products import cross_products
from sdcportal.engine.fitting.lanes import aligned_zeros, padded
from sdcportal.engine.fitting.staircase import RECORDS_AT_ONCE, Staircase, add_product
from sdcportal.engine.fitting.terms import gram_schmidt
from sdcportal.engine.inference.survey import survey_of, weights_of
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.dependencies import kept_predictors
from sdcportal.engine.records.outcomes import treatment_and_outcomes
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.methods.calibrated.features import (
    FURTHER_FACTOR,
    MIN_LEVEL_ROWS,
    Factor,
    Feature,
    factor_matrix,
    factors_of,
    feature_matrix,
    multiply_factors,
    products,
    psu_contrasts,
)
from sdcportal.engine.synthesize.methods.calibrated.row_sums import with_row_sums

MAX_MOMENTS = 12_000
MAX_MOMENTS_PER_RECORD = 3
"""Matched or not. A choice among a few candidates cannot steer more."""
MAX_KEPT_FEATURES = 450
MIN_DRAWN_FEATURES, MAX_DRAWN_FEATURES = 300, 1000
MIN_PRIORITY = 0.01
"""Below this a moment is worth less than what it tells, however many are allowed."""
MAX_LOSS_WEIGHT = 4.0
MIN_LOSS_WEIGHT = 0.25
"""Of a matched moment, beside their mean."""
UNWEIGHTED_PRIORITY = 0.3
# How much analysts use a variable, beside a quasi-identifier.
OUTCOME_USE = 2.0
DECLARED_USE = 0.7
DRAWN_USE = 0.8
OTHER_USE = 0.7
SUMMARY_USE = 0.5
"""A further factor for a long file's summaries and first values, since it is its rows that are analysed."""
# Another variable counts for less if it has nothing to do with the quasi-identifiers, down to this share.
UNRELATED_SHARE = 0.5
STRONG_CORRELATION = 0.2
# A feature that earlier ones all but explain is left out, as what remains of it is a rare cell.
MIN_NEW_SHARE = 0.01
SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class FeatureBasis:
    features: tuple[Feature, ...]
    basis: FloatArray
    """Turns the features into orthonormal ones, which come in order of `priorities`."""
    priorities: FloatArray
    records: Records
    """With the design's weights scaled and its PSUs numbered across strata."""

    def __call__(self, draft: DraftRows) -> FloatArray:
        """As (records, features), with zeros that fill up the last lanes."""
        draft = replace(draft, records=self.records)
        values, members = factor_matrix(self.features, draft, self.records.codebook.design.weight)
        basis = padded(self.basis)
        result, some = aligned_zeros(len(draft), basis.shape[1]), aligned_zeros(len(members), RECORDS_AT_ONCE)
        # The basis is nearly triangular, so its early columns need few of the features.
        _transform(values, members, basis, Staircase(basis != 0).depths, some, result)
        return result

    def part(self, start: int, end: int) -> "FeatureBasis":
        used = 1 + int(np.flatnonzero(self.basis[:, start:end].any(axis=1)).max(initial=0))
        return FeatureBasis(
            self.features[:used], self.basis[:used, start:end], self.priorities[start:end], self.records
        )


@njit(cache=True)
def _transform(
    values: FloatArray, members: IntArray, basis: FloatArray, depths: IntArray, some: FloatArray, result: FloatArray
) -> None:
    for start in range(0, len(result), RECORDS_AT_ONCE):
        multiply_factors(values, members, start, some)
        add_product(result[start : start + RECORDS_AT_ONCE], some, np.bool_(True), basis, depths)


@dataclass(frozen=True)
class Moments:
    """The arrays have a row for each kept feature and a column for each drawn one, and are padded as those are."""

    drawn: FeatureBasis
    kept: FeatureBasis
    matched: BoolArray
    """The sums that are steered to their true values. The others are steered to what the models expect."""
    weights: FloatArray
    """Of each squared gap in the loss, or 0. Not every sum can be met closely, so those of high priority count more."""


def choose_moments(
    records: Records, drawn: Collection[str], plan: Plan, at_most: int, rng: np.random.Generator
) -> Moments:
    """The margins are matched, and by priority up to `at_most` other moments."""
    design, kept, contrasts = records.codebook.design, kept_predictors(records, drawn), []
    if design.psu and design.psu in kept:
        survey = survey_of(records)
        records = records.with_columns({design.psu: survey.psu.astype(float)})
        contrasts = psu_contrasts(design.psu, survey.stratum)
    if design.weight:
        weights = weights_of(records)
        records = records.with_columns({design.weight: weights / np.sqrt(np.mean(weights**2))})
    records, row_sums = with_row_sums(records, drawn, rng)
    sample = DraftRows(records, np.sort(rng.permutation(len(records))[:SAMPLE_ROWS]))
    names = sorted({*drawn, *kept} - set(design.frame))
    factors = [each for name in names for each in factors_of(sample, name, plan.variables.get(name, VariablePlan()))]
    factors = _by_use(factors, drawn, plan, sample)
    drawn_factors, kept_factors = ([each for each in factors if (each.name in drawn) == side] for side in (True, False))
    constant = Feature((), 1 / FURTHER_FACTOR)
    kept_features = [constant, *row_sums, *products(kept_factors, 3, MAX_KEPT_FEATURES), *contrasts]
    if design.weight:
        plain = [Feature(each.factors, each.priority * UNWEIGHTED_PRIORITY) for each in kept_features]
        plain = [each for each in plain if len(each.factors) < 2]
        kept_features = [*(Feature(each.factors, each.priority, weighted=True) for each in kept_features), *plain]
    steered = min(MAX_MOMENTS_PER_RECORD * len(records), MAX_MOMENTS) if at_most else 0
    # The more is replaced, the more relations lie within the drawn side, where each takes a feature of its own.
    height = max(min(MAX_DRAWN_FEATURES * len(drawn) // max(len(names), 1), at_most), MIN_DRAWN_FEATURES)
    # The constant leads the drawn features only so that the others come out centred.
    drawn_features = [Feature((), np.inf), *products(drawn_factors, 3, height)]
    rows, row_values = _feature_basis(drawn_features, height, sample)
    columns, column_values = _feature_basis(kept_features, min(steered + 1, MAX_KEPT_FEATURES), sample)
    rows = rows.part(1, len(rows.priorities))
    priority = np.outer(rows.priorities, columns.priorities)
    needed = np.maximum(np.count_nonzero(priority >= MIN_PRIORITY, axis=1), 1)
    common = _effective_records(row_values[1:], column_values, needed) * len(records) / len(sample) >= MIN_LEVEL_ROWS
    priority *= common
    worthy, ranks = np.flatnonzero(priority >= MIN_PRIORITY), np.full(priority.shape, priority.size)
    ranks.flat[worthy[np.argsort(-priority.flat[worthy], kind="stable")]] = np.arange(len(worthy))
    steered = min(steered, len(worthy))
    margins = np.zeros_like(common)
    margins[:, 0] = _are_margins(rows)
    matched = ((ranks < min(at_most, steered)) | margins) & common
    # The noise of the others averages out over the copies of a table, so there fewer are worth steering.
    used = ((ranks < matched.sum() + (steered - matched.sum()) // plan.copies) & common) | matched
    loss = np.minimum(priority, MAX_LOSS_WEIGHT) * used
    loss /= loss[matched].mean() if matched.any() else 1
    # Where the moments are few beside the records, even the last can be met closely.
    loss[matched] = np.maximum(loss[matched], max(1 - used.sum() / effective_size(records), MIN_LOSS_WEIGHT))
    height, width = (int(each.max(initial=0)) + 1 for each in np.nonzero(used))
    is_matched, weights = (padded(each[:height, :width].T) for each in (matched, loss))
    return Moments(rows.part(0, height), columns.part(0, width), is_matched > 0, weights)


def effective_size(records: Records) -> float:
    """Kish's: unequal weights make the sums rest on fewer records."""
    weights = weights_of(records) if records.codebook.design.weight else np.ones(len(records))
    return float(weights.sum() ** 2 / (weights**2).sum())


def _are_margins(drawn: FeatureBasis) -> BoolArray:
    """Each orthonormal feature stands for the last feature in it."""
    features = (drawn.features[np.flatnonzero(column)[-1]] for column in drawn.basis.T)
    mains = (len(each.factors) == 1 and each.factors[0].kind in ("level", "linear", "square") for each in features)
    return np.fromiter(mains, dtype=bool)


def _by_use(factors: list[Factor], drawn: Collection[str], plan: Plan, sample: DraftRows) -> list[Factor]:
    """A correlation that chance could give is ignored: choosing moments by their noise would reproduce it."""
    codebook = sample.records.codebook
    keys = set(codebook.quasi) or set(drawn)
    on_keys, others = ([each for each in factors if (each.name in keys) == side] for side in (True, False))
    key_values, other_values = (
        feature_matrix([Feature((each,), 1) for each in side], sample) for side in (on_keys, others)
    )
    correlations = np.abs(other_values @ key_values.T).max(axis=1, initial=0) / len(sample)
    by_chance = np.sqrt(2 * np.log(1 + len(others) * len(on_keys)) / len(sample))
    use = dict.fromkeys((name for analysis in plan.analyses for name in analysis.mentions()), DECLARED_USE)
    for factor, correlation in zip(others, correlations, strict=True):
        strength = min(correlation / STRONG_CORRELATION, 1) if correlation > by_chance else 0
        share = UNRELATED_SHARE + (1 - UNRELATED_SHARE) * strength
        use[factor.name] = max(use.get(factor.name, 0), share * (DRAWN_USE if factor.name in drawn else OTHER_USE))
    if MAIN in sample.records.children:
        of_rows = {name for name, each in codebook.variables.items() if each.of_rows in ("summary", "first")}
        use |= {name: SUMMARY_USE * use[name] for name in of_rows.intersection(use).difference(drawn)}
    use |= dict.fromkeys((*keys, *(plan.synthesize.within if plan.synthesize else ())), 1.0)
    use |= dict.fromkeys(treatment_and_outcomes(sample.records).names, OUTCOME_USE)
    return [replace(factor, priority=factor.priority * use[factor.name]) for factor in factors]


def _feature_basis(features: list[Feature], at_most: int, sample: DraftRows) -> tuple[FeatureBasis, FloatArray]:
    """The linearly independent features of highest priority, and their unweighted values in the sample.

    One that earlier ones mostly explain, as a second reading of blood pressure, loses priority.
    """
    ranked = sorted(features, key=lambda feature: -feature.priority)[: min(at_most, len(sample) // 2)]
    values = feature_matrix(ranked, sample)
    weight = sample.records.codebook.design.weight if any(feature.weighted for feature in ranked) else None
    weighted = feature_matrix(ranked, sample, weight) if weight else values
    gram = weighted @ weighted.T / len(sample)
    independent, basis = gram_schmidt(gram, MIN_NEW_SHARE * gram.diagonal())
    used = tuple(feature for feature, adds in zip(ranked, independent, strict=True) if adds)
    new_share = 1 / (basis.diagonal() ** 2 * gram.diagonal()[independent])
    priorities = np.array([feature.priority for feature in used]) * np.sqrt(new_share)
    order = np.argsort(-priorities, kind="stable")
    basis = np.triu(basis)[:, order].astype(np.float32)
    factors, members = factor_matrix(used, sample)
    multiply_factors(factors, members[order], 0, values[: len(used)])
    return FeatureBasis(used, basis, priorities[order], sample.records), values[: len(used)]


def _effective_records(rows: FloatArray, columns: FloatArray, needed: IntArray) -> FloatArray:
    """How many records each moment rests on: (Σ x²)² / Σ x⁴, which for a cell's indicator is the cell's count.

    The features' values are overwritten.
    """
    ones = np.ones(rows.shape[1], np.float32)
    squares, fourths = (
        cross_products(np.square(rows, out=rows), np.square(columns, out=columns), ones, needed) for _ in range(2)
    )
    return squares**2 / np.maximum(fourths, 1e-30)
