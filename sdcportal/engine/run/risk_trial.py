"""A cheap trial of a recipe's risk. Its files are thrown away, and its seed is used for nothing else."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from sdcportal.engine.core import Progress, Seed, in_steps, part
from sdcportal.engine.evidence.escalation import Addition, Escalation
from sdcportal.engine.evidence.risk import Giveaway, IntruderRisk, RiskEvidence
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.policy import ADDRESS_INTRUDER, Policy
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.risk.measures import giveaways, matches
from sdcportal.engine.risk.stage import measure_risk
from sdcportal.engine.run.outputs import Imputed, Prepared
from sdcportal.engine.run.pipeline import assemble
from sdcportal.engine.run.sketch import sketch
from sdcportal.engine.synthesize.stage import synthesized_variables

MARGIN = 1.5
"""How far below a limit a trial must be, in standard errors of a share."""
MAX_MARGIN_SHARE = 0.5
SMALL_SAMPLE_SHARE, ERROR_SAVED = 0.7, 0.1
MIN_SAMPLE, FIRST_SAMPLE, MAX_SAMPLE = 500, 3_000, 20_000
ENOUGH_RECORDS, MAX_REPEATS, MAX_REPEATED_CELLS = 1_000, 4, 50_000
CROWDING = 0.75
"""The odds of a right pick fall with this power of the file's size. It would be 1 if all keys were equally rare."""
TRUSTED_GAIN = 0.5
"""Of what a column tells. Once it is replaced, other columns may take over the rest."""

_RATES = ("expected_rate", "true_rate")
_MATCH_LIMITS = ("max_expected_match_rate", "max_true_match_rate")
_AIMED_AT = (matches.MEASURE, giveaways.MEASURE)
"""The measures for which there are remedies."""


@dataclass(frozen=True)
class TrialData:
    """The prepared and imputed records, or a sample of their people."""

    prepared: Prepared
    chains: Sequence[Imputed]
    earlier: Sequence[EarlierRelease]
    share: float = 1
    """Of the file's records."""

    def adding(self, additions: tuple[Addition, ...]) -> "TrialData":
        return replace(self, prepared=self.prepared.with_escalation(Escalation(additions=additions)))

    def sample(self, size: int, rng: np.random.Generator) -> "TrialData":
        """The whole file, if a sample would save little."""
        records = self.prepared.records
        if len(records) < 1.5 * size:
            return self
        rows = np.sort(records.people.permutation(len(records), rng)[:size])
        return TrialData(
            replace(self.prepared, tables=[table.take(rows) for table in self.prepared.tables]),
            [replace(chain, tables=[table.take(rows) for table in chain.tables]) for chain in self.chains],
            [replace(release, records=release.records[rows]) for release in self.earlier],
            size / len(records),
        )


@dataclass(frozen=True)
class RiskTrial:
    evidence: RiskEvidence
    policy: Policy
    """The plan's, with its limits as they apply to a sample of this size."""
    share: float

    @property
    def aim(self) -> Policy:
        """The shipped files are drawn afresh, so their risk differs from the trial's by chance."""
        return self.below_limits(1)

    def below_limits(self, margins: float) -> Policy:
        def lowered(limit: float) -> float:
            error = math.sqrt(limit * (1 - limit) / self.evidence.records)
            # Models learn less from a small sample, so what they find there counts for more.
            weaker = SMALL_SAMPLE_SHARE if self.share < 1 and self.evidence.records <= FIRST_SAMPLE else 1
            return weaker * (limit - margins * min(MARGIN * error, MAX_MARGIN_SHARE * limit))

        return self.scaled(lowered)

    def scaled(self, change: Callable[[float], float]) -> Policy:
        limits = (limit for measure in _AIMED_AT for limit in measure.limits)
        return self.policy.model_copy(update={limit.key: change(limit.of(self.policy)) for limit in limits})

    def without_giveaways_under(self, share: float) -> "RiskTrial":
        plain = tuple(each for each in self.evidence.giveaways if each.share > share)
        return replace(self, evidence=self.evidence.model_copy(update={"giveaways": plain}))

    def after_replacing(self, columns: Collection[str]) -> "RiskTrial":
        """A cautious forecast of what the models would find. Other searches and the giveaways stay as they are."""

        def forecast(intruder: IntruderRisk) -> IntruderRisk:
            told = sum(each.gain for each in intruder.telling if each.column in columns and each.through == "values")
            left = math.exp(-TRUSTED_GAIN * told)
            attempts = (
                each.model_copy(update={rate: left * getattr(each, rate) for rate in _RATES if each.fits_models})
                for each in intruder.attempts
            )
            return intruder.model_copy(update={"attempts": tuple(attempts)})

        intruders = tuple(map(forecast, self.evidence.intruders))
        return replace(self, evidence=self.evidence.model_copy(update={"intruders": intruders}))

    def exceeded(self, policy: Policy) -> set[str]:
        """The keys of the failed checks. A sample thins out each cluster of tracts, so it cannot judge an address."""
        checks = (check for measure in _AIMED_AT for check in measure.checks(self.evidence, policy, False))
        failed = {check.key for check in checks if check.status == "failed"}
        return {key for key in failed if self.share == 1 or not key.endswith(f":{ADDRESS_INTRUDER}")}


