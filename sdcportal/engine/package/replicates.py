"""Replicate weights for a release, made afresh so that they give the study's variances and tell nothing else.

A record's true replicate factors spell out its stratum, PSU or household, and its cell of any post-stratification.
Rotating them or adding noise does not help: records that shared a pattern still resemble one another. So none is
released. Each record gets random factors, and each replicate is then calibrated (Deville and Särndal 1992) until sums
of the file's own values vary over the replicates as the study's do. The result depends only on released values, random
numbers, and the design-based covariance of those sums.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations, islice

import numpy as np

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, InputError, IntArray
from sdcportal.engine.fitting.terms import gram_schmidt
from sdcportal.engine.inference.analyses import fit_analysis
from sdcportal.engine.inference.fit import Fit
from sdcportal.engine.inference.replicate_weights import replicate_weights
from sdcportal.engine.inference.survey import survey_of, weights_of
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.records.records import Records, systematic_sample

# Each matched sum holds a trace of every record's true factors, so their number is capped. With p sums, n records
# and replicates that vary in d directions, a record's trace is about √(p d / n) times the noise around it.
MAX_TRACE = 2.0
MAX_SUMS_PER_RECORD = 0.1
MAX_SUMS = 500
MAX_LEVERAGE = 0.25
"""A record that bears more than this on the sums has its true factors diluted with noise."""
MAX_CELLS = 60_000_000
"""Records × sums, which bounds the memory."""
UNMATCHED_SUMS = 60
"""So many further sums give the design effect of all that is not matched."""
MIN_NEW_SHARE = 0.01
MIN_LEVEL_ROWS = 10
MAX_LEVELS = 60
MAX_STEPS = 12
_MAX_RANKING_ROWS = 50_000

_Features = Callable[[Records], FloatArray]
"""Gives features × records, weighted."""


def rebuild_replicates(
    files: Sequence[Records],
    observed: Sequence[Records],
    synthesized: Collection[str],
    analyses: Sequence[Analysis],
    rng: np.random.Generator,
) -> list[Records]:
    """`files` have their released weights, and `observed` the true design. The method and scale stay the study's."""
    design, true = files[0].codebook.design, replicate_weights(observed[0], weights_of(observed[0]))
    if design.replicates is None or true is None:
        return list(files)
    from scipy.stats import ortho_group  # Slow to import.

    count, records = len(true.scales), len(files[0])
    # Released replicate r then has nothing to do with the study's replicate r, whose strata may be documented.
    deviations = true.deviations @ ortho_group.rvs(count, random_state=rng).astype(np.float32)
    limit = _allowed_sums(deviations)
    first = {*synthesized, *(name for analysis in analyses for name in analysis.mentions())}
    products = _products(observed[0], deviations, first, limit + UNMATCHED_SUMS)
    sums = _Sums.of(partial(_feature_matrix, _fits(observed[0], analyses), products), observed, deviations, limit, rng)
    # Clusters that the release shows anyway, under random labels, stay together.
    clusters, units = survey_of(files[0]).psu, (1 / np.sqrt(true.scales)).astype(np.float32)
    ranks = rng.permuted(np.tile((np.arange(count, dtype=np.float32) + 0.5) / count, (clusters.max() + 1, 1)), axis=1)
    effect = sums.design_effect(observed[0], _random_shifts(ranks, np.full(count, count**-0.5), clusters))
    start = _random_shifts(ranks, units * np.sqrt(effect / count), clusters)

    weights = weights_of(files[0])
    decimals = max(3 - int(np.floor(np.log10(np.quantile(weights[weights > 0], 0.01)))), 0)
    scale = design.replicates.scale or (None if design.replicates.scales else _one_if_equal(true.scales))
    described = design.replicates.model_copy(update={"scale": scale, "df": min(true.df, records - 1)})
    variables = [files[0].variable(name).model_copy(update={"decimals": decimals}) for name in described.columns]
    rebuilt = []
    for file in files:
        shifts = sums.calibrated(file, start.copy(), units)
        columns = (np.round(weights * np.maximum(1 + shift, 0), decimals) for shift in shifts.T)
        codebook = file.codebook.with_variables(*variables)
        codebook = codebook.model_copy(update={"design": design.model_copy(update={"replicates": described})})
        rebuilt.append(
            replace(file, codebook=codebook).with_columns(dict(zip(described.columns, columns, strict=True)))
        )
    return rebuilt


