"""What every benchmark shares: the data folder, CPU timing, running a peer, and the result's row."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

SHARED = Path(os.environ.get("SDCPORTAL_BENCHMARK_DATA", Path(__file__).resolve().parents[2] / "shared"))

T = TypeVar("T")
# The R packages that CRAN lacks.
ON_GITHUB = {
    "missreg3": "tslumley/missreg3",
    "IdentificationRiskCalculation": "RyanHornby/IdentificationRiskCalculation",
}


class MissingPeerError(Exception):
    """A peer is not installed. The message says how to install it."""


@dataclass(frozen=True)
class Result:
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def shared_file(name: str | Path) -> Path:
    """A file of the data folder, which must exist. Another process would fail on a missing one less clearly."""
    path = SHARED / name
    path.stat()
    return path


def cpu_seconds(work: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    value = work()
    return time.process_time() - start, value


def timed_command(*arguments: object, checkout: Path | None = None) -> tuple[float, int, int]:
    """The CPU seconds, peak bytes and exit status of `sdcportal`, with its workers. Paths must be absolute."""
    command = [sys.executable, "-m", "sdcportal.cli.main", *map(str, arguments)]
    with subprocess.Popen(command, stdout=sys.stderr, cwd=checkout) as process:
        _, status, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, os.waitstatus_to_exitcode(status)


def run_peer(script: str, *arguments: object, program: str = "Rscript") -> Any:
    """Run `peers/<script>`, which prints JSON as its last line."""
    for each in arguments:
        if isinstance(each, Path) and each.is_relative_to(SHARED):
            shared_file(each.relative_to(SHARED))
    path = Path(__file__).parent / "peers" / script
    if program == "Rscript":
        _require_r_packages(
            {first or second for first, second in re.findall(r"library\((\w+)|(\w+)::", path.read_text())}
        )
    command = [program, str(path), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])


def _require_r_packages(names: set[str]) -> None:
    has_r = shutil.which("Rscript")
    listing = ["Rscript", "-e", "cat(.packages(all.available = TRUE))"]
    installed = subprocess.run(listing, check=True, stdout=subprocess.PIPE, text=True).stdout.split() if has_r else []
    calls = [
        f'remotes::install_github("{ON_GITHUB[name]}")' if name in ON_GITHUB else f'install.packages("{name}")'
        for name in sorted(names.difference(installed))
    ]
    if calls or not has_r:
        raise MissingPeerError(
            f"To compare with the peer, {'' if has_r else 'install R, and '}run in R: {'; '.join(calls)}"
        )
