"""The predictors of imputation and synthesis models: their matrix, and how they are chosen from a wide table."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, zip_longest

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray, group_numbers
from sdcportal.engine.fitting.submatrix import Submatrix
from sdcportal.engine.records.follow_up import event_kinds, nelson_aalen
from sdcportal.engine.records.records import Records

Term = tuple[str, ...]
"""One variable, or the product of several."""

MIN_LEVEL_ROWS = 3
MAX_LEVELS = 60
MAX_DESIGN_LEVELS = 150
# A small indicator needs a large coefficient, which the ridge resists, so PSUs act as random effects.
PSU_SCALE = 0.15
MAX_ROWS = 20_000
MIN_ROWS_PER_COLUMN = 5
MIN_COLUMNS = 8
MAX_JOINT_PREDICTORS = 30
_SHORTLIST_COLUMNS = 120
_MIN_VARIANCE_SHARE = 1e-4


@dataclass(frozen=True)
class Encoding:
    """A variable as centred columns. A cell with no value is 0 in each, so it leaves no hole."""

    levels: FloatArray | None
    """The levels that have an indicator. None for a number, which is standardised."""
    centres: FloatArray
    scale: float
    marks_blanks: bool
    """Whether a last column says which cells are skipped or missing."""
    hazard: tuple[FloatArray, FloatArray] | None = None
    """For a time to an event: the cumulative hazard at each time, which stands in for it (White and Royston 2009)."""
    log: tuple[float, float, float] | None = None
    """For a further column that holds the logarithm: the smallest value to take it of, its centre and its scale."""

    @property
    def width(self) -> int:
        return len(self.centres) + self.marks_blanks + bool(self.log)

    def answers(self, values: FloatArray) -> FloatArray:
        numbers = np.interp(values, *self.hazard) if self.hazard else values
        raw = numbers[None] if self.levels is None else values == self.levels[:, None]
        columns = ((raw - self.centres[:, None]) * self.scale).astype(np.float32, copy=False)
        columns[:, np.isnan(values)] = 0
        return columns

    def columns(self, values: FloatArray) -> FloatArray:
        answers = self.answers(values)
        if self.log:
            floor, centre, scale = self.log
            answers = np.vstack([answers, np.nan_to_num((np.log(np.maximum(values, floor)) - centre) * scale)])
        return np.vstack([answers, np.isnan(values)]) if self.marks_blanks else answers

    def with_log(self, values: FloatArray) -> "Encoding":
        """Zero is taken as half the smallest value above it. A category, or a number with two values, needs none."""
        values = values[~np.isnan(values)]
        if self.levels is not None or len(np.unique(values[values > 0])) < 2:
            return self
        floor = values[values > 0].min() / 2
        logs = np.log(np.maximum(values, floor))
        return replace(self, log=(float(floor), float(logs.mean()), float(1 / logs.std())))


def encoding_of(records: Records, name: str, marks_blanks: bool, is_status: bool = False) -> Encoding:
    """The codes of a status are categories, even where the file holds them as numbers."""
    variable, design = records.variable(name), records.codebook.design
    values = predictor_values(records, name)
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return Encoding(np.empty(0), np.empty(0), 1.0, marks_blanks and len(values) > 0)
    in_design = name in (design.strata, design.psu, design.sampling and design.sampling.stratum)
    if in_design or variable.categorical or is_status:
        levels, counts = np.unique(values, return_counts=True)
        if in_design or variable.type != "ordinal" or len(levels) <= MAX_LEVELS:
            # The commonest level is the reference. Rare ones join it, or a model would memorise their records.
            kept = np.argsort(-counts, kind="stable")[1 : MAX_DESIGN_LEVELS if in_design else MAX_LEVELS]
            kept = kept[counts[kept] >= MIN_LEVEL_ROWS]
            shares = (counts[kept] / len(values)).astype(np.float32)
            return Encoding(levels[kept], shares, PSU_SCALE if name == design.psu else 1.0, marks_blanks)
    hazard = _cumulative_hazard(records, name)
    values = np.interp(values, *hazard) if hazard else values
    return Encoding(None, np.array([values.mean()]), float(1 / values.std()), marks_blanks, hazard)


def _cumulative_hazard(records: Records, name: str) -> tuple[FloatArray, FloatArray] | None:
    """Of any event. None unless the variable is a time whose hazard grows."""
    follow_up = records.variable(name).follow_up
    if follow_up is None or follow_up.status not in records.columns:
        return None
    times, hazard = nelson_aalen(records[name], np.sign(event_kinds(records, follow_up)))
    return (times, hazard) if len(times) and hazard[-1] > hazard[0] else None


def predictor_values(records: Records, name: str) -> FloatArray:
    """The variable's own, except that PSUs are numbered across strata: files often number them afresh in each."""
    design = records.codebook.design
    if name == design.psu and design.strata and design.strata in records.codebook:
        return group_numbers([records[design.strata], records[name]], len(records)).astype(float)
    return records[name]


