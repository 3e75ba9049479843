"""Drawing the keys that really change, such as marital status, along each person's rows.

The first value is drawn with the person's other keys. Each later one is drawn given the one before. Of several such
paths for a person, those are picked that make the table's sums match the true ones, as calibration does for people.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.core import FloatArray, InputError, IntArray, Progress, group_rows, in_steps, listed, part
from sdcportal.engine.inference.analyses import fit_analysis
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.table_plans import plan_of_table
from sdcportal.engine.records.dependencies import drawn_variables, kept_predictors
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.joins import (
    drawn_along_rows,
    joined,
    with_children,
    with_firsts_updated,
    with_rows_following,
)
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.indicator_sets import IndicatorSets
from sdcportal.engine.synthesize.methods.calibrated.boosted import fit_boosted
from sdcportal.engine.synthesize.row_moments import MIN_PEOPLE, RowMoments
from sdcportal.engine.synthesize.sampler import SequentialSampler
from sdcportal.engine.synthesize.task import ConditionalModel, SynthesisTask

MIN_PATHS, MAX_PATHS = 8, 12
SPARE_ROWS = 60_000
MIN_CALIBRATED_PEOPLE = 40
MAX_CALIBRATED_ROWS = 30_000
MAX_MOMENTS = 700
MOMENTS_PER_PERSON = 0.2
MAX_SWEEPS = 4
SCORE_WEIGHT = 5.0
TOLERANCE = 0.1
"""The root mean square gap, in standard errors, at which matching stops."""
TRIAL_STRETCH = 50
"""A row waits for the one before, so the longest history sets the time. A trial's files are thrown away, and so it
draws stretches of this many rows side by side, each going on from the person's first value."""
_REDRAWS, _PROPOSALS_AT_ONCE = 3, 500


def check_trajectories(people: Records, plan: Plan) -> Iterator[str]:
    """Refuse a recipe that would leave a replaced key's later values true. Gives notes for the steward."""
    drawn = drawn_variables(people.codebook, plan)
    changing = [
        child.layout.firsts[name] for child in people.children.values() for name in drawn_along_rows(child, drawn)
    ]
    if changing and not plan.draws_every_value:
        raise InputError(
            f"{listed(changing)} changes from row to row of one person, and only a method that draws every value can "
            "replace that. Choose another method, or keep or withhold it."
        )
    if changing:
        yield f"Synthesised visit by visit, each value depending on the person's previous one: {listed(changing, 30)}."


def with_rows_drawn(
    completed: Records,
    copies: Sequence[Records],
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
    is_trial: bool = False,
) -> list[Records]:
    """The copies, whose people are drawn already, with their rows made to follow."""
    copies, drawn = [with_rows_following(copy) for copy in copies], drawn_variables(completed.codebook, plan)
    for table, step in in_steps([*completed.children], progress):
        if names := drawn_along_rows(completed.children[table], drawn):
            paths = _Paths(completed, table, names, plan, rng, part(step, 0, 0.5), is_trial)
            copies = [paths.drawn_for(copy, rng) for copy, _ in in_steps(copies, part(step, 0.5, 1))]
    return [with_firsts_updated(copy) for copy in copies]


def _history_names(name: str) -> tuple[str, str]:
    return f"{name} (before)", f"{name} (so far)"


class _History:
    """For each row, each column's latest value and its mean in the person's earlier rows. Rows come wave by wave.

    Unordered answers have no mean, so they get the answer that the latest one took over from.
    """

    def __init__(self, names: Sequence[str], rows: Records) -> None:
        levels = {name: rows.variable(name).levels for name in names if rows.variable(name).type == "category"}
        self._unordered = {name for name in levels if len(levels[name]) > 2}
        self.variables = [
            Variable(name=each, type="category", levels=levels[name])
            if name in self._unordered
            else Variable(name=each, type="number")
            for name in names
            for each in _history_names(name)
        ]
        self.columns = {each.name: np.full(len(rows), np.nan) for each in self.variables}

    def advance(self, rows: IntArray, rank: int, name: str, values: FloatArray) -> None:
        before, mean = (self.columns[each] for each in _history_names(name))
        before[rows] = np.where(np.isnan(values[rows - 1]), before[rows - 1], values[rows - 1])
        earlier = np.where(np.isnan(mean[rows - 1]), before[rows], mean[rows - 1])
        if name in self._unordered:
            mean[rows] = np.where(np.abs(before[rows] - before[rows - 1]) > 0, before[rows - 1], earlier)
        else:
            mean[rows] = earlier + (before[rows] - earlier) / rank


