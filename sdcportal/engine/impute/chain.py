"""Sequential regression multiple imputation (Raghunathan et al. 2001): one chain gives one completed table."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, Frozen, IntArray, Progress, in_steps, no_progress
from sdcportal.engine.fitting.predictors import PredictorMatrix
from sdcportal.engine.impute.predictors import dependents
from sdcportal.engine.impute.setup import ImputationSetup, VariableModel, groups_of, training_records
from sdcportal.engine.impute.step import ImputationStep
from sdcportal.engine.plan.codebook import LearntConstraints
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.constraints import Constraints
from sdcportal.engine.records.derived import given_results, own_results
from sdcportal.engine.records.learnt_checks import RANGE_COST, RESULT_COST
from sdcportal.engine.records.records import DraftRows, Records, with_inputs
from sdcportal.engine.records.relatives import families_of, shared_variables

MAX_REPAIRS = 10
RANGE_REPAIRS = 3


class ChainTrace(Frozen):
    means: dict[str, tuple[float, ...]]
    """For each variable, the mean score of its imputed values after each iteration. NaN where there were none."""
    tables: dict[str, "ChainTrace"] = {}
    """The same for each child table."""


def impute_chain(
    records: Records, setup: ImputationSetup, rng: np.random.Generator, progress: Progress = no_progress
) -> tuple[Records, ChainTrace]:
    names = sorted({model.name for group in setup.groups for model in group.models})
    columns = {name: records[name].copy() for name in names}
    scores = {name: scorer(records, name) for name in names}
    retained = {name: np.isnan(records[name]) & (setup.keep_blocks | ~records.off_instrument(name)) for name in names}
    sums = {name: np.zeros((2, setup.iterations + 1)) for name in names}
    groups = list(zip(groups_of(records, setup.within), setup.groups, strict=True))
    for (group, fitted), of_group in in_steps(groups, progress):
        chain = _ImputationChain(training_records(records, group), fitted.models, rng)
        cells = {model.name: np.flatnonzero(retained[model.name][group.rows]) for model in fitted.models}
        fitted_rows = group.rows if group.pooled else np.arange(len(group.rows))
        # Sweep 0 finds the starting values.
        for sweep, of_sweep in in_steps(range(setup.iterations + 1), of_group):
            chain.sweep(of_sweep, provisional=sweep < setup.iterations)
            for name, positions in cells.items():
                drawn = scores[name](chain.records[name][fitted_rows[positions]])
                sums[name][:, sweep] += np.nansum(drawn), np.count_nonzero(~np.isnan(drawn))
        chain.repair()
        chain.blank_violations()
        for name, positions in cells.items():
            columns[name][group.rows[positions]] = chain.records[name][fitted_rows[positions]]
    means = {name: (total / np.where(size, size, np.nan))[1:].tolist() for name, (total, size) in sums.items()}
    return _completed(records, columns), ChainTrace(means=means)


def _completed(original: Records, columns: dict[str, FloatArray]) -> Records:
    """Recompute the formulas, and drop imputed follow-ups to a filter question that the instrument lacked."""
    records, given = original.with_columns(columns), own_results(original)
    for name in original.codebook.in_dependency_order:
        variable = original.variable(name)
        if variable.derived and not columns.keys().isdisjoint(with_inputs(original.codebook, [name])):
            records = _recomputed(records, name, given)
        elif variable.asked_when and name in columns:
            asked = records.where(variable.asked_when)
            records = records.with_columns({name: np.where(asked, records[name], original[name])})
    return records


def _recomputed(records: Records, name: str, given: Mapping[str, FloatArray]) -> Records:
    """A result that the file gives is an observed answer, so it stays."""
    values, observed = derive(records, name), given.get(name, np.nan)
    return records.with_columns({name: np.where(np.isnan(observed), values, observed)})


class _ImputationChain:
    """One group's table, with the predictor matrix kept in step with it."""

    def __init__(self, original: Records, models: tuple[VariableModel, ...], rng: np.random.Generator) -> None:
        self.records, self._rng, self._given = original, rng, own_results(original)
        self._original = self._this_sweep = original
        self._dependents = dependents(original.codebook)
        constraints = Constraints(original, skips_may_open=True, given=given_results(original))
        self._steps = [ImputationStep(model, original, constraints, self._dependents[model.name]) for model in models]
        self._unfilled = {model.name for model in models}
        self._family = family = families_of(original)
        self._shared = () if family is None else shared_variables(original, sorted(self._unfilled), family)
        always_asked = [
            name
            for name in original.codebook.variables
            if all(self._is_always_filled(other) for other in with_inputs(original.codebook, [name]))
        ]
        terms = (term for model in models for term in model.predictors)
        logged = {name for model in models for name in model.logged}
        self._matrix = PredictorMatrix(original, terms, always_asked, logged)

    def sweep(self, progress: Progress, provisional: bool) -> None:
        """Learnt constraints see only this sweep's draws. Otherwise two cells that fix each other never change."""
        self._this_sweep = self._original
        for step, _ in in_steps(self._steps, progress):
            terms = step.model.predictors
            if self._unfilled:
                # The first sweep uses only what is complete so far. Random starting values would take many to forget.
                waiting = self._unfilled.union(*filter(None, map(self._dependents.__getitem__, self._unfilled)))
                terms = tuple(filter(waiting.isdisjoint, terms))
            draft = self._draft(step)
            values = step.draw(draft, terms, self._matrix, self._rng, bool(self._unfilled), provisional)
            self._store(step, draft.rows, values)
            self._unfilled.discard(step.name)

    def repair(self) -> None:
        """Redraw the values that violate a learnt constraint, and then the constraint's other variables."""
        partners, counts = self.records.codebook.learnt.partners(), list[int]()
        for turn in range(MAX_REPAIRS if self.records.codebook.learnt != LearntConstraints() else 0):
            cost = RANGE_COST if turn < RANGE_REPAIRS else RESULT_COST
            drafts = {step.name: self._draft(step) for step in self._steps}
            violating = {step.name: step.violations(drafts[step.name], cost) for step in self._steps}
            violating = {name: drafts[name].rows[positions] for name, positions in violating.items() if len(positions)}
            counts.append(sum(map(len, violating.values())))
            if not violating or (turn > RANGE_REPAIRS + 2 and counts[-1] >= counts[-4]):
                return
            again = {
                name: np.intersect1d(draft.rows, np.concatenate([violating[other] for other in causes]))
                for name, draft in drafts.items()
                if (causes := violating.keys() & {name, *partners.get(name, ())})
            }
            self._draw_again({name: rows for name, rows in again.items() if len(rows)}, first=violating)

    def _draw_again(self, cells: Mapping[str, IntArray], first: Collection[str]) -> None:
        for name, rows in cells.items():
            column = self.records[name].copy()
            column[rows] = np.nan
            self._add_to_sweep(name, column)
        steps = sorted((step for step in self._steps if step.name in cells), key=lambda step: step.name not in first)
        # A gate that was drawn again may have opened or closed a question.
        follow_ups = {other for name in cells for other in self._dependents[name]}
        turns = [(step, cells[step.name]) for step in steps]
        for step, rows in turns + [(step, np.empty(0, dtype=int)) for step in self._steps if step.name in follow_ups]:
            draft = self._draft(step)
            values = draft[step.name]
            if (wanted := np.isnan(values) | np.isin(draft.rows, rows)).any():
                values[wanted] = step.draw(draft.take(wanted), step.model.predictors, self._matrix, self._rng)
            self._store(step, draft.rows, values)

    def blank_violations(self) -> None:
        """A cell for which no value meets the constraints is left empty, and so are its imputed follow-ups."""
        for step in self._steps:
            draft = self._draft(step)
            values = draft[step.name]
            values[step.violations(draft, RESULT_COST)] = np.nan
            self._store(step, draft.rows, values)

    def _is_always_filled(self, name: str) -> bool:
        variable = self.records.variable(name)
        if variable.asked_when or name in self.records.coded_skips:
            return False
        return name in self._unfilled or bool(variable.derived) or not np.isnan(self.records[name]).any()

    def _draft(self, step: ImputationStep) -> DraftRows:
        """The blank cells that are known to be asked, as the gates now stand."""
        wanted = step.blank & self.records.where(self.records.variable(step.name).asked_when)
        rows = np.flatnonzero(wanted & ~self.records.coded_skips.get(step.name, np.False_))
        return DraftRows(self.records, rows, unchanging=self._this_sweep)

    def _store(self, step: ImputationStep, rows: IntArray, values: FloatArray) -> None:
        blank, column = np.flatnonzero(step.blank), self.records[step.name].copy()
        column[blank] = np.nan
        column[rows] = values
        if step.name in self._shared:
            # A household has one rent: the one that a member gave, or else the first that was drawn.
            given, drawn = (
                pd.Series(each).groupby(self._family).transform("first") for each in (self._original[step.name], column)
            )
            column[rows] = given.fillna(drawn).to_numpy()[rows] + 0 * values
        self.records = self.records.with_columns({step.name: column})
        self._add_to_sweep(step.name, column)
        self._matrix.update(self.records, step.name, blank)
        for name in self._dependents[step.name]:
            if self.records.variable(name).derived:
                self.records = _recomputed(self.records, name, self._given)
                self._matrix.update(self.records, name)

    def _add_to_sweep(self, name: str, column: FloatArray) -> None:
        self._this_sweep = self._this_sweep.with_columns({name: column})
        for other in self._dependents[name]:
            if self._this_sweep.variable(other).derived:
                self._this_sweep = _recomputed(self._this_sweep, other, self._given)


def scored_level(original: Records, name: str) -> int | None:
    """For an unordered category, the level whose share stands for it: the commonest observed."""
    if original.variable(name).type != "category":
        return None
    values = original[name]
    return int(np.bincount(values[~np.isnan(values)].astype(int), minlength=1).argmax())


def scorer(original: Records, name: str) -> Callable[[FloatArray], FloatArray]:
    """Numbers stay as they are, and ordered levels count from 1."""
    level = scored_level(original, name)
    if level is not None:
        return lambda values: np.where(np.isnan(values), np.nan, values == level)
    return lambda values: values + (original.variable(name).type == "ordinal")
