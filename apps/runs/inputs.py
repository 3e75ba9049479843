"""The stored inputs of a run or a search, as the engine takes them. This loads the scientific stack."""

from typing import Any

from apps.datasets.selectors import read_under
from apps.jobs.models import Job
from apps.jobs.worker import outputs
from apps.runs.models import Chain, Run, Work
from apps.runs.selectors import evidence_of
from apps.runs.steps import HANDLERS
from apps.vault import services as vault
from sdcportal.engine.core import Progress, Seed
from sdcportal.engine.evidence import Escalation, Trial
from sdcportal.engine.geography import Partition
from sdcportal.engine.records import EarlierRelease
from sdcportal.engine.run import RUN, Assembly, Imputed, Prepared, Synthesized
from sdcportal.engine.search import SEARCH
from sdcportal.engine.tables import Table, table_from_bytes, upload_of


class JobInputs:
    """The values that the engine's stages take, each read from storage when a job first needs it."""

    def __init__(self, job: Job) -> None:
        self._job, is_run = job, hasattr(job.batch, "run")
        self.work: Work = job.batch.run if is_run else job.batch.search
        self._stages = {stage.gives: stage for stage in (RUN if is_run else SEARCH) if stage.count(self.work.plan)}
        self._loaded: dict[str, Any] = {}

    def compute(self, name: str, progress: Progress) -> Any:
        """This job's part of the stage that gives the value."""
        return self._stages[name].bind(self.load, self._job.index)(progress)

    def load(self, name: str, which: slice | None = None) -> Any:
        if which:
            return self._read(name, which)
        if name not in self._loaded:
            self._loaded[name] = self._read(name, slice(None))
        return self._loaded[name]

    def _read(self, name: str, which: slice) -> Any:
        work, batch = self.work, self._job.batch
        match name:
            case "plan":
                return work.plan
            case "table":
                return table_of(work)
            case "tracts":
                return table_from_bytes(vault.read(work.tracts)) if work.tracts else None
            case "partitions":
                published = (each.partition for each in work.earlier.all())
                return [Partition.from_bytes(vault.read(file)) for file in published if file]
            case "earlier":
                return earlier_releases(work)
            case "seed":
                return seed_of(work)
            case "imputation_seed":
                return Seed(int(vault.unseal(work.sealed_imputation_seed)))
            case "deadline":
                return (batch.started_at or batch.created_at).timestamp() + 60 * batch.search.minutes
            case "prepared":
                return Prepared.from_bytes(self._outputs(name)[0])
            case "chains":
                chains, hashes = Chain.objects.filter(version=work.version), list(enumerate(self._outputs(name)))
                files = (chains.get(inputs_hash=each.decode(), index=index).file for index, each in hashes[which])
                return [Imputed.from_bytes(vault.read(file)) for file in files]
            case "escalations":
                return [Escalation.model_validate_json(content) for content in self._outputs(name)]
            case "syntheses":
                return [Synthesized.from_bytes(content) for content in self._outputs(name)[which]]
            case "assembly" if batch.run.assembly:
                return assembly_of(batch.run)
            case "measurements":
                return evidence_of(batch.run), None
            case "attachments":
                stored = work.study.documents
                return {
                    each.name: vault.read(stored.get(sha256=each.sha256).file) for each in work.plan.study.attachments
                }
            case "first_trial":
                return Trial.model_validate_json(self._outputs(name)[0])
            case "screens" | "best_trials" | "other_trials":
                lines = (line for content in self._outputs(name)[which] for line in content.splitlines())
                return [Trial.model_validate_json(line) for line in lines]
        # The value of a quick stage, which has no job of its own.
        return self._stages[name].bind(self.load)()

    def _outputs(self, name: str) -> list[bytes]:
        """Found by the handler, since a step's position depends on the plan and on the version that queued it."""
        giver = self._job.batch.jobs.filter(handler=HANDLERS[name]).first()
        return outputs(self._job, giver.step) if giver else []


def seed_of(work: Work) -> Seed:
    return Seed(int(vault.unseal(work.sealed_seed)))


def table_of(work: Work) -> Table:
    return upload_of(read_under(work.version, work.plan), work.plan)


def assembly_of(run: Run) -> Assembly:
    assert run.assembly is not None
    return Assembly.from_bytes(vault.read(run.assembly))


def earlier_releases(work: Work) -> list[EarlierRelease]:
    earlier = list(work.earlier.all())
    table = table_of(work) if earlier else {}

    def published(run: Run) -> EarlierRelease:
        release = assembly_of(run).as_earlier(table_of(run), table, work.plan)
        return release.as_high_risk(work.plan) if run.plan.replaces_selected_records else release

    return [published(each) for each in earlier]
