"""Protecting until the policy is met: try the recipe, add what the trial calls for, and try again."""

from collections.abc import Sequence

from sdcportal.engine.core import InputError, Progress, Seed, part
from sdcportal.engine.evidence.escalation import Addition, Escalation
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.run.outputs import Imputed, Prepared
from sdcportal.engine.run.remedies import next_additions
from sdcportal.engine.run.risk_trial import FIRST_SAMPLE, MAX_SAMPLE, MIN_SAMPLE, RiskTrial, TrialData, try_risk

MAX_TRIALS = 12
PLAIN_FAILURE = 1.5
"""As a multiple of the limit."""

_Step = tuple[tuple[Addition, ...], RiskTrial]


def escalate(
    prepared: Prepared,
    chains: Sequence[Imputed],
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    seed: Seed,
    progress: Progress,
) -> Escalation:
    whole, rng = TrialData(prepared, chains, earlier), seed.generator("trial samples")
    quarter = len(prepared.records) // 4
    # Most files pass at once, so the first trial is small. Only a plain failure there is acted on.
    data = whole.sample(min(max(quarter, MIN_SAMPLE), FIRST_SAMPLE), rng)
    larger = whole.sample(min(max(quarter, FIRST_SAMPLE), MAX_SAMPLE), rng)
    additions: tuple[Addition, ...] = ()
    steps: list[_Step] = []
    for number in range(MAX_TRIALS):
        # How many trials it takes is not known, so each gets half of what is left.
        step = part(progress, 1 - 0.5**number, 1 - 0.5 ** (number + 1))
        is_small, tried, data = data.share < larger.share, data, larger
        try:
            trial = try_risk(tried.adding(additions), plan, seed.derived(f"risk trial {number}"), step)
        except InputError:
            # A sample can lack what a model needs. If the whole file does too, the run itself says so.
            if is_small:
                continue
            break
        unmet = trial.exceeded(trial.aim)
        if unmet and is_small and not trial.exceeded(trial.scaled(lambda limit: min(PLAIN_FAILURE * limit, 1))):
            continue
        steps.append((additions, trial))
        if is_small:
            trial = trial.without_giveaways_under(PLAIN_FAILURE * plan.policy.max_revealed_share)
        more = next_additions(whole.adding(additions).prepared, plan, trial, len(steps)) if unmet else ()
        if more and not is_small and _is_enough(trial, more):
            # This step only widens a margin, which is not worth another trial.
            steps[-1] = additions + more, trial
            break
        if more:
            additions += more
        elif not (unmet and is_small):
            break
    return _concluded(steps)


def _is_enough(trial: RiskTrial, more: Sequence[Addition]) -> bool:
    """The trial has half of its margin, or it is within the limits and these columns tell far more than it lacks."""
    if not trial.exceeded(trial.below_limits(0.5)):
        return True
    replaced = {each.column for each in more if not each.coarsens}
    return not trial.exceeded(trial.below_limits(0)) and not trial.after_replacing(replaced).exceeded(trial.aim)


def _concluded(steps: Sequence[_Step]) -> Escalation:
    """If some check cannot be met, nothing is given up for its sake."""
    if not steps:
        return Escalation()
    additions, last = steps[-1]
    hopeless, unmet = last.exceeded(last.policy), last.exceeded(last.aim)
    if not hopeless:
        return Escalation(additions=additions, trials=len(steps))
    additions = next(added for added, trial in steps if trial.exceeded(trial.aim) <= unmet)
    obstacle = (
        "Trial runs that replaced or coarsened more variables still failed the policy, so nothing more was changed."
    )
    return Escalation(additions=additions, trials=len(steps), obstacle=obstacle)


def with_escalation(prepared: Prepared, escalations: Sequence[Escalation]) -> Prepared:
    """There is no escalation if the plan asks for none, or if an earlier version queued the run."""
    return prepared.with_escalation(escalations[0]) if escalations else prepared
