"""Drawing the members of a household or family one after another, each given those before.

A value that members share is drawn with the first of them. Each turn is calibrated as a file of its own would be, with
the earlier members' values as drawn variables that offer no choice.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, IntArray, Progress, group_sizes, in_steps, part
from sdcportal.engine.evidence.synthesis import Calibration
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.recognize.row_groups import codes_of
from sdcportal.engine.records.dependencies import in_drawing_order, kept_predictors
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.records.relatives import MIN_FAMILIES, families_of, household_heads, shared_variables
from sdcportal.engine.synthesize.fit import fit_models
from sdcportal.engine.synthesize.sampler import SequentialSampler
from sdcportal.engine.synthesize.task import ConditionalModel, SynthesisTask

MAX_TURNS, MIN_TURN_ROWS = 4, 40
"""Members beyond the last turn are drawn with it."""
MAX_KEYS_OF_RELATIVES, MAX_MEANS = 8, 30

Drawn = tuple[list[DraftRows], Calibration | None, tuple[str, ...]]
Draw = Callable[[SequentialSampler, SynthesisTask, np.random.Generator, Progress], Drawn]


def family_numbers(task: SynthesisTask) -> IntArray | None:
    """None unless values are drawn, and enough families have several members to learn from."""
    family = families_of(task.records)
    if family is None or task.settings.spec.blanks or not task.predictors:
        return None
    return family if np.count_nonzero(np.bincount(family) > 1) >= MIN_FAMILIES else None


def _precedence(roles: FloatArray, family: IntArray) -> FloatArray:
    """Lowest for the relationships that most families have exactly once: the head's, and then the spouse's."""
    answers = codes_of(roles)
    return -np.bincount(answers, group_sizes(codes_of(family, answers)) == 1).astype(float)[answers]


@dataclass(frozen=True)
class _OfTurn:
    """A model of all the records, for those of one turn. A value that is `given` is not drawn."""

    model: ConditionalModel | None
    everyone: Records
    rows: IntArray
    given: FloatArray | None = None

    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        values = np.full(len(draft), np.nan) if self.given is None else self.given[draft.rows]
        if self.model and (open_ := np.isnan(values)).any():
            some = draft.take(open_)
            values[open_] = self.model.draw(DraftRows(self.everyone, self.rows[some.rows], some.drawn), rng)
        return values


class FamilySynthesis:
    def __init__(self, task: SynthesisTask, family: IntArray, rng: np.random.Generator, progress: Progress) -> None:
        """`task` is the one for unrelated people. Members take their turns at random, so the order tells nothing.

        The others are described by their relationship to the head, who therefore comes first and stays the head.
        """
        self._task, self._family, true = task, family, task.records
        order = rng.permutation(len(family))
        role, is_head = household_heads(true, family) or (None, np.zeros(len(family), dtype=bool))
        self._heads = {role: np.where(is_head, true[role], np.nan)} if role and role in task.predictors else {}
        precedence = _precedence(true[role], family) if role and not self._heads else -1.0 * is_head
        order = order[np.argsort(precedence[order], kind="stable")]
        rank = np.empty(len(family), dtype=np.int64)
        rank[order] = pd.Series(family[order]).groupby(family[order]).cumcount()
        turns = np.clip(np.count_nonzero(np.bincount(rank)[::-1].cumsum() >= MIN_TURN_ROWS), 2, MAX_TURNS)
        self._rank, self._turn = rank, np.minimum(rank, turns - 1)
        self.shared = shared_variables(task.original or true, [*task.predictors], family)
        own = [name for name in task.predictors if name not in self.shared]
        keys = sorted(own, key=lambda name: (name != role, true.variable(name).role != "quasi"))[:MAX_KEYS_OF_RELATIVES]
        self._relatives = {
            f"{name} (member {n + 1})": (name, n) for name in keys for n in range(min(int(turns) - 1, 2))
        }
        records = self._with_household(true, role)
        kept = kept_predictors(records, [*task.predictors])
        self._original = task.original
        for name, (key, _) in self._relatives.items():
            variable = Variable(name=name, **true.variable(key).model_dump(include={"type", "levels", "decimals"}))
            records = records.with_variable(variable, self._of_relative(name, true))
            if self._original:
                self._original = self._original.with_variable(variable, self._of_relative(name, self._original))
        self._records, self._first = records, (*task.settings.within, *self.shared, *self._relatives)
        names = [n for n in in_drawing_order(records.codebook, task.predictors, self._first) if n in task.predictors]
        predictors = {
            name: (*kept, *names[:at], *(() if name in self.shared else self._relatives))
            for at, name in enumerate(names)
        }
        # A model that had seen a relative would recall the values that they share.
        by_family = replace(records, people=PersonIndex(family))
        original = task.original and replace(task.original, people=by_family.people)
        self._models = fit_models(
            replace(task, records=by_family, predictors=predictors, original=original), rng, progress
        )

    def _with_household(self, records: Records, role: str | None) -> Records:
        """What is kept of the other members."""
        size, codebook = np.bincount(self._family)[self._family], records.codebook
        columns = {"(size of family)": 1.0 * size, "(turn in family)": 1.0 * self._turn}
        kept = (name for name in kept_predictors(records, [*self._task.predictors]) if name in codebook.answers)
        amounts = [name for name in kept if codebook[name].type != "category" or len(codebook[name].levels) == 2]
        for name in amounts[:MAX_MEANS]:
            means = pd.Series(records[name]).groupby(self._family).transform("mean").to_numpy()
            if not np.allclose(means, records[name], equal_nan=True):
                columns[f"{name} (mean in family)"] = means
        if role and role not in self._task.predictors:
            for answer in pd.Series(records[role]).value_counts().index[:MAX_KEYS_OF_RELATIVES]:
                counts = np.bincount(self._family, records[role] == answer)
                columns[f"{role} {answer:g} (number in family)"] = counts[self._family].astype(float)
        for name, values in columns.items():
            records = records.with_variable(Variable(name=name, type="number", of_rows="summary"), values)
        return records

    def _of_relative(self, name: str, values: Records | Mapping[str, FloatArray]) -> FloatArray:
        key, member = self._relatives[name]
        by_family, rows = np.full(self._family.max() + 1, np.nan), self._rank == member
        by_family[self._family[rows]] = values[key][rows]
        return np.where(self._turn > member, by_family[self._family], np.nan)

    def draw(self, draw: Draw, rng: np.random.Generator, progress: Progress) -> Drawn:
        """The calibration that is reported is that of the first members."""
        task, copies = self._task, [dict[str, FloatArray]() for _ in range(self._task.plan.copies)]
        _, calibration, notes = self._draw_turn(0, copies, draw, rng, part(progress, 0, 0.5))
        later = [(turn, copy) for turn in range(1, self._turn.max() + 1) for copy in copies]
        for (turn, copy), step in in_steps(later, part(progress, 0.5, 1)):
            self._draw_turn(turn, [copy], draw, rng, step)
        return [DraftRows(task.records, task.rows, copy) for copy in copies], calibration, notes

    def sampler_for(self, copy: Records, rng: np.random.Generator) -> SequentialSampler:
        """Draws single members of a finished copy again, leaving what they share."""
        beside = self._records.with_columns({name: self._of_relative(name, copy) for name in self._relatives})
        models = {
            name: _OfTurn(model, beside, self._task.rows, copy[name] if name in self.shared else self._heads.get(name))
            for name, model in self._models.items()
        }
        return SequentialSampler(
            self._task.records, models, self._first[: len(self._first) - len(self._relatives)], rng
        )

    def _following_first_member(self, records: Records) -> Records:
        """A shared value holds even if nobody with it had this member's kept answers. Else a family has two regions."""
        learnt, drawn = records.codebook.learnt, self._task.predictors.keys()
        pairs = ((each, drawn & {each.first, each.second}) for each in learnt.zeros)
        zeros = tuple(each for each, names in pairs if not (names and names <= {*self.shared}))
        return replace(records, codebook=records.codebook.with_learnt(learnt.model_copy(update={"zeros": zeros})))

    def _draw_turn(
        self, turn: int, copies: list[dict[str, FloatArray]], draw: Draw, rng: np.random.Generator, progress: Progress
    ) -> Drawn:
        rows, task, so_far = np.flatnonzero(self._turn == turn), self._task, copies[0]
        given = {name: self._of_relative(name, so_far) for name, (_, at) in self._relatives.items() if at < turn}
        given |= self._heads
        for name in self.shared if turn else ():
            given[name] = pd.Series(so_far[name]).groupby(self._family).transform("first").to_numpy()
        records = self._records.take(rows)
        records = self._following_first_member(records) if turn else records
        models = {
            name: _OfTurn(self._models.get(name), self._records, rows, given[name][rows] if name in given else None)
            for name in dict.fromkeys([*given, *self._models])
            if not np.isnan(records[name]).all()
        }
        sampler = SequentialSampler(records, models, self._first if turn else (*self._first, *self._heads), rng)
        original = self._original and self._original.take(rows)
        own = SynthesisTask(records, {}, np.arange(len(rows)), task.plan.with_copies(len(copies)), original)
        result = draw(sampler, own, rng, progress)
        for copy, draft in zip(copies, result[0], strict=True):
            for name in {*draft.drawn, *self._models} - self._relatives.keys():
                copy.setdefault(name, np.full(len(self._family), np.nan))[rows] = draft[name]
        return result
