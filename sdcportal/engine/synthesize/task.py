"""What a method of synthesis is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray, Progress
from sdcportal.engine.evidence.synthesis import MixtureTrace
from sdcportal.engine.fitting.binning import Binned, Codes, bin_columns
from sdcportal.engine.fitting.predictors import predictor_values
from sdcportal.engine.inference.survey import weights_of
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import Synthesis
from sdcportal.engine.records.donors import donor_values, is_coded
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.draft_part import DraftPart
from sdcportal.engine.synthesize.rare import may_draw_rare_answers

MAX_BINS = 64
# Weights are raked to sex, age and race, so finer bins would let the trees recover a record's true values.
WEIGHT_BINS = 8


@dataclass(frozen=True)
class SynthesisTask:
    records: Records
    predictors: Mapping[str, tuple[str, ...]]
    """Each variable to model, with the variables that will be known when it is drawn."""
    rows: IntArray
    """The records to learn from. Each variable has a value in some of them."""
    plan: Plan
    original: Records | None = None
    """The same rows before imputation, if there was any."""
    mixtures: list[MixtureTrace] = field(default_factory=list)
    """A method that runs a Gibbs sampler appends its convergence trace here."""

    @property
    def settings(self) -> Synthesis:
        return self.plan.synthesize or Synthesis()

    def donors(self, name: str) -> tuple[IntArray, FloatArray]:
        """The rows to fit a variable's model to, and their values with the rare ones masked."""
        rows = self.rows[~np.isnan(self.records[name][self.rows])]
        values, variable = self.records[name][rows], self.records.variable(name)
        if may_draw_rare_answers(self.plan, name) and is_coded(values, variable):
            return rows, values
        return rows, donor_values(values, variable, self.records.people[rows], self.original or self.records)


class ConditionalModel(Protocol):
    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        """An independent value for each row of the draft, given its predictors there. It may ignore constraints."""


@runtime_checkable
class DrawsSeveral(Protocol):
    def draw_several(self, draft: DraftRows, rng: np.random.Generator, times: int) -> FloatArray:
        """As (rows, times), and quicker than drawing that many times."""


def draw_several(model: ConditionalModel, draft: DraftRows, rng: np.random.Generator, times: int) -> FloatArray:
    """As (rows, times)."""
    if isinstance(model, DrawsSeveral):
        return model.draw_several(draft, rng, times)
    return np.column_stack([model.draw(draft, rng) for _ in range(times)])


FitFunction = Callable[[SynthesisTask, np.random.Generator, Progress], Mapping[str, ConditionalModel]]
"""Fits a model for each of the task's variables."""


class BinnedPredictors:
    """Binned once, for all of the task's models and draws."""

    def __init__(self, task: SynthesisTask) -> None:
        records, design = task.records, task.records.codebook.design
        self._task = task
        names = sorted({name for predictors in task.predictors.values() for name in predictors})
        columns = {name: predictor_values(records, name) for name in names}
        if design.weight in columns:
            columns[design.weight] = bin_columns([weights_of(records)], [False], WEIGHT_BINS).codes[:, 0] + 0.0
        nominal = [records.variable(name).type == "category" for name in names]
        # Column 0 is constant, so that a variable with no predictors needs no special case.
        self._column = {name: column for column, name in enumerate(names, start=1)}
        self._binned = bin_columns([np.zeros(len(records)), *columns.values()], [False, *nominal], MAX_BINS)
        self._columns = {
            target: np.array([self._column[name] for name in known] or [0]) for target, known in task.predictors.items()
        }
        # The codes of the draft that the sampler is working on, and the array that each column of them came from.
        self._rows: IntArray | None = None
        self._codes = self._binned.codes
        self._sources: dict[str, FloatArray] = {}

    def of(self, target: str) -> Binned:
        return self._binned.select(self._columns[target].tolist())

    def columns(self, target: str) -> IntArray:
        """Where the target's predictors stand in `all_codes`."""
        return self._columns[target]

    def codes(self, target: str, draft: DraftRows) -> Codes:
        codes, positions = self.all_codes(target, draft)
        return codes.take(positions, axis=0).take(self._columns[target], axis=1)

    def all_codes(self, target: str, draft: DraftRows) -> tuple[Codes, IntArray]:
        """A matrix whose columns are right for the target's predictors, and where the draft's rows stand in it."""
        known, records = self._task.predictors[target], self._task.records
        if not any(name in draft.drawn or draft.records[name] is not records[name] for name in known):
            return self._binned.codes, draft.rows
        if not isinstance(draft, DraftPart) or draft.drawn.own:
            return self._updated(self._binned.codes.take(draft.rows, axis=0), {}, target, draft), np.arange(len(draft))
        if draft.all_rows is not self._rows:
            self._rows, self._sources = draft.all_rows, {}
            self._codes = self._binned.codes.take(self._rows, axis=0)
        return self._updated(self._codes, self._sources, target, draft.whole), draft.drawn.positions

    def _updated(self, codes: Codes, sources: dict[str, FloatArray], target: str, draft: DraftRows) -> Codes:
        frame = draft.records.codebook.design.frame
        for name in self._task.predictors[target]:
            source = draft.drawn[name] if name in draft.drawn else draft.records[name]
            held = sources.get(name, None if name in draft.drawn else self._task.records[name])
            if source is not held and name not in frame:
                column, sources[name] = self._column[name], source
                codes[:, column] = self._binned.binnings[column](draft[name])
        return codes
