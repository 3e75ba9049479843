"""Drawing whole rows: one variable after another, each within the constraints that the others set."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, IntArray, Progress, in_steps, no_progress
from sdcportal.engine.fitting.binary_search import count_below
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.constraints import Constraints
from sdcportal.engine.records.dependencies import in_drawing_order, recomputed_variables
from sdcportal.engine.records.derived import own_results
from sdcportal.engine.records.donors import donor_values, is_coded, rare_are_few
from sdcportal.engine.records.records import DraftRows, Records, with_inputs
from sdcportal.engine.synthesize.draft_part import DraftPart
from sdcportal.engine.synthesize.task import ConditionalModel, draw_several

MAX_RESTARTS = 8
MAX_BATCH_ROWS = 65_536

PROPOSALS = 16
MAX_WEIGHT = 20.0
MIN_LOSS = 0.2
"""The share of an answer that must be lost before it is worth the extra draws."""
_PILOT_ROWS = 5000
_RAKING_ITERATIONS = 20


class SequentialSampler:
    def __init__(
        self,
        records: Records,
        models: Mapping[str, ConditionalModel],
        within: tuple[str, ...],
        rng: np.random.Generator,
        constrained: bool = True,
        keeps_margins: bool = True,
        at_once: int = 1,
    ) -> None:
        """Unless `constrained`, the draws follow only their skips and formulas. `Constraints.draw` has `at_once`."""
        self.within, self._at_once = within, at_once
        self.names = in_drawing_order(records.codebook, models, within)
        """Every column that changes: the drawn ones, and those computed from them."""
        self.records = _with_skips_following_gates(records, self.names)
        self._constraints = Constraints(self.records, redrawn=self.names)
        # A stream of its own, so that the draws do not depend on whether a margin was tried.
        pilot, self.models = copy.deepcopy(rng).spawn(1)[0], dict(models)
        self._constrained = [name for name in models if constrained and self._constraints.binds(name)]
        for name in self._constrained if keeps_margins else ():
            later = self.names[self.names.index(name) + 1 :]
            self.models[name] = _with_margin_kept(models[name], name, self.records, later, self._constraints, pilot)
        self._stays_blank = {name: _blank_if_asked(records, name, self.names, rng) for name in models}
        # A derived column whose gates are drawn, but not its sources, keeps its value wherever it is still asked.
        gated = set(self.names) - {*models, *recomputed_variables(records.codebook, models)}
        self._own_results = own_results(records, gated)
        self._already_broken = self._broken(DraftRows(self.records, np.arange(len(records))))

    def draw(self, rows: IntArray, rng: np.random.Generator, progress: Progress = no_progress) -> DraftRows:
        """New values for these rows, which may repeat. A missing answer stays missing."""
        batches = np.array_split(rows, 1 + len(rows) // MAX_BATCH_ROWS)
        parts = [self._draw(batch, rng) for batch, _ in in_steps(batches, progress)]
        drawn = {name: np.concatenate([part[name] for part in parts]) for name in self.names}
        return DraftRows(self.records, rows, drawn)

    def _draw(self, rows: IntArray, rng: np.random.Generator) -> dict[str, FloatArray]:
        """An early draw may leave a later variable no valid value. Such a row is drawn again from the start."""
        drawn = {name: np.full(len(rows), np.nan) for name in self.names}
        violating = np.arange(len(rows))
        for start in range(MAX_RESTARTS + 1):
            # The last attempt holds the undrawn variables at their true values, so a valid row always exists.
            unknown = {name: np.full(len(violating), np.nan) for name in self.names if start < MAX_RESTARTS}
            draft = self._in_turn(DraftRows(self.records, rows[violating], unknown), rng)
            for name in self.names:
                drawn[name][violating] = draft[name]
            violating = violating[self._broken(draft) > self._already_broken[draft.rows]]
            if not len(violating):
                break
        return drawn

    def _in_turn(self, draft: DraftRows, rng: np.random.Generator) -> DraftRows:
        codebook = self.records.codebook
        for name in self.names:
            inputs = draft.only(with_inputs(codebook, [name]))
            if name in self.models:
                values = np.full(len(draft), np.nan)
                answers = ~inputs.not_asked(name) & ~self._stays_blank[name][draft.rows]
                answers &= inputs.where(codebook[name].asked_when) | ~self.records.skipped(name)[draft.rows]
                if answers.any():
                    values[answers] = self._values(name, DraftPart.of(draft, np.flatnonzero(answers)), rng)
            else:
                values = derive(inputs, name)
                if name in self._own_results:
                    own = self._own_results[name][draft.rows]
                    values = np.where(np.isnan(own + values), values, own)
            draft = draft.with_drawn({name: values})
        return draft

    def _values(self, name: str, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        if name not in self._constrained:
            return self.models[name].draw(draft, rng)

        def propose(some: IntArray) -> FloatArray:
            is_whole = len(some) == len(draft) and np.array_equal(some, np.arange(len(draft)))
            return self.models[name].draw(draft if is_whole else draft.take(some), rng)

        return self._constraints.draw(name, draft, propose, rng, at_once=self._at_once)

    def _broken(self, draft: DraftRows) -> FloatArray:
        return self._constraints.broken_by_any(self._constrained, draft)


def apply_draft(draft: DraftRows) -> Records:
    """The draft's table with the drawn values in their rows, each of which it lists once."""
    columns = {name: draft.records[name].copy() for name in draft.drawn}
    for name, values in columns.items():
        values[draft.rows] = draft[name]
    return draft.records.with_columns(columns)


