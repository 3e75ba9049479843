"""A run's output folder."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from pydantic_core import to_json

from sdcportal.charts.report import report_html
from sdcportal.cli.local_run import LINK_FILE, PARTITION_FILE, REPORT_FILE, Inputs, Result
from sdcportal.engine.errors import InputError
from sdcportal.engine.evidence.evidence import judge
from sdcportal.engine.package.exports import records_csv

FOLDERS = ("confidential", "candidate")


def check_unused(out: Path) -> None:
    """Before the work, not after it. An earlier run may have been reviewed, so it is never overwritten."""
    if any((out / name).exists() for name in FOLDERS):
        raise InputError(f"{out} already holds a run. Choose another folder, or remove that one.")
    existing = next(path for path in (out, *out.resolve().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from None


def write_output(out: Path, inputs: Inputs, result: Result) -> None:
    """All of it or none: the folders get their names only when they are whole."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".unfinished-") as draft:
            Path(draft, "confidential").mkdir(mode=0o700)
            for name, content in _files(inputs, result):
                Path(draft, name).parent.mkdir(parents=True, exist_ok=True)
                Path(draft, name).write_bytes(content)
            for name in FOLDERS:
                Path(draft, name).rename(out / name)
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from None


def _files(inputs: Inputs, result: Result) -> Iterator[tuple[str, bytes]]:
    yield from ((f"candidate/{name}", content) for name, content in result.candidate.files.items())
    if result.chains:
        for number, table in enumerate(result.prepared.completed(result.chains), start=1):
            yield f"confidential/imputed_{number}.csv", records_csv(table)
    link = (f"{record},{row + 1}\n" for record, row in enumerate(result.assembly.report.rows, start=1))
    yield LINK_FILE, "".join(["record_id,row\n", *link]).encode()
    yield "confidential/seed.txt", f"{inputs.seed.value}\n".encode()
    if partition := result.prepared.report.partition:
        yield PARTITION_FILE, partition.to_bytes()
    policy, digest = inputs.plan.policy, result.candidate.digest
    checks = judge(result.evidence, policy)
    report = {"within_policy": all(check.passed for check in checks), "checks": checks, "candidate_hash": digest}
    report |= {"policy": policy, "evidence": result.evidence}
    yield REPORT_FILE, to_json(report, indent=1, inf_nan_mode="null")
    yield "confidential/report.html", report_html(inputs.name, result.evidence, policy, digest).encode()
