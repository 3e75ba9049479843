"""Which drawn values fit the rest of a row: its skips, the rules, the bounds, its stratum and what was learnt."""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, InputError, IntArray
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.conditions import Expression, parse
from sdcportal.engine.records.consistency import derive, rounded
from sdcportal.engine.records.derived import tolerance
from sdcportal.engine.records.donors import donor_values, is_coded
from sdcportal.engine.records.evaluation import evaluate
from sdcportal.engine.records.learnt_checks import LearntChecks, plausible_range
from sdcportal.engine.records.records import DraftRows, Records, with_inputs
from sdcportal.engine.records.stratum import stratum_zeros

MAX_REDRAWS = 12
MAX_CHOICES = 128
MAX_SEARCH_CELLS = 500_000
_BISECTIONS = 30
_CELLS_AT_ONCE = 4000

Propose = Callable[[IntArray], FloatArray]
"""Draws a value for each of these positions in a draft."""


@dataclass(frozen=True)
class _Constraint:
    names: tuple[str, ...]
    fails: Callable[[Records, IntArray], BoolArray]
    """Given some rows with their new values, and the numbers of those rows. A value that is not known never fails."""


@dataclass(frozen=True)
class _Scope:
    """The checks and columns that a change to one variable affects."""

    checks: tuple[_Constraint, ...]
    columns: tuple[str, ...]
    dependents: tuple[str, ...]
    """The columns whose skips or formulas depend on the variable, each after its own gates and sources."""