def _one_if_equal(scales: FloatArray) -> float | tuple[float, ...]:
    return tuple(scales.tolist()) if np.ptp(scales) else float(scales[0])


def _allowed_sums(deviations: FloatArray) -> int:
    records, gram = len(deviations), (deviations.T @ deviations).astype(float)
    directions = np.trace(gram) ** 2 / np.sum(gram**2)
    share = min(MAX_SUMS_PER_RECORD, MAX_TRACE**2 / directions)
    return max(int(min(share * records, MAX_SUMS, MAX_CELLS / records)), 1)


def _random_shifts(ranks: FloatArray, spread: FloatArray, clusters: IntArray) -> FloatArray:
    """Factors less 1, of two values with this standard deviation. A wide one is skewed, so that none is below −1."""
    low = np.maximum(spread**2 / (1 + spread**2), 0.5)
    odds = np.sqrt(low / (1 - low))
    return np.where(ranks < low, (-spread / odds).astype(np.float32), (spread * odds).astype(np.float32))[clusters]


@dataclass(frozen=True)
class _Sums:
    """How orthonormal features' sums vary over the true replicates. Each file's own features are made to vary alike.

    All files get the same targets. Their differences would otherwise show the true factors of imputed records.
    """

    features: _Features
    kept: IntArray
    basis: FloatArray
    targets: FloatArray
    limit: int

    @classmethod
    def of(
        cls,
        features: _Features,
        observed: Sequence[Records],
        deviations: FloatArray,
        limit: int,
        rng: np.random.Generator,
    ) -> "_Sums":
        values = features(observed[0])
        squares = values * values
        # A feature that rests on a few records would give their factors.
        common = squares.sum(axis=1) ** 2 >= MIN_CELL * np.einsum("fr,fr->f", squares, squares)
        independent, basis = _orthonormal(values, common)
        kept = np.flatnonzero(independent)
        leverage = np.sum((basis[:, :limit].T @ values[kept]) ** 2, axis=0)
        exposed = np.flatnonzero(leverage > MAX_LEVERAGE)
        share, diluted = (MAX_LEVERAGE / leverage[exposed])[:, None], deviations.copy()
        noise = rng.normal(0, np.sqrt(np.mean(deviations**2)), (len(exposed), deviations.shape[1]))
        diluted[exposed] = np.sqrt(share) * deviations[exposed] + np.sqrt(1 - share) * noise
        each = [basis.T @ ((features(table) if at else values) @ diluted)[kept] for at, table in enumerate(observed)]
        mean = np.mean(each, axis=0)
        # Averaging over imputations takes out their noise, which is part of each file's variance.
        restored = np.sqrt(np.mean(np.square(each), axis=(0, 2)) / np.maximum(np.mean(mean**2, axis=1), 1e-30))
        return cls(features, kept, basis, mean * restored[:, None], limit)

    def design_effect(self, table: Records, random: FloatArray) -> float:
        """The variance of the last sums, which stand for all that are not matched, over that under `random` factors."""
        last = slice(max(len(self.kept) - UNMATCHED_SUMS, len(self.kept) * 2 // 3), None)
        under_random = self.basis[:, last].T @ (self.features(table) @ random)[self.kept]
        return float(np.sum(self.targets[last] ** 2) / np.sum(under_random**2)) if under_random.any() else 1.0

    def calibrated(self, file: Records, shifts: FloatArray, units: FloatArray) -> FloatArray:
        """The nearest `shifts` that meet the targets once they are cut at −1, where a weight would turn negative."""
        values = self.features(file)[self.kept[: self.limit]]
        independent, basis = _orthonormal(values, np.ones(len(values), dtype=bool))
        values, targets = basis.T @ values[independent], self.targets[: self.limit][independent] * units
        for _ in range(MAX_STEPS):
            gaps = targets - values @ np.maximum(shifts, -1)
            if np.sum(gaps**2) <= 1e-4 * np.sum(targets**2):
                break
            shifts += values.T @ gaps
        return shifts


def _orthonormal(values: FloatArray, allowed: BoolArray) -> tuple[BoolArray, FloatArray]:
    gram = (values @ values.T).astype(float)
    independent, basis = gram_schmidt(gram, np.where(allowed, MIN_NEW_SHARE * gram.diagonal(), np.inf))
    return independent, basis.astype(np.float32)


def _fits(table: Records, analyses: Sequence[Analysis]) -> list[Fit]:
    fits = []
    for analysis in analyses:
        with suppress(InputError):
            fits.append(fit_analysis(table, analysis, fast=True))
    return fits


@dataclass(frozen=True)
class _Factor:
    """A function of one variable, which is 0 where that has no value."""

    name: str
    of: Callable[[FloatArray], FloatArray]
    is_main: bool = True
    """Whether analysts would put it in a model as it is. The others describe a number's shape."""

    def __call__(self, table: Records) -> FloatArray:
        return np.nan_to_num(self.of(table[self.name]).astype(np.float32), copy=False)


def _factors(table: Records, name: str) -> Iterator[_Factor]:
    given = table[name][~np.isnan(table[name])]
    levels, counts = np.unique(given, return_counts=True)
    if len(given) < MIN_LEVEL_ROWS:
        return
    if len(table) - len(given) >= MIN_LEVEL_ROWS:
        yield _Factor(name, lambda values: np.isnan(values) - (1 - len(given) / len(table)))

    def indicator(test: np.ufunc, point: float, is_main: bool) -> _Factor:
        share = test(given, point).mean()
        return _Factor(name, lambda values: test(values, point) - share + 0 * values, is_main)

    if table.variable(name).categorical or len(levels) <= 2:
        others = np.argsort(-counts, kind="stable")[1:MAX_LEVELS]
        yield from (indicator(np.equal, levels[at], True) for at in others if counts[at] >= MIN_LEVEL_ROWS)
        return
    centre, spread = given.mean(), given.std()
    yield _Factor(name, lambda values: (values - centre) / spread)
    yield _Factor(name, lambda values: ((values - centre) / spread) ** 2 - 1, is_main=False)
    for point in np.unique(np.quantile(given, [0.25, 0.5, 0.75], method="lower")):
        yield indicator(np.greater, point, False)


def _products(
    table: Records, deviations: FloatArray, first: Collection[str], at_most: int
) -> list[tuple[_Factor, ...]]:
    """The constant, the factors and their products. A mean within a group, or a slope, is a function of such sums.

    Where not all fit in, those of the `first` variables lead, and then those on which the design has the most effect.
    """
    rows = systematic_sample(np.arange(len(table)), _MAX_RANKING_ROWS)
    weights, sampled = weights_of(table)[rows].astype(np.float32), deviations[rows]

    def rank(factor: _Factor) -> tuple[bool, float]:
        values = factor(table)[rows] * weights
        effect = np.sum((values @ sampled) ** 2) / max(values @ values, 1e-30)
        return factor.name not in first, -abs(np.log(effect + 0.1))

    factors = sorted((each for name in sorted(table.codebook.answers) for each in _factors(table, name)), key=rank)
    main = [factor for factor in factors if factor.is_main]
    shapes = [factor for factor in factors if not factor.is_main][: at_most // 4]
    pairs = ((one, other) for at, one in enumerate(main) for other in main[:at])
    triples = ((one, *others) for at, one in enumerate(main) for others in combinations(main[:at], 2))
    products = (each for each in chain(pairs, triples) if len({factor.name for factor in each}) == len(each))
    return list(islice(chain([()], zip(main), zip(shapes), products), at_most))


def _feature_matrix(fits: Sequence[Fit], products: Sequence[tuple[_Factor, ...]], table: Records) -> FloatArray:
    """Each record's influence on the declared estimates, in standard errors, and then the weighted products."""
    with np.errstate(all="ignore"):
        influences = [row for fit in fits for row in np.nan_to_num(fit.influence(table) / fit.se, posinf=0, neginf=0).T]
    weights = weights_of(table)
    matrix = np.array([*influences, *[weights / weights.mean()] * len(products)], dtype=np.float32)
    values = {factor: factor(table) for factor in {factor for product in products for factor in product}}
    for row, product in zip(matrix[len(influences) :], products, strict=True):
        for factor in product:
            row *= values[factor]
    return matrix
