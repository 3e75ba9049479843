"""Checking a recipe against the data before a run draws anything."""

from contextlib import suppress

from sdcportal.engine.core import Frozen, InputError, Progress, listed, no_progress
from sdcportal.engine.edit_rules.learn import learnt_notes
from sdcportal.engine.high_risk.replacement import check_high_risk
from sdcportal.engine.inference.analyses import check_analyses
from sdcportal.engine.package.exports import check_text_widths
from sdcportal.engine.plan.congeniality import uncongenial
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.consistency import refuse_contradicted
from sdcportal.engine.records.protections import check_protections, protect
from sdcportal.engine.records.records import Records
from sdcportal.engine.risk.prescreen import also_replacing, prescreen_giveaways, spared_columns
from sdcportal.engine.run.child_tables import check_children, people_plan
from sdcportal.engine.run.design_keys import design_keys, leaving_unchanged
from sdcportal.engine.synthesize.rare import rare_answer_notes, with_rare_answers_merged
from sdcportal.engine.synthesize.stage import check_synthesis, synthesized_variables


class Preflight(Frozen):
    notes: tuple[str, ...]
    """On how the data meets the plan."""
    also_replaced: dict[str, str]
    """Each column that `replace_giveaways` adds, with the variable that it would give away."""
    design_keys: tuple[str, ...] = ()
    """The quasi-identifiers that stay true, because the survey design reveals them."""
    uncongenial: tuple[str, ...]

    @property
    def sentences(self) -> tuple[str, ...]:
        return (*self.notes, *self.uncongenial)


def check_recipe(records: Records, plan: Plan, progress: Progress = no_progress) -> Preflight:
    """Raises InputError for a plan that cannot be followed."""
    check_text_widths(records)
    given, plan = plan, people_plan(plan, records)
    notes = (*check_synthesis(records, plan), *check_high_risk(records, plan))
    if keys := design_keys(records, plan):
        plan = leaving_unchanged(plan, records, keys)
        notes += (
            f"Not synthesised, because the survey’s strata, sampling units or weights reveal the true values: "
            f"{listed(keys)}. The risk is measured with those values released.",
        )
    refuse_contradicted(records, synthesized_variables(records.codebook, plan))
    wanted = plan.synthesize is not None and plan.synthesize.replace_giveaways
    # The screen errs on the safe side, so the treatment and the outcomes are left to the run's trials.
    spared = spared_columns(records, plan)
    giveaways = prescreen_giveaways(records, plan, progress, spared) if wanted else {}
    also_replaced, release_notes, obstacles = _check_with_giveaways(records, plan, giveaways)
    plan = also_replacing(plan, also_replaced)
    notes += check_children(records, also_replacing(given, also_replaced))
    notes = (*release_notes, *notes, *obstacles, *rare_answer_notes(records, plan))
    return Preflight(
        notes=(*notes, *learnt_notes(records, plan)),
        also_replaced=also_replaced,
        design_keys=keys,
        uncongenial=tuple(f"{finding.sentence} {finding.action} to keep it." for finding in uncongenial(plan)),
    )


def replaceable(records: Records, plan: Plan, columns: list[str]) -> list[str]:
    """Those of the columns that can be replaced too, without the plan being refused."""
    try:
        _check_replacing(records, plan, columns)
    except InputError:
        if len(columns) < 2:
            return []
        first = replaceable(records, plan, columns[: len(columns) // 2])
        return first + replaceable(records, also_replacing(plan, first), columns[len(columns) // 2 :])
    return columns


def _check_replacing(records: Records, plan: Plan, columns: list[str]) -> tuple[str, ...]:
    wider = also_replacing(plan, columns)
    check_synthesis(records, wider)
    refuse_contradicted(records, synthesized_variables(records.codebook, wider))
    return _check_release(records, wider)


def _check_release(records: Records, plan: Plan) -> tuple[str, ...]:
    """Checks the protections and the analyses on the values as they will be released, and returns notes."""
    merged = with_rare_answers_merged(plan, records)
    notes = check_protections(records, merged)
    check_analyses(protect([records], records, merged)[0], merged)
    return notes


def _check_with_giveaways(
    records: Records, plan: Plan, giveaways: dict[str, str]
) -> tuple[dict[str, str], tuple[str, ...], list[str]]:
    """Adds each giveaway that leaves the plan valid. Returns those, that plan's notes, and why the others are kept."""
    if giveaways:
        with suppress(InputError):
            return giveaways, _check_replacing(records, plan, [*giveaways]), []
    accepted: dict[str, str] = {}
    notes, obstacles = _check_release(records, plan), []
    for column, revealed in giveaways.items():
        if revealed not in synthesized_variables(records.codebook, also_replacing(plan, accepted)):
            continue
        try:
            notes = _check_replacing(records, plan, [*accepted, column])
            accepted[column] = revealed
        except InputError as error:
            kept = f'"{column}" may give "{revealed}" away, but is kept'
            obstacles.append(f"{kept}, as it cannot be synthesised: {error}")
    return accepted, notes, obstacles
