"""Whole default runs through the command line, on a survey, a long table and a wide one."""

import json
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Result, timed_command
from benchmarks.released import beside_released
from benchmarks.synthesis.studies import wide_nhanes_csv
from sdcportal.charts.render import sections_html
from sdcportal.charts.tabs import tabs_of
from sdcportal.engine.evidence.evidence import Evidence
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.run.verdict import judge
from tests.generated_cancors import generated_cancors

QUASI = ("age", "sex", "group_0", "group_1", "group_2")
WARM_UP_ROWS = 5000


def default_run() -> Iterator[Result]:
    """As a steward starts it, the second time: the first compiles."""
    data = wide_nhanes_csv()

    def once(checkout: Path | None) -> float:
        with tempfile.TemporaryDirectory() as folder:
            file, plan = Path(folder, "data.csv"), Path(folder, "plan.toml")
            file.write_bytes(data)
            commands = [
                ("inspect", file, "--write-plan", plan),
                ("run", file, "--plan", plan, "--out", folder, "--workers=2"),
            ]
            timings = [timed_command(*command, checkout=checkout) for command in commands]
        assert all(status in (0, 3) for *_, status in timings)
        return sum(seconds for seconds, *_ in timings)

    def warm(checkout: Path | None = None) -> float:
        once(checkout)
        return once(checkout)

    seconds = warm()
    yield Result("inspect and run, 2,500 NHANES adults, two workers", f"{seconds:.0f} CPU seconds")
    yield from beside_released(seconds, warm, 0.7)


def long_table(rows: int = 1_000_000) -> Iterator[Result]:
    table = _people(rows)
    roles = [f'{name} = {{ role = "{"quasi" if name in QUASI else "clinical"}" }}' for name in table]
    analysis = 'name = "A"\nmodel = "linear"\noutcome = "measure_0"\npredictors = ["age", "sex", "group_0"]'
    plan = "\n".join(
        ["[variables]", *roles, "[impute]", "[synthesize]\nreplace_giveaways = true", "[[analyses]]", analysis]
    )

    def warm(checkout: Path | None = None) -> tuple[float, int, int]:
        for part in (table[:WARM_UP_ROWS], table):
            with tempfile.TemporaryDirectory() as folder:
                timing = _run(Path(folder), part.to_csv(index=False).encode(), plan, checkout)
        return timing

    seconds, peak, status = warm()
    work = f"A default run of {rows:,} x {table.shape[1]}, in one process"
    yield Result(f"{work}: peak memory", f"{peak / 1e9:.1f} GB", "<= 4 GB", peak <= 4e9 and status in (0, 3))
    yield Result(f"{work}: CPU time", f"{seconds / 60:.1f} minutes, exit status {status}")
    yield from beside_released(seconds, lambda checkout: warm(checkout)[0], 0.5)


def wide_dashboard() -> Iterator[Result]:
    study = generated_cancors()
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak, status = _run(Path(folder), study.csv(), study.toml().decode())
        stored = json.dumps(json.loads(Path(folder, "confidential", "report.json").read_text())["evidence"])
    yield Result("A run of 10,000 x 535", f"{seconds / 60:.1f} CPU minutes, {peak / 1e9:.1f} GB, exit status {status}")
    times, chart_bytes = [], 0
    for at in range(len(tabs_of(Evidence.model_validate_json(stored), Policy()))):
        start = time.process_time()
        evidence = Evidence.model_validate_json(stored)
        judge(evidence, Policy())
        page = sections_html(tabs_of(evidence, Policy())[at].sections())
        times.append(time.process_time() - start)
        chart_bytes += sum(map(len, re.findall(r"data-figure='[^']*'", page)))
    yield Result("Its slowest tab, from stored evidence to HTML", f"{max(times):.2f} s", "under 1 s", max(times) < 1)
    yield Result("Chart data in all tabs", f"{chart_bytes / 1e6:.2f} MB", "under 2 MB", chart_bytes < 2e6)


def _run(folder: Path, data: bytes, plan: str, checkout: Path | None = None) -> tuple[float, int, int]:
    """CPU seconds, peak bytes and exit status."""
    (folder / "data.csv").write_bytes(data)
    (folder / "plan.toml").write_text(plan)
    return timed_command(
        "run", folder / "data.csv", f"--plan={folder}/plan.toml", f"--out={folder}", "--workers=1", checkout=checkout
    )


def _people(rows: int) -> pd.DataFrame:
    """Twenty related variables, with 5% missing in half of them."""
    rng = np.random.default_rng(1)
    traits = rng.normal(size=(rows, 4))
    scores = iter((traits @ rng.normal(0, 0.4, (4, 20)) + rng.normal(size=(rows, 20))).T)
    columns = {"age": np.clip(50 + 12 * next(scores), 18, 90).round(), "sex": np.where(next(scores) > 0, "F", "M")}
    for number in range(9):
        levels = 2 + (number + 3) % 5
        columns[f"group_{number}"] = np.array(list("ABCDEF"))[np.digitize(next(scores), np.linspace(-1, 1, levels - 1))]
        columns[f"measure_{number}"] = (100 + 15 * next(scores)).round(1)
    table = pd.DataFrame(columns)
    incomplete = table.columns[10:]
    table[incomplete] = table[incomplete].mask(rng.random((rows, len(incomplete))) < 0.05)
    return table


CASES = [default_run, long_table, wide_dashboard]
