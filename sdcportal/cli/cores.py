"""Running the parts of a stage on all cores."""

import multiprocessing
import os
import pickle
import signal
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from typing import Any, TypeVar

from sdcportal.engine.core import Progress
from sdcportal.process import exit_with_parent, loading_libraries

Result = TypeVar("Result")

START_AFTER_SECONDS = 1.5
"""A worker takes about this long to load the libraries, so a shorter stage is quicker without it."""
# Spawn, because forking a process whose libraries have started threads can hang.
_SPAWN = multiprocessing.get_context("spawn")
_share_done: Any = None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    """It takes no job until it has imported `function`, so that no stage waits for it to start."""

    def __init__(self, function: object) -> None:
        self.share_done = _SPAWN.RawValue("d", 0)
        self.pool = ProcessPoolExecutor(1, _SPAWN, _init_worker, (self.share_done, os.getpid()))
        self.index: int | None = None
        self.future: Future[Any] = self.pool.submit(_load, pickle.dumps(function))

    def start(self, index: int, job: Callable[[Progress], object]) -> None:
        # Pickled here, as the pool's own thread would read the records while this one fills their caches.
        self.index, self.future = index, self.pool.submit(_run_job, pickle.dumps(job, pickle.HIGHEST_PROTOCOL))


class Cores:
    """This process is one of the `workers`. The others start when first needed, and then serve every stage."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._others: list[_Worker] = []

    def __enter__(self) -> "Cores":
        return self

    def __exit__(self, *error: object) -> None:
        # After an interruption or a failure, the jobs under way are of no use.
        for process in multiprocessing.active_children() if self._others else ():
            process.kill()
        for worker in self._others:
            worker.pool.shutdown(cancel_futures=True)

    def run(self, jobs: Sequence[Callable[[Progress], Result]], progress: Progress) -> list[Result]:
        """Each job's result, in order. A job must be a module's function, or a `functools.partial` of one."""
        waiting, start = deque(enumerate(jobs)), time.monotonic()
        results: dict[int, Result] = {}

        def tend(own_share: float) -> None:
            """Whenever this process's own job reports progress, the free workers get their next."""
            if time.monotonic() - start >= START_AFTER_SECONDS:
                busy = sum(worker.index is not None for worker in self._others)
                while len(self._others) < min(self._workers - 1, busy + len(waiting)):
                    self._others.append(_Worker(getattr(jobs[0], "func", jobs[0])))
            for worker in (worker for worker in self._others if worker.future.done()):
                result = worker.future.result()
                if worker.index is not None:
                    results[worker.index], worker.index, worker.share_done.value = result, None, 0
                if waiting:
                    worker.start(*waiting.popleft())
            progress((len(results) + own_share + sum(worker.share_done.value for worker in self._others)) / len(jobs))

        while waiting:
            index, job = waiting.popleft()
            tend(0)
            results[index] = job(tend)
        while running := [worker.future for worker in self._others if worker.index is not None]:
            wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
            tend(0)
        return [results[index] for index in range(len(jobs))]


def _init_worker(share_done: Any, parent: int) -> None:
    global _share_done
    _share_done = share_done
    # Ctrl-C reaches the whole process group. The parent reports it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent)


def _load(pickled: bytes) -> None:
    with loading_libraries():
        pickle.loads(pickled)


def _run_job(pickled: bytes) -> object:
    return pickle.loads(pickled)(lambda done: setattr(_share_done, "value", done))
