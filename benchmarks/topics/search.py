"""The default search, as a steward starts it. The figure is wall time, so the machine must be quiet."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Result, shared_file

LIMIT_SECONDS = 600


def adults() -> Iterator[Result]:
    command = [str(Path(sys.executable).with_name("sdcportal")), "search", str(shared_file("data/adult20.csv.gz"))]
    command += ["--plan", str(shared_file("plans/adults.toml")), "--workers", "2"]
    with tempfile.TemporaryDirectory() as out:
        start = time.monotonic()
        status = subprocess.run([*command, "--out", out], stdout=subprocess.DEVNULL, check=False).returncode
        seconds = time.monotonic() - start
        trials = json.loads(Path(out, "confidential", "search.json").read_text())["trials"]
    finished = sum(not trial["unfinished"] for trial in trials)
    measured = f"{seconds:.0f} s; {finished} of {len(trials)} recipes measured; exit status {status}"
    met = seconds <= LIMIT_SECONDS and status == 0
    yield Result("The default search and its final run, NHANES adults, two workers", measured, "10 minutes", met)


CASES = [adults]
