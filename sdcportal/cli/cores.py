"""Running the parts of a stage on all cores."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from typing import Any, TypeVar

from sdcportal.engine.progress import Progress, part

Result = TypeVar("Result")

_shares_done: Any = None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(jobs: Sequence[Callable[[Progress], Result]], workers: int, progress: Progress) -> list[Result]:
    """Each job's result, in order. A job must be a `functools.partial` of a module's function."""
    workers = min(workers, len(jobs))
    if workers <= 1:
        return [job(part(progress, index / len(jobs), (index + 1) / len(jobs))) for index, job in enumerate(jobs)]
    # A fresh interpreter, because a fork of one whose libraries have started threads can hang.
    context = multiprocessing.get_context("spawn")
    shares = context.RawArray("d", len(jobs))
    with ProcessPoolExecutor(workers, context, _share, (shares,)) as pool:
        futures = [pool.submit(_do, job, index) for index, job in enumerate(jobs)]
        try:
            while True:
                done, running = wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if not running:
                    return [future.result() for future in futures]
                progress(sum(shares) / len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)


def _share(shares: Any) -> None:
    global _shares_done
    _shares_done = shares


def _do(job: Callable[[Progress], Result], index: int) -> Result:
    return job(lambda done: _shares_done.__setitem__(index, done))
