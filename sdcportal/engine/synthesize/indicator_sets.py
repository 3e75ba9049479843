"""Yes/no columns that exclude one another, as those of an occupation do, are drawn as the one answer that they code.

Drawn one at a time, the early columns would crowd out the late ones, and each would need a model of its own.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.conditions import quote_answer, quote_name
from sdcportal.engine.records.dependencies import in_drawing_order
from sdcportal.engine.records.records import Records

MIN_EXPECTED = 3
"""The rows that would have a column and another of its set, if the two were unrelated."""
_YES = {"1", "yes", "y", "true", "checked"}


@dataclass(frozen=True)
class IndicatorSets:
    members: Mapping[str, tuple[str, ...]]
    """The columns of each set, under the name of the category that stands for them."""

    @classmethod
    def among(cls, records: Records, names: Collection[str]) -> "IndicatorSets":
        """A set's columns are blank together, and none is rare: a rare one is masked as it would be alone."""
        by_blanks: dict[bytes, dict[str, BoolArray]] = {}
        for name in sorted(names):
            variable, values = records.variable(name), records[name]
            if (yes := _yes(variable)) is None or variable.asked_when or variable.derived or variable.not_on:
                continue
            answers, people = records.people.value_counts(values)
            if name not in records.coded_skips and answers.tolist() == [0, 1] and people.min() >= MIN_CELL:
                by_blanks.setdefault(np.isnan(values).tobytes(), {})[name] = (values == yes)[~np.isnan(values)]
        sets = (found for columns in by_blanks.values() for found in _exclusive(columns))
        return cls({f"{found[0]} (one of {len(found)})": found for found in sets})

    def drawn(self, folded: Records, names: Collection[str], first: Collection[str] = ()) -> tuple[str, ...]:
        """The variables to draw in place of these, in order."""
        own = {*names, *self.members}.difference(*self.members.values())
        return tuple(name for name in in_drawing_order(folded.codebook, own, first) if name in own)

    def folded(self, records: Records) -> Records:
        """With a category for each set, from which its columns are derived."""
        if not self.members:
            return records
        variables, columns, learnt = [], {}, records.codebook.learnt
        for name, members in self.members.items():
            own = [records.variable(each) for each in members]
            role = "quasi" if any(each.role == "quasi" for each in own) else own[0].role
            levels = tuple(map(str, range(len(own) + 1)))
            variables.append(Variable(name=name, type="category", levels=levels, role=role, of_rows=own[0].of_rows))
            variables += [_derived(each, name, level) for each, level in zip(own, levels[1:], strict=True)]
            columns[name] = self.answers(name, records, records.columns)
            inside = set(members).issuperset
            zeros = tuple(each for each in learnt.zeros if not inside((each.first, each.second)))
            learnt = learnt.model_copy(update={"zeros": zeros})
        codebook = records.codebook.with_variables(*variables).with_learnt(learnt)
        return replace(records, codebook=codebook).with_columns(columns)

    def answers(self, name: str, like: Records, columns: Mapping[str, FloatArray]) -> FloatArray:
        """Which of a set's columns says yes, from 1, or 0 if none does."""
        members = self.members[name]
        ticked = np.array([columns[each] == _yes(like.variable(each)) for each in members])
        return ticked.any(axis=0) * (1 + ticked.argmax(axis=0)) + 0 * np.sum(
            [columns[each] for each in members], axis=0
        )

    def unfolded(self, folded: Records, like: Records) -> Records:
        return replace(folded, codebook=like.codebook, columns={name: folded[name] for name in like.columns})


def _yes(variable: Variable) -> float | None:
    if not variable.categorical:
        return 1.0 if variable.type == "integer" else None
    found = [float(at) for at, level in enumerate(variable.levels) if level.casefold() in _YES]
    return found[0] if len(variable.levels) == 2 and len(found) == 1 else None


def _derived(member: Variable, name: str, level: str) -> Variable:
    yes = int(_yes(member) or 0)
    said, otherwise = (quote_answer(member.levels[at]) if member.categorical else at for at in (yes, 1 - yes))
    return member.model_copy(
        update={"derived": f"{said} if {quote_name(name)} == {quote_answer(level)} else {otherwise}"}
    )


def _exclusive(columns: Mapping[str, BoolArray]) -> Iterator[tuple[str, ...]]:
    """The commonest columns are placed first, since a rare one can avoid those of another set by chance."""
    waiting = sorted(columns, key=lambda name: -columns[name].sum())
    while waiting:
        found = [waiting.pop(0)]
        covered = columns[found[0]].copy()
        for name in waiting:
            if not (covered & columns[name]).any() and covered.mean() * columns[name].sum() >= MIN_EXPECTED:
                found.append(name)
                covered |= columns[name]
        waiting = [name for name in waiting if name not in found]
        if len(found) > 1:
            yield tuple(sorted(found))
