"""What a process that does statistics sets before NumPy is imported, and how a worker ends with its parent."""

import gc
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LAUNCHER_PID = "SDCPORTAL_LAUNCHER_PID"


def set_up_process() -> None:
    # Runs spread by process, and nested thread pools only fight each other. One thread also makes sums, and so the
    # files, the same on any number of cores.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # The installed package's folder may be read-only, and without a cache every start would compile again.
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("NUMBA_CACHE_DIR", str(caches / "sdcportal"))


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Imports leave no garbage, and looking for it takes a fifth of their time. Nor need later searches visit them."""
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            gc.freeze()
        gc.enable()


def exit_with_parent(parent: int) -> None:
    """A parent that is killed cannot stop its workers, and they hold records."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
