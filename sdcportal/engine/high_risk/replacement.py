"""Protecting only the high-risk records: for each key in turn, a random few of those flagged get a new value."""

from collections.abc import Sequence

import numpy as np

from sdcportal.engine.core import (
    BoolArray,
    FloatArray,
    InputError,
    IntArray,
    Progress,
    exact_percent,
    in_steps,
    listed,
    part,
)
from sdcportal.engine.evidence.high_risk import MitigationReport
from sdcportal.engine.high_risk.margins import Margins
from sdcportal.engine.high_risk.published import PublishedKey, published_key
from sdcportal.engine.high_risk.relatives import Sharers
from sdcportal.engine.high_risk.weighted_n import check_flagging, flag_keys
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import HighRisk, Synthesis
from sdcportal.engine.plan.synthesis_methods import SynthesisMethod
from sdcportal.engine.records.consistency import rederived
from sdcportal.engine.records.constraints import MAX_REDRAWS, Constraints
from sdcportal.engine.records.dependencies import kept_predictors, recomputed_variables
from sdcportal.engine.records.donors import nearest_of
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.fit import fit_models
from sdcportal.engine.synthesize.row_rules import may_break_rows, row_breaches
from sdcportal.engine.synthesize.sampler import apply_draft
from sdcportal.engine.synthesize.task import ConditionalModel, SynthesisTask

MIN_CANDIDATES, MAX_CANDIDATES = 4, 32
MAX_DRAWS = 200_000


def high_risk_settings(plan: Plan) -> tuple[Synthesis, HighRisk]:
    assert plan.synthesize is not None
    assert plan.synthesize.high_risk is not None
    return plan.synthesize, plan.synthesize.high_risk


def check_high_risk(records: Records, plan: Plan) -> tuple[str, ...]:
    """Refuse, before any work, a recipe that this route cannot follow. Returns notes for the steward."""
    if not plan.replaces_selected_records:
        return ()
    recipe, settings = high_risk_settings(plan)
    check_flagging(records.codebook, settings)
    if plan.copies > 1:
        raise InputError(
            "Several copies would differ only in the high-risk cells, and so show which were replaced. Make one copy."
        )
    if recipe.also_replace or recipe.keep or set(recipe.variables or settings.keys) != set(settings.keys):
        raise InputError("With high-risk records, only the keys are synthesised. Remove the list of variables.")
    for key in settings.keys:
        if sources := records.variable(key).sources:
            raise InputError(
                f'The key "{key}" is derived from {listed(sources)}, so it cannot change alone. '
                "Make its source the key instead, with bands if need be, or withhold the source and remove the formula."
            )
    if not settings.picks(len(records), len(records)):
        raise InputError(
            f"{exact_percent(settings.at_most)} of {len(records):,} records is less than one. "
            "Allow a larger share to be replaced.",
            in_plan="Raise at_most.",
        )
    if recipe.spec.blanks:
        return ("Suppressed values are left blank, so the files show which records may have been picked.",)
    return ()


def mitigate(
    original: Records,
    completed: Sequence[Records],
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
    earlier: Sequence[EarlierRelease] = (),
) -> tuple[list[Records], MitigationReport]:
    """A file for each completed table. All share their new values, as files that differed there would show the picks.

    `original` is the table as uploaded. Only its answers are flagged, since an imputed value is nobody's true key.
    """
    recipe, settings = high_risk_settings(plan)
    flags = flag_keys(original, plan, settings)
    published = {key: published_key(original, key, earlier, rng) for key in settings.keys}
    if recipe.spec.blanks and any(np.isfinite(each.values).any() for each in published.values()):
        raise InputError(
            "An earlier release gave high-risk records new values, and blanks would show which. "
            "Choose a method that draws values."
        )
    picks = {key: _picks(flags[key].flagged, published[key], settings, rng) for key in settings.keys}
    keys = [key for key in settings.keys if len(picks[key])]
    files = list(completed)
    predictors = {key: kept_predictors(files[0], [key]) for key in keys}
    task = SynthesisTask(files[0], predictors, np.arange(len(original)), plan)
    models = fit_models(task, rng, part(progress, 0, 0.8))
    for key, _ in in_steps(keys, part(progress, 0.8, 1)):
        sharers = Sharers.of(original, key, completed)
        rows = sharers.leading(picks[key], published[key].replaced)
        candidates = draw_candidates(
            models[key], recipe.spec, files, key, rows, rng, published[key].values[rows], sharers
        )
        chosen = np.zeros(len(rows), dtype=int)
        if recipe.spec.calibrated:
            # Margins, and whether a value is still true, are judged as they will be released.
            offered = files[0].take(np.repeat(rows, candidates.shape[1])).with_columns({key: candidates.ravel()})
            released, offered = protect([files[0], offered], original, plan)
            margins = Margins(released, key, settings.core, plan)
            chosen = margins.choose(rows, offered[key].reshape(candidates.shape), sharers.sizes(rows))
        picks[key], place = sharers.members(rows)
        files = [_replaced(file, key, picks[key], candidates[place, chosen[place]]) for file in files]
    return files, MitigationReport(mixtures=tuple(task.mixtures), picked={key: len(picks[key]) for key in picks})


