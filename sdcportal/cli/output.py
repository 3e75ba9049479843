"""A run's output folder."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from pydantic_core import to_json

from sdcportal.charts.blocks import Section
from sdcportal.charts.determination import ReleaseRecord, determination_html
from sdcportal.charts.report import page_html, report_html
from sdcportal.charts.search import search_sections, trials_grid
from sdcportal.cli.local_run import LINK_FILE, PARTITION_FILE, REPORT_FILE, Inputs, Result
from sdcportal.engine.core import InputError
from sdcportal.engine.evidence import SearchResult
from sdcportal.engine.package import records_csv
from sdcportal.engine.plan import plan_to_toml
from sdcportal.engine.run import as_uploaded, judge

FOLDERS = ("confidential", "candidate")
UNFINISHED = ".unfinished-"


def check_unused(out: Path) -> None:
    """Check the folder before the run starts. An earlier run may have been reviewed, so it is never overwritten."""
    if any((out / name).exists() for name in FOLDERS):
        raise InputError(f"{out} already holds a run. Choose another folder, or remove that one.")
    existing = next(path for path in (out, *out.resolve().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
        # Only a run that was killed outright, or a power cut, leaves one.
        for draft in out.glob(f"{UNFINISHED}*/confidential"):
            shutil.rmtree(draft.parent)
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from None


def write_output(out: Path, *files: Iterable[tuple[str, bytes]]) -> None:
    """Write atomically: into a temporary folder, whose contents are renamed once they are complete."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=UNFINISHED) as draft:
            Path(draft, "confidential").mkdir(mode=0o700)
            for name, content in chain(*files):
                Path(draft, name).parent.mkdir(parents=True, exist_ok=True)
                Path(draft, name).write_bytes(content)
                del content  # Or it would be held while the next is made.
            for folder in sorted(Path(draft).iterdir(), reverse=True):
                folder.rename(out / folder.name)
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from None


def search_files(inputs: Inputs, result: SearchResult) -> Iterator[tuple[str, bytes]]:
    sections = [*search_sections(result, inputs.plan.policy), Section("Recipes", "", [trials_grid(result)])]
    yield "confidential/search.html", page_html(f"Recipes for {inputs.name}", sections).encode()
    summary = {"recommended": result.recommended, "frontier": result.frontier, "trials": result.trials}
    yield "confidential/search.json", to_json(summary, indent=1, inf_nan_mode="null")
    if result.recommended is not None:
        yield "confidential/plan.toml", plan_to_toml(inputs.plan).encode()


def run_files(inputs: Inputs, result: Result) -> Iterator[tuple[str, bytes]]:
    yield from ((f"candidate/{name}", content) for name, content in result.candidate.files.items())
    if result.chains:
        for number, table in enumerate(result.prepared.completed(result.chains), start=1):
            for folder, rows in as_uploaded(table).items():
                yield f"confidential/{folder}imputed_{number}.csv", records_csv(rows)
    for folder, uploaded in result.assembly.upload_rows(inputs.table).items():
        link = (f"{record},{row + 1}\n" for record, row in enumerate(uploaded, start=1))
        yield LINK_FILE.replace("/", f"/{folder}"), "".join(["record_id,row\n", *link]).encode()
    yield "confidential/seed.txt", f"{inputs.seed.value}\n".encode()
    if partition := result.prepared.report.partition:
        yield PARTITION_FILE, partition.to_bytes()
    policy, digest = inputs.plan.policy, result.candidate.digest
    checks = judge(result.evidence, policy)
    report = {"within_policy": all(check.passed for check in checks), "checks": checks, "candidate_hash": digest}
    report |= {"policy": policy, "evidence": result.evidence}
    yield REPORT_FILE, to_json(report, indent=1, inf_nan_mode="null")
    yield "confidential/report.html", report_html(inputs.name, result.evidence, policy, digest).encode()
    study = result.candidate.manifest.study
    record = ReleaseRecord(study=study)
    determination = determination_html(study.title or inputs.name, result.evidence, policy, digest, record)
    yield "confidential/determination.html", determination.encode()
