"""What to add to a recipe whose trial came too near a limit. The remedies that cost analysts least come first."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray
from sdcportal.engine.evidence.escalation import Addition
from sdcportal.engine.evidence.risk import Giveaway, IntruderRisk
from sdcportal.engine.evidence.risk_remedies import match_limit, match_rate, revealing_columns
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.outcomes import treatment_and_outcomes
from sdcportal.engine.records.records import Records, with_inputs
from sdcportal.engine.records.splitting import repeated_visits
from sdcportal.engine.records.time_orders import timings_of
from sdcportal.engine.risk.giveaways import MAX_SOURCES
from sdcportal.engine.risk.measures import intervals
from sdcportal.engine.risk.prescreen import (
    addable_columns,
    also_replacing,
    futile_to_replace,
    kept_on_purpose,
    prescreen_giveaways,
    spared_columns,
)
from sdcportal.engine.run.coarsening import coarsened_keys
from sdcportal.engine.run.outputs import Prepared
from sdcportal.engine.run.preflight import replaceable
from sdcportal.engine.run.risk_trial import RiskTrial

MIN_GAIN = 0.02
"""In nats. Replacing a column that tells less than this would lower the risk by about 2%."""
MIN_PART = 0.5
"""A column is replaced in place of a spared one if it tells at least this share as much."""
MIN_ANSWERS = 100
MAX_OVERSHOOT = 0.15
"""In nats. A step aims a standard error beyond its mark, or the next trial would miss it half of the time."""
MAX_GRADUAL_ROUNDS = 5
"""After these, columns are no longer picked a few at a time."""


@dataclass(frozen=True)
class _Case:
    prepared: Prepared
    plan: Plan
    """With all that is added so far."""
    trial: RiskTrial
    trials: int

    @cached_property
    def kept(self) -> set[str]:
        """The columns that could still be replaced."""
        return addable_columns(self.prepared.records, self.plan) - {*self.trial.evidence.synthesized, *self.time_line}

    @cached_property
    def time_line(self) -> set[str]:
        """A study whose times fail however they are blurred keeps them, with all that replacing would carry to them."""
        checks = intervals.MEASURE.checks(self.trial.evidence, self.trial.policy, False)
        if self.trial.share < 1 or all(check.status != "failed" for check in checks):
            return set()
        codebook = self.prepared.records.codebook
        times = [name for name, timing in timings_of(self.prepared.records).items() if timing.kind != "birth"]
        names = set(with_inputs(codebook, [*times, *(each.status for each in codebook.follow_ups.values())]))
        return names | {name for name in codebook.variables if names & codebook.ancestors(name)}

    @cached_property
    def unspared(self) -> set[str]:
        """What is measured at each visit is what a cohort is for, so it is spared as an outcome is."""
        codebook = self.prepared.records.codebook
        repeated = {name for name in self.kept if codebook[name].of_rows == "first" and codebook[name].role != "quasi"}
        return self.kept - spared_columns(self.prepared.records, self.plan) - repeated

    @cached_property
    def excesses(self) -> list[tuple[IntruderRisk, float]]:
        """Each intruder who can be stopped, with the log of the factor by which their rate must fall."""
        aim, found = self.trial.aim, []
        unmet = self.trial.exceeded(aim)
        for intruder in self.trial.evidence.intruders:
            in_family = intruder.family and intruder.family.knowing_relatives
            attempts = {"expected": intruder.most_expected, "true": intruder.most_true}
            factors = [
                match_rate(attempt, kind) / max(match_limit(aim, kind), 1e-6)
                for kind in ("expected", "true")
                for prefix, attempt in (("", attempts[kind]), ("family_", in_family))
                if attempt and f"{prefix}{kind}_match:{intruder.name}" in unmet
            ]
            if factors and not self._is_bound_to_fail(intruder):
                found.append((intruder, math.log(max(*factors, 1))))
        return found

    def _is_bound_to_fail(self, intruder: IntruderRisk) -> bool:
        """Keys that must stay as they are, such as the design's, exceed a limit by themselves."""
        floor, policy = intruder.floor, self.trial.policy
        over = floor.expected_rate > policy.max_expected_match_rate or floor.true_rate > policy.max_true_match_rate
        return over and bool(floor.kept_keys) and self.kept.isdisjoint(floor.kept_keys)


def next_additions(prepared: Prepared, plan: Plan, trial: RiskTrial, trials: int) -> tuple[Addition, ...]:
    """Empty if nothing more can be done. `trials` counts those so far."""
    case = _Case(prepared, prepared.resolved_plan(plan), trial, trials)
    # The margin for chance is not worth the outcomes, so only half of it counts for the last resorts.
    is_near_limit = trial.exceeded(trial.below_limits(0.5))
    for remedy in _REMEDIES + (_LAST_RESORTS if is_near_limit else ()):
        proposed: dict[str, Addition] = {}
        for addition in remedy(case):
            proposed.setdefault(addition.column, addition)
        if additions := _usable(case, proposed):
            return additions
    return ()


def _usable(case: _Case, proposed: dict[str, Addition]) -> tuple[Addition, ...]:
    """Those that leave the plan valid, with the columns that would give them away. Each of those would cost a trial."""
    records, plan = case.prepared.records, case.plan
    if all(addition.coarsens for addition in proposed.values()):
        return tuple(proposed.values())
    futile = futile_to_replace(records, plan, proposed)
    if not (columns := replaceable(records, plan, [name for name in proposed if name not in futile])):
        return ()
    plan = also_replacing(plan, columns)
    spared = case.kept - case.unspared
    foreseen = prescreen_giveaways(records, plan, spared=spared if spared.isdisjoint(columns) else ())
    foreseen = {name: key for name, key in foreseen.items() if name not in case.time_line}
    followers = replaceable(records, plan, list(foreseen)) if foreseen else []
    return (*(proposed[name] for name in columns), *(Addition.giving_away(name, foreseen[name]) for name in followers))