@dataclass(frozen=True)
class _NextValue:
    """Whether the value changes and, if so, to what. One model of the value alone would change it far too often."""

    name: str
    value: ConditionalModel
    changes: ConditionalModel | None

    def draw(self, draft: DraftRows, values: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Fills the blanks of `values`. The draft holds the rows' history."""
        before = draft[_history_names(self.name)[0]]
        if self.changes and (later := np.isnan(values)).any():
            values[later] = np.where(self.changes.draw(draft.take(later), rng) == 1, np.nan, before[later])
        waiting = np.flatnonzero(np.isnan(values))
        for _ in range(_REDRAWS if self.changes else 1):
            if len(waiting):
                values[waiting] = self.value.draw(draft.take(waiting), rng)
                waiting = waiting[values[waiting] == before[waiting]]
        return values


@dataclass(frozen=True)
class _AlongPaths:
    """A model of the table's rows, for a table in which those are repeated."""

    model: _NextValue
    rows: Records
    sources: IntArray
    history: _History
    firsts: FloatArray
    """The person's drawn value in each first row, and NaN in the others."""

    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        known = {name: values[draft.rows] for name, values in self.history.columns.items()}
        known |= {name: draft[name] for name in draft.drawn}
        return self.model.draw(DraftRows(self.rows, self.sources[draft.rows], known), self.firsts[draft.rows], rng)


class _Paths:
    def __init__(
        self,
        people: Records,
        table: str,
        names: Sequence[str],
        plan: Plan,
        rng: np.random.Generator,
        progress: Progress,
        is_trial: bool,
    ) -> None:
        self._people, self._table, self._plan, self._child = people, table, plan, people.children[table]
        self._ranks = self._child.ranks % TRIAL_STRETCH if is_trial else self._child.ranks
        self._sets = IndicatorSets.among(self._child.records, names)
        self._true = true = self._rows_of(people)
        names = self._sets.drawn(true, names)
        self._names = [name for name in names if not np.isnan(true[name]).all()]
        self._kept = kept_predictors(true, names)
        history = _History(self._names, true)
        for rank, rows in enumerate(group_rows(self._child.ranks)[1:], start=1):
            for name in self._names:
                history.advance(rows, rank, name, true[name])
        self._models = dict(self._fitted(history, rng, progress))

    def _rows_of(self, people: Records) -> Records:
        codebook = people.codebook
        own = [name for name in codebook.answers if codebook[name].of_rows in (None, "anchor")]
        return self._sets.folded(joined(people, self._table, own))

    def _fitted(
        self, history: _History, rng: np.random.Generator, progress: Progress
    ) -> Iterator[tuple[str, _NextValue]]:
        context, everyone = self._true, np.arange(len(self._true))
        for variable in history.variables:
            context = context.with_variable(variable, history.columns[variable.name])
        plan = plan_of_table(self._plan, self._table).model_copy(update={"design": context.codebook.design})
        for (turn, name), step in in_steps([*enumerate(self._names)], progress):
            predictors = (*self._kept, *history.columns, *self._names[:turn])
            step_size = context[name] - context[_history_names(name)[0]]
            changed, flag, changes = np.abs(np.sign(step_size)), f"{name} (changes)", None
            rows = everyone
            if 0 < np.nansum(1 - changed) >= 0.05 * np.nansum(changed):
                flagged = context.with_variable(Variable(name=flag, type="category", levels=("0", "1")), changed)
                task = SynthesisTask(flagged, {flag: predictors}, everyone, plan)
                changes = fit_boosted(task, rng, part(step, 0, 0.3))[flag]
                if context.people.count(changed == 1) >= MIN_PEOPLE:
                    rows = np.flatnonzero(changed == 1)
            value = fit_boosted(SynthesisTask(context, {name: predictors}, rows, plan), rng, part(step, 0.3, 1))[name]
            yield name, _NextValue(name, value, changes)

    def drawn_for(self, copy: Records, rng: np.random.Generator) -> Records:
        rows, person, settings = self._as_asked(self._rows_of(copy)), self._child.person, self._plan.synthesize
        free = np.zeros(len(copy), dtype=bool)
        if settings and settings.spec.calibrated and len(np.unique(person)) >= MIN_CALIBRATED_PEOPLE:
            free = rng.random(len(copy)) < MAX_CALIBRATED_ROWS / len(rows)
        spare = np.flatnonzero(free[person])
        count = int(np.clip(SPARE_ROWS // len(spare), MIN_PATHS, MAX_PATHS)) if len(spare) else 1
        # All paths are drawn at once, as if each were another person's.
        drawn = self._drawn(copy, rows, np.append(np.arange(len(rows)), np.tile(spare, count - 1)), rng)
        paths = []
        for number in range(count):
            at = np.arange(len(rows))
            at[spare] = len(rows) + (number - 1) * len(spare) + np.arange(len(spare)) if number else spare
            paths.append(rows.with_columns({name: values[at] for name, values in drawn.items()}))
        if settings and len(spare):
            picked = self._picked(copy, paths, free, settings.strength, rng)[person], np.arange(len(rows))
            return self._with_path(
                copy, rows.with_columns({name: np.array([each[name] for each in paths])[picked] for name in drawn})
            )
        return self._with_path(copy, paths[0])

    def _as_asked(self, rows: Records) -> Records:
        """A question that the person's new keys open needs an answer, or its blank would tell the true keys."""
        skips, answers = dict(rows.coded_skips), {}
        for name in self._names:
            if condition := rows.variable(name).asked_when:
                closed, values = self._true.truth(condition) == 0, rows[name]
                skips |= {name: skips[name] & ~closed} if name in skips else {}
                # Any answer of someone else's holds the place, so blanks stay as common as they are.
                others = np.resize(values[~closed], len(values))
                answers[name] = np.where(closed & (rows.truth(condition) == 1), others, values)
        return replace(rows, coded_skips=skips).with_columns(answers)

    def _drawn(
        self, copy: Records, rows: Records, sources: IntArray, rng: np.random.Generator
    ) -> dict[str, FloatArray]:
        """A value for each of these rows, which are whole people's."""
        child, repeated = self._child, rows.take(sources)
        history, ranks = _History(self._names, repeated), self._ranks[sources]
        firsts = {name: copy[first] for name, first in child.layout.firsts.items()}
        firsts |= {name: self._sets.answers(name, child.records, firsts) for name in self._sets.members}
        models = {
            name: _AlongPaths(
                model, rows, sources, history, np.where(ranks == 0, firsts[name][child.person[sources]], np.nan)
            )
            for name, model in self._models.items()
        }
        # Reweighting an answer to keep its margin would make values change more often than they do.
        sampler = SequentialSampler(repeated, models, (), rng, keeps_margins=False, at_once=_PROPOSALS_AT_ONCE)
        columns = {name: repeated[name].copy() for name in sampler.names}
        for rank, wave in enumerate(group_rows(ranks)):
            for name in self._names if rank else ():
                history.advance(wave, rank, name, columns[name])
            for name, values in sampler.draw(wave, rng).drawn.items():
                columns[name][wave] = values
        return columns

    def _with_path(self, copy: Records, path: Records) -> Records:
        child = copy.children[self._table]
        own = child.records.columns
        skips = {name: rows for name, rows in path.coded_skips.items() if name in own}
        records = replace(child.records, columns={name: path[name] for name in own}, coded_skips=skips)
        return with_children(copy, {self._table: replace(child, records=records)})

    def _picked(
        self, copy: Records, paths: Sequence[Records], free: np.ndarray, strength: float, rng: np.random.Generator
    ) -> IntArray:
        """Each person's path. Only those who are `free` have a choice, and they make up for the others."""
        child, person = self._child, self._child.person
        people = np.unique(person[free[person]])
        at_most = int(min(2 * strength * MOMENTS_PER_PERSON * len(people), MAX_MOMENTS))
        codebook = self._true.codebook
        sources = set(self._names) - set(self._sets.members)
        groupings = [name for name in codebook.answers if sources.intersection(codebook[name].sources)]
        moments = RowMoments(self._true, child, [*self._names, *groupings], self._kept, at_most, free[person])
        gaps = [moments.total(paths[0]) - moments.total(self._true)]
        sums = [np.stack([moments.of_people(path) for path in paths], axis=1)]
        for analysis in (each for each in self._plan.analyses if each.table == self._table):
            with suppress(InputError):
                scores, true = self._scores(analysis, copy, paths)
                gaps.append(SCORE_WEIGHT * (scores[:, 0].sum(axis=0) - true))
                sums.append(SCORE_WEIGHT * scores[people])
        for name in self._names:
            # The easiest way to match a sum is to give the true values back, so closeness is held at that of chance.
            closeness = np.stack([_closeness(path, self._true, name, person)[people] for path in paths], axis=1)
            excess = closeness - closeness.mean(axis=1, keepdims=True)
            excess *= SCORE_WEIGHT / (np.sqrt(len(people) * np.mean(excess**2)) + 1e-9)
            gaps.append(excess[:, :1].sum(axis=0))
            sums.append(excess[:, :, None])
        picked = np.zeros(len(copy), dtype=int)
        picked[people] = _coordinate_descent(np.concatenate(sums, axis=2, dtype=np.float32), np.concatenate(gaps), rng)
        return picked

    def _scores(self, analysis: Analysis, copy: Records, paths: Sequence[Records]) -> tuple[FloatArray, FloatArray]:
        """Each person's influence on a declared analysis with each path, and the true total, in standard errors."""
        tables = [self._people, *(self._with_path(copy, path) for path in paths)]
        true, *drafts = protect(tables, self._people, self._plan)
        fit = fit_analysis(true, analysis, fast=True)
        terms = np.flatnonzero((fit.support >= MIN_PEOPLE) & (fit.se > 0) & ~fit.unstable)
        scores = [np.nan_to_num(fit.influence(each)[:, terms] / fit.se[terms]) for each in (true, *drafts)]
        return np.stack(scores[1:], axis=1), scores[0].sum(axis=0)


def _closeness(path: Records, true: Records, name: str, person: IntArray) -> FloatArray:
    if is_coded(true[name], true.variable(name)):
        return np.bincount(person, path[name] == true[name]).astype(float)
    ranked = np.sort(true[name])
    between = np.abs(ranked.searchsorted(path[name]) - ranked.searchsorted(true[name]))
    return -np.bincount(person, np.sqrt(between)).astype(float)


def _coordinate_descent(sums: FloatArray, gaps: FloatArray, rng: np.random.Generator) -> IntArray:
    """`sums` is (people, paths, moments), and `gaps` is what is left over while everyone has their first path."""
    picked, gaps = np.zeros(len(sums), dtype=int), gaps.astype(np.float32)
    for _ in range(MAX_SWEEPS):
        for person in rng.permutation(len(sums)):
            if gaps @ gaps <= TOLERANCE**2 * len(gaps):
                return picked
            after = sums[person] + (gaps - sums[person, picked[person]])
            picked[person] = np.einsum("pm,pm->p", after, after).argmin()
            gaps = after[picked[person]]
    return picked