def try_risk(data: TrialData, plan: Plan, seed: Seed, progress: Progress) -> RiskTrial:
    """`plan` is the one that the steward gave: the prepared records carry what is added to it."""
    records = data.prepared.records
    tables = (records, *(child.records for child in records.children.values()))
    cells = sum(len(table) * len(table.codebook.released) for table in tables)
    # A small file's rate rests on a handful of picks, so it is the mean of a few draws.
    repeats = min(ENOUGH_RECORDS // len(records), MAX_REPEATS, MAX_REPEATED_CELLS // cells) if data.share == 1 else 1
    draws = [
        _drawn_risk(data, plan, seed.derived(f"draw {number}"), step)
        for number, step in in_steps(range(max(repeats, 1)), progress)
    ]
    intruders = tuple(map(_averaged, zip(*(draw.intruders for draw in draws), strict=False)))
    found = (_in_whole_file(each) if data.share < 1 else each for each in draws[0].giveaways)
    evidence = draws[0].model_copy(update={"intruders": intruders, "giveaways": tuple(found)})
    return RiskTrial(evidence, _policy_in_sample(plan.policy, data.share), data.share)


def _in_whole_file(giveaway: Giveaway) -> Giveaway:
    """Its share rises as the model's error falls, and a model of the whole file errs less."""
    gain = ERROR_SAVED * (1 - giveaway.share) * giveaway.by_models
    return giveaway.model_copy(update={"share": giveaway.share + gain})


def _averaged(draws: Sequence[IntruderRisk]) -> IntruderRisk:
    by_strategy = defaultdict(list)
    for attempt in (attempt for draw in draws for attempt in draw.attempts):
        by_strategy[attempt.strategy, attempt.with_earlier].append(attempt)
    attempts = []
    for same in by_strategy.values():
        rates = {rate: fmean(getattr(each, rate) for each in same) for rate in _RATES}
        attempts.append(same[0].model_copy(update=rates | {"searches": sum(each.searches or 1 for each in same)}))
    return draws[0].model_copy(update={"attempts": tuple(attempts)})


def _drawn_risk(data: TrialData, plan: Plan, seed: Seed, progress: Progress) -> RiskEvidence:
    prepared, chains = data.prepared, data.chains
    requested = synthesized_variables(prepared.records.codebook, plan)
    # Every table is fitted as the run will fit it: an intruder learns several times as much from five fits as from one.
    syntheses = [
        sketch(prepared, chains[index : index + 1], plan, index, seed, step)
        for index, step in in_steps(range(len(chains) or 1), part(progress, 0, 0.6))
    ]
    # Under the whole file's limits, a sample's times would be blurred far more than the files' will be.
    in_sample = plan.model_copy(update={"policy": _policy_in_sample(plan.policy, data.share)})
    assembly = assemble(prepared, chains, syntheses, in_sample, seed, is_trial=True)
    withheld = prepared.withheld_keys.take(np.array(assembly.report.rows))
    comparison, resolved = assembly.comparison(data.earlier), prepared.resolved_plan(plan)
    return measure_risk(comparison, resolved, part(progress, 0.6, 1), withheld, requested, judged_only=True)[0]


def _policy_in_sample(policy: Policy, share: float) -> Policy:
    return policy.model_copy(update={key: _in_sample(getattr(policy, key), share) for key in _MATCH_LIMITS})


def _in_sample(match_rate: float, share: float) -> float:
    """People are easier to find among fewer."""
    raised = match_rate / math.pow(share, CROWDING)
    return raised / (raised + 1 - match_rate)