def _replace_telling(case: _Case, among: Collection[str]) -> Iterator[Addition]:
    evidence, aim = case.trial.evidence, case.trial.aim
    for giveaway in evidence.giveaways:
        yield from (Addition.giving_away(column, giveaway.variable) for column in _sources(case, giveaway))
    for intruder, excess in case.excesses if case.trials <= MAX_GRADUAL_ROUNDS else ():
        stand_ins = set(revealing_columns(evidence, aim)).intersection(among)
        yield from (
            Addition.giving_away(each.column, each.key) for each in intruder.proxies if each.column in stand_ins
        )
        # Other columns take over part of what a replaced one told, so each round aims further.
        error = 1 / math.sqrt(1 + intruder.most_expected.expected_rate * evidence.records)
        wanted = (excess + min(error, MAX_OVERSHOOT)) * (1 + case.trials / 4)
        for each in intruder.telling:
            if wanted >= 0 and each.column in among and each.through != "earlier" and each.gain >= MIN_GAIN:
                wanted -= each.gain
                known = each.column in intruder.keys
                reason = (
                    "An intruder could know the true values."
                    if known
                    else f'The true values help to find "{each.key}".'
                )
                yield Addition(column=each.column, reason=reason)


def _sources(case: _Case, giveaway: Giveaway) -> Iterator[str]:
    """Enough of the columns that reveal it. Spared ones are taken only where the others fall short."""
    excess = giveaway.share - case.trial.aim.max_revealed_share
    sources = [each for each in giveaway.sources if each.through != "earlier" and each.column in case.kept]
    # What a spared column makes certain remains so, whatever else is replaced.
    unspared = [each for each in sources if each.column in case.unspared or not giveaway.by_models]
    if giveaway.by_models and excess > 0:
        # A model needs nearly all that it knows to determine a value, so losing one large part is often enough.
        enough = unspared and unspared[0].share >= MIN_PART * sources[0].share
        is_spread = len(giveaway.sources) > MAX_SOURCES
        yield from (source.column for source in (unspared if enough else sources)[: None if is_spread else case.trials])
        return
    for source in unspared if sum(each.share for each in unspared) >= excess else sources:
        if excess > 0:
            excess -= source.share / case.trials
            yield source.column


def _replace_rest(case: _Case, among: Collection[str]) -> Iterator[Addition]:
    def may_suffice(intruder: IntruderRisk, excess: float) -> bool:
        """Not if the columns that are spared tell most, and these too little to matter."""
        gains = {each.column: each.gain for each in intruder.telling if each.column in case.kept}
        theirs = sum(gain for column, gain in gains.items() if column in among)
        return theirs >= excess / 2 or sum(gains.values()) - theirs < excess / 2

    if any(may_suffice(*each) for each in case.excesses):
        reason = "Each column reveals little, but together they let an intruder find too many people."
        columns = worth_replacing(case.prepared.records, among)
        yield from (Addition(column=column, reason=reason) for column in columns)


def worth_replacing(records: Records, among: Collection[str]) -> Iterator[str]:
    """The columns that may be replaced wholesale, with no sign that any one of them tells."""
    # Tests and events of one time follow no order, so no value can be drawn from the one before.
    listed = (
        each for each in records.children.values() if each.layout.kind or len(repeated_visits(each)) > len(records)
    )
    unordered = {name for child in listed for name in child.layout.firsts.values()}
    arms = [name for name in treatment_and_outcomes(records).treatments if name not in among]
    for column in sorted(set(among) - unordered):
        given = records[column][~np.isnan(records[column])]
        # A column that few people answered tells of few, and a model of it would not keep its distribution.
        tells = len(given) >= min(MIN_ANSWERS, len(records) / 20) and np.ptp(given) > 0
        if tells and not any(_nearly_repeats(records[column], records[arm]) for arm in arms):
            yield column


def _nearly_repeats(values: FloatArray, arms: FloatArray) -> bool:
    """As the treatment received does the one assigned. Drawn, it would hide nothing and contradict that."""
    counts = pd.DataFrame({"arm": arms, "value": values}).value_counts().unstack(fill_value=0).to_numpy()
    misses, by_guessing = (counts.sum() - each.max(axis=-1, initial=0).sum() for each in (counts, counts.sum(axis=0)))
    return bool(misses < 0.2 * by_guessing)


def _coarsen_keys(case: _Case) -> Iterator[Addition]:
    """The finest key that can be coarsened. One that the steward keeps stays exactly as it is."""
    records = case.prepared.records
    keys = {key for intruder, _ in case.excesses for key in intruder.keys if key in records.codebook.answers}
    for key in sorted(
        keys - kept_on_purpose(records.codebook, case.plan), key=lambda key: (-len(np.unique(records[key])), key)
    ):
        if entry := coarsened_keys(records, case.plan, [key]).get(key):
            reason = "Even after replacement, the exact values let an intruder find too many people."
            yield Addition(column=key, reason=reason, bands=entry.bands, merge_below=entry.merge_below)
            return


_REMEDIES = (
    lambda case: _replace_telling(case, case.unspared),
    lambda case: _replace_rest(case, case.unspared),
)
_LAST_RESORTS = (
    lambda case: _replace_telling(case, case.kept),
    lambda case: _replace_rest(case, case.kept),
    _coarsen_keys,
)
