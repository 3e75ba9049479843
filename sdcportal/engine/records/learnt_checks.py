"""Checking drawn values against the constraints learnt from the upload, and solving relations for them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray
from sdcportal.engine.plan.codebook import Lookup, Relation, StructuralZeros
from sdcportal.engine.records.consistency import derive, rounded
from sdcportal.engine.records.donors import nearest_of
from sdcportal.engine.records.records import DraftRows, Records, with_inputs

Ranges = Mapping[str, tuple[float, float]]
Interval = tuple[FloatArray, FloatArray]
# The penalty for breaking each kind of constraint. A declared one costs 1. In a conflict the cheaper one is broken.
PAIR_COST, RELATION_COST, RESULT_COST = 2.0**-8, 2.0**-16, 2.0**-24
# An observed range may be an accident of the sample, so leaving it costs least.
RANGE_COST = 2.0**-38
_INFEASIBLE_COST = RESULT_COST / 8


class Columns(Protocol):
    def __getitem__(self, name: str, /) -> FloatArray: ...


def formula_of(relation: Relation, columns: Columns) -> FloatArray:
    terms = [weight * _scaled(relation, columns[name]) for name, weight in relation.weights.items()]
    return _unscaled(relation, sum(terms[1:], terms[0]))


def feasible_range(relation: Relation, name: str, columns: Columns, ranges: Ranges) -> Interval:
    """The lowest and the highest value of one variable that the others allow."""
    low, high = np.zeros(1), np.zeros(1)
    for source, weight in relation.weights.items():
        if source != name:
            ends = [weight * _scaled(relation, end) for end in _interval(source, columns, ranges)]
            low, high = low + np.minimum(*ends), high + np.maximum(*ends)
    if name == relation.target:
        return _unscaled(relation, low) + relation.low, _unscaled(relation, high) + relation.high
    lowest, highest = _interval(relation.target, columns, ranges)
    lowest, highest = (
        _scaled(relation, end / (relation.factor or 1)) for end in (lowest - relation.high, highest - relation.low)
    )
    ends = [end / relation.weights[name] for end in (lowest - high, highest - low)]
    if relation.factor:
        ends = [np.exp(np.minimum(end, 700)) for end in ends]
    return np.minimum(*ends), np.maximum(*ends)


def plausible_range(low: float, high: float) -> tuple[float, float]:
    """A quarter wider at each end. A positive range stays positive, as many formulas have no value at zero."""
    margin = (high - low) / 4
    return max(low - margin, low / 2) if low >= 0 else low - margin, high + margin


def _interval(name: str, columns: Columns, ranges: Ranges) -> Interval:
    values = columns[name]
    blank = np.isnan(values)
    return np.where(blank, ranges[name][0], values), np.where(blank, ranges[name][1], values)


def _scaled(relation: Relation, values: FloatArray) -> FloatArray:
    """A product is a sum of logarithms."""
    return np.log(np.maximum(values, 1e-30)) if relation.factor else values


def _unscaled(relation: Relation, total: FloatArray) -> FloatArray:
    return relation.factor * np.exp(total) if relation.factor else total


@dataclass(frozen=True, eq=False)
class _Penalty:
    names: tuple[str, ...]
    cost: float
    fails: Callable[["_DraftColumns"], BoolArray | FloatArray]


class _DraftColumns(dict[str, FloatArray]):
    """A draft's columns, each copied once."""

    def __init__(self, draft: DraftRows) -> None:
        self.draft = draft if draft.unchanging is None else replace(draft, records=draft.unchanging)

    def __missing__(self, name: str) -> FloatArray:
        self[name] = self.draft[name]
        return self[name]


