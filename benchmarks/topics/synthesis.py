"""Synthesis beside synthpop: what it keeps, what it gives away, and how long it takes."""

import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.measure import Result, cpu_seconds
from benchmarks.synthesis.attacks import in_and_out, planted_outliers, small_and_wide
from benchmarks.synthesis.coverage import coverage, fully_synthetic_coverage
from benchmarks.synthesis.frontier import overlap_against_risk, wide_file
from benchmarks.synthesis.scores import REGRESSIONS, SEEDS, expected_matches, mean_overlap, random_regressions
from benchmarks.synthesis.studies import COPIES, Study, adults, nhanes_2017, nhis
from benchmarks.synthesis.synthpop import synthpop
from sdcportal.engine.records.records import Records


@dataclass(frozen=True)
class Score:
    """Means over the seeds, each of which has its own random regressions."""

    seconds: float
    declared: float
    undeclared: float
    matches: float
    pooled: float

    def __str__(self) -> str:
        overlap = f"overlap {self.declared:.3f} declared, {self.undeclared:.3f} undeclared"
        return f"{overlap}; {self.matches:.1f} matches ({self.pooled:.1f} pooled); {self.seconds:.2f} s"


def _score(study: Study, run: Callable[[int], tuple[float, Sequence[Records]]]) -> Score:
    rows = []
    for seed in SEEDS:
        seconds, copies = run(seed)
        undeclared = random_regressions(study.records, study.drawn, REGRESSIONS, np.random.default_rng(seed))
        overlaps = [mean_overlap([study.records], copies, analyses) for analyses in (study.plan.analyses, undeclared)]
        rows.append([seconds, *overlaps, *expected_matches(study.records, copies, study.keys)])
    return Score(*np.mean(rows, axis=0).tolist())


def _ours(study: Study, method: str) -> Score:
    _warm_up(study, method)
    return _score(study, lambda seed: cpu_seconds(partial(study.copies, seed, method=method)))


def _warm_up(study: Study, method: str) -> None:
    """Loading compiled code is left out of the times, as loading R's packages is."""
    replace(study, records=study.records.take(np.arange(500))).copies(0, method=method)


def beside_synthpop() -> Iterator[Result]:
    study = adults()
    peer = _score(study, partial(synthpop, study.records, study.drawn, "cart", COPIES))
    # It fits its models afresh for each copy, so one copy is timed.
    parametric = COPIES * synthpop(study.records, study.drawn, "parametric", 1, SEEDS[0])[0]
    scores = {method: _ours(study, method) for method in ("calibrated", "logit", "cart")}
    yield Result("synthpop CART", str(peer))
    yield Result("synthpop parametric, one copy's time x 5", f"{parametric:.0f} s")
    yield from (Result(method, str(score)) for method, score in scores.items())
    ours = scores["calibrated"]
    yield Result("calibrated, declared overlap", f"{ours.declared:.3f}", ">= 0.99", ours.declared >= 0.99)
    yield Result("calibrated, undeclared overlap", f"{ours.undeclared:.3f}", ">= 0.93", ours.undeclared >= 0.93)
    yield Result("calibrated, Set 2 expected matches", f"{ours.matches:.1f}", "<= 20", ours.matches <= 20)
    races = [("calibrated", "CART", peer.seconds, 12), ("logit", "parametric", parametric, 100)]
    for method, rival, seconds, times in [*races, ("cart", "CART", peer.seconds, 10)]:
        ratio = seconds / scores[method].seconds
        yield Result(f"{method}, speed over synthpop's {rival}", f"{ratio:.1f}x", f">= {times}x", ratio >= times)


def other_data() -> Iterator[Result]:
    for study, target in ((nhanes_2017(), 0.92), (nhis(), 0.93)):
        peer = _score(study, partial(synthpop, study.records, study.drawn, "cart", COPIES))
        ours = _ours(study, "calibrated")
        truer = ours.declared > peer.declared and ours.undeclared > peer.undeclared
        safer = ours.matches < peer.matches and ours.pooled < peer.pooled
        yield Result(f"{study.name}, synthpop CART", str(peer))
        yield Result(f"{study.name}, calibrated", str(ours), "more overlap and less risk", truer and safer)
        met = ours.undeclared >= target and ours.declared >= 0.99
        yield Result(f"{study.name}, undeclared overlap", f"{ours.undeclared:.3f}", f">= {target}, declared 0.99", met)


def ten_times_the_rows() -> Iterator[Result]:
    """Ten synthetic files are stacked, as mere repeats would be easier to predict than real records."""
    study = adults()
    stack = [*study.copies(0, method="logit"), *study.copies(1, method="logit")]
    columns = {name: np.concatenate([copy[name] for copy in stack]) for name in study.records.columns}
    long = replace(study, records=Records(study.records.codebook, columns))
    for method in ("calibrated", "logit", "cart"):
        _warm_up(study, method)
        short_time, long_time = (cpu_seconds(partial(each.copies, 0, method=method))[0] for each in (study, long))
        tracemalloc.start()
        long.copies(0, method=method)
        gigabytes = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
        measured = f"{long_time / short_time:.1f}x the time ({long_time:.1f} s), {gigabytes:.2f} GB"
        yield Result(
            f"{method}, {len(long.records):,} rows",
            measured,
            "<= 12x, < 3 GB",
            long_time <= 12 * short_time and gigabytes < 3,
        )


CASES = [
    beside_synthpop,
    other_data,
    wide_file,
    overlap_against_risk,
    ten_times_the_rows,
    small_and_wide,
    in_and_out,
    planted_outliers,
    coverage,
    fully_synthetic_coverage,
]
