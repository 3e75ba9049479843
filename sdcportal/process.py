"""What every process that does statistics must set before NumPy is imported."""

import os
from pathlib import Path


def set_up_process() -> None:
    # Runs spread by process, and nested thread pools only fight each other. One thread also makes sums, and so the
    # files, the same on any number of cores.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # The installed package's folder may be read-only, and without a cache every start would compile again.
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("NUMBA_CACHE_DIR", str(caches / "sdcportal"))
