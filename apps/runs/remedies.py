"""The commonest failed check, mended in one step: a kept column that gives a replaced value away."""

from typing import Any

from django.db import transaction

from apps.accounts.models import User
from apps.codebooks.services import edit_plan
from apps.pages.refusals import RefusedError, refuse_if
from apps.runs.models import Run
from apps.runs.selectors import evidence_of, model_variables, why_outdated
from apps.runs.services import start_run
from sdcportal.engine.errors import listed
from sdcportal.engine.evidence.risk_checks import harmful_proxies


def telltales(run: Run) -> list[str]:
    """The kept columns through which the run exceeds a limit."""
    risk, policy = evidence_of(run).risk, run.study.policy
    sources = [each.sources[0] for each in risk.giveaways if each.share > policy.max_revealed_share]
    columns = [source.column for source in sources if source.through != "earlier"]
    if policy.judge_by == "match_risk":
        columns += [proxy.column for intruder in risk.intruders for proxy in harmful_proxies(risk, intruder, policy)]
    changeable = set(model_variables(run.study)) & set(run.plan.variables) - set(risk.design)
    return [name for name in dict.fromkeys(columns) if name in changeable]


def can_replace_more(run: Run) -> bool:
    return bool(run.plan.synthesize and not run.plan.synthesize.high_risk)


@transaction.atomic
def run_without_telltales(user: User, run: Run, withhold: bool) -> Run:
    """Withhold them or replace them too, and start the next run."""
    refuse_if(why_outdated(run))
    columns, variables = telltales(run), model_variables(run.study)
    if not columns or not (withhold or can_replace_more(run)):
        raise RefusedError("That would not mend this run. Change the recipe instead.")

    def change(plan: dict[str, Any]) -> None:
        if withhold:
            for name in columns:
                plan["variables"][name]["release"] = False
        else:
            quasi = [name for name, variable in variables.items() if variable.role == "quasi"]
            plan["synthesize"]["variables"] = [*(plan["synthesize"]["variables"] or quasi), *columns]

    summary = f"{'Withheld' if withhold else 'Chose to replace'} {listed(columns)}, which gave values away in {run}."
    edit_plan(user, run.study, "plan.recipe", summary, change)
    return start_run(user, run.study)
