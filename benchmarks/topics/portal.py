"""The production set-up, on real PostgreSQL and Redis. These measure wall time, so they need a quiet machine."""

import random
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from uuid import UUID

from benchmarks.measure import Result
from sdcportal.samples.studies import NHANES
from tests.generated_cancors import generated_cancors
from tests.services.site import Site, servers

PAUSE_SECONDS = (1, 5)


def browsing(users: int = 50, seconds: int = 60) -> Iterator[Result]:
    with servers() as running, Site(*running, ADDRESS="http://localhost") as site:
        for service in ("worker 1", "worker 2", "sweeper"):
            site.start(service)
        host = site.start_web().removeprefix("http://")
        study = _finished(site, site.call("inside.new_study", NHANES.data(), NHANES.plan().decode()))
        visitors = site.call("portal_studies.visitors", study, users, package="benchmarks")
        for cookie, paths in visitors[:4]:
            for path in paths:  # The first view of a page loads its code and templates.
                _timed(HTTPConnection(host), cookie, path)
        busy = _imputation_heavy(site)
        site.call("inside.start", busy)
        over = threading.Event()
        with ThreadPoolExecutor(users) as pool:
            visits = [pool.submit(_browse, host, *each, random.Random(at), over) for at, each in enumerate(visitors)]
            for _ in range(seconds):
                time.sleep(1)
                if site.call("inside.outcome", busy):
                    site.call("inside.start", busy)
            over.set()
    times = [taken for visit in visits for taken in visit.result()]
    errors, percentiles = times.count(None), statistics.quantiles(filter(None, times), n=100)
    work = f"{users} users browse for {seconds} s during a run, {len(times):,} pages"
    yield Result(f"{work}: errors", str(errors), "0", errors == 0)
    measured = f"{percentiles[94] * 1000:.0f} ms (median {percentiles[49] * 1000:.0f} ms)"
    yield Result(f"{work}: 95th percentile", measured, "under 500 ms", percentiles[94] < 0.5)


def two_workers(people: int = 10_000, variables: int = 120) -> Iterator[Result]:
    seconds = {}
    with servers() as running, Site(*running, ADDRESS="http://localhost") as site:
        site.start("sweeper")
        for workers in (1, 2):
            site.start(f"worker {workers}")
            # A small run first, so that no worker is timed while it loads and compiles its code.
            _finished(site, _imputation_heavy(site, 1000, 40))
            study = _finished(site, _imputation_heavy(site, people, variables))
            seconds[workers] = site.call("portal_studies.seconds_of_run", study, package="benchmarks")
    ratio = seconds[1] / seconds[2]
    work = f"Two workers against one: {people:,} x {variables}, 10 imputations of 30 iterations"
    yield Result(work, f"{ratio:.2f} times ({seconds[1]:.0f} s, {seconds[2]:.0f} s)", "at least 1.6", ratio >= 1.6)


def _imputation_heavy(site: Site, people: int = 10_000, variables: int = 120) -> UUID:
    study = generated_cancors(people, variables)
    study = replace(study, plan=study.plan | {"impute": study.plan["impute"] | {"m": 10, "iterations": 30}})
    return site.call("inside.new_study", study.csv(), study.toml().decode())


def _finished(site: Site, study: UUID) -> UUID:
    site.call("inside.start", study)
    outcome = site.outcome(study)
    assert outcome.state == "done", outcome.error
    return study


def _browse(host: str, cookie: str, paths: list[str], rng: random.Random, over: threading.Event) -> list[float | None]:
    connection, times = HTTPConnection(host, timeout=60), []
    while not over.wait(rng.uniform(*PAUSE_SECONDS)):
        times.append(_timed(connection, cookie, rng.choice(paths)))
    return times


def _timed(connection: HTTPConnection, cookie: str, path: str) -> float | None:
    """None for an error."""
    start = time.perf_counter()
    try:
        connection.request("GET", path, headers={"Cookie": cookie})
        response = connection.getresponse()
        response.read()
    except (OSError, HTTPException):
        connection.close()
        return None
    return time.perf_counter() - start if response.status == 200 else None


CASES = [browsing, two_workers]