class LearntChecks:
    """Drafts are of the rows of `original`. Its missing answers will be filled in, unless `blanks_stay`."""

    def __init__(self, original: Records, blanks_stay: bool = False) -> None:
        self._original, self._blanks_stay = original, blanks_stay
        self._codebook = codebook = original.codebook
        self._checks: dict[str, list[_Penalty]] = defaultdict(list)
        self._relations: dict[str, list[Relation]] = defaultdict(list)
        for check in _penalties(original, self._where_it_applies):
            for name in set(check.names).union(*map(codebook.ancestors, check.names)):
                self._checks[name].append(check)
        for relation in codebook.learnt.relations:
            for name in relation.names:
                self._relations[name].append(relation)
        self._lookups: dict[str, list[Callable[[Columns, FloatArray], FloatArray]]] = defaultdict(list)
        for lookup in codebook.learnt.lookups:
            self._lookups[lookup.target].append(LookupCheck(lookup).looked_up)
            if not codebook[lookup.source].categorical:
                self._lookups[lookup.source].append(LookupCheck(lookup).nearest_answers)
        self._dependents: dict[str, tuple[str, ...]] = {}

    def binds(self, name: str) -> bool:
        return bool(self._checks.get(name))

    def cost(self, name: str, draft: DraftRows) -> FloatArray:
        """For each row, the cost of what its value of this variable breaks, also through the formulas that use it."""
        columns = _DraftColumns(draft)
        if self.binds(name) and (dependents := self._dependents_of(name)):
            records = columns.draft.only(with_inputs(self._codebook, dependents))
            for dependent in dependents:
                records = records.with_columns({dependent: derive(records, dependent)})
                columns[dependent] = records[dependent]
        total = _total(self._checks.get(name, ()), columns)
        for relation in self._relations.get(name, ()):
            # The last source to be drawn fixes the result, so the result's structural zeros apply to it too.
            if name != relation.target and (unsolved := np.isnan(columns[relation.target])).any():
                unsolved &= self._where_it_applies(relation, columns)
                ahead = _DraftColumns(draft)
                results = formula_of(relation, columns) + (relation.low + relation.high) / 2
                ahead |= columns | {relation.target: rounded(results, self._codebook[relation.target])}
                zeros = (each for each in self._checks[relation.target] if isinstance(each.fails, StructuralZeroCheck))
                total += unsolved * np.minimum(_total(zeros, ahead), _INFEASIBLE_COST)
        return total

    def cost_of_all(self, names: Iterable[str], draft: DraftRows) -> FloatArray:
        """The same for several variables, in rows whose formulas are up to date."""
        checks = dict.fromkeys(check for name in names for check in self._checks.get(name, ()))
        return _total(checks, _DraftColumns(draft))

    def solved(self, name: str, draft: DraftRows, values: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Where a lookup's or relation's other variables have values, replace a draw that breaks it by one that fits.

        The interval is too narrow for a model's draws. The value may lie a little outside its observed range.
        """
        columns, ranges = _DraftColumns(draft), self._codebook.learnt.ranges
        for fitted in self._lookups.get(name, ()):
            values = fitted(columns, values)
        if name not in self._relations:
            return values
        low, high = np.full(len(draft), -np.inf), np.full(len(draft), np.inf)
        for relation in self._relations[name]:
            known = ~np.any([np.isnan(columns[other]) for other in relation.names if other != name], axis=0)
            lowest, highest = feasible_range(relation, name, columns, ranges)
            low, high = np.where(known, np.maximum(low, lowest), low), np.where(known, np.minimum(high, highest), high)
        missed = np.flatnonzero((values < low) | (values > high))
        low, high, variable = low[missed], high[missed], self._codebook[name]
        within = (low <= ranges[name][1]) & (high >= ranges[name][0])
        low, high = (np.where(within, end.clip(*ranges[name]), end) for end in (low, high))
        if variable.decimals is not None:
            # Each recorded value in the band is as likely as the next. If there is none, one beside it.
            scale = 10.0**variable.decimals
            low, high = (np.ceil(low * scale - 1e-7) - 0.5) / scale, (np.floor(high * scale + 1e-7) + 0.5) / scale
        fitting = rounded(low + rng.random(len(missed)) * (high - low), variable)
        values = values.copy()
        # An entry error among the others could demand anything, such as a weight below zero.
        floor, ceiling = plausible_range(*ranges[name])
        values[missed] = np.where((floor <= fitting) & (fitting <= ceiling), fitting, values[missed])
        return values

    def _where_it_applies(self, relation: Relation, columns: _DraftColumns) -> BoolArray:
        """Not where one of its variables will have no value. Age in months may be skipped from 80, and 80 is valid."""
        applies = np.ones(len(columns.draft), dtype=bool)
        for name in relation.names:
            if self._codebook[name].asked_when or name in self._original.coded_skips:
                applies &= ~columns.draft.only(with_inputs(self._codebook, [name])).not_asked(name)
            if self._blanks_stay:
                applies &= ~self._original.missing(name)[columns.draft.rows]
        return applies

    def _dependents_of(self, name: str) -> tuple[str, ...]:
        if name not in self._dependents:
            codebook = self._codebook
            named = {other for check in self._checks[name] for other in check.names if codebook[other].derived}
            dependents = (other for other in with_inputs(codebook, named) if name in codebook.ancestors(other))
            self._dependents[name] = tuple(sorted(dependents, key=codebook.in_dependency_order.index))
        return self._dependents[name]


def _penalties(original: Records, applies: Callable[[Relation, _DraftColumns], BoolArray]) -> Iterator[_Penalty]:
    def only_where(relation: Relation, fails: Callable[..., np.ndarray], columns: _DraftColumns) -> np.ndarray:
        failed = fails(relation, ranges, columns)
        return failed * applies(relation, columns) if failed.any() else failed

    learnt, ranges = original.codebook.learnt, original.codebook.learnt.ranges
    for zeros in learnt.zeros:
        cost = PAIR_COST if zeros.between_answers else RANGE_COST
        yield _Penalty((zeros.first, zeros.second), cost, StructuralZeroCheck(zeros))
    for lookup in learnt.lookups:
        yield _Penalty(lookup.names, PAIR_COST, LookupCheck(lookup))
    for relation in learnt.relations:
        yield _Penalty(relation.names, RELATION_COST, partial(only_where, relation, _relation_penalty))
    for pair in learnt.orders:
        yield _Penalty(pair, RELATION_COST, partial(_exceeds, *pair))
    for relation in learnt.relations:
        yield _Penalty(tuple(relation.weights), RESULT_COST, partial(only_where, relation, _gives_outside))
    for name, ends in ranges.items():
        cost = RESULT_COST if original.variable(name).derived else RANGE_COST
        yield _Penalty((name,), cost, partial(_outside, name, *ends))
    for relation in learnt.relations:
        # A result that follows from observed answers may lie outside the range.
        target, drawn = relation.target, np.any([np.isnan(original[source]) for source in relation.weights], axis=0)
        yield _Penalty((target,), RESULT_COST, partial(_drawn_outside, target, drawn, *ranges[target]))


def _total(checks: Iterable[_Penalty], columns: _DraftColumns) -> FloatArray:
    total = np.zeros(len(columns.draft))
    for check in checks:
        if (fails := check.fails(columns)).any():
            total += check.cost * fails
    return total


@dataclass
class StructuralZeroCheck:
    """Whether each row holds a pair of values that is a structural zero."""

    zeros: StructuralZeros

    @cached_property
    def _table(self) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Each variable's edges, and the closed cells. NaN sorts last, into a row and a column that stay open."""
        classes, lows, highs = np.array(self.zeros.closed).T
        # A range is open at both ends, and a value on an edge is in the lower class.
        highs = np.where(np.isinf(highs), highs, np.nextafter(highs, -np.inf))
        edges, points = np.append(self.zeros.edges, np.inf), np.unique([*lows, *highs, np.inf])
        closed = np.zeros((len(edges) + 1, len(points) + 1), dtype=bool)
        for row, first, last in zip(classes.astype(int), *np.searchsorted(points, [lows, highs]), strict=True):
            closed[row, first + 1 : last + 1] = True
        return edges, points, closed

    def __call__(self, columns: Columns) -> BoolArray:
        edges, points, closed = self._table
        return closed[edges.searchsorted(columns[self.zeros.first]), points.searchsorted(columns[self.zeros.second])]


class LookupCheck:
    """Whether each row holds another value than the one that its answer looks up."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._answers, self._values = (np.array([*each, np.nan]) for each in (lookup.answers, lookup.values))

    def results(self, columns: Columns) -> FloatArray:
        """NaN for an answer that is not listed."""
        answers = columns[self._lookup.source]
        at = self._answers.searchsorted(answers)
        return np.where(self._answers[at] == answers, self._values[at], np.nan)

    def looked_up(self, columns: Columns, drawn: FloatArray) -> FloatArray:
        return np.where(np.isnan(results := self.results(columns)), drawn, results)

    def nearest_answers(self, columns: Columns, drawn: FloatArray) -> FloatArray:
        """For draws of a numeric source. Drawing again would favour the rare numbers, which fit any row."""
        (target, source), drawn = self._lookup.names, drawn.copy()
        wanted = np.where(self({source: drawn, target: columns[target]}), columns[target], np.nan)
        for value in np.intersect1d(wanted, self._lookup.values):
            drawn[wanted == value] = nearest_of(self._answers[self._values == value], drawn[wanted == value])
        return drawn

    def __call__(self, columns: Columns) -> BoolArray:
        return np.abs(columns[self._lookup.target] - self.results(columns)) > 0


def _relation_penalty(relation: Relation, ranges: Ranges, columns: Columns) -> FloatArray:
    """From 1 to 2 where it is broken, so that a near miss is preferred. Far less where only blanks cannot fit."""
    low, high = feasible_range(relation, relation.target, columns, ranges)
    lowest, highest = _interval(relation.target, columns, ranges)
    # How far each row is from the relation, if each blank takes whichever value in its range suits best.
    short, width = np.maximum(np.maximum(low - highest, lowest - high), 0), relation.high - relation.low
    incomplete = np.any([np.isnan(columns[name]) for name in relation.names], axis=0)
    weight = np.where(incomplete, _INFEASIBLE_COST / RELATION_COST, 1)
    return np.where(short > 1e-6 * width, weight * (1 + short / (short + width)), 0)


def _gives_outside(relation: Relation, ranges: Ranges, columns: Columns) -> BoolArray:
    results, (low, high) = formula_of(relation, columns), ranges[relation.target]
    return (results + relation.high < low) | (results + relation.low > high)


def _exceeds(name: str, limit: str, columns: Columns) -> BoolArray:
    return columns[name] > columns[limit]


def _drawn_outside(name: str, drawn: BoolArray, low: float, high: float, columns: _DraftColumns) -> BoolArray:
    return _outside(name, low, high, columns) & drawn[columns.draft.rows]


def _outside(name: str, low: float, high: float, columns: Columns) -> BoolArray:
    return (columns[name] < low) | (columns[name] > high)
