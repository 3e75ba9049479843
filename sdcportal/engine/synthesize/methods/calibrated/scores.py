"""The estimating equations of whole analyses, which calibration matches most closely."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from sdcportal.engine.core import MIN_CELL, FloatArray, InputError, IntArray
from sdcportal.engine.families.cox import COX
from sdcportal.engine.families.linear import LINEAR
from sdcportal.engine.families.logistic import LOGISTIC
from sdcportal.engine.fitting.predictors import PredictorScreen
from sdcportal.engine.inference.analyses import fit_analysis
from sdcportal.engine.inference.fit import Fit
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.children import Children
from sdcportal.engine.records.joins import replaced_columns
from sdcportal.engine.records.outcomes import treatment_and_outcomes
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.methods.calibrated.row_sums import with_firsts_held
from sdcportal.engine.synthesize.sampler import apply_draft

MAX_TERMS_PER_RECORD = 0.2
MAX_TERMS = 600
MAX_IMPLIED_OUTCOMES = 3
MAX_IMPLIED_PREDICTORS = 8
MAX_PREDICTOR_WIDTH = 6
MAX_BLANK_SHARE = 0.1
MAX_IMPLIED_CHANGE = 1.0
"""In standard errors. Influence overstates what an outlier's draw does, and all the others would be bent to undo it."""


class AnalysisScores:
    """Each record's influence on the estimates of the declared and the implied analyses, in standard errors."""

    def __init__(self, records: Records, plan: Plan, changing: tuple[str, ...], max_implied: float) -> None:
        analysed = {each.table: records.children[each.table] for each in plan.analyses if each.table}
        records = replace(records, children=Children(analysed))
        (released,) = protect([records], records, plan)
        self.records, self.plan = with_firsts_held(records, changing), plan
        self.fits: list[tuple[Fit, IntArray]] = []
        """Each analysis, fitted as it will be to the released values, with the terms to match."""
        self.leverages = np.zeros(len(records))
        """The largest share of any term's variance that each record accounts for."""
        at_most = min(MAX_TERMS_PER_RECORD * len(records), MAX_TERMS)
        notes = [self._add(released, analysis, changing, at_most) for analysis in plan.analyses]
        self.notes, self.declared = tuple(filter(None, notes)), tuple(fit.analysis.name for fit, _ in self.fits)
        self._declared_terms, at_most = self.terms, min(at_most, self.terms + max_implied)
        for analysis in implied_analyses(released) if max_implied else ():
            self._add(released, analysis, changing, at_most)

    @property
    def terms(self) -> int:
        return sum(len(terms) for _, terms in self.fits)

    def _add(self, released: Records, analysis: Analysis, changing: tuple[str, ...], at_most: float) -> str | None:
        """Says what was left out. So is a term that rests on a few records, as matching it would give their values."""
        of_rows = replaced_columns(released.children[analysis.table], changing) if analysis.table else ()
        if not {*changing, *of_rows}.intersection(analysis.mentions()):
            return None
        try:
            fit = fit_analysis(released, analysis, fast=True)
        except InputError as error:
            return f"{error} So the files are not calibrated to it."
        squares = fit.influence(released) ** 2
        with np.errstate(invalid="ignore"):
            effective_records = squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0)
        usable = (effective_records >= MIN_CELL) & (fit.se > 0) & ~fit.unstable
        if self.terms + usable.sum() > at_most:
            return f'"{analysis.name}" has too many estimates to calibrate safely, so it is not calibrated.'
        if usable.any():
            self.fits.append((fit, np.flatnonzero(usable)))
            for term in np.flatnonzero(usable):
                np.maximum(self.leverages, squares[:, term] / squares[:, term].sum(), out=self.leverages)
        reported = np.array([each.kind != "auxiliary" for each in fit.parameters])
        if left_out := np.count_nonzero(reported & ~usable):
            share = f"{left_out} of the {reported.sum()} estimates"
            return f'There are too few records behind {share} of "{analysis.name}" to calibrate them safely.'
        return None

    def changes(self, drafts: list[DraftRows], truth: DraftRows) -> FloatArray:
        """How far each record's draws move each estimate."""
        changes = self.scores(drafts) - self.scores([truth])
        implied = changes[:, :, self._declared_terms :]
        np.clip(implied, -MAX_IMPLIED_CHANGE, MAX_IMPLIED_CHANGE, out=implied)
        return changes

    def scores(self, drafts: list[DraftRows]) -> FloatArray:
        """As (records, drafts, terms). The drafts are of the same rows."""
        rows = drafts[0].rows
        scores = np.zeros((len(rows), len(drafts), self.terms), dtype=np.float32)
        if not self.fits:
            return scores
        if self.records.codebook.design.sampling and self.records.codebook.design.family:
            # There a record's score depends on its relatives.
            tables, used = [apply_draft(draft) for draft in drafts], rows
        else:
            some = replace(drafts[0].records, children=self.records.children).take(rows)
            tables, used = [some.with_columns(draft.drawn) for draft in drafts], np.arange(len(rows))
        for number, table in enumerate(protect(tables, self.records, self.plan)):
            parts = [fit.influence(table)[np.ix_(used, terms)] / fit.se[terms] for fit, terms in self.fits]
            scores[:, number] = np.hstack(parts)
        return np.nan_to_num(scores, copy=False)