class PredictorMatrix:
    """Terms as float32 columns, updated in place as values are drawn.

    A matrix here is (columns, records), so that each column is contiguous. Its first column is the intercept.
    """

    def __init__(
        self, records: Records, terms: Iterable[Term], never_blank: Collection[str] = (), logged: Collection[str] = ()
    ) -> None:
        """`never_blank` names the variables whose empty cells will all be filled before they are used.

        Those in `logged` enter by their logarithm too.
        """
        terms = sorted(set(terms))
        statuses = {each.status for each in records.codebook.follow_ups.values() if len(each.events) > 1}
        self.encodings = {
            name: encoding_of(
                records, name, name not in never_blank and bool(np.isnan(records[name]).any()), name in statuses
            )
            for name in sorted({name for term in terms for name in term})
        }
        self.encodings |= {name: self.encodings[name].with_log(records[name]) for name in logged}
        self._spans: dict[Term, range] = {}
        self._columns_of: dict[tuple[Term, ...], IntArray] = {}
        self._terms_with: dict[str, list[Term]] = {name: [] for name in self.encodings}
        end = 1
        for term in terms:
            self._spans[term] = range(end, end := end + self._width(term))
            for name in set(term):
                self._terms_with[name].append(term)
        self._matrix = np.ones((end, len(records)), dtype=np.float32)
        for term, span in self._spans.items():
            self._matrix[span.start : span.stop] = self._columns(records, term, slice(None))

    def span(self, term: Term) -> range:
        """The numbers of the term's columns. A constant has none."""
        return self._spans[term]

    def update(self, records: Records, name: str, rows: IntArray | slice = slice(None)) -> None:
        """Take in the values that `records` now holds for one variable."""
        for term in self._terms_with.get(name, ()):
            span = self._spans[term]
            self._matrix[span.start : span.stop, rows] = self._columns(records, term, rows)

    def take(self, terms: Iterable[Term], rows: IntArray) -> FloatArray:
        """The intercept and the terms' columns, for some records."""
        return self.part(self.columns(terms), rows).values

    def columns(self, terms: Iterable[Term]) -> IntArray:
        """The numbers of the intercept's and the terms' columns."""
        if (terms := tuple(terms)) not in self._columns_of:
            self._columns_of[terms] = np.array([0, *chain.from_iterable(map(self._spans.__getitem__, terms))])
        return self._columns_of[terms]

    def part(self, columns: IntArray, rows: IntArray) -> Submatrix:
        """It must be used before the next update."""
        return Submatrix(self._matrix, columns, rows)

    def _width(self, term: Term) -> int:
        if len(term) == 1:
            return self.encodings[term[0]].width
        return int(np.prod([len(self.encodings[name].centres) for name in term]))

    def _columns(self, records: Records, term: Term, rows: IntArray | slice) -> FloatArray:
        if len(term) == 1:
            return self.encodings[term[0]].columns(predictor_values(records, term[0])[rows])
        factors = [self.encodings[name].answers(predictor_values(records, name)[rows]) for name in term]
        return reduce(lambda a, b: (a[:, None] * b).reshape(len(a) * len(b), a.shape[1]), factors)


