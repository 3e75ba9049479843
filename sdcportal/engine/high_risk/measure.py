"""Evidence for the high-risk route: the risk that is left, the keys' prevalences, and what other methods would do."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pkgutil import resolve_name
from statistics import fmean

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, Progress, in_steps, part
from sdcportal.engine.evidence.high_risk import HighRiskEvidence, KeyResult, KeyTrial, MitigationReport, Prevalences
from sdcportal.engine.evidence.query import Query
from sdcportal.engine.evidence.utility import TermComparison
from sdcportal.engine.fitting.predictors import joint_predictors
from sdcportal.engine.high_risk.margins import Margins
from sdcportal.engine.high_risk.replacement import draw_candidates, high_risk_settings, select_records
from sdcportal.engine.high_risk.weighted_n import Flags, flag_keys
from sdcportal.engine.inference.survey import weights_of
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.synthesis_methods import HIGH_RISK_TRIALS, SynthesisMethod
from sdcportal.engine.records.dependencies import kept_predictors
from sdcportal.engine.records.groupings import grouping
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.risk.keys import Key, key_of, with_earlier
from sdcportal.engine.synthesize.task import SynthesisTask
from sdcportal.engine.utility.intervals import interval_overlap
from sdcportal.engine.utility.queries import QueryTables

MAX_ANSWERS = 20

TRIED_SHARES = (0.05, 0.10, 0.20)
MAX_KEYS = 8
MAX_FITTED_ROWS = 10_000

MAX_SUBGROUP_WORK = 50_000_000
"""Records × tables × analyses. Beyond it, only each key's commonest answers are compared by subgroup."""


class _KeyPrevalences:
    def __init__(self, comparison: Comparison, key: str, progress: Progress) -> None:
        table, self._key = comparison.observed[0], key
        groups = cache(partial(grouping, table, levels=MAX_ANSWERS))
        self._tables = QueryTables(comparison.observed, comparison.files, groups)
        self.answers = self._tables.groups(key)
        counts = np.bincount(self.answers.of(table[key]) + 1, minlength=len(self.answers.labels) + 1)[1:]
        self._given = [self.answers.labels[at] for at in np.argsort(-counts, kind="stable") if counts[at]]
        overall = self._terms(None, self._given, progress)
        self.overall = _summary(overall)
        self.observed = {answer: terms[0].observed for answer, terms in overall.items() if terms}
        """Each answer that has a usable interval."""

    def by(self, name: str, answers: int, progress: Progress) -> Prevalences | None:
        """That many of the commonest answers, within each group of another variable."""
        return _summary(self._terms(name, self._given[:answers], progress))

    def _terms(self, by: str | None, answers: Sequence[str], progress: Progress) -> dict[str, Sequence[TermComparison]]:
        steps = in_steps(answers, progress)
        return {event: self._tables.compare(Query(outcome=self._key, event=event, by=by)).terms for event, _ in steps}


def _summary(by_answer: dict[str, Sequence[TermComparison]]) -> Prevalences | None:
    """A prevalence that the files have lost counts as zero."""
    terms = [term for terms in by_answer.values() for term in terms]
    if not terms:
        return None
    errors = [(term.released.estimate if term.released else 0) - term.observed.estimate for term in terms]
    return Prevalences(
        count=len(terms),
        overlap=fmean(term.overlap for term in terms),
        lowest_overlap=min(term.overlap for term in terms),
        mean_squared_error=fmean(error**2 for error in errors),
    )