def _picks(flagged: BoolArray, published: PublishedKey, settings: HighRisk, rng: np.random.Generator) -> IntArray:
    """Those that were replaced before, and of the answers that were never published as large a share as of any."""
    new, count = np.flatnonzero(flagged & ~published.shown), int(flagged.sum())
    wanted = -(-settings.picks(count, len(flagged)) * len(new) // max(count, 1))
    return np.concatenate([np.flatnonzero(published.replaced), rng.permutation(new)[:wanted]])


def select_records(flagged: BoolArray, settings: HighRisk, rng: np.random.Generator) -> IntArray:
    """A random few of the flagged records, in random order."""
    rows = np.flatnonzero(flagged)
    return rng.permutation(rows)[: settings.picks(len(rows), len(flagged))]


def _replaced(table: Records, key: str, rows: IntArray, values: FloatArray) -> Records:
    """The columns derived from the key are computed again in these rows, or they would give it away."""
    # A relative who was not asked stays blank. An answer there would show that the family was picked.
    values = np.where(np.isnan(table[key][rows]), np.nan, values)
    picked = rederived(table.take(rows).with_columns({key: values}), [key])
    changed = (key, *recomputed_variables(table.codebook, [key]))
    return apply_draft(DraftRows(table, rows, {name: picked[name] for name in changed}))


def draw_candidates(
    model: ConditionalModel,
    method: SynthesisMethod,
    tables: Sequence[Records],
    key: str,
    rows: IntArray,
    rng: np.random.Generator,
    published: FloatArray | None = None,
    sharers: Sharers | None = None,
) -> FloatArray:
    """(rows, candidates), each of which fits the row, its `sharers` and their visits in every table.

    Only a calibrated method needs more than one.
    Where the skips and rules refuse every draw, the true value is kept, and the record counts as still at risk.
    A `published` value that still fits is a row's only candidate.
    """
    count = int(np.clip(MAX_DRAWS // len(rows), MIN_CANDIDATES, MAX_CANDIDATES)) if method.calibrated else 1
    repeated = np.repeat(rows, count)
    values, unfit = tables[0][key][repeated], np.arange(len(repeated))
    constraints, sharers = [Constraints(table) for table in tables], sharers or Sharers(np.arange(len(tables[0])))
    answers = np.unique(tables[0][key][np.all([table[key] == tables[0][key] for table in tables], axis=0)])
    for attempt in range(MAX_REDRAWS + 1):
        drawn = model.draw(DraftRows(tables[0], repeated[unfit]), rng)
        if attempt == 0 and published is not None:
            drawn = np.where(np.isnan(again := np.repeat(published, count)), drawn, again)
        # Rounded to observed answers. If the kept ones are all whole hundreds, 27,150 would be seen as drawn.
        drawn = np.where(np.isnan(drawn), np.nan, nearest_of(answers, drawn))
        fits = np.ones(len(unfit), dtype=bool)
        members, place = sharers.members(repeated[unfit])
        for each, table in zip(constraints, tables, strict=True):
            fits[place[_breaks_more(each, DraftRows(table, members), key, drawn[place])]] = False
        values[unfit[fits]] = drawn[fits]
        unfit = unfit[~fits]
        if not len(unfit):
            break
    return values.reshape(len(rows), count)


def _breaks_more(constraints: Constraints, true: DraftRows, key: str, values: FloatArray) -> BoolArray:
    worse = np.zeros(len(true), dtype=bool)
    if constraints.binds(key):
        worse = constraints.broken(key, true.with_drawn({key: values})) > constraints.broken(key, true)
    if may_break_rows(true.records, (key,)):
        people = true.records.take(true.rows)
        worse |= row_breaches(people.with_columns({key: values}), (key,)) > row_breaches(people, (key,))
    return worse
