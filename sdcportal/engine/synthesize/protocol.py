"""What a method of synthesis is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.synthesis import Synthesis
from sdcportal.engine.progress import Progress
from sdcportal.engine.records.donors import lendable
from sdcportal.engine.records.draft import Draft
from sdcportal.engine.records.records import Records


@dataclass(frozen=True)
class Task:
    records: Records
    predictors: Mapping[str, tuple[str, ...]]
    """Each variable to model, with the variables that will be known when it is drawn."""
    rows: IntArray
    """The records to learn from. Each variable has a value in some of them."""
    plan: Plan

    @property
    def settings(self) -> Synthesis:
        return self.plan.synthesize or Synthesis()

    def observed(self, name: str) -> tuple[IntArray, FloatArray]:
        """The rows to learn a variable from, and the values that they may lend."""
        rows = self.rows[~np.isnan(self.records[name][self.rows])]
        return rows, lendable(self.records[name][rows], self.records.variable(name))


class Model(Protocol):
    def draw(self, draft: Draft, copy: int, rng: np.random.Generator) -> FloatArray:
        """An independent value for each row of the draft, given its predictors there. Constraints are the caller's.

        `copy` counts the files from 0, for methods that draw their parameters afresh for each.
        """


@dataclass(frozen=True)
class Fitted:
    models: Mapping[str, Model]
    """One for each of the task's variables."""
    notes: tuple[str, ...] = ()


Method = Callable[[Task, np.random.Generator, Progress], Fitted]