class PredictorScreen:
    """Cross-products of all the observed values are computed once, so that each selection is cheap."""

    def __init__(self, records: Records, names: Iterable[str]) -> None:
        self._records = records
        self._names = sorted(set(names))
        self._number = {name: number for number, name in enumerate(self._names)}
        terms = [(name,) for name in self._names]
        self._matrix = PredictorMatrix(records, terms, never_blank=self._names)
        self._widths = np.array([len(self._matrix.span(term)) for term in terms], dtype=int)
        self._owners = np.repeat(np.arange(len(terms)), self._widths)
        # A fixed scatter of the rows: a regular stride could fall in step with the file's order.
        self._scatter = np.random.default_rng(0).permutation(len(records))
        self._sample = np.sort(self._scatter[:MAX_ROWS])
        x = self._matrix.take(terms, self._sample)
        self._products, x = x @ x.T, x[1:]
        self._max_columns: dict[str, int] = {}
        answered = np.array([~np.isnan(records[name][self._sample]) for name in self._names], dtype=np.float32)
        self._sums, self._squares = answered @ x.T, answered @ (x * x).T

    @property
    def varying(self) -> list[str]:
        """The variables that can predict anything: they vary, by more than a few rare answers."""
        return [name for name, width in zip(self._names, self._widths, strict=True) if width]

    def choose(self, target: str, candidates: Iterable[str], at_most: int, forced: Sequence[str] = ()) -> list[str]:
        """Up to `at_most` of the candidates, beside the forced ones. All of them, if there is enough data."""
        strength = self._strength(target)
        numbers = np.array(sorted({self._number[name] for name in {*candidates} - {target, *forced}}), dtype=int)
        numbers = numbers[np.isfinite(strength[numbers])]
        room = self.max_columns(target)
        if len(numbers) <= at_most and self._widths[numbers].sum() <= room:
            return [self._names[number] for number in numbers]
        # The risk inflation criterion (Foster and George 1994): the best of this many useless columns seldom passes.
        threshold = 2 * np.log(self._widths[numbers].sum() + 1)
        ranked = numbers[np.argsort(-strength[numbers], kind="stable")]
        shortlist = ranked[self._widths[ranked].cumsum() <= max(_SHORTLIST_COLUMNS, 3 * at_most)]
        stepwise = self._forward(target, shortlist, threshold, at_most)
        # Leaving a predictor out biases its relation towards zero, so a narrow table keeps as many as it can.
        others = ranked if len(numbers) <= at_most else ranked[strength[ranked] > threshold]
        chosen: list[str] = []
        for number in dict.fromkeys([*stepwise, *others]):
            if len(chosen) < at_most and (self._widths[number] <= room or not chosen):
                chosen.append(self._names[number])
                room -= self._widths[number]
        return chosen

    def width(self, name: str) -> int:
        """The columns that a variable takes as a predictor."""
        return int(self._widths[self._number[name]])

    def is_number(self, name: str) -> bool:
        return self._matrix.encodings[name].levels is None

    def sample(self, target: str, names: Iterable[str], at_most: int) -> FloatArray:
        """The intercept and the variables' columns, for some of the records that have the target."""
        return self._matrix.take([(name,) for name in names], self._answering(target, at_most))

    def max_columns(self, target: str) -> int:
        """How many predictor columns the data supports. A skewed target is limited by its rarer values (events)."""
        if target not in self._max_columns:
            values = self._records[target]
            counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
            effective_rows = min(counts.sum(), 2 * (counts.sum() - counts.max(initial=0)))
            self._max_columns[target] = max(int(effective_rows) // MIN_ROWS_PER_COLUMN, MIN_COLUMNS)
        return self._max_columns[target]

    def _answering(self, target: str, at_most: int = MAX_ROWS) -> IntArray:
        """Some of the records that have the target."""
        wanted = ~np.isnan(self._records[target])
        wanted[self._scatter.compress(wanted.take(self._scatter))[at_most:]] = False
        return np.flatnonzero(wanted)

    def _strength(self, target: str) -> FloatArray:
        """For each variable its best n r² with the target; minus infinity if it never varies where that is known."""
        own, answered = self._owners == self._number[target], ~np.isnan(self._records[target])
        count = np.count_nonzero(answered[self._sample])
        if count < min(int(answered.sum()), MAX_ROWS) / 2:
            # The sample holds too few of a rarely asked question's answers.
            x = self.sample(target, self._names, MAX_ROWS)[1:]
            count, products, sums, squares = x.shape[1], x[own] @ x.T, x.sum(axis=1), np.einsum("ij,ij->i", x, x)
        else:
            products = self._products[1:, 1:][own]
            sums, squares = self._sums[self._number[target]], self._squares[self._number[target]]
        spread = squares - sums**2 / max(count, 1)
        varies = spread > _MIN_VARIANCE_SHARE * squares + 1e-9
        spread = np.where(varies, spread, np.inf)
        fit = count * (products - np.outer(sums[own], sums) / max(count, 1)) ** 2 / np.outer(spread[own], spread)
        strength = np.full(len(self._names), -np.inf)
        np.maximum.at(strength, self._owners[varies], fit.max(axis=0, initial=0)[varies])
        return strength

    def _forward(self, target: str, shortlist: IntArray, threshold: float, at_most: int) -> list[int]:
        """The variables whose columns, one after another, explain most of what is left of the target."""
        owners = np.repeat(shortlist, self._widths[shortlist])
        columns = self._matrix.columns([*((self._names[number],) for number in shortlist), (target,)])
        blank = self._sample[np.isnan(self._records[target][self._sample])]
        if 2 * len(blank) < len(self._sample):
            # It is quicker to take away the few records that lack the target.
            x, whole = self._matrix.part(columns, blank).values, self._products[np.ix_(columns, columns)].astype(float)
            products, records = whole - x @ x.T, len(self._sample) - len(blank)
        else:
            x = self._matrix.part(columns, self._answering(target)).values
            products = whole = (x @ x.T).astype(float)
            records = x.shape[1]
        left = _swept(products, 0)[1:, 1:]
        floor, split = _MIN_VARIANCE_SHARE * whole.diagonal()[1:] + 1e-9, len(owners)
        chosen: list[int] = []
        while split and len(set(chosen)) < at_most and len(chosen) < records - 2:
            spread = np.where(left.diagonal() > floor, left.diagonal(), np.inf)
            fit = left[split:, :split] ** 2 / np.outer(spread[split:], spread[:split])
            gain = (records - len(chosen)) * fit.max(axis=0, initial=0)
            if gain.max() <= threshold:
                break
            chosen.append(int(owners[gain.argmax()]))
            left = _swept(left, int(gain.argmax()))
        return chosen


def _swept(products: FloatArray, column: int) -> FloatArray:
    """The cross-products of what remains of each column once one of them is regressed out."""
    return products - np.outer(products[column], products[column] / products[column, column])


def joint_predictors(records: Records, targets: Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """Each target's best predictors in turn. With hundreds of them, latent classes would ignore the targets."""
    if len(known) <= MAX_JOINT_PREDICTORS:
        return tuple(sorted(known))
    screen = PredictorScreen(records, [*targets, *known])
    best = zip_longest(*(screen.choose(target, known, MAX_JOINT_PREDICTORS) for target in targets))
    return tuple(dict.fromkeys(name for name in chain.from_iterable(best) if name is not None))[:MAX_JOINT_PREDICTORS]
