"""The commonest failed check, mended in one step: a kept column that gives a replaced value away."""

from collections.abc import Sequence
from typing import Any

from apps.accounts.models import User
from apps.codebooks.services import edit_plan
from apps.pages.refusals import RefusedError
from apps.runs.models import Run
from apps.runs.selectors import evidence_of, model_variables
from apps.studies.models import Study
from sdcportal.engine.errors import listed
from sdcportal.engine.evidence.risk_checks import revealing_columns


def giveaways_of(run: Run) -> list[str]:
    """The kept columns through which the run exceeds a limit, of those that the plan can still change."""
    changeable = model_variables(run.study).keys() & run.plan.variables.keys()
    return [name for name in revealing_columns(evidence_of(run).risk, run.study.policy) if name in changeable]


def protect_columns(user: User, study: Study, columns: Sequence[str], withhold: bool) -> str:
    """Withhold them, or replace them too. Returns what was done."""
    variables = model_variables(study)

    def change(plan: dict[str, Any]) -> None:
        synthesis = plan["synthesize"]
        if not columns or set(columns) - (variables.keys() & plan["variables"].keys()) or not synthesis:
            raise RefusedError("The plan has changed since you opened this page. Look at the recipe again.")
        if withhold:
            for name in columns:
                plan["variables"][name]["release"] = False
        else:
            quasi = [name for name, variable in variables.items() if variable.role == "quasi"]
            synthesis["variables"] = list(dict.fromkeys([*(synthesis["variables"] or quasi), *columns]))

    summary = f"The next run {'withholds' if withhold else 'also replaces'} {listed(columns)}."
    edit_plan(user, study, "plan.recipe", summary, change)
    return summary
