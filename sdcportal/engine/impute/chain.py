"""Sequential regression multiple imputation (Raghunathan et al. 2001): one chain gives one completed table."""

from collections import defaultdict

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.fitting.predictors import PredictorMatrix
from sdcportal.engine.frozen import Frozen
from sdcportal.engine.impute.dependents import dependents
from sdcportal.engine.impute.groups import basis_of, groups_of
from sdcportal.engine.impute.scores import scorer
from sdcportal.engine.impute.setup import ImputationSetup, VariableModel
from sdcportal.engine.impute.step import Step
from sdcportal.engine.progress import Progress, part, unwatched
from sdcportal.engine.records.consistency import derive, rederived
from sdcportal.engine.records.constraints import Constraints
from sdcportal.engine.records.draft import Draft, with_inputs
from sdcportal.engine.records.records import Records


class ChainTrace(Frozen):
    means: dict[str, tuple[float, ...]]
    """For each variable, the mean score of its imputed values after each iteration. NaN where there were none."""


def impute_chain(
    records: Records, setup: ImputationSetup, rng: np.random.Generator, progress: Progress = unwatched
) -> tuple[Records, ChainTrace]:
    names = sorted({model.name for group in setup.groups for model in group.models})
    columns, scores = {name: records[name].copy() for name in names}, {name: scorer(records, name) for name in names}
    sums: dict[str, FloatArray] = defaultdict(lambda: np.zeros((2, setup.iterations)))
    for number, (group, fitted) in enumerate(zip(groups_of(records, setup.within), setup.groups, strict=True)):
        chain = _Chain(basis_of(records, group), fitted.models, rng)
        whole = part(progress, number / len(setup.groups), (number + 1) / len(setup.groups))
        # Sweep 0 finds the starting values.
        for sweep in range(setup.iterations + 1):
            drawn = chain.sweep(part(whole, sweep / (setup.iterations + 1), (sweep + 1) / (setup.iterations + 1)))
            for name, values in drawn.items() if sweep else ():
                values = values[~np.isnan(values)]
                sums[name][:, sweep - 1] += scores[name](values).sum(), len(values)
        completed = chain.finished()
        for name in (model.name for model in fitted.models):
            columns[name][group.rows] = completed[name][group.rows] if group.pooled else completed[name]
    if not setup.keep_blocks:
        for name, values in columns.items():
            values[records.off_instrument(name) & np.isnan(records[name])] = np.nan
    means = {name: (total / np.where(count, count, np.nan)).tolist() for name, (total, count) in sorted(sums.items())}
    return rederived(records.with_columns(columns), names), ChainTrace(means=means)


class _Chain:
    """One group's table, with the predictor matrix kept in step with it."""

    def __init__(self, original: Records, models: tuple[VariableModel, ...], rng: np.random.Generator) -> None:
        self._records, self._rng = original, rng
        self._dependents = dependents(original.codebook)
        constraints = Constraints(original, skips_may_open=True)
        self._steps = [Step(model, original, constraints, self._dependents[model.name]) for model in models]
        self._unfilled = {model.name for model in models}
        always_asked = [
            name
            for name in original.codebook.variables
            if all(self._is_always_filled(other) for other in with_inputs(original.codebook, [name]))
        ]
        self._matrix = PredictorMatrix(original, (term for model in models for term in model.predictors), always_asked)

    def sweep(self, progress: Progress) -> dict[str, FloatArray]:
        drawn = {}
        for done, step in enumerate(self._steps):
            progress(done / len(self._steps))
            terms = step.model.predictors
            if self._unfilled:
                # The first sweep uses only what is complete so far. Random starting values would take many to forget.
                waiting = self._unfilled.union(*(self._dependents[name] for name in self._unfilled))
                terms = tuple(filter(waiting.isdisjoint, terms))
            draft = self._draft(step)
            drawn[step.name] = step.draw(draft, terms, self._matrix, self._rng)
            self._store(step, draft.rows, drawn[step.name])
            self._unfilled.discard(step.name)
        return drawn

    def finished(self) -> Records:
        """A cell that no value fits is left empty, and so is whatever was imputed behind it."""
        for step in self._steps:
            draft = self._draft(step)
            values = draft[step.name]
            values[step.misfits(draft, values)] = np.nan
            self._store(step, draft.rows, values)
        return self._records

    def _is_always_filled(self, name: str) -> bool:
        variable = self._records.variable(name)
        if variable.asked_when or name in self._records.coded_skips:
            return False
        return name in self._unfilled or bool(variable.derived) or not np.isnan(self._records[name]).any()

    def _draft(self, step: Step) -> Draft:
        """The blank cells that are known to be asked, as the gates now stand."""
        wanted = step.blank & self._records.where(self._records.variable(step.name).asked_when)
        return Draft(self._records, np.flatnonzero(wanted & ~self._records.coded_skips.get(step.name, np.False_)))

    def _store(self, step: Step, rows: IntArray, values: FloatArray) -> None:
        blank, column = np.flatnonzero(step.blank), self._records[step.name].copy()
        column[blank] = np.nan
        column[rows] = values
        self._records = self._records.with_columns({step.name: column})
        self._matrix.update(self._records, step.name, blank)
        for name in self._dependents[step.name]:
            if self._records.variable(name).derived:
                self._records = self._records.with_columns({name: derive(self._records, name)})
                self._matrix.update(self._records, name)
