"""A small run on public data, so that numba compiles the inner loops before a steward's first run needs them."""

import os
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

from sdcportal.process import exit_with_parent

ROWS = 1000


def start_warm_up() -> None:
    """In the background, once for each install. If it fails, the first run compiles what it needs."""
    if not _marker().exists():
        command = [sys.executable, "-m", __name__, str(os.getpid())]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        threading.Thread(target=subprocess.run, args=[command], kwargs=quiet, daemon=True).start()


def warm_up() -> None:
    from sdcportal.engine.core import Seed, no_progress
    from sdcportal.engine.plan import Imputation, plan_from_toml
    from sdcportal.engine.run import RUN, run_serially
    from sdcportal.engine.tables import read_table
    from sdcportal.samples.studies import NHANES

    plan, seed = plan_from_toml(NHANES.plan()).model_copy(update={"impute": Imputation(m=2, iterations=1)}), Seed(0)
    table = read_table(b"".join(NHANES.data().splitlines(keepends=True)[: ROWS + 1]), NHANES.filename, plan)
    given = {"table": table, "plan": plan, "seed": seed, "imputation_seed": seed}
    run_serially(RUN, given | {"tracts": None, "partitions": [], "earlier": []}, no_progress)
    _marker().parent.mkdir(parents=True, exist_ok=True)
    _marker().touch()


def _marker() -> Path:
    """numba compiles again when the time of a source file changes, as it does in an upgrade."""
    return Path(os.environ["NUMBA_CACHE_DIR"], f"warm-{version('numba')}-{Path(__file__).stat().st_mtime_ns}")


if __name__ == "__main__":
    exit_with_parent(int(sys.argv[1]))
    os.nice(19)
    warm_up()
