"""One handler for each stage of the pipeline. Each fetches its inputs, calls the engine, and says what to keep."""

from apps.audit.services import record
from apps.jobs.models import Job
from apps.jobs.worker import Outcome, outputs
from apps.runs import inputs
from apps.runs.models import Chain, Run, Work
from apps.vault import services as vault
from sdcportal.engine import measure as measuring
from sdcportal.engine import pipeline
from sdcportal.engine.handover import Imputed, Prepared, Synthesized
from sdcportal.engine.package.candidate import candidate_zip
from sdcportal.engine.progress import Progress
from sdcportal.engine.stages import synthesis_groups

PREPARE, IMPUTE, SYNTHESIZE = range(3)


def prepare(job: Job, progress: Progress) -> Outcome:
    work = _work_of(job)
    table, tracts, published = inputs.table_of(work), inputs.tracts_of(work), inputs.published_partitions(work)
    prepared = pipeline.prepare(table, work.plan, tracts, published, inputs.imputation_seed_of(work), progress)
    return Outcome(prepared.to_bytes())


def impute(job: Job, progress: Progress) -> Outcome:
    """The output only names the chain, which outlives the batch."""
    work, prepared = _work_of(job), prepared_of(job)
    inputs_hash = prepared.imputation_digest()
    identity = {"version": work.version, "inputs_hash": inputs_hash, "index": job.index}
    if Chain.objects.filter(**identity).exists():
        return Outcome(inputs_hash.encode())
    chain = pipeline.impute(prepared, job.index, inputs.imputation_seed_of(work), progress)
    file = vault.store(work.study_id, chain.to_bytes())
    return Outcome(inputs_hash.encode(), lambda: Chain.objects.get_or_create(**identity, defaults={"file": file}))


def synthesize(job: Job, progress: Progress) -> Outcome:
    run = job.batch.run
    chains = chains_of(job, synthesis_groups(run.plan)[job.index])
    synthesis = pipeline.synthesize(prepared_of(job), chains, run.plan, job.index, inputs.seed_of(run), progress)
    return Outcome(synthesis.to_bytes())


def measure(job: Job, progress: Progress) -> Outcome:
    run, prepared = job.batch.run, prepared_of(job)
    plan, seed, chains = run.plan, inputs.seed_of(run), chains_of(job)
    syntheses = [Synthesized.from_bytes(content) for content in outputs(job, SYNTHESIZE)]
    assembly = pipeline.assemble(prepared, chains, syntheses, plan, seed)
    earlier = inputs.earlier_releases(run)
    evidence, riskiest = measuring.measure(prepared, chains, syntheses, assembly, earlier, plan, seed, progress)
    contents = {
        "assembly": assembly.to_bytes(),
        "evidence": evidence.canonical(),
        "riskiest": riskiest.model_dump_json().encode(),
    }
    if partition := prepared.report.partition:
        contents["partition"] = partition.to_bytes()
    files = {field: vault.store(run.study_id, content) for field, content in contents.items()}
    return Outcome(commit=lambda: Run.objects.filter(id=run.id).update(**files, evidence_hash=evidence.digest()))


def package(job: Job, progress: Progress) -> Outcome:
    run = job.batch.run
    candidate = pipeline.package(inputs.assembly_of(run), run.plan, inputs.seed_of(run), progress)
    file = vault.store(run.study_id, candidate_zip(candidate.files))

    def commit() -> None:
        Run.objects.filter(id=run.id).update(candidate=file, candidate_hash=candidate.digest)
        record(run.study_id, None, "run.finished", f"Finished {run}, with candidate hash {candidate.digest}.")

    return Outcome(commit=commit)


def _work_of(job: Job) -> Work:
    """A search begins with the same two stages as a run."""
    return job.batch.run if hasattr(job.batch, "run") else job.batch.search


def prepared_of(job: Job) -> Prepared:
    return Prepared.from_bytes(outputs(job, PREPARE)[0])


def chains_of(job: Job, which: slice = slice(None)) -> list[Imputed]:
    stored, named = Chain.objects.filter(version=_work_of(job).version), list(enumerate(outputs(job, IMPUTE)))
    files = (stored.get(inputs_hash=inputs_hash.decode(), index=index).file for index, inputs_hash in named[which])
    return [Imputed.from_bytes(vault.read(file)) for file in files]
