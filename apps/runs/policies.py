from apps.accounts.models import User
from apps.codebooks.policies import why_not_classified
from apps.codebooks.selectors import draft_of
from apps.jobs.models import Batch
from apps.runs.selectors import tract_table_of
from apps.studies.models import Role, Study
from apps.studies.policies import why_not_in_role

MOST_AT_ONCE = 3


def why_cannot_start(user: User, study: Study) -> str | None:
    if reason := why_not_in_role(user, study, Role.STEWARD) or why_not_classified(study):
        return reason
    if draft_of(study).geography and not tract_table_of(study):
        return "The recipe links census tracts, but there is no tract table. Upload one on the recipe page."
    if (
        sum(work.filter(batch__state=Batch.State.RUNNING).count() for work in (study.runs, study.searches))
        >= MOST_AT_ONCE
    ):
        return f"A study can have {MOST_AT_ONCE} runs or searches going at once. Wait for one, or cancel it."
    return None
