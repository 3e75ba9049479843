from django.db import transaction

from apps.accounts.models import User
from apps.audit.services import record
from apps.codebooks.selectors import plan_of
from apps.datasets.selectors import current_version
from apps.jobs import services as jobs
from apps.pages.refusals import refuse_if
from apps.runs import policies
from apps.runs.models import Run
from apps.runs.selectors import published_runs
from apps.studies import services as studies
from apps.studies.models import Role, Study
from apps.vault import services as vault
from sdcportal.engine.evidence.recipe import summarize_recipe
from sdcportal.engine.seeds import Seed
from sdcportal.engine.stages import stages


@transaction.atomic
def start_run(user: User, study: Study) -> Run:
    """The portal takes no seed from anyone."""
    study = studies.locked(study)
    refuse_if(policies.why_cannot_start(user, study))
    plan, version = plan_of(study), current_version(study)
    assert version is not None
    steps = [
        jobs.Step(stage.title, f"apps.runs.jobs.{stage.key}", stage.jobs, stage.weight)
        for stage in stages(plan).values()
    ]
    run = study.runs.create(
        number=study.runs.count() + 1,
        version=version,
        plan_json=plan.model_dump_json(),
        sealed_seed=vault.seal(str(Seed.fresh().value).encode()),
        started_by=user,
        batch=jobs.start(study.id, steps),
    )
    run.earlier.set(published_runs(study))
    run.contributors.set({user, version.uploaded_by, *study.draft.contributors.all()})
    record(study.id, user, "run.started", f"Started {run} on {version} of the data. {summarize_recipe(plan)}.")
    return run


@transaction.atomic
def cancel_run(user: User, run: Run) -> None:
    studies.acting_as(user, run.study, Role.STEWARD)
    if jobs.cancel(run.batch_id):
        record(run.study_id, user, "run.cancelled", f"Cancelled {run}.")
