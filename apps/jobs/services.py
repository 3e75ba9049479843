"""Starting, advancing and ending batches. Every change of state locks the batch's row first."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from kombu.exceptions import KombuError

from apps.audit.services import record
from apps.jobs.models import Batch, Job
from sdcportal.celery import app

QUICK, LONG = "quick", "long"
EXECUTE = "execute"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    title: str
    handler: str
    """The dotted path of a `Handler`. A path keeps the scientific stack out of the web process."""
    count: int = 1
    weight: float = 1
    """The step's rough share of the time."""


@transaction.atomic
def start(study_id: UUID, steps: Sequence[Step], queue: str = LONG) -> Batch:
    """Use the quick queue where a person waits at the page: one worker is kept free for it."""
    batch = Batch.objects.create(study_id=study_id)
    Job.objects.bulk_create(
        Job(
            batch=batch,
            step=number,
            index=index,
            title=step.title,
            handler=step.handler,
            weight=step.weight / step.count,
            queue=queue,
        )
        for number, step in enumerate(steps)
        for index in range(step.count)
    )
    advance(batch)
    return batch


def locked(batch_id: UUID) -> Batch:
    return Batch.objects.select_for_update().get(id=batch_id)


def advance(batch: Batch) -> None:
    """Queue the first step that is not done, or end the batch."""
    first = batch.jobs.exclude(state=Job.State.DONE).first()
    if first is None:
        end(batch, Batch.State.DONE)
        return
    for job in batch.jobs.filter(step=first.step, state=Job.State.WAITING):
        enqueue(job)


def enqueue(job: Job) -> None:
    job.state, job.progress, job.due_at = Job.State.QUEUED, 0, one_lease_ahead()
    job.save(update_fields=["state", "progress", "due_at"])
    transaction.on_commit(partial(_send, job))


def end(batch: Batch, state: str, error: str = "") -> None:
    batch.state, batch.error, batch.ended_at = state, error, timezone.now()
    batch.save()
    if state == Batch.State.FAILED and (job := batch.jobs.exclude(state=Job.State.DONE).first()):
        record(batch.study_id, None, "job.failed", f"Background work failed at the step “{job.title}”.")
    batch.jobs.exclude(state=Job.State.DONE).update(state=Job.State.STOPPED)
    batch.jobs.update(output=None)


@transaction.atomic
def cancel(batch_id: UUID) -> bool:
    """False if the batch had already ended. A running job stops when it next reports its progress."""
    batch = locked(batch_id)
    if not batch.running:
        return False
    end(batch, Batch.State.CANCELLED)
    return True


def one_lease_ahead() -> datetime:
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS)


def _send(job: Job) -> None:
    try:
        app.send_task(EXECUTE, [str(job.id)], queue=job.queue, retry=False)
    except (KombuError, OSError):
        logger.warning("Job %s could not be sent to the broker. The sweeper will send it again.", job.id)
