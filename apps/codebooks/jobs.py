from apps.codebooks.models import Checkup
from apps.codebooks.selectors import plan_of
from apps.datasets.jobs import look_for_suggestions
from apps.datasets.selectors import read_under
from apps.jobs.models import Job
from apps.jobs.worker import Outcome
from apps.vault import services as vault
from sdcportal.engine.core import InputError, Progress
from sdcportal.engine.plan import MAIN, Plan, plan_of_table
from sdcportal.engine.suggest import CheckupResult, check_links, check_records
from sdcportal.engine.tables import Upload


def suggest_from_labels(job: Job, progress: Progress) -> Outcome:
    plan = plan_of(job.batch.version.study)
    return look_for_suggestions(job, progress, {name: plan_of_table(plan, name) for name in (MAIN, *plan.tables)})


def check(job: Job, progress: Progress) -> Outcome:
    """Reads the upload under the codebook, as a run would."""
    checkup = job.batch.checkup
    plan, subject = Plan.model_validate_json(checkup.plan_json), checkup.subject
    try:
        tables = {name: data.table for name, data in read_under(checkup.version, plan).items()}
    except InputError as error:
        findings = CheckupResult(fault=str(error))
    else:
        progress(0.5)
        if subject == Checkup.LINKS:
            findings = check_links(Upload(tables.pop(MAIN), tables), plan)
        else:
            findings = check_records(tables[subject], plan_of_table(plan, subject))
    file = vault.store(checkup.study_id, findings.model_dump_json().encode())

    def commit() -> None:
        Checkup.objects.filter(id=checkup.id).update(findings=file)

    return Outcome(commit=commit)
