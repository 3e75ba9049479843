"""The high-risk route: DPMPM beside NPBayesImputeCat, calibrated draws beside CART's, and the time to flag."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from benchmarks.measure import SHARED, Result, cpu_seconds, run_peer
from sdcportal.engine.core.arrays import FloatArray, IntArray
from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.evidence.high_risk import HighRiskEvidence
from sdcportal.engine.high_risk.measure import measure_high_risk
from sdcportal.engine.high_risk.replacement import high_risk_settings, mitigate
from sdcportal.engine.high_risk.weighted_n import flag_keys
from sdcportal.engine.plan.files import plan_from_toml
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import HighRisk
from sdcportal.engine.records.classification import classify
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.released import released_only
from sdcportal.engine.synthesize.methods.dpmpm.gibbs import THINNING, GibbsSampler
from sdcportal.engine.tables.read import read_table

CAT25 = SHARED / "data" / "cat25.csv.gz"
CLASSES, WARM_UP, KEPT, CHAINS = 80, 500, 400, 4
SEEDS = range(3)


def sampler() -> Iterator[Result]:
    answers = pd.read_csv(CAT25, keep_default_na=False).drop(columns=["ID", "WTMEC2YR"])
    codes = np.array([pd.factorize(answers[name])[0] for name in answers])
    with tempfile.TemporaryDirectory() as folder:
        # Codes of one width sort alike in R and here.
        path = Path(folder, "answers.csv")
        pd.DataFrame(codes.T + 100).to_csv(path, index=False)
        peer = run_peer("npbayesimputecat.R", path, CLASSES, WARM_UP, KEPT, CHAINS)
    peer_seconds, peer_margins = (np.array([chain[figure] for chain in peer]) for figure in ("seconds", "margins"))
    seconds, sorted_margins = _chains(codes, reorder=True)
    ratio = peer_seconds.mean() / seconds.mean()
    times = f"{seconds.mean() * 1e3:.2f} ms against {peer_seconds.mean() * 1e3:.1f} ms: {ratio:.1f} times as fast"
    yield Result("One iteration on cat25, K = 80, beside NPBayesImputeCat", times, "at least 15 times", ratio >= 15)
    # The peer leaves empty classes between full ones, where each keeps a record's worth of weight. So must ours.
    _, margins = _chains(codes, reorder=False)
    gaps = margins.mean(axis=0) - peer_margins.mean(axis=0)
    errors = np.sqrt((margins.var(axis=0, ddof=1) + peer_margins.var(axis=0, ddof=1)) / CHAINS)
    spread = np.sqrt(np.mean((gaps / errors) ** 2))
    # With errors estimated from four chains a side, chance alone gives about 1.3.
    measured = f"{spread:.2f} Monte Carlo errors (root mean square); largest gap {np.abs(gaps).max():.4f}"
    yield Result(f"Its {len(gaps)} fitted margins against the peer's", measured, "under 2", bool(spread < 2))
    observed = np.concatenate([np.bincount(column) / len(column) for column in codes])
    ours, theirs = (np.abs(each.mean(axis=0) - observed).mean() for each in (sorted_margins, peer_margins))
    yield Result("Mean gap from the observed margins, with classes sorted", f"{ours:.4f} against {theirs:.4f}")


def _chains(codes: IntArray, reorder: bool) -> tuple[FloatArray, FloatArray]:
    """Each chain's CPU seconds per iteration, and its mean fitted margins."""
    seconds, margins = np.zeros(CHAINS), np.zeros((CHAINS, (codes.max(axis=1) + 1).sum()))
    for seed in range(CHAINS):
        chain = GibbsSampler(codes, codes.max(axis=1) + 1, CLASSES, np.random.default_rng(seed))
        chain.step()
        start = time.process_time()
        for iteration in range(WARM_UP + KEPT):
            if reorder and iteration < WARM_UP and iteration % THINNING == 0:
                chain.reorder()
            chain.step()
            if iteration >= WARM_UP:
                margins[seed] += chain.mixture.probabilities @ chain.mixture.weights / KEPT
        seconds[seed] = (time.process_time() - start) / (WARM_UP + KEPT)
    return seconds, margins


def methods() -> Iterator[Result]:
    changed = {}
    for method in ("dpmpm", "cart", "calibrated"):
        runs = [_run(method, seed) for seed in SEEDS]
        overlaps = [evidence.overlap or 0 for _, _, evidence in runs]
        keys = [key for _, _, evidence in runs for key in evidence.keys]
        changed[method] = sum(key.before.flagged - key.at_risk for key in keys) / sum(key.picked for key in keys)
        work = f"{method}: overlap of the keys' prevalences"
        measured = f"{fmean(overlaps):.3f} (lowest {min(overlaps):.3f} of {len(SEEDS)} seeds)"
        target = ("at least 0.95", min(overlaps) >= 0.95) if method == "calibrated" else ("", None)
        yield Result(work, measured, *target)
        target = ("about as many as cart", changed[method] >= 0.95 * changed["cart"] > 0) if target[0] else target
        yield Result(f"{method}: picked values that change", f"{changed[method]:.0%}", *target)
        yield Result(
            f"{method}: mitigating, then measuring with the trials", "{:.1f} s, {:.1f} s".format(*runs[-1][:2])
        )


def _run(method: str, seed: int) -> tuple[float, float, HighRiskEvidence]:
    records, plan = _cat25(method)
    rng = np.random.default_rng(seed)
    drawing, (files, report) = cpu_seconds(lambda: mitigate(records, [records], plan, rng, no_progress))
    observed = released_only(records)
    comparison = Comparison(observed, [observed], [released_only(files[0])], high_risk_settings(plan)[1].keys)
    return drawing, *cpu_seconds(lambda: measure_high_risk(comparison, plan, report, rng, no_progress))


def flagging() -> Iterator[Result]:
    records, plan = _cat25("dpmpm")
    rng, core = np.random.default_rng(0), ("AgeGroup", "Gender", "Race1", "Education")
    records = records.take(rng.integers(len(records), size=100_000))
    extra = [records.variable("HHIncome").model_copy(update={"name": f"Extra{number}"}) for number in range(4)]
    columns = {variable.name: rng.permutation(records["HHIncome"]) for variable in extra}
    records = Records(records.codebook.with_variables(*extra), {**records.columns, **columns})
    settings = HighRisk(core=core, keys=tuple(name for name in records.codebook.answers if name not in core))
    seconds, shares = cpu_seconds(lambda: [each.summary() for each in flag_keys(records, plan, settings).values()])
    yield Result(f"Flagging {len(shares)} keys on 100,000 rows", f"{seconds:.2f} s", "under 2 s", seconds < 2)


def _cat25(method: str) -> tuple[Records, Plan]:
    text = (SHARED / "plans" / "high_risk.toml").read_text().replace('method = "dpmpm"', f'method = "{method}"')
    plan = plan_from_toml(text.encode())
    return classify(read_table(CAT25.read_bytes(), CAT25.name, plan), plan), plan


CASES = [sampler, methods, flagging]
