"""Trying recipes on imputations that are already made. These are the functions of the search's stages."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sdcportal.engine.core import InputError, Progress, Seed, in_steps, part
from sdcportal.engine.evidence.evidence import Evidence
from sdcportal.engine.evidence.risk_remedies import revealing_columns
from sdcportal.engine.evidence.search import SearchResult, Trial, Variation
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.run.measure import first_imputation_overlap
from sdcportal.engine.run.outputs import Imputed, Prepared
from sdcportal.engine.run.pipeline import assemble, synthesize
from sdcportal.engine.run.stages import TRIAL, run_serially
from sdcportal.engine.run.verdict import judge
from sdcportal.engine.search.contenders import contenders, latest_trials
from sdcportal.engine.search.proposals import first_variation, propose_variations

MAX_IN_TURN = 3
"""If this many of the best recipes fail, most may, and the rest are tried side by side."""


class _OutOfTimeError(BaseException):
    """Not an Exception, so that no stage can swallow it."""


@dataclass(frozen=True)
class TrialInputs:
    """What all the recipes of a search are tried on."""

    prepared: Prepared
    chains: Sequence[Imputed]
    earlier: Sequence[EarlierRelease]
    plan: Plan
    seed: Seed
    deadline: float


def trial_inputs(
    prepared: Prepared,
    chains: Sequence[Imputed],
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    seed: Seed,
    deadline: float,
) -> TrialInputs:
    return TrialInputs(prepared, chains, earlier, plan, seed, deadline)


def try_first(inputs: TrialInputs, progress: Progress) -> Trial:
    """As a run would follow it, with what that adds. The other recipes start from those additions."""
    return _try(partial(_full_trial, escalating=True), first_variation(inputs.plan), inputs, progress)


def propose(prepared: Prepared, plan: Plan, first_trial: Trial) -> list[Variation]:
    return propose_variations(prepared.records, plan, first_trial)


def screen(inputs: TrialInputs, variations: Sequence[Variation], index: int, progress: Progress) -> Trial | None:
    if index >= len(variations):
        return None
    return _try(_screen if variations[index].screen_first else _full_trial, variations[index], inputs, progress)


def try_best(
    inputs: TrialInputs,
    first_trial: Trial,
    variations: Sequence[Variation],
    screens: Sequence[Trial | None],
    progress: Progress,
) -> list[Trial]:
    """One after another, because the first to pass rules out the rest."""
    trials: list[Trial] = []
    for _, step in in_steps(range(MAX_IN_TURN), progress):
        if waiting := contenders(first_trial, variations, screens, trials):
            trials.append(_try(_full_trial, waiting[0], inputs, step))
    return trials


def try_other(inputs: TrialInputs, others: Sequence[Variation], index: int, progress: Progress) -> Trial | None:
    return _try(_full_trial, others[index], inputs, progress) if index < len(others) else None


def _try(
    trial: Callable[[Variation, TrialInputs, Progress], Trial],
    variation: Variation,
    inputs: TrialInputs,
    progress: Progress,
) -> Trial:
    """The files are thrown away, and their seed is used for nothing else, so a lucky draw is never released."""

    def check_deadline(done: float) -> None:
        if time.time() > inputs.deadline:
            raise _OutOfTimeError
        progress(done)

    plan, seed = variation.applied_to(inputs.plan), inputs.seed.derived(f"trial {variation.digest()}")
    try:
        check_deadline(0)
        own = replace(inputs, prepared=inputs.prepared.for_recipe(plan), plan=plan, seed=seed)
        return trial(variation, own, check_deadline)
    except _OutOfTimeError:
        return Trial(variation=variation, unfinished="The time ran out.")
    except InputError as error:
        return Trial(variation=variation, unfinished=str(error))


def _screen(variation: Variation, inputs: TrialInputs, progress: Progress) -> Trial:
    """Its utility on one imputation, and not its risk, of which one file shows only a part."""
    prepared, chains, plan, seed = inputs.prepared, inputs.chains[:1], inputs.plan, inputs.seed
    synthesis = synthesize(prepared, chains, plan, 0, seed, part(progress, 0, 0.8))
    assembly = assemble(prepared, chains, [synthesis], plan, seed, inputs.earlier)
    utility = first_imputation_overlap(prepared, assembly, plan, part(progress, 0.8, 1))
    return Trial(variation=variation, screened_utility=utility)


def _full_trial(variation: Variation, inputs: TrialInputs, progress: Progress, escalating: bool = False) -> Trial:
    given: dict[str, object] = vars(inputs) | ({} if escalating else {"escalations": []})
    values, plan = run_serially(TRIAL, given, part(progress, 0, 0.97)), inputs.plan
    evidence, _ = values["measurements"]
    added = (each.column for each in evidence.escalation.additions if not each.coarsens)
    screened = evidence.utility.comparable_overlap
    if plan.imputations > 1:
        screened = first_imputation_overlap(values["resolved"], values["assembly"], plan, part(progress, 0.97, 1))
    return Trial(
        variation=variation,
        checks=tuple(judge(evidence, plan.policy)),
        risk=_risk(evidence, plan.policy),
        utility=evidence.utility.comparable_overlap,
        screened_utility=screened,
        giving_away=tuple(dict.fromkeys([*added, *revealing_columns(evidence.risk, plan.policy)])),
    )


def conclude(
    first_trial: Trial,
    screens: Sequence[Trial | None],
    best_trials: Sequence[Trial],
    other_trials: Sequence[Trial | None],
    progress: Progress,
) -> SearchResult:
    return SearchResult(version=1, trials=(first_trial, *latest_trials(*screens, *best_trials, *other_trials)))


def _risk(evidence: Evidence, policy: Policy) -> float | None:
    if policy.judge_by == "weighted_n":
        return max(key.at_risk for key in evidence.high_risk.keys) if evidence.high_risk else None
    return max((intruder.most_expected.expected_rate for intruder in evidence.risk.intruders), default=None)
