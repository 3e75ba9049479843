"""What the files show of each record, as the predictors of the intruder's regressions and trees."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.evidence.risk import Channel
from sdcportal.engine.fitting.binning import Binned, Codes, bin_columns
from sdcportal.engine.fitting.predictors import MAX_DESIGN_LEVELS
from sdcportal.engine.records.imputed_cells import imputation_flags
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.records.relatives import families_of, household_heads
from sdcportal.engine.risk.giveaways import kept_blanks, telling_values, why_empty
from sdcportal.engine.risk.keys import kept_earlier
from sdcportal.engine.risk.modelling.regression import Regression, RidgePath

MAX_FEATURES = 700
MAX_SCREENED_ROWS = 10_000
TREE_BINS = 32
KNOTS = 6
MAX_RELEVANT_FEATURES = 150
# A curve is less likely than a straight line, so the ridge shrinks it more.
CURVE_SCALE = 0.6


@dataclass(frozen=True)
class Source:
    """A released column, or its pattern of empty or imputed cells."""

    column: str
    through: Channel
    versions: Sequence[FloatArray]
    """One for each completed table, if imputed cells make them differ."""
    ordered: bool

    def values(self, rows: IntArray) -> FloatArray:
        return np.mean([each[rows] for each in self.versions], axis=0) if self.ordered else self.versions[0][rows]


def released_sources(
    comparison: Comparison, linked: bool, partly: bool, without: Collection[str] = ()
) -> Iterator[Source]:
    """Synthetic values are left out: they follow the rest of their own copy, and not the person.

    Their empty cells stay where they were, unless synthesis is `partly` done, when an empty cell may be suppressed.
    """
    tables, codebook = comparison.files[:: comparison.copies], comparison.files[0].codebook
    # Families have random labels, and replicate weights are made from random numbers and the file's other values.
    unused = {*comparison.synthesized, *without, codebook.design.family, *codebook.design.replicate_columns}
    for name in sorted(set(codebook.released) - unused):
        versions = [telling_values(table, name) for table in tables]
        if all(np.array_equal(versions[0], other, equal_nan=True) for other in versions[1:]):
            versions = versions[:1]
        if np.isnan(versions[0]).any():
            yield Source(name, "skips", [why_empty(comparison, name)], ordered=False)
        through: Channel = "weight" if name == codebook.design.weight else "values"
        yield Source(name, through, versions, codebook[name].type not in ("category", "text"))
    # Synthesis keeps who heads each household, even where it draws the relationships.
    if (family := families_of(tables[0])) is not None and (found := household_heads(tables[0], family)):
        name, is_head = found
        if name in comparison.synthesized and name not in without:
            yield Source(name, "values", [1.0 * is_head], ordered=False)
    for name in sorted(codebook.released):
        if (flags := imputation_flags(comparison, name, partly)) is not None:
            yield Source(name, "imputed", [1.0 * flags], ordered=False)
    for blanks in () if partly else kept_blanks(comparison, np.arange(len(comparison.original))):
        yield Source(blanks.column, "skips", [blanks.values], ordered=False)
    for name, values in kept_earlier(comparison) if linked else ():
        if name not in without and (
            name not in codebook or name in comparison.synthesized or codebook[name].coarsening
        ):
            then = next(file.records for file in comparison.earlier if name in file.records.codebook)
            yield Source(name, "earlier", [values], then.variable(name).type != "category")


class _Basis:
    """A category's indicators, or a number's straight line and a curve that is straight between its quantiles."""

    def __init__(self, source: Source, rows: IntArray) -> None:
        self.source, values = source, source.values(rows)
        values = values[~np.isnan(values)]
        levels, counts = np.unique(values, return_counts=True)
        self._is_number = source.ordered and len(levels) > 2
        if self._is_number:
            self._points = np.unique(np.quantile(values, np.linspace(0.002, 0.998, KNOTS), method="nearest"))
            self._points = levels if len(levels) <= KNOTS else self._points
            self._centre, self._scale = values.mean(), 1 / values.std()
            self.width = 1 + len(self._points)
        else:
            common = np.argsort(-counts, kind="stable")[int(len(levels) <= 2) : MAX_DESIGN_LEVELS]
            common = common[counts[common] > 1]
            shares = counts[common] / len(rows)
            self._points, self._scale = levels[common], 1 / np.sqrt(shares * (1 - shares) + 0.05)
            self.width = len(common)

    def __call__(self, rows: IntArray) -> FloatArray:
        """As (features, records)."""
        if not self._is_number:
            shares = np.mean([each[rows] == self._points[:, None] for each in self.source.versions], 0, np.float32)
            return shares * self._scale[:, None].astype(np.float32)
        values = np.nan_to_num(self.source.values(rows), nan=self._centre)
        place = np.interp(values, self._points, np.arange(len(self._points)))
        curve = CURVE_SCALE * np.maximum(1 - np.abs(place - np.arange(len(self._points))[:, None]), 0)
        return np.vstack([((values - self._centre) * self._scale).clip(-6, 6), curve], dtype=np.float32)


class Features:
    """The predictors, with one decomposition of the training records that serves every ridge regression."""

    def __init__(self, sources: Sequence[Source], training: IntArray, responses: Sequence[FloatArray]) -> None:
        """`responses` are as (training records, columns). In a wide file, they decide which sources are used."""
        self.training = training
        bases = [basis for source in sources if (basis := _Basis(source, training)).width]
        self._bases = _most_related(bases, training, responses)
        self.sources = [basis.source for basis in self._bases]
        self._owners = np.repeat(np.arange(len(self._bases)), [basis.width for basis in self._bases])
        self._centres = np.zeros(len(self._owners), dtype=np.float32)
        self._x = self.matrix(training)
        self._centres = self._x.mean(axis=0)
        self._x -= self._centres
        self._path = RidgePath(self._x)
        values = [source.values(training) for source in self.sources] or [np.zeros(len(training))]
        self.binned: Binned = bin_columns(values, [not each.ordered for each in self.sources] or [False], TREE_BINS)

    def matrix(self, rows: IntArray) -> FloatArray:
        """As (records, features), centred."""
        return np.vstack([np.empty((0, len(rows)), np.float32), *(b(rows) for b in self._bases)]).T - self._centres

    def codes(self, rows: IntArray) -> Codes:
        columns = [
            binning(each.values(rows)) for binning, each in zip(self.binned.binnings, self.sources, strict=False)
        ]
        return np.column_stack(columns or [np.ones(len(rows), dtype=np.uint8)])

    def regress(self, copies: FloatArray) -> Regression:
        """The mean of two ridge regressions. The second favours the sources that the first found to matter.

        It finds the few strong columns of a wide file. `copies` are centred, as (copies, training records, responses).
        """
        first = self._path.regress(copies)
        relevance = self.by_source(first.explained)[self._owners]
        used = np.argsort(-relevance, kind="stable")[:MAX_RELEVANT_FEATURES]
        scales = np.sqrt(relevance[used] / (relevance.max(initial=0) or 1), dtype=np.float32)
        second = RidgePath(self._x[:, used] * scales).regress(copies)
        coefficients = first.coefficients.copy()
        coefficients[used] += second.coefficients * scales[:, None]
        return Regression(coefficients / 2, (first.held_out + second.held_out) / 2, first.explained)

    def by_source(self, explained: FloatArray) -> FloatArray:
        return np.maximum(np.bincount(self._owners, explained, len(self.sources)), 0.0)


def _most_related(bases: list[_Basis], training: IntArray, responses: Sequence[FloatArray]) -> list[_Basis]:
    widths = np.array([basis.width for basis in bases])
    if widths.sum() <= MAX_FEATURES:
        return bases
    y = np.hstack([each[:MAX_SCREENED_ROWS] for each in responses])
    y = (y - y.mean(axis=0)) / (y.std(axis=0) + 1e-9)
    strengths = []
    for basis in bases:
        x = basis(training[:MAX_SCREENED_ROWS])
        strengths.append(np.max((x @ y / (x.std(axis=1)[:, None] + 1e-9)) ** 2))
    ranked = np.argsort(-np.array(strengths), kind="stable")
    return [bases[index] for index in np.sort(ranked[widths[ranked].cumsum() <= MAX_FEATURES])]
