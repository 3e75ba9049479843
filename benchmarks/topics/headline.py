"""The README's figures, on data that come with the package. Ours are printed first, so they need no peer."""

import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Result, cpu_seconds, run_peer
from benchmarks.synthesis.frontier import intruder_risk
from benchmarks.synthesis.scores import REGRESSIONS, SEEDS, mean_overlap, random_regressions
from benchmarks.synthesis.studies import COPIES, Study, nhanes_2017
from benchmarks.synthesis.synthpop import synthpop
from benchmarks.topics.imputation import imputed
from sdcportal.engine.core import no_progress
from sdcportal.engine.geography.cluster import cluster_tracts
from sdcportal.engine.geography.measure import compare_groupings
from sdcportal.engine.geography.tracts import read_tract_table, tracts_of
from sdcportal.engine.geography.units import ClusterLimits
from sdcportal.engine.plan.geography import TractColumns
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.records import Records
from sdcportal.samples.simulated_tracts import FEATURES, simulated_tracts
from sdcportal.samples.studies import NHANES
from tests.records import records_of

# Calibration was developed on the first seeds, so these give it analyses that it has not met.
FRESH_SEEDS = [seed + 100 for seed in SEEDS]
US_TRACTS = 72_000


def synthesis() -> Iterator[Result]:
    study = nhanes_2017()
    study.copies(0)  # Loading compiled code is left out of the times, as loading R's packages is.
    ours = _scores(study, lambda seed: cpu_seconds(partial(study.copies, seed)))
    yield Result("NHANES 2017-18, calibrated", _described(*ours))
    peer = _scores(study, partial(synthpop, study.records, study.drawn, "cart", COPIES))
    yield Result("The same, synthpop's CART", _described(*peer), "worse on all three", _is_better(ours, peer))


def _scores(study: Study, make: Callable[[int], tuple[float, Sequence[Records]]]) -> list[float]:
    """Overlap in undeclared regressions, the share of people found, and CPU seconds, as means over the seeds."""
    rows = []
    for seed in FRESH_SEEDS:
        seconds, copies = make(seed)
        analyses = random_regressions(study.records, study.drawn, REGRESSIONS, np.random.default_rng(seed))
        found = intruder_risk(study, copies).most_true.true_rate
        rows.append([mean_overlap([study.records], copies, analyses), found, seconds])
    return np.mean(rows, axis=0).tolist()


def _described(overlap: float, found: float, seconds: float) -> str:
    return f"interval overlap {overlap:.3f}; {found:.2%} of people found; {seconds:.2f} s"


def _is_better(ours: Sequence[float], peer: Sequence[float]) -> bool:
    return ours[0] > peer[0] and ours[1] < peer[1] and ours[2] < peer[2]


def imputation() -> Iterator[Result]:
    """The one follow-up question is left out, since mice would impute it for those who were not asked."""
    frame = pd.read_csv(io.BytesIO(NHANES.data()), na_values=["Don't Know"]).drop(columns=["SEQN", "SmokesNow"])
    records = records_of(frame)
    imputed(records, Plan())  # Loads the compiled code.
    ours, _ = cpu_seconds(lambda: imputed(records, Plan()))
    yield Result(f"NHANES 2017-18, {len(frame):,} × {frame.shape[1]}, five imputations", f"{ours:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "adults.csv"), index=False)
        theirs = 5 * run_peer("mice.R", path, "default", 1, 5)["seconds"]
    measured = f"{theirs:.0f} s, or {theirs / ours:.0f} times as long"
    yield Result("The same, mice's defaults (one chain × 5)", measured, "longer", theirs > ours)


def tracts() -> Iterator[Result]:
    """The real tracts are in no package that we can depend on. The topic `tracts` measures them."""
    table = read_tract_table(simulated_tracts(US_TRACTS).to_csv(index=False).encode(), "tracts.csv")
    read = tracts_of(table, TractColumns(id="tract", population="population", features=FEATURES, within="none"))
    limits, no_records, rng = ClusterLimits(20_000, 2, 0), np.zeros(len(read)), np.random.default_rng(0)
    seconds, clustering = cpu_seconds(lambda: cluster_tracts(read, no_records, limits, [], rng, no_progress))
    compared = compare_groupings(read, FEATURES, clustering.clusters, table, no_records, limits, rng, no_progress)
    loss = {each.grouping: each.loss for each in compared}
    yield Result(f"{US_TRACTS:,} simulated tracts", f"SSE/SST {loss['released']:.4f}; {seconds:.0f} s")
    better = loss["released"] < loss["k_means"]
    yield Result("The same, k-means with merging", f"SSE/SST {loss['k_means']:.4f}", "higher", better)


CASES = [synthesis, imputation, tracts]
