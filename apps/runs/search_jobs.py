"""A search's own job handlers. It prepares and imputes with those of a run."""

from apps.jobs.models import Job
from apps.jobs.worker import Outcome
from apps.runs.inputs import JobInputs
from apps.runs.models import Search
from apps.vault import services as vault
from sdcportal.engine.core import Progress


def try_first(job: Job, progress: Progress) -> Outcome:
    return Outcome(JobInputs(job).compute("first_trial", progress).canonical())


def screen(job: Job, progress: Progress) -> Outcome:
    return _try_one_of("variations", "screens", job, progress)


def try_best(job: Job, progress: Progress) -> Outcome:
    return Outcome(b"\n".join(trial.canonical() for trial in JobInputs(job).compute("best_trials", progress)))


def try_other(job: Job, progress: Progress) -> Outcome:
    return _try_one_of("others", "other_trials", job, progress)


def _try_one_of(recipes: str, gives: str, job: Job, progress: Progress) -> Outcome:
    """A job that has no recipe to try ends before it loads the imputations and the earlier releases."""
    inputs = JobInputs(job)
    if job.index >= len(inputs.load(recipes)):
        return Outcome()
    return Outcome(inputs.compute(gives, progress).canonical())


def conclude(job: Job, progress: Progress) -> Outcome:
    file = vault.store(job.batch.study_id, JobInputs(job).compute("search_result", progress).canonical())
    return Outcome(commit=lambda: Search.objects.filter(batch=job.batch).update(result=file))
