"""The pipeline on this machine's cores, from files."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdcportal.cli.cores import Cores
from sdcportal.cli.files import read_attachments, read_file, read_files, read_plan
from sdcportal.cli.progress import progress_line
from sdcportal.engine.core import InputError, Seed, grouped, printable
from sdcportal.engine.evidence import Evidence
from sdcportal.engine.geography import Partition, read_tract_table
from sdcportal.engine.package import Candidate, read_candidate_folder
from sdcportal.engine.plan import MAIN, Plan, qualified
from sdcportal.engine.recognize import check_one_row_each
from sdcportal.engine.records import EarlierRelease, earlier_release, plan_for_earlier
from sdcportal.engine.run import RUN, Assembly, Call, Imputed, Prepared, RunStage, run_stages
from sdcportal.engine.tables import (
    Question,
    Table,
    origins_of,
    read_table,
    read_upload,
    upload_of,
)

LINK_FILE = "confidential/link.csv"
PARTITION_FILE = "confidential/partition.json"
REPORT_FILE = "confidential/report.json"


@dataclass(frozen=True)
class Inputs:
    name: str
    table: Table
    plan: Plan
    seed: Seed
    tracts: Table | None
    earlier: Sequence[EarlierRelease]
    partitions: Sequence[Partition]
    attachments: Mapping[str, bytes]
    workers: int

    @classmethod
    def read(cls, options: argparse.Namespace) -> "Inputs":
        plan, catalog = read_plan(options.plan), read_file(options.catalog) if options.catalog else None
        if bool(plan.geography) != bool(options.tracts):
            raise InputError("To link census tracts, give both a [geography] table in the plan and --tracts FILE.")
        attachments = read_attachments(plan, options.plan, options.files)

        files, earlier = _files_given(options)
        read = read_upload(read_files(files), plan, catalog)
        if read[MAIN].questions:
            # Nobody should answer questions about a file that will be refused anyway.
            check_one_row_each(read[MAIN].table, plan)
        table = upload_of(read, plan)
        for name, data in read.items():
            notes = (*data.layout.notes, *(_assumption(question) for question in data.questions if question.assumed))
            _note(*(note if name == MAIN else f'In the table "{name}": {note}' for note in notes))
        return cls(
            name=printable(files[0].name),
            table=table,
            plan=plan,
            seed=Seed.fresh() if options.seed is None else Seed(options.seed),
            tracts=read_tract_table(read_file(options.tracts), options.tracts.name) if options.tracts else None,
            earlier=[_earlier_release(folder, own, table, plan, catalog) for folder, *own in earlier],
            partitions=[
                Partition.from_bytes(read_file(folder / PARTITION_FILE))
                for folder, *_ in earlier
                if _has_evidence(folder, "geography")
            ],
            attachments=attachments,
            workers=options.workers,
        )


@dataclass(frozen=True)
class Result:
    prepared: Prepared
    chains: Sequence[Imputed]
    assembly: Assembly
    evidence: Evidence
    candidate: Candidate


def run_here(stages: Sequence[RunStage], inputs: Inputs, **given: Any) -> dict[str, Any]:
    """Every value of the stages. Those that are `given` are not computed again."""

    def execute(stage: RunStage, calls: list[Call]) -> list[Any]:
        progress = progress_line(stage.title)
        results = cores.run(calls, progress)
        progress(1)
        if isinstance(prepared := results[0], Prepared):
            setup = prepared.report.imputation
            _note(*prepared.report.notes, *(setup.notes if setup else ()))
        return results

    with Cores(inputs.workers) as cores:
        return run_stages(stages, {**vars(inputs), "imputation_seed": inputs.seed, **given}, execute)


def make_candidate(inputs: Inputs, **given: Any) -> Result:
    values = run_here(RUN, inputs, **given)
    evidence, _ = values["measurements"]
    return Result(values["prepared"], values["chains"], values["assembly"], evidence, values["candidate"])


def _note(*notes: str) -> None:
    for note in grouped(notes):
        print(printable(f"Note: {note}"), file=sys.stderr)


def _assumption(question: Question) -> str:
    meaning = next(choice.label for choice in question.choices if choice.value == question.assumed)
    return f"{question.text} Assumed: {meaning.lower()}. `sdcportal inspect` shows how to change that."


def _has_evidence(folder: Path, topic: str) -> bool:
    """Read from the report, so that a lost partition file is an error and is not taken for a release without tracts."""
    try:
        return json.loads(read_file(folder / REPORT_FILE))["evidence"].get(topic) is not None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{folder / REPORT_FILE} is damaged.") from None


def _files_given(options: argparse.Namespace) -> tuple[list[Path], list[list[Path]]]:
    """The data, and each earlier release's folder with its files. The data may follow `--earlier DIR FILE`."""
    files, earlier = options.files, [*options.earlier]
    if not files and earlier:
        at = max(range(len(earlier)), key=lambda index: len(earlier[index]))
        earlier[at], files = earlier[at][:2], earlier[at][2:]
    if not files:
        raise InputError("Give the file or files that hold the data.")
    if any(len(each) < 2 for each in earlier):
        raise InputError("After --earlier, give the folder of that run and then the files that it was made from.")
    return files, earlier


def _earlier_release(
    folder: Path, files: Sequence[Path], table: Table, plan: Plan, catalog: bytes | None
) -> EarlierRelease:
    published = read_candidate_folder(folder / "candidate")
    then, manifest = plan_for_earlier(plan, published.files[0]), published.manifest
    try:
        source = upload_of(read_upload(read_files(files), then, catalog), then)
    except InputError as error:
        raise InputError(f"In the files of the earlier release {folder}: {error}") from None
    links = {}
    for name in (MAIN, *manifest.tables):
        path = folder / LINK_FILE.replace("/", "/" if name == MAIN else f"/tables/{name}/")
        link = read_table(read_file(path), LINK_FILE, Plan()).get("row")
        if link is None or link.type != "integer":
            raise InputError(f"{path} is damaged.")
        links[name] = origins_of(source, name).searchsorted(link.values - 1).tolist()
    further = (qualified(name, column) for name, own in manifest.tables.items() for column in own.synthesized)
    synthesized, by_consent = (*manifest.synthesized, *further), _has_evidence(folder, "consent")
    release = earlier_release(published.files, synthesized, links, source, table, plan, by_consent)
    return release.as_high_risk(plan) if _has_evidence(folder, "high_risk") else release