class Constraints:
    """The constraints that the original table puts on new values.

    A question that was asked, or not asked, stays so, unless it is `redrawn` and so follows its gates.
    Where `skips_may_open`, only answered questions must stay asked.
    A formula must come to the results that are `given` for it.
    """

    def __init__(
        self,
        original: Records,
        redrawn: Collection[str] = (),
        skips_may_open: bool = False,
        given: Mapping[str, FloatArray] | None = None,
    ) -> None:
        self._original, self._given = original, given or {}
        self._checks = [*_skip_checks(original, redrawn, skips_may_open), *_value_checks(original)]
        for name, results in self._given.items():
            allowed = tolerance(original.variable(name), original[name])
            self._checks.append(_Constraint((name,), partial(_contradicts, name, results, allowed)))
        self._learnt = LearntChecks(original, blanks_stay=not skips_may_open)
        self._inputs = [frozenset(with_inputs(original.codebook, check.names)) for check in self._checks]
        self._scopes: dict[str, _Scope] = {}
        self._choices: dict[str, tuple[FloatArray, FloatArray]] = {}

    def binds(self, name: str) -> bool:
        return bool(self._scope(name).checks) or self._learnt.binds(name)

    def broken(self, name: str, draft: DraftRows) -> FloatArray:
        """For each row, how many constraints its value of this variable breaks. A learnt one counts far less."""
        return self.declared_broken(name, draft) + self._learnt.cost(name, draft)

    def broken_by_any(self, names: Collection[str], draft: DraftRows) -> FloatArray:
        """The same for several variables, in rows whose formulas are up to date."""
        return self._learnt.cost_of_all(names, draft) + sum(self.declared_broken(name, draft) for name in names)

    def declared_broken(self, name: str, draft: DraftRows) -> IntArray:
        records, count = self._with_dependents(name, draft), np.zeros(len(draft), dtype=np.int64)
        for check in self._scope(name).checks:
            count += check.fails(records, draft.rows)
        return count

    def draw(
        self,
        name: str,
        draft: DraftRows,
        propose: Propose,
        rng: np.random.Generator,
        extrapolate: bool = False,
        at_once: int = 1,
    ) -> FloatArray:
        """A value for each row, by rejection sampling from the proposal. Failing that, the best fit.

        A rule is solved beyond the observed range only if `extrapolate`. Otherwise an unlucky draw of one part of a
        total would make the next part negative.

        While fewer than `at_once` rows are unfit, each gets several proposals in one call and takes the first that
        fits. That gives the same distribution, and for a few rows it is the calls that take the time.
        """
        unfit, values, left = np.arange(len(draft)), np.empty(len(draft)), MAX_REDRAWS + 1
        if not (self.binds(name) and len(draft)):
            return propose(unfit).astype(float)
        while left:
            times = min(max(at_once // len(unfit), 1), left)
            tried, left = unfit.repeat(times), left - times
            some = draft.take(tried)
            proposed = self._learnt.solved(name, some, propose(tried).astype(float), rng)
            fits = ~(self.broken(name, some.with_drawn({name: proposed})) > 0).reshape(-1, times)
            values[unfit] = proposed[times * np.arange(len(unfit)) + fits.argmax(axis=1)]
            unfit = unfit[~fits.any(axis=1)]
            if not len(unfit):
                return values
        for positions in np.array_split(unfit, 1 + len(unfit) * len(self._usual_values(name)[0]) // MAX_SEARCH_CELLS):
            some = draft.take(positions)
            fallbacks = self._fallback_values(name, some, extrapolate)
            if name in self._original.codebook.learnt.ranges:
                # This may be the only value that keeps a relation.
                fallbacks.insert(0, values[positions])
            values[positions] = self._best_fit(name, some, values[positions], fallbacks, rng)
        return values

    def leave_no_choice(self, name: str, draft: DraftRows) -> BoolArray:
        """The rows in which every other value of the variable would break a constraint."""
        own = draft[name]
        stuck = np.flatnonzero(~np.isnan(own))
        allowance = self.broken(name, draft)
        choices, counts = self._usual_values(name)
        untried = choices[np.argsort(-counts, kind="stable")]
        while len(stuck) and len(untried):
            values, untried = np.split(untried, [max(_CELLS_AT_ONCE // len(stuck), 1)])
            trials = draft.take(np.repeat(stuck, len(values))).with_drawn({name: np.tile(values, len(stuck))})
            broken = self.broken(name, trials).reshape(len(stuck), -1)
            stuck = stuck[np.all((broken > allowance[stuck, None]) | (own[stuck, None] == values), axis=1)]
        return np.isin(np.arange(len(draft)), stuck)

    def _with_dependents(self, name: str, draft: DraftRows) -> Records:
        """The rows with their skips and formulas in step with this variable."""
        scope = self._scope(name)
        records = draft.only(scope.columns)
        for dependent in scope.dependents:
            if records.variable(dependent).derived:
                values = derive(records, dependent)
            else:
                values = np.where(records.not_asked(dependent), np.nan, records[dependent])
            records = records.with_columns({dependent: values})
        return records

    def _best_fit(
        self, name: str, draft: DraftRows, proposed: FloatArray, fallbacks: list[FloatArray], rng: np.random.Generator
    ) -> FloatArray:
        """Try every usual value, and draw among those that fit, favouring common ones near the proposal."""
        variable = self._original.variable(name)
        usual, counts = self._usual_values(name)
        choices = np.column_stack([np.tile(usual, (len(draft), 1)), *fallbacks])
        odds = np.append(np.log(counts), -1e3 * np.arange(1, len(fallbacks) + 1)) + rng.gumbel(size=choices.shape)
        if not variable.categorical and len(usual) > 1:
            odds[:, : len(usual)] -= 3 * np.abs(usual - proposed[:, None]) / usual.std()
        trials = draft.take(np.repeat(np.arange(len(draft)), choices.shape[1])).with_drawn({name: choices.ravel()})
        broken = np.where(np.isnan(choices), np.inf, self.broken(name, trials).reshape(choices.shape))
        odds[broken > broken.min(axis=1, keepdims=True)] = -np.inf
        return choices[np.arange(len(draft)), odds.argmax(axis=1)]

    def _fallback_values(self, name: str, draft: DraftRows, extrapolate: bool) -> list[FloatArray]:
        """For rows that no usual value fits: unused levels or the edges of the rules, and last the row's own."""
        variable = self._original.variable(name)
        if variable.categorical:
            unused = np.setdiff1d(np.arange(len(variable.levels)), self._usual_values(name)[0])
            fallbacks = [np.full(len(draft), float(level)) for level in unused[:MAX_CHOICES]]
        else:
            bounds = [np.full(len(draft), bound) for bound in (variable.min, variable.max) if bound is not None]
            low, high = (-np.inf, np.inf) if extrapolate else self._range(name)
            solved = (*_boundary_values(name, draft), *self._formula_roots(name, draft))
            edges = (np.where((low <= edge) & (edge <= high), edge, np.nan) for edge in solved)
            fallbacks = [*edges, *bounds]
        return [*fallbacks, draft.records[name][draft.rows]]

    def _formula_roots(self, name: str, draft: DraftRows) -> Iterator[FloatArray]:
        """The values that make a formula give the file's own result, by bisection to a little beyond the range."""

        def gap(result: str, values: FloatArray) -> FloatArray:
            computed = self._with_dependents(name, draft.with_drawn({name: values}))[result]
            return computed - self._given[result][draft.rows]

        for result in filter(self._given.__contains__, self._scope(name).dependents):
            low, high = (np.full(len(draft), end) for end in plausible_range(*self._range(name)))
            sign = np.sign(gap(result, low))
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                short = gap(result, middle) * sign > 0
                low, high = np.where(short, middle, low), np.where(short, high, middle)
            yield from _at_and_beside(high, self._original.variable(name))

    def _range(self, name: str) -> tuple[float, float]:
        """The declared bounds or, for want of them, the observed ones."""
        variable, values = self._original.variable(name), self._original[name]
        return (
            float(np.nanmin(values)) if variable.min is None else variable.min,
            float(np.nanmax(values)) if variable.max is None else variable.max,
        )

    def _usual_values(self, name: str) -> tuple[FloatArray, FloatArray]:
        """Donor values from all over the variable's range, and the count of each."""
        if name not in self._choices:
            variable, values = self._original.variable(name), self._original[name]
            given = ~np.isnan(values)
            values = np.sort(donor_values(values[given], variable, self._original.people[given]))
            if not is_coded(values, variable) and len(np.unique(values)) > MAX_CHOICES:
                values = values[np.linspace(0, len(values) - 1, MAX_CHOICES).astype(int)]
            choices, counts = np.unique(values, return_counts=True)
            self._choices[name] = choices, counts.astype(float)
        return self._choices[name]

    def _scope(self, name: str) -> _Scope:
        if name not in self._scopes:
            codebook = self._original.codebook
            checks = tuple(check for check, inputs in zip(self._checks, self._inputs, strict=True) if name in inputs)
            columns = with_inputs(codebook, [name, *(other for check in checks for other in check.names)])
            dependents = [other for other in columns if other != name and name in with_inputs(codebook, [other])]
            dependents.sort(key=codebook.in_dependency_order.index)
            self._scopes[name] = _Scope(checks, columns, tuple(dependents))
        return self._scopes[name]


def _skip_checks(original: Records, redrawn: Collection[str], skips_may_open: bool) -> list[_Constraint]:
    """One check for each skip rule, however many questions share it."""
    wanted: dict[str, FloatArray] = {}
    for name, variable in original.codebook.variables.items():
        if variable.asked_when and name not in redrawn and not variable.derived:
            condition = variable.asked_when
            if condition not in wanted:
                wanted[condition] = np.full(len(original), np.nan) if skips_may_open else original.truth(condition)
            wanted[condition] = np.where(np.isnan(original[name]), wanted[condition], 1).astype(np.float16)
    return [_Constraint(parse(text).names, partial(_changes, text, truth)) for text, truth in wanted.items()]


def _changes(condition: str, wanted: FloatArray, records: Records, rows: IntArray) -> BoolArray:
    return records.truth(condition) + wanted[rows] == 1


def _breaks(rule: str, records: Records, rows: IntArray) -> BoolArray:
    return records.breaks_rule(rule)


def _value_checks(original: Records) -> list[_Constraint]:
    codebook = original.codebook
    checks = [_Constraint(parse(rule).names, partial(_breaks, rule)) for rule in codebook.rules]
    for name, variable in codebook.variables.items():
        if not variable.categorical and (variable.min is not None or variable.max is not None):
            checks.append(_Constraint((name,), partial(_out_of_bounds, variable)))
    stratum = codebook.design.sampling.stratum if codebook.design.sampling else None
    if stratum and codebook[stratum].derived:
        own = original[stratum]
        return [*checks, _Constraint((stratum,), lambda records, rows: abs(records[stratum] - own[rows]) > 0)]
    return checks + [_Constraint(tuple(cells.edges), cells.closed) for cells in stratum_zeros(original)]


def _contradicts(name: str, given: FloatArray, allowed: float, records: Records, rows: IntArray) -> BoolArray:
    return (np.abs(records[name] - given[rows]) > allowed) | (records.not_asked(name) & ~np.isnan(given[rows]))


def _out_of_bounds(variable: Variable, records: Records, rows: IntArray) -> BoolArray:
    low, high = -np.inf if variable.min is None else variable.min, np.inf if variable.max is None else variable.max
    return (records[variable.name] < low) | (records[variable.name] > high)


def _boundary_values(name: str, draft: DraftRows) -> Iterator[FloatArray]:
    """For each linear comparison in a rule, the value at which its result changes, and those on either side."""
    codebook = draft.records.codebook
    for rule in map(parse, codebook.rules):
        if name not in rule.names:
            continue
        at = [draft.with_drawn({name: np.full(len(draft), x)}).only(with_inputs(codebook, rule.names)) for x in (1, 2)]
        for node in ast.walk(rule.tree):
            for left, right in pairwise([node.left, *node.comparators] if isinstance(node, ast.Compare) else []):
                if isinstance(right, ast.List | ast.Tuple):
                    continue
                gap = Expression(rule.text, ast.BinOp(left, ast.Sub(), right), rule.names)
                try:
                    first, second = (evaluate(gap, records).numbers for records in at)
                except InputError:
                    continue  # It compares words.
                root = 1 - first / np.where(first == second, np.nan, second - first)
                yield from _at_and_beside(root, codebook[name])


def _at_and_beside(root: FloatArray, variable: Variable) -> Iterator[FloatArray]:
    step = 10.0 ** -(6 if variable.decimals is None else variable.decimals)
    return (rounded(root + offset, variable) for offset in (0, -step, step))
