"""A one-step fix for the commonest failed check: a kept column that reveals a synthesised value."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

from django.db import transaction

from apps.accounts.models import User
from apps.codebooks.edits.entries import update_named
from apps.codebooks.links import why_tables_cannot_run
from apps.codebooks.selectors import further_variables, plan_of, version_in_use
from apps.codebooks.services import edit_plan
from apps.datasets.selectors import outline_of
from apps.pages.refusals import RefusedError
from apps.runs.models import Run
from apps.runs.previews import why_run_would_fail
from apps.runs.selectors import evidence_of, model_variables
from apps.studies.models import Study
from sdcportal.engine.core import listed
from sdcportal.engine.evidence import revealing_columns
from sdcportal.engine.plan import Plan, Synthesis, synthesis_following_roles, why_edit_breaks

Remedy = Literal["withhold", "keep", "replace"]
REMEDIES: dict[Remedy, str] = {"withhold": "withholds", "keep": "does not replace", "replace": "also replaces"}


def giveaways_of(run: Run) -> list[str]:
    """The kept columns through which the run exceeds a limit, of those that the plan can still change."""
    changeable = _changeable(run.study)
    return [name for name in revealing_columns(evidence_of(run).risk, run.study.policy) if name in changeable]


def _changeable(study: Study) -> set[str]:
    return (model_variables(study).keys() & plan_of(study).variables.keys()) | further_variables(study).keys()


def why_cannot_withhold(study: Study, columns: Collection[str]) -> str | None:
    plan, version = plan_of(study), version_in_use(study)
    content, types = plan.model_dump(mode="json"), outline_of(version).types
    if made := set(columns) - _changeable(study):
        return f"{listed(sorted(made))} is computed by the run, so it cannot be withheld."
    for name in columns:
        update_named(content, plan, name, {"release": False})
    edited = Plan.model_validate(content)
    edited = edited.model_copy(update={"synthesize": synthesis_following_roles(plan, edited, types)})
    return why_edit_breaks(plan, edited, types) or why_tables_cannot_run(version, edited)


@transaction.atomic
def protect_columns(user: User, study: Study, columns: Sequence[str], remedy: Remedy) -> str:
    """Returns what was done."""
    changeable, before = _changeable(study), plan_of(study)

    def change(plan: dict[str, Any]) -> None:
        synthesis = plan["synthesize"] and Synthesis.model_validate(plan["synthesize"])
        if not columns or set(columns) - changeable or not synthesis:
            raise RefusedError("The plan has changed since you opened this page. Look at the recipe again.")
        if remedy == "withhold":
            for name in columns:
                update_named(plan, before, name, {"release": False})
        elif remedy == "keep":
            plan["synthesize"] = synthesis.keeping(columns).model_dump()
        else:
            plan["synthesize"] = synthesis.adding(columns).model_dump()

    summary = f"The next run {REMEDIES[remedy]} {listed(columns)}."
    edit_plan(user, study, "plan.recipe", summary, change)
    if reason := why_run_would_fail(study):
        raise RefusedError(f"Nothing was changed, because the run would then stop. {reason}")
    return summary
