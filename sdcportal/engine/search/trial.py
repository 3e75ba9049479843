"""Trying one recipe on imputations that are already made."""

import time
from collections.abc import Sequence

from sdcportal.engine import pipeline
from sdcportal.engine.earlier import EarlierRelease
from sdcportal.engine.errors import InputError
from sdcportal.engine.evidence.evidence import Evidence, judge
from sdcportal.engine.evidence.risk import RiskEvidence
from sdcportal.engine.evidence.risk_checks import harmful_proxies
from sdcportal.engine.evidence.search import Trial, Variation
from sdcportal.engine.handover import Imputed, Prepared
from sdcportal.engine.measure import measure
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.preflight import preflight
from sdcportal.engine.progress import Progress, part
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
        giving_away=_giving_away(evidence.risk, plan.policy),
    )


def _giving_away(risk: RiskEvidence, policy: Policy) -> tuple[str, ...]:
    failing = (each for each in risk.giveaways if each.share > policy.max_revealed_share)
    columns = [source.column for each in failing for source in each.sources]
    for intruder in risk.intruders if policy.judge_by == "match_risk" else ():
        columns += [proxy.column for proxy in harmful_proxies(risk, intruder, policy)]
    return tuple(dict.fromkeys(columns))


def _evidence(
    prepared: Prepared,
    chains: Sequence[Imputed],
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    seed: Seed,
    progress: Progress,
) -> Evidence:
    preflight(prepared.records, plan)
    groups = synthesis_groups(plan)
    syntheses = [
        pipeline.synthesize(
            prepared, chains[group], plan, at, seed, part(progress, at / len(groups) / 2, (at + 1) / len(groups) / 2)
        )
        for at, group in enumerate(groups)
    ]
    assembly = pipeline.assemble(prepared, chains, syntheses, plan, seed)
    # No check depends on the imputation's diagnostics, so they are left out.
    undiagnosed = prepared.revised(imputation=None)
    return measure(undiagnosed, chains, syntheses, assembly, earlier, plan, seed, part(progress, 0.5, 1))[0]


def _risk(evidence: Evidence, policy: Policy) -> float | None:
    if policy.judge_by == "weighted_n":
        return max(key.at_risk for key in evidence.high_risk.keys) if evidence.high_risk else None
    return max((intruder.most_expected.expected_rate for intruder in evidence.risk.intruders), default=None)
