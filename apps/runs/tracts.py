"""A study's tract table: its upload, the job that reads it, and its link to the dataset."""

from uuid import UUID

from django.db import transaction

from apps.accounts.models import User
from apps.audit.services import record
from apps.jobs import services as jobs
from apps.jobs.models import Job
from apps.jobs.questions import ask
from apps.jobs.worker import Outcome
from apps.pages.refusals import refuse_if
from apps.runs.models import TractTable
from apps.runs.previews import stored_tracts, why_tracts_do_not_fit
from apps.runs.recipe import save_recipe
from apps.studies.models import Role, Study
from apps.studies.services import acting_as
from apps.vault import services as vault
from sdcportal.engine.core import Progress
from sdcportal.engine.plan import Geography


def upload_tracts(user: User, study: Study, filename: str, content: bytes) -> TractTable:
    file = vault.store(study.id, content)
    with transaction.atomic():
        study = acting_as(user, study, Role.STEWARD)
        batch = jobs.start(study.id, [jobs.Step("Reading the tract table", "apps.runs.tracts.read")], jobs.QUICK)
        table = study.tract_tables.create(filename=filename, file=file, uploaded_by=user, batch=batch)
        record(study.id, user, "data.tracts", f"Uploaded the tract table “{filename}”.")
    return table


def read(job: Job, progress: Progress) -> Outcome:
    from sdcportal.engine.geography import read_tract_table
    from sdcportal.engine.tables import row_count, table_to_bytes

    upload = job.batch.tract_table
    table = read_tract_table(vault.read(upload.file), upload.filename)
    fields = {
        "table": vault.store(upload.study_id, table_to_bytes(table)),
        "rows": row_count(table),
        "columns": [(name, column.type) for name, column in table.items()],
    }
    return Outcome(commit=lambda: TractTable.objects.filter(id=upload.id).update(**fields))


@transaction.atomic
def link_tracts(user: User, upload: TractTable, geography: Geography) -> tuple[str, ...]:
    """Refuses columns that cannot be used, and returns notes on the table."""
    assert upload.table_id is not None
    cells = upload.rows * len(upload.columns)
    notes = ask(upload.study_id, "Checking the tract table", _notes_on, upload.table_id, geography, cells=cells)
    save_recipe(user, upload.study, f"Linked the tract table to “{geography.tract}”.", geography=geography.model_dump())
    refuse_if(why_tracts_do_not_fit(upload.study))
    return notes


def _notes_on(table_id: UUID, geography: Geography) -> tuple[str, ...]:
    from sdcportal.engine.geography import tracts_of

    return tracts_of(stored_tracts(table_id), geography).notes