def _blank_if_asked(records: Records, name: str, changing: tuple[str, ...], rng: np.random.Generator) -> BoolArray:
    """Newly asked follow-ups get the usual non-response rate. Otherwise blanks would reveal the true gate."""
    variable, missing, off = records.variable(name), records.missing(name), records.off_instrument(name)
    blank = missing | (off & np.isnan(records[name]))
    unanswered = missing[records.where(variable.asked_when) & ~off]
    if unanswered.any() and not set(changing).isdisjoint(with_inputs(records.codebook, variable.gates)):
        blank |= records.skipped(name) & (rng.random(len(records)) < unanswered.mean())
    return blank


def _with_skips_following_gates(records: Records, changing: tuple[str, ...]) -> Records:
    """A skip that the file codes would otherwise remain when its gate changes, and reveal the true gate."""
    coded = dict(records.coded_skips)
    for name in filter(coded.__contains__, changing):
        uncoded = replace(records, coded_skips={other: rows for other, rows in coded.items() if other != name})
        coded[name] = coded[name] & ~uncoded.skipped(name)
    return replace(records, coded_skips=coded)


@dataclass(frozen=True)
class _Reweighted:
    """Picks one of several draws, with probabilities in proportion to their answers' weights."""

    model: ConditionalModel
    answers: FloatArray
    weights: FloatArray

    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        values, total = np.empty(len(draft)), np.zeros(len(draft))
        for proposed in draw_several(self.model, draft, rng, PROPOSALS).T:
            weights = self.weights[_positions(self.answers, proposed)]
            total += weights
            values = np.where(rng.random(len(draft)) * total < weights, proposed, values)
        return values


def _with_margin_kept(
    model: ConditionalModel,
    name: str,
    records: Records,
    later: Collection[str],
    constraints: Constraints,
    rng: np.random.Generator,
) -> ConditionalModel:
    """The model, reweighted if structural zeros would thin out an answer. `later` variables are drawn after this one.

    A model spreads a rare answer over records that may not have it, as it does "ovarian cancer" over men, and those
    draws are rejected. So the answer is drawn more often, by weights from iterative proportional fitting.
    """
    variable, rows = records.variable(name), np.flatnonzero(~np.isnan(records[name]))
    has_zeros = any(name in (zeros.first, zeros.second) for zeros in records.codebook.learnt.zeros)
    if not (has_zeros and len(rows) and is_coded(records[name][rows], variable)):
        return model
    pilot = rng.permutation(len(rows))[:_PILOT_ROWS]
    answers, wanted = _wanted_counts(records[name][rows], variable, pilot)
    draft = DraftRows(records, rows[pilot], {other: np.full(len(pilot), np.nan) for other in later})
    # The counts of a sample differ from the model's by chance alone.
    noticeable = np.maximum(MIN_LOSS * wanted, np.sqrt(wanted) * (1.5 if len(pilot) == len(rows) else 3))
    drawn, fit = np.zeros((PROPOSALS, len(pilot)), dtype=int), np.zeros((PROPOSALS, len(pilot)), dtype=bool)

    def expected(weights: FloatArray) -> FloatArray:
        chances = weights[drawn] * fit
        chances /= np.maximum(chances.sum(axis=0), 1e-9)
        counts = np.bincount(drawn.ravel(), chances.ravel(), len(weights))
        return counts[:-1] * len(pilot) / max(counts.sum(), 1)

    weights = np.ones(len(answers) + 1)
    for turn, values in enumerate(draw_several(model, draft, rng, PROPOSALS).T):
        drawn[turn] = _positions(answers, values)
        fit[turn] = constraints.broken(name, draft.with_drawn({name: values})) == 0
        # Most variables show within a few draws that they lose nothing.
        if turn + 1 in (PROPOSALS // 4, PROPOSALS) and (wanted - expected(weights) <= noticeable).all():
            return model
    for _ in range(_RAKING_ITERATIONS):
        weights[:-1] = (weights[:-1] * wanted / np.maximum(expected(weights), 0.5)).clip(1 / MAX_WEIGHT, MAX_WEIGHT)
    return _Reweighted(model, answers, weights)


def _wanted_counts(values: FloatArray, variable: Variable, pilot: IntArray) -> tuple[FloatArray, IntArray]:
    """The answers to rake, with their counts. Where rare answers are many they are drawn too, and keep the rest."""
    answers, counts = np.unique(values, return_counts=True)
    if variable.categorical and not rare_are_few(counts):
        return np.unique(values[pilot][np.isin(values[pilot], answers[counts >= MIN_CELL])], return_counts=True)
    return np.unique(donor_values(values, variable)[pilot], return_counts=True)


def _positions(answers: FloatArray, values: FloatArray) -> IntArray:
    """A value that is none of the answers takes the place after them."""
    places = count_below(answers, values)
    return np.where(np.append(answers, np.nan).take(places) == values, places, len(answers))
