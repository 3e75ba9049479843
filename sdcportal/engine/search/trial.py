"""Trying one recipe on imputations that are already made."""

import time
from collections.abc import Sequence

from sdcportal.engine import pipeline
from sdcportal.engine.earlier import EarlierRelease
from sdcportal.engine.errors import InputError
from sdcportal.engine.evidence.evidence import Evidence, judge
from sdcportal.engine.evidence.risk_checks import revealing_columns
from sdcportal.engine.evidence.search import Trial, Variation
from sdcportal.engine.handover import Imputed, Prepared
from sdcportal.engine.measure import measure_judged
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.progress import Progress, in_steps, part
from sdcportal.engine.seeds import Seed
from sdcportal.engine.stages import synthesis_groups


class _OutOfTimeError(BaseException):
    """Not an Exception, so that no stage can swallow it."""


def try_recipe(
    prepared: Prepared,
    chains: Sequence[Imputed],
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    variation: Variation,
    seed: Seed,
    deadline: float,
    progress: Progress,
) -> Trial:
    """The files are thrown away, and their seed is used for nothing else: a lucky draw is never shipped."""

    def in_time(done: float) -> None:
        if time.time() > deadline:
            raise _OutOfTimeError
        progress(done)

    plan, seed = variation.applied_to(plan), seed.derived(f"trial of {variation.digest()}")
    try:
        in_time(0)
        evidence = _evidence(prepared, chains, earlier, plan, seed, in_time)
    except _OutOfTimeError:
        return Trial(variation=variation, unfinished="The time ran out.")
    except InputError as error:
        return Trial(variation=variation, unfinished=str(error))
    return Trial(
        variation=variation,
        checks=tuple(judge(evidence, plan.policy)),
        risk=_risk(evidence, plan.policy),
        utility=evidence.utility.comparable_overlap,
        giving_away=tuple(revealing_columns(evidence.risk, plan.policy)),
    )


def _evidence(
    prepared: Prepared,
    chains: Sequence[Imputed],
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    seed: Seed,
    progress: Progress,
) -> Evidence:
    prepared, groups = prepared.for_recipe(plan), synthesis_groups(plan)
    syntheses = [
        pipeline.synthesize(prepared, chains[group], plan, index, seed, step)
        for index, (group, step) in enumerate(in_steps(groups, part(progress, 0, 0.5)))
    ]
    assembly = pipeline.assemble(prepared, chains, syntheses, plan, seed)
    return measure_judged(prepared, syntheses, assembly, earlier, plan, seed, part(progress, 0.5, 1))[0]


def _risk(evidence: Evidence, policy: Policy) -> float | None:
    if policy.judge_by == "weighted_n":
        return max(key.at_risk for key in evidence.high_risk.keys) if evidence.high_risk else None
    return max((intruder.most_expected.expected_rate for intruder in evidence.risk.intruders), default=None)
