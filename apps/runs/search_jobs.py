"""A search's own jobs. It shares its first two steps with a run."""

from apps.jobs.models import Job
from apps.jobs.worker import Outcome, outputs
from apps.runs import inputs
from apps.runs.jobs import IMPUTE, chains_of, prepared_of
from apps.runs.models import Search
from apps.vault import services as vault
from sdcportal.engine.evidence.search import SearchResult, Trial, Variation
from sdcportal.engine.handover import Prepared
from sdcportal.engine.progress import Progress
from sdcportal.engine.search.proposals import proposals, starting_point
from sdcportal.engine.search.trial import try_recipe

FIRST, OTHERS = IMPUTE + 1, IMPUTE + 2


def try_first(job: Job, progress: Progress) -> Outcome:
    return _tried(job, prepared_of(job), starting_point(job.batch.search.plan), progress)


def try_other(job: Job, progress: Progress) -> Outcome:
    """There is a job for the most recipes that there can be, so some have nothing to do."""
    prepared = prepared_of(job)
    variations = proposals(prepared.records, job.batch.search.plan, _trials(job, FIRST)[0])
    return _tried(job, prepared, variations[job.index], progress) if job.index < len(variations) else Outcome()


def conclude(job: Job, progress: Progress) -> Outcome:
    result = SearchResult(version=1, trials=(*_trials(job, FIRST), *_trials(job, OTHERS)))
    file = vault.store(job.batch.study_id, result.canonical())
    return Outcome(commit=lambda: Search.objects.filter(batch=job.batch).update(result=file))


def _tried(job: Job, prepared: Prepared, variation: Variation, progress: Progress) -> Outcome:
    search, started = job.batch.search, job.batch.started_at or job.batch.created_at
    deadline, earlier = started.timestamp() + 60 * search.minutes, inputs.earlier_releases(search)
    chains, seed = chains_of(job), inputs.seed_of(search)
    trial = try_recipe(prepared, chains, earlier, search.plan, variation, seed, deadline, progress)
    return Outcome(trial.canonical())


def _trials(job: Job, step: int) -> list[Trial]:
    return [Trial.model_validate_json(content) for content in outputs(job, step)]