def implied_analyses(records: Records) -> Iterator[Analysis]:
    """What a trial or a cohort is bound to be used for, and what sums of products keep only roughly.

    Each outcome is regressed on the keys, the treatment and their interactions, and again with its best predictors.
    """
    codebook, study = records.codebook, treatment_and_outcomes(records)
    outcomes: list[dict[str, Any]] = [
        {"model": COX.name, "time": time, "outcome": follow_up.status, "event": follow_up.events[0]}
        for time, follow_up in codebook.follow_ups.items()
    ]
    timed = {each[key] for each in outcomes for key in ("time", "outcome")}
    for name in (name for name in study.outcomes if study.treatments and name not in timed):
        answers = np.unique(records[name][~np.isnan(records[name])])
        if len(answers) == 2 and (codebook[name].categorical or answers.tolist() == [0, 1]):
            event = codebook[name].levels[int(answers[1])] if codebook[name].categorical else None
            outcomes.append({"model": LOGISTIC.name, "outcome": name, "event": event})
        elif not codebook[name].categorical:
            outcomes.append({"model": LINEAR.name, "outcome": name})
    if not outcomes:
        return
    arms, ruled_out = study.treatments[:1], {*timed, *study.outcomes, *codebook.design.mentions()}
    names = [name for name in codebook.answers if name not in ruled_out and not codebook[name].derived]
    names = sorted(name for name in names if np.isnan(records[name]).mean() <= MAX_BLANK_SHARE)
    screen = PredictorScreen(records, [*names, *(each["outcome"] for each in outcomes)])
    names = [name for name in names if 0 < screen.width(name) <= MAX_PREDICTOR_WIDTH]
    keys = sorted((name for name in names if name in codebook.quasi), key=screen.width)[:MAX_IMPLIED_PREDICTORS]
    crude = (*keys, *arms, *product(keys, arms))
    narrow: list[Analysis] = []
    for outcome in outcomes[:MAX_IMPLIED_OUTCOMES]:
        others = screen.choose(outcome["outcome"], set(names) - {*keys, *arms}, MAX_IMPLIED_PREDICTORS)
        for predictors in dict.fromkeys([crude, (*crude, *others)]):
            if predictors:
                yield Analysis(name="Implied", predictors=predictors, **outcome)
        if "time" in outcome and len(others) > 1:
            narrow += [Analysis(name="Implied", predictors=(*keys, name), **outcome) for name in others]
    # A hazard ratio hangs on the people with extreme values, and on different ones in each model.
    yield from narrow
