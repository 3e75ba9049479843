"""Fitting by a registered method, inside subgroups if asked, so that an effect found in only one of them survives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, InputError, Progress, in_steps, listed, part
from sdcportal.engine.records.dependencies import in_drawing_order
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.reexpressed import Reexpressed, better_forms
from sdcportal.engine.synthesize.task import ConditionalModel, FitFunction, SynthesisTask

MAX_GROUPS = 50
MIN_GROUP_ROWS = 50

_GroupValues = Mapping[str, float]


def fit_models(task: SynthesisTask, rng: np.random.Generator, progress: Progress) -> Mapping[str, ConditionalModel]:
    """By the plan's method, inside its subgroups if it has any."""
    if not task.predictors:
        return {}
    fit: FitFunction = resolve_name(task.settings.spec.fit)
    if task.settings.spec.calibrated:
        fit = partial(_fit_in_better_forms, fit)
    return _fit_within(fit, task, rng, progress) if task.settings.within else fit(task, rng, progress)


def _fit_in_better_forms(
    method: FitFunction, task: SynthesisTask, rng: np.random.Generator, progress: Progress
) -> Mapping[str, ConditionalModel]:
    forms = better_forms(task)
    plain = {name: known for name, known in task.predictors.items() if name not in forms}
    middle = len(plain) / len(task.predictors)
    models = dict(method(replace(task, predictors=plain), rng, part(progress, 0, middle)))
    for (name, form), step in in_steps([*forms.items()], part(progress, middle, 1)):
        models[name] = Reexpressed(method(form.task(task), rng, step)[name], form)
    return {name: models[name] for name in task.predictors}


@dataclass(frozen=True)
class _ByGroup:
    overall: ConditionalModel
    groups: list[tuple[_GroupValues, ConditionalModel]]

    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        values, left = np.empty(len(draft)), np.ones(len(draft), dtype=bool)
        for group, model in [*self.groups, ({}, self.overall)]:
            members = left & _members(draft, group)
            if members.any():
                values[members] = model.draw(draft.take(members), rng)
                left &= ~members
        return values


def _fit_within(
    method: FitFunction, task: SynthesisTask, rng: np.random.Generator, progress: Progress
) -> Mapping[str, ConditionalModel]:
    """The variables that make the groups, and groups too small for a model, are drawn from one of all records."""
    records, within = task.records, task.settings.within
    groups = [rows for rows in records.groups(within) if len(rows) >= MIN_GROUP_ROWS]
    overall = method(task, rng, part(progress, 0, 0.5))
    order = in_drawing_order(records.codebook, task.predictors, within)
    later = order[max((order.index(name) + 1 for name in within if name in order), default=0) :]
    by_group: dict[str, list[tuple[_GroupValues, ConditionalModel]]] = {name: [] for name in overall}
    for rows, step in in_steps(groups, part(progress, 0.5, 1)):
        predictors = {
            name: tuple(other for other in known if other not in within)
            for name, known in task.predictors.items()
            if name in later and np.count_nonzero(~np.isnan(records[name][rows])) >= MIN_GROUP_ROWS
        }
        if predictors:
            for name, model in method(replace(task, predictors=predictors, rows=rows), rng, step).items():
                by_group[name].append(({other: float(records[other][rows[0]]) for other in within}, model))
    return {name: _ByGroup(model, by_group[name]) for name, model in overall.items()}


def check_within(records: Records, within: tuple[str, ...]) -> tuple[str, ...]:
    sizes = [len(rows) for rows in records.groups(within)]
    if len(sizes) > MAX_GROUPS:
        raise InputError(
            f"Synthesis within {listed(within)} makes over {MAX_GROUPS} subgroups. Choose variables with fewer values."
        )
    if min(sizes) < MIN_GROUP_ROWS:
        return (f"Subgroups of {listed(within)} with under {MIN_GROUP_ROWS} records use a model of all records.",)
    return ()


def _members(draft: DraftRows, group: _GroupValues) -> BoolArray:
    members = np.ones(len(draft), dtype=bool)
    for name, value in group.items():
        members &= np.isnan(draft[name]) if np.isnan(value) else draft[name] == value
    return members
