"""Imputation beside mice: speed, scaling, coverage and accuracy. Our times include choosing the models."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import SHARED, Result, cpu_seconds, run_peer
from sdcportal.engine.edit_rules.learn import with_learnt_constraints
from sdcportal.engine.evidence.combining_rule import CombiningRule
from sdcportal.engine.fitting.logit import fit_logit
from sdcportal.engine.impute.chain import impute_chain
from sdcportal.engine.impute.setup import MOSTLY_BLANK, set_up_imputation, unimputed
from sdcportal.engine.inference.analyses import analyze_files
from sdcportal.engine.plan.files import plan_from_toml
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.classification import classify
from sdcportal.engine.records.consistency import violations
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.read import read_table
from tests.generated_cancors import generated_cancors
from tests.records import frame_of, plan_of, records_of

ADULTS, WIDE = SHARED / "data/adult20.csv.gz", SHARED / "data/wide500.csv.gz"
REPLICATIONS = 1000


def imputed(records: Records, plan: Plan, seed: int = 1) -> list[Records]:
    records = with_learnt_constraints(records, plan)
    setup = set_up_imputation(records, plan)
    return [impute_chain(records, setup, rng)[0] for rng in np.random.default_rng(seed).spawn(5)]


def _seconds(records: Records, plan: Plan) -> float:
    # Loading compiled code is left out of the time, as loading R's packages is.
    fit_logit(np.ones((1, 2)), np.arange(2), np.ones(2))
    return cpu_seconds(lambda: imputed(records, plan))[0]


def _planned(data: Path, plan_file: str) -> tuple[Records, Plan]:
    plan = plan_from_toml((SHARED / "plans" / plan_file).read_bytes())
    return classify(read_table(data.read_bytes(), data.name, plan), plan), plan


def _frame(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def _faster(work: str, ours: float, theirs: float, target: int) -> Result:
    measured = f"{theirs / ours:.0f} times as fast ({ours:.1f} s against {theirs:,.0f} s)"
    return Result(work, measured, f"at least {target} times", theirs / ours >= target)


def defaults() -> Iterator[Result]:
    theirs = 5 * run_peer("mice.R", ADULTS, "default", 1, 5)["seconds"]
    yield _faster(
        "NHANES adults, mice's defaults (one chain × 5)", _seconds(*_planned(ADULTS, "adults.toml")), theirs, 400
    )


def matching() -> Iterator[Result]:
    theirs = run_peer("mice.R", ADULTS, "pmm", 5, 5)["seconds"]
    yield _faster("NHANES adults, mice with matching only", _seconds(*_planned(ADULTS, "adults.toml")), theirs, 30)


def wide() -> Iterator[Result]:
    theirs = 25 * run_peer("mice.R", WIDE, "quickpred", 1, 1)["seconds"]
    yield _faster(
        "5,000 × 500, mice with quickpred (one iteration × 25)", _seconds(records_of(_frame(WIDE)), Plan()), theirs, 150
    )


def scaling() -> Iterator[Result]:
    records, plan = _planned(ADULTS, "adults.toml")
    tenfold = records.take(np.tile(np.arange(len(records)), 10))
    before, large, after = (_seconds(each, plan) for each in (records, tenfold, records))
    ratio = 2 * large / (before + after)
    yield Result("NHANES adults with ten times the rows", f"{ratio:.1f} times the time", "at most 12", ratio <= 12)
    tracemalloc.start()
    imputed(tenfold, plan)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Result("The same, peak memory allocated", f"{peak / 1e6:,.0f} MB", "under 2 GB", peak < 2e9)


def complete_studies() -> Iterator[Result]:
    study = generated_cancors()
    studies = {
        "All of NHANES": _planned(SHARED / "data/nhanes.csv.gz", "nhanes.toml"),
        "Generated CanCORS, 10,000 × 535": (records_of(study.frame, study.plan), plan_of(study.plan)),
    }
    for work, (records, plan) in studies.items():
        seconds, tables = cpu_seconds(lambda: imputed(records, plan))  # noqa: B023
        broken = sum(int(rows.sum()) for table in tables for rows in violations(table).values())
        left = unimputed(records, plan)
        empty = sum(
            int((table.missing(name) & ~table.off_instrument(name)).sum())
            for table in tables
            for name in records.codebook.released
            if left.get(name) != MOSTLY_BLANK
        )
        measured = f"{broken} broken skips or rules, {empty} unfilled cells ({seconds:.0f} s)"
        yield Result(work, measured, "none", broken == empty == 0)


def _simulated(rng: np.random.Generator, rows: int = 500) -> dict[str, np.ndarray]:
    """About 20% of each variable but z is missing, the more so where z is high. Under 40% of rows are complete."""
    z = rng.normal(size=rows)
    group = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    x = 0.5 * z + 0.4 * (group == 2) + rng.normal(size=rows)
    y = 1 + 0.5 * x + 0.5 * z + 0.6 * (group == 1) + rng.normal(size=rows)
    event = rng.logistic(size=rows) < -0.5 + 0.7 * x - 0.4 * z
    data = {"group": np.array(list("abc"), dtype=object)[group], "x": x, "y": y, "event": event.astype(float)}
    for values in data.values():
        values[rng.logistic(size=rows) < -1.5 + 0.8 * z] = None
    return data | {"z": z}


def coverage() -> Iterator[Result]:
    truths: list[tuple[dict[str, Any], list[float]]] = [
        ({"model": "mean", "outcome": "y"}, [1 + 0.5 * 0.4 * 0.2 + 0.6 * 0.3]),
        ({"model": "mean", "outcome": "x"}, [0.4 * 0.2]),
        ({"model": "linear", "outcome": "y", "predictors": ["x", "z", "group"]}, [1, 0.5, 0.5, 0.6, 0]),
        ({"model": "logistic", "outcome": "event", "predictors": ["x", "z"]}, [-0.5, 0.7, -0.4]),
    ]
    return coverage_results(_simulated, truths)


def coverage_results(
    simulate: Callable[[np.random.Generator], dict[str, np.ndarray]],
    truths: Sequence[tuple[dict[str, Any], list[float]]],
) -> Iterator[Result]:
    """`truths` holds the keys of each declared analysis, with its true coefficients."""
    plan = plan_of({"analyses": [{"name": f"{each['model']} {each['outcome']}", **each} for each, _ in truths]})
    covered: dict[str, list[bool]] = {}
    for replication in range(REPLICATIONS):
        tables = imputed(records_of(simulate(np.random.default_rng([1, replication]))), plan, replication)
        for analysis, (_, values) in zip(plan.analyses, truths, strict=True):
            terms = analyze_files(tables, analysis, CombiningRule(imputations=5)).terms
            for term, truth in zip(terms, values, strict=True):
                covered.setdefault(f"{analysis.model}: {term.term}", []).append(term.low <= truth <= term.high)
    for name, hits in covered.items():
        yield Result(f"Coverage, {name}", f"{np.mean(hits):.1%}", "93% to 97%", bool(0.93 <= np.mean(hits) <= 0.97))


def accuracy() -> Iterator[Result]:
    """A fifth of the observed cells of 4,000 adults are hidden, and each draw is scored against the real value."""
    rng = np.random.default_rng(1)
    truth = _frame(ADULTS).sample(4000, random_state=rng, ignore_index=True)
    hidden = truth.notna() & (rng.random(truth.shape) < 0.2) & (truth.columns != "ID")
    with tempfile.TemporaryDirectory() as folder:
        data, completed = Path(folder, "hidden.csv"), Path(folder, "completed.csv")
        truth.mask(hidden).to_csv(data, index=False)
        run_peer("mice.R", data, "default", 3, 5, completed)
        theirs = [table.reset_index() for _, table in _frame(completed).groupby(lambda row: row // len(truth))]
        ours = [frame_of(table) for table in imputed(*_planned(data, "adults.toml"))]
    numbers = truth.drop(columns="ID").select_dtypes("number").columns
    words = truth.columns.difference([*numbers, "ID"])
    losses = {
        "numbers, squared error over variance": lambda table: (table - truth[numbers]) ** 2 / truth[numbers].var(),
        "categories, share wrong": lambda table: table != truth[words],
    }
    for (kind, loss), names in zip(losses.items(), (numbers, words), strict=True):
        mine, peer = (
            np.mean([loss(table[names]).to_numpy(float)[hidden[names]] for table in tables], axis=0)
            for tables in (ours, theirs)
        )
        margin = 2 * np.std(mine - peer) / np.sqrt(len(mine))
        measured = f"{mine.mean():.3f} against {peer.mean():.3f} (difference ± {margin:.3f})"
        yield Result(f"Hidden {kind}", measured, "no worse than mice", bool(np.mean(mine - peer) <= margin))


def learning() -> Iterator[Result]:
    """The search for structural zeros, relations and orders."""
    for work, make in {
        "NHANES": lambda: _frame(SHARED / "data/nhanes.csv.gz").drop(columns="ID"),
        "5,000 × 3,000": lambda: _in_correlated_groups(5000, 3000),
        "1,000,000 × 40": lambda: _in_correlated_groups(1_000_000, 40),
    }.items():
        seconds, records = cpu_seconds(partial(with_learnt_constraints, records_of(make()), plan_of("[impute]")))
        yield Result(work, f"{seconds:.1f} s; {len(records.codebook.learnt.zeros):,} pairs")


def _in_correlated_groups(rows: int, columns: int) -> dict[str, np.ndarray]:
    """A third are amounts, and the rest codes of uneven shares. A tenth of the cells are blank."""
    rng = np.random.default_rng(0)
    factors, data = rng.normal(size=(10, rows)), {}
    for at in range(columns):
        values, cuts = 0.6 * factors[at % 10] + 0.8 * rng.normal(size=rows), (1, 4, 0, 7, 1, 0)[at % 6]
        values = np.searchsorted(np.sort(rng.normal(size=cuts)), values) if cuts else (50 + 10 * values).round(1)
        data[f"v{at}"] = np.where(rng.random(rows) < 0.1, np.nan, values)
    return data


CASES = [defaults, matching, wide, scaling, complete_studies, coverage, accuracy, learning]
