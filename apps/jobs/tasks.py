import logging

from apps.jobs import worker
from apps.jobs.services import EXECUTE
from sdcportal.celery import app

logger = logging.getLogger(__name__)


@app.task(name=EXECUTE)
def execute(job_id: str) -> None:
    try:
        worker.execute(job_id)
    except Exception:
        # Celery would log the exception's message.
        logger.exception("Job %s could not be claimed or ended. The sweeper will send it again.", job_id)
