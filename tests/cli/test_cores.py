"""Jobs are shared between this process and its workers."""

import multiprocessing
import os
import time
from functools import partial

import pytest

from sdcportal.cli import cores
from sdcportal.engine.core import InputError, no_progress


def process_of(number, progress):
    progress(0.5)
    return number, os.getpid()


def until_made(path, progress):
    while not path.exists():
        progress(0)
        time.sleep(0.01)
    return "waited", os.getpid()


def make(path, progress):
    path.touch()
    return "made", os.getpid()


def refuse(progress):
    raise InputError("Refused.")


def test_a_short_stage_starts_no_worker(monkeypatch):
    monkeypatch.setattr(cores, "START_AFTER_SECONDS", 600)
    with cores.Cores(8) as running:
        results = running.run([partial(process_of, number) for number in range(3)], no_progress)
        assert not multiprocessing.active_children()
    assert results == [(number, os.getpid()) for number in range(3)]


def test_a_worker_takes_the_jobs_that_wait_and_its_error_stops_the_stage(monkeypatch, tmp_path):
    monkeypatch.setattr(cores, "START_AFTER_SECONDS", 0)
    with cores.Cores(2) as running:
        jobs = [partial(until_made, tmp_path / "a"), partial(process_of, 7), partial(make, tmp_path / "a")]
        names, processes = zip(*running.run(jobs, no_progress), strict=True)
        assert names == ("waited", 7, "made")
        assert os.getpid() == processes[0] != processes[1] == processes[2]
        with pytest.raises(InputError, match="Refused"):
            running.run([partial(until_made, tmp_path / "never"), refuse], no_progress)
    assert not multiprocessing.active_children()
