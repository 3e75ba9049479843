"""Whole commands, timed beside the last released version in the same run."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import MissingPeerError, Result

RELEASED = "4df4888"


def beside_released(seconds: float, time_from: Callable[[Path], float], at_most: float) -> Iterator[Result]:
    """`time_from` gives the CPU seconds of the same work from another checkout. It must warm that up first."""
    root = Path(__file__).resolve().parents[1]
    try:
        archive = subprocess.run(["git", "archive", RELEASED], cwd=root, check=True, capture_output=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise MissingPeerError(f"To compare with {RELEASED}, run this in a git clone with its history.") from None
    with tempfile.TemporaryDirectory() as checkout, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(checkout, filter="data")
        before = time_from(Path(checkout))
    ratio = seconds / before
    measured = f"{ratio:.2f} of its {before:.0f} CPU seconds"
    yield Result(f"The same beside {RELEASED}", measured, f"<= {at_most:.2f}", ratio <= at_most)
