"""A short, wide survey, and the curve of overlap against the risk from an intruder who fits models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.measure import Result, cpu_seconds
from benchmarks.synthesis.scores import REGRESSIONS, SEEDS, mean_overlap, random_regressions
from benchmarks.synthesis.studies import COPIES, Study, adults, nhanes_2017, wide_nhanes
from benchmarks.synthesis.synthpop import synthpop
from sdcportal.engine.core import Seed, no_progress
from sdcportal.engine.evidence.risk import IntruderRisk
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.recipe import Synthesis
from sdcportal.engine.records.dependencies import drawn_variables
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.risk.stage import measure_risk
from sdcportal.engine.run.stages import RUN, run_serially
from sdcportal.engine.run.verdict import judge

STRENGTHS = (0.0, 0.15, 0.5, 1.0)
FURTHER_COLUMNS = 3


def wide_file() -> Iterator[Result]:
    """A whole run of the suggested plan. The analyses lean on the quasi-identifiers, whatever else is replaced."""
    table, plan = wide_nhanes()
    seed = Seed(SEEDS[0])
    given = {"table": table, "plan": plan, "tracts": None, "partitions": (), "earlier": ()}
    given |= {"seed": seed, "imputation_seed": seed}
    seconds, values = cpu_seconds(lambda: run_serially(RUN, given, no_progress))
    yield Result("The whole run, in one process", f"{seconds:.0f} CPU seconds")
    comparison, (evidence, _) = values["assembly"].comparison(), values["measurements"]
    failed = [check.key for check in judge(evidence, plan.policy) if check.status == "failed"]
    risk = max(intruder.most_true.true_rate for intruder in evidence.risk.intruders)
    replaced = f"{len(comparison.synthesized)} of {len(comparison.files[0].codebook.answers)} columns replaced"
    yield Result("Policy", f"{replaced}; true matches {risk:.2%}; fails {failed or 'nothing'}", "met", not failed)
    yield Result("Overlap, the run's own battery", f"{evidence.utility.undeclared_overlap:.3f}")
    analyses = _analyses(comparison.observed[0], comparison.original.codebook.quasi, SEEDS)
    overlap = mean_overlap(comparison.observed, comparison.files, analyses)
    yield Result("Overlap, random regressions", f"{overlap:.3f}", ">= 0.88", overlap >= 0.88)
    first_copies = mean_overlap(comparison.observed, comparison.files[:: comparison.copies], analyses)
    yield Result("The same, from one copy of each imputation", f"{first_copies:.3f}")


def overlap_against_risk() -> Iterator[Result]:
    """A study's points are scored on the same analyses. Further columns are those that tell the intruder most."""
    for study, whole_curve in ((adults(), False), (nhanes_2017(), True)):
        analyses = _analyses(study.records, study.drawn, SEEDS[:1])
        for strength in STRENGTHS if whole_curve else [Synthesis().strength]:
            copies = study.copies(SEEDS[0], strength=strength)
            result, risk = _point(f"calibrated, strength {strength}", study, copies, analyses)
            yield result
        yield _point("synthpop CART", study, _synthpop_copies(study), analyses)[0]
        answers = study.records.codebook.answers
        telling = [each.column for each in risk.telling if each.column in answers and each.column not in study.drawn]
        for further in (list(dict.fromkeys(telling))[:FURTHER_COLUMNS], answers) if whole_curve else ():
            more = replace(study, plan=study.plan.model_copy(update={"synthesize": Synthesis(also_replace=further)}))
            columns = "every column" if further is answers else f"also {', '.join(further)}"
            yield _point(f"calibrated, {columns}", more, more.copies(SEEDS[0], also_replace=further), analyses)[0]
            yield _point(f"synthpop CART, {columns}", more, _synthpop_copies(more), analyses)[0]


def _synthpop_copies(study: Study) -> list[Records]:
    return synthpop(study.records, drawn_variables(study.records.codebook, study.plan), "cart", COPIES, SEEDS[0])[1]


def intruder_risk(study: Study, copies: Sequence[Records]) -> IntruderRisk:
    """What an intruder who knows the study's keys achieves, by every search that a run tries."""
    policy = study.plan.policy.model_copy(update={"intruders": {"keys": study.keys}})
    comparison = Comparison(study.records, [study.records], copies, study.drawn)
    intruders = measure_risk(comparison, study.plan.model_copy(update={"policy": policy}))[0].intruders
    return next(each for each in intruders if each.name == "keys")


def _point(
    work: str, study: Study, copies: Sequence[Records], analyses: Sequence[Analysis]
) -> tuple[Result, IntruderRisk]:
    risk = intruder_risk(study, copies)
    overlap = mean_overlap([study.records], copies, analyses)
    return Result(f"{study.name}, {work}", f"overlap {overlap:.3f}, true matches {risk.most_true.true_rate:.2%}"), risk


def _analyses(records: Records, keys: Sequence[str], seeds: Sequence[int]) -> list[Analysis]:
    drawn = (random_regressions(records, keys, REGRESSIONS, np.random.default_rng(seed)) for seed in seeds)
    return [analysis for analyses in drawn for analysis in analyses]
