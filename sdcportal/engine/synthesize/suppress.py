"""Suppression: a value is replaced by no value."""

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.progress import Progress
from sdcportal.engine.records.draft import Draft
from sdcportal.engine.synthesize.protocol import Model, Task


class _Blank:
    def draw(self, draft: Draft, rng: np.random.Generator) -> FloatArray:
        return np.full(len(draft), np.nan)


def fit_suppress(task: Task, rng: np.random.Generator, progress: Progress) -> dict[str, Model]:
    return {name: _Blank() for name in task.predictors}
