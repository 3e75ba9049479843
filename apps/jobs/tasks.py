from apps.jobs import worker
from apps.jobs.services import EXECUTE
from sdcportal.celery import app


@app.task(name=EXECUTE)
def execute(job_id: str) -> None:
    worker.execute(job_id)
