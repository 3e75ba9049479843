"""Variables that trees model better in another form, so that the columns computed from them keep their distributions.

A change score is a small difference of two large numbers, and the trees' error in either would swamp it. So the later
number is modelled as its gap from the earlier one. A category is modelled in the order of a score that it looks up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.consistency import rounded
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.task import ConditionalModel, SynthesisTask, draw_several

MAX_GAP_SPREAD = 0.5
"""As a share of the variable's own standard deviation."""


@dataclass(frozen=True)
class Form:
    variable: Variable
    of: Callable[[Records], FloatArray]
    undo: Callable[[FloatArray, DraftRows], FloatArray]
    """Of draws as (rows, times)."""

    def task(self, task: SynthesisTask) -> SynthesisTask:
        records = task.records.with_variable(self.variable, self.of(task.records))
        original = task.original and task.original.with_variable(self.variable, self.of(task.original))
        name = self.variable.name
        return replace(task, records=records, original=original, predictors={name: task.predictors[name]})


@dataclass(frozen=True)
class Reexpressed:
    model: ConditionalModel
    form: Form

    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        return self.draw_several(draft, rng, 1)[:, 0]

    def draw_several(self, draft: DraftRows, rng: np.random.Generator, times: int) -> FloatArray:
        return self.form.undo(draw_several(self.model, draft, rng, times), draft)


def better_forms(task: SynthesisTask) -> dict[str, Form]:
    codebook = task.records.codebook
    formulas = [codebook.ancestors(name) for name in codebook.released if codebook[name].derived]
    forms = {
        name: _in_order(task, name) if codebook[name].categorical else _as_gap(task, name, formulas)
        for name in task.predictors
    }
    return {name: form for name, form in forms.items() if form}


def _in_order(task: SynthesisTask, name: str) -> Form | None:
    records, variable = task.records, task.records.variable(name)
    lookups = [each for each in records.codebook.learnt.lookups if each.source == name]
    if not lookups or variable.type != "category":
        return None
    score = records[max(lookups, key=lambda each: len(set(each.values))).target]
    by_level = pd.Series(score).groupby(records[name]).median().reindex(np.arange(len(variable.levels), dtype=float))
    order = np.argsort(by_level.to_numpy(), kind="stable")
    places = np.append(np.argsort(order), np.nan)
    return Form(
        variable.model_copy(update={"type": "ordinal", "levels": tuple(variable.levels[at] for at in order)}),
        lambda table: places[np.nan_to_num(table[name], nan=-1).astype(int)],
        lambda drawn, draft: 1.0 * order[drawn.astype(int)],
    )


def _as_gap(task: SynthesisTask, name: str, formulas: Sequence[set[str]]) -> Form | None:
    """A difference, sum or ratio with the closest known number that is with it among some formula's sources."""
    records, variable, best, closest = task.records, task.records.variable(name), None, MAX_GAP_SPREAD
    given = ~np.isnan(records[name])
    partners = set(task.predictors[name]) & {other for sources in formulas if name in sources for other in sources}
    for other, is_ratio in product(sorted(each for each in partners if not records.variable(each).categorical), (0, 1)):
        pair = np.array([records[name][given], records[other][given]])
        if np.isnan(pair).any() or is_coded(pair[0], variable) or (is_ratio and pair.min() <= 0):
            continue
        own, beside = np.log(pair) if is_ratio else pair
        for sign in (1,) if is_ratio else (1, -1):
            # A ratio must be clearly better, since it does not keep a common exact gap.
            if (spread := (own - sign * beside).std() / own.std() * (1.25 if is_ratio else 1)) < closest:
                best, closest = (other, is_ratio, sign), spread
    if best is None:
        return None
    (other, is_ratio, sign), donors = best, task.donors(name)[1]

    def undo(gaps: FloatArray, draft: DraftRows) -> FloatArray:
        beside = np.nan_to_num(draft[other], nan=float(np.nanmedian(records[other])))[:, None]
        return rounded(gaps * beside if is_ratio else gaps + sign * beside, variable).clip(donors.min(), donors.max())

    return Form(
        variable.model_copy(update={"type": "number", "decimals": None}),
        lambda table: table[name] / table[other] if is_ratio else table[name] - sign * table[other],
        undo,
    )