class _MethodTrials:
    """On the keys with the most flagged records, each changed alone. Large tables fit their models to a sample."""

    def __init__(
        self, table: Records, flagged: Mapping[str, BoolArray], prevalences: Mapping[str, _KeyPrevalences], plan: Plan
    ) -> None:
        self._table, self._flagged, self._prevalences, self._plan = table, flagged, prevalences, plan
        keys = [key for key in flagged if flagged[key].any() and prevalences[key].observed]
        self._keys = sorted(keys, key=lambda key: -flagged[key].sum())[:MAX_KEYS]
        known = {*joint_predictors(table, self._keys, kept_predictors(table, self._keys)), *self._keys}
        self._predictors = {key: tuple(sorted(known.intersection(kept_predictors(table, [key])))) for key in self._keys}

    def run(self, method: SynthesisMethod, rng: np.random.Generator, progress: Progress) -> list[KeyTrial]:
        """The picks at each share include those at the smaller ones, so one set of draws serves them all."""
        if not self._keys:
            return []
        table, settings = self._table, high_risk_settings(self._plan)[1]
        # The sample has enough rows with each key, even one that few are asked.
        order = rng.permutation(len(table))
        sample = np.concatenate([order[~np.isnan(table[key][order])][:MAX_FITTED_ROWS] for key in self._keys])
        task = SynthesisTask(table, self._predictors, np.unique(sample), self._plan)
        models = resolve_name(method.fit)(task, rng, part(progress, 0, 0.8))
        trials = []
        for key, _ in in_steps(self._keys, part(progress, 0.8, 1)):
            picked = select_records(self._flagged[key], settings.model_copy(update={"at_most": max(TRIED_SHARES)}), rng)
            if not len(picked):
                continue
            candidates = draw_candidates(models[key], method, [table], key, picked, rng)
            margins = Margins(table, key, settings.core, self._plan) if method.calibrated else None
            flagged = int(self._flagged[key].sum())
            for share in TRIED_SHARES:
                rows = picked[: settings.model_copy(update={"at_most": share}).picks(flagged, len(table))]
                chosen = margins.choose(rows, candidates[: len(rows)]) if margins else 0
                values = table[key].copy()
                values[rows] = candidates[np.arange(len(rows)), chosen]
                at_risk = np.mean(self._flagged[key] & (values == table[key]))
                overlap = self._overlap(key, values)
                trials.append(KeyTrial(method=method.name, at_most=share, key=key, at_risk=at_risk, overlap=overlap))
        return trials

    def _overlap(self, key: str, values: FloatArray) -> float:
        """Each observed interval against itself, moved by the change in its prevalence."""
        groups, weights = self._prevalences[key].answers, weights_of(self._table)
        shares = []
        for column in (self._table[key], values):
            totals = np.bincount(groups.of(column) + 1, weights, len(groups.labels) + 1)[1:]
            shares.append(totals / (totals.sum() or 1))
        shifts = dict(zip(groups.labels, shares[1] - shares[0], strict=True))
        return fmean(
            interval_overlap(each.low, each.high, each.low + shifts[answer], each.high + shifts[answer])
            for answer, each in self._prevalences[key].observed.items()
        )


def measure_high_risk(
    comparison: Comparison, plan: Plan, report: MitigationReport, rng: np.random.Generator, progress: Progress
) -> HighRiskEvidence:
    recipe, settings = high_risk_settings(plan)
    flags = flag_keys(comparison.original, plan, settings)
    results, prevalences = [], {}
    for key, step in in_steps(settings.keys, part(progress, 0, 0.4)):
        prevalences[key] = _KeyPrevalences(comparison, key, part(step, 0, 0.3))
        results.append(_key_result(comparison, flags[key], prevalences[key], report, part(step, 0.3, 1)))
    trials = _MethodTrials(
        comparison.observed[0], {key: each.flagged for key, each in flags.items()}, prevalences, plan
    )
    tried = []
    for method, step in in_steps(HIGH_RISK_TRIALS, part(progress, 0.4, 1)):
        tried += trials.run(method, rng, step)
    codebook = comparison.original.codebook
    covered = {*settings.mentions(), *comparison.synthesized}
    return HighRiskEvidence(
        method=recipe.method,
        settings=settings,
        records=len(comparison.original),
        keys=tuple(results),
        other_quasi=tuple(name for name in codebook.quasi if name not in covered),
        trials=tuple(tried),
        mixtures=report.mixtures,
    )


def _key_result(
    comparison: Comparison, flags: Flags, prevalences: _KeyPrevalences, report: MitigationReport, progress: Progress
) -> KeyResult:
    key, flagged, settings = flags.key, flags.flagged, flags.settings
    work = len(flagged) * 2 * len(comparison.files) * len(settings.keys) * len(settings.core)
    by_subgroup = {}
    for name, step in in_steps(settings.core, progress):
        if measured := prevalences.by(name, max(1, MAX_SUBGROUP_WORK // work), step):
            by_subgroup[name] = measured
    here = key_of(comparison, key)
    at_risk = _still_true(with_earlier([here], (), comparison)[0], flagged)
    return KeyResult(
        before=flags.summary(),
        picked=report.picked.get(key, settings.picks(int(flagged.sum()), len(flagged))) / len(flagged),
        at_risk=at_risk,
        through_earlier=at_risk - _still_true(here, flagged),
        overall=prevalences.overall,
        by_subgroup=by_subgroup,
    )


def _still_true(key: Key, flagged: BoolArray) -> float:
    """The share of all records that are flagged and show their true value in any file."""
    return float(np.mean(flagged & np.any(np.equal(key.released, key.truths), axis=0)))
