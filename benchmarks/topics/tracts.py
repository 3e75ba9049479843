"""Tract clustering on every US tract. Each run is a fresh command, so reading and compiling count."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Result, cpu_seconds, shared_file
from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.geography.link import link_tracts
from sdcportal.engine.geography.tracts import read_tract_table
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.classification import classify
from sdcportal.engine.tables.table import Column
from sdcportal.samples.simulated_tracts import FEATURES

ID = "tract_fips"


def _path(year: int) -> Path:
    return shared_file(f"data/tracts_{year}.csv.gz")


def _table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype={ID: str}, index_col=ID)


def _command(years: list[int], within: str) -> tuple[pd.DataFrame, float, float]:
    """The output, CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.csv")
        arguments = ["--id", ID, "--population", "population", "--features", ",".join(FEATURES), "--within", within]
        command = [sys.executable, "-m", "sdcportal.cli.main", "tracts", *map(_path, years), *arguments, "--out", out]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=os.environ | {"NUMBA_CACHE_DIR": folder}, **quiet)
        usage = os.wait4(process.pid, 0)[2]
        return _table(out), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def _scored(work: str, out: pd.DataFrame, year: int, target: float, suffix: str = "") -> Iterator[Result]:
    table = _table(_path(year))
    original = table[list(FEATURES)].dropna()
    released = out.loc[original.index, [name + suffix for name in FEATURES]].to_numpy()
    loss = float((((original - released) / original.std(ddof=0)) ** 2).mean(axis=None))
    yield Result(f"{work}: SSE/SST", f"{loss:.4f}", f"at most {target:.4f}", loss <= target)
    sizes = table["population"].groupby(out["cluster"]).agg(["sum", "size"])
    violations = int(((sizes["sum"] <= 20_000) | (sizes["size"] < 2)).sum())
    yield Result(f"{work}: violations", f"{violations} of {len(sizes):,} clusters", "0", violations == 0)


def national() -> Iterator[Result]:
    for year, within, target in ((2015, "none", 0.0150), (2018, "none", 0.0157), (2015, "state", 0.0400)):
        out, seconds, megabytes = _command([year], within)
        work = f"{year}, within {within}"
        yield from _scored(work, out, year, target)
        yield Result(f"{work}: CPU", f"{seconds:.1f} s", "at most 30 s", seconds <= 30)
        yield Result(f"{work}: memory", f"{megabytes:.0f} MB", "at most 1 GB", megabytes <= 1000)


def joint() -> Iterator[Result]:
    """The targets are what MDAV with plain annealing reaches."""
    out, seconds, _ = _command([2015, 2018], "none")
    yield from _scored("Joint, 2015", out, 2015, 0.0342, "_1")
    yield from _scored("Joint, 2018", out, 2018, 0.0345, "_2")
    yield Result("Joint: CPU", f"{seconds:.1f} s")


def patients() -> Iterator[Result]:
    """Patients spread over the country, linked under the default policy."""
    population = _table(_path(2015))["population"]
    table = read_tract_table(_path(2015).read_bytes(), _path(2015).name)
    geography = {"tract": "home", "id": ID, "population": "population", "features": FEATURES}
    plan = Plan.model_validate({"variables": {"age": {"role": "quasi"}}, "geography": geography})
    rng = np.random.default_rng(1)
    for count in (10_000, 1_000_000):
        homes = rng.choice(population.index.astype(float), count, p=population / population.sum())
        data = {"home": Column("integer", homes), "age": Column("integer", rng.integers(18, 90, count).astype(float))}
        records = classify(data, plan)
        seconds, linked = cpu_seconds(lambda: link_tracts(records, table, plan, [], rng, no_progress))  # noqa: B023
        rate = len(pd.DataFrame({name: linked.records[name] for name in FEATURES}).drop_duplicates()) / count
        yield Result(f"{count:,} patients: expected matches by address", f"{rate:.1%}", "at most 5%", rate <= 0.05)
        losses = ", ".join(f"{each.grouping} {each.loss:.4f}" for each in linked.evidence.groupings)
        yield Result(f"{count:,} patients: SSE/SST", losses)
        yield Result(f"{count:,} patients: CPU", f"{seconds:.1f} s")


CASES = [national, joint, patients]
