"""The synthesis stage: a completed table in, its partly synthetic copies out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import numpy as np

from sdcportal.engine.core import FloatArray, InputError, IntArray, Progress, in_steps, listed, no_progress, part
from sdcportal.engine.plan.codebook import Codebook
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.consistency import derive, violations
from sdcportal.engine.records.constraints import MAX_REDRAWS
from sdcportal.engine.records.dependencies import (
    drawn_variables,
    kept_predictors,
    recomputed_variables,
    refuse_undrawable,
    requested_variables,
    sequential_predictors,
)
from sdcportal.engine.records.derived import check_recomputable, given_results
from sdcportal.engine.records.learnt_checks import LearntChecks
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.families import Draw, Drawn, FamilySynthesis, family_numbers
from sdcportal.engine.synthesize.fit import check_within, fit_models
from sdcportal.engine.synthesize.indicator_sets import IndicatorSets
from sdcportal.engine.synthesize.methods.calibrated.boosted import fit_boosted
from sdcportal.engine.synthesize.report import SynthesisReport, synthesis_report
from sdcportal.engine.synthesize.row_rules import within_row_rules
from sdcportal.engine.synthesize.sampler import SequentialSampler, apply_draft
from sdcportal.engine.synthesize.task import SynthesisTask


def check_synthesis(records: Records, plan: Plan) -> tuple[str, ...]:
    """Refuse, before any work, what cannot be drawn. Returns notes for the steward."""
    settings, codebook = plan.synthesize, records.codebook
    if settings is None:
        return ()
    asked = requested_variables(codebook, settings)
    if not asked:
        raise InputError("There is nothing to synthesise. Classify a variable as quasi, or list the variables to draw.")
    refuse_undrawable(codebook, asked)
    drawn = drawn_variables(codebook, plan)
    check_recomputable(records, recomputed_variables(codebook, drawn, through_gates=True))
    notes = list(check_within(records, settings.within)) if settings.within else []
    if sources := [name for name in drawn if name not in asked]:
        notes.append(f"Also synthesised, because a derived variable changes only with its sources: {listed(sources)}.")
    if settings.variables is None and (design := [name for name in codebook.quasi if name in plan.design.mentions()]):
        notes.append(f"Not synthesised, because the design depends on it: {listed(design)}.")
    return tuple(notes)


def synthesized_variables(codebook: Codebook, plan: Plan) -> tuple[str, ...]:
    """The variables that are drawn, and the released ones that are derived from them."""
    drawn = drawn_variables(codebook, plan)
    return (*drawn, *(name for name in recomputed_variables(codebook, drawn) if codebook[name].released))


def synthesize(
    completed: Records, plan: Plan, rng: np.random.Generator, progress: Progress, original: Records | None = None
) -> tuple[list[Records], SynthesisReport]:
    """`original` is the table before imputation, if there was any."""
    settings = plan.synthesize
    assert settings is not None
    drawn, rows = drawn_variables(completed.codebook, plan), np.arange(len(completed))
    sets = IndicatorSets.among(completed, () if settings.spec.blanks else set(drawn) - set(settings.within))
    folded = sets.folded(completed)
    modelled = sets.drawn(folded, drawn, settings.within)
    task = SynthesisTask(
        folded, sequential_predictors(folded, modelled), rows, plan, original and sets.folded(original)
    )
    fitting, drawing = part(progress, 0, 0.4), part(progress, 0.4, 1)
    draw: Draw = resolve_name(settings.spec.calibrate) if settings.spec.calibrate else _draw_copies
    sampler_for: Callable[[Records], SequentialSampler]
    if (family := family_numbers(task)) is not None:
        families = FamilySynthesis(task, family, rng, fitting)
        drafts, calibration, notes = families.draw(draw, rng, drawing)
        sampler_for = partial(families.sampler_for, rng=rng)
    else:
        alone = SequentialSampler(folded, fit_models(task, rng, fitting), settings.within, rng)
        drafts, calibration, notes = draw(alone, task, rng, drawing)
        sampler_for = lambda copy: alone  # noqa: E731
    notes += tuple(trace.verdict for trace in task.mixtures if not trace.converged)
    copies = [apply_draft(draft) for draft in drafts]
    if not settings.spec.blanks:
        copies = [within_row_rules(copy, folded, drawn, sampler_for, rng) for copy in copies]
        copies = _with_given_results_drawn(copies, task, modelled, rng)
    copies = [sets.unfolded(copy, completed) for copy in copies]
    findings = {"calibration": calibration, "mixtures": tuple(task.mixtures), "notes": notes}
    return copies, synthesis_report(completed, copies, drawn, settings).model_copy(update=findings)


def _draw_copies(
    sampler: SequentialSampler, task: SynthesisTask, rng: np.random.Generator, progress: Progress
) -> Drawn:
    return [sampler.draw(task.rows, rng, step) for _, step in in_steps(range(task.plan.copies), progress)], None, ()


def _with_given_results_drawn(
    copies: Sequence[Records], task: SynthesisTask, drawn: tuple[str, ...], rng: np.random.Generator
) -> list[Records]:
    """Draw the derived values that a file gives without their sources, such as the age group of a refused age.

    The formula cannot compute them again, and keeping them would release true values as synthetic. `task` is the one
    that made the copies. The models are cross-fitted, whatever the plan's method.
    """
    completed, copies = task.records, list(copies)
    given, learnt = given_results(completed), LearntChecks(completed)
    predictors = (*kept_predictors(completed, drawn), *task.predictors)
    for name in filter(given.__contains__, recomputed_variables(completed.codebook, drawn, through_gates=True)):
        model = fit_boosted(replace(task, predictors={name: predictors}), rng, no_progress)[name]
        for index, copy in enumerate(copies):
            rows = np.flatnonzero(~np.isnan(given[name]) & copy.missing(name))
            for _ in range(MAX_REDRAWS):
                if len(rows):
                    values = model.draw(DraftRows(copy, rows), rng)
                    tried = _with_result(copy, name, rows, values)
                    fits = _violation_cost(tried, name, rows, learnt) <= _violation_cost(copy, name, rows, learnt)
                    copy = _with_result(copy, name, rows[fits], values[fits])
                    rows = rows[np.isnan(copy[name][rows])]
            copies[index] = copy
    return copies


def _with_result(records: Records, name: str, rows: IntArray, values: FloatArray) -> Records:
    """Variables derived from the result are recomputed."""
    for other in (name, *recomputed_variables(records.codebook, [name])):
        column = records[other].copy()
        column[rows] = values if other == name else derive(records, other)[rows]
        records = records.with_columns({other: column})
    return records


def _violation_cost(records: Records, name: str, rows: IntArray, learnt: LearntChecks) -> FloatArray:
    declared = violations(records.take(rows)).values()
    return np.sum([learnt.cost_of_all([name], DraftRows(records, rows)), *declared], axis=0)
