from apps.accounts.models import User
from apps.codebooks.policies import why_not_classified
from apps.jobs.models import Batch
from apps.studies.models import Role, Study
from apps.studies.policies import why_not_in_role

MOST_RUNS_AT_ONCE = 3


def why_cannot_start(user: User, study: Study) -> str | None:
    if reason := why_not_in_role(user, study, Role.STEWARD) or why_not_classified(study):
        return reason
    if study.runs.filter(batch__state=Batch.State.RUNNING).count() >= MOST_RUNS_AT_ONCE:
        return f"A study can have {MOST_RUNS_AT_ONCE} runs going at once. Wait for one, or cancel it."
    return None
