"""The numbers that are worked out from a time. Left as they were, they would give the true time back."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.plan.codebook import Relation
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.consistency import derive, rounded
from sdcportal.engine.records.learnt_checks import formula_of
from sdcportal.engine.records.protections import codings_of
from sdcportal.engine.records.recoding import Recoding
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.time_orders import with_times_set


class TimeFollowers:
    """`original` is not protected yet, so it still has the formulas that a top code or bands take away."""

    def __init__(self, original: Records, plan: Plan) -> None:
        self._original, self._plan = original, plan

    def applied(self, table: Records, times: dict[str, FloatArray]) -> Records:
        """The protected table with these times, and with all that follows them."""
        related = _keeping_relations(table, times, self._original.codebook.learnt.relations)
        changed = times | {name: self._protected(table, name, values) for name, values in related}
        after, codebook = with_times_set(table, changed), self._original.codebook
        for name in codebook.in_dependency_order:
            moved = any(after[source] is not table[source] for source in codebook[name].sources)
            lost = moved and not (codebook[name].time or table.variable(name).derived)
            if lost and (coding := self._codings.get(name)) and not coding.from_exact_sources:
                old, new = (self._by_formula(each, name) for each in (table, after))
                stays = (old == new) | np.isnan(new + table[name])
                after = with_times_set(after, {name: np.where(stays, table[name], coding.recode(new))})
        return after

    @cached_property
    def _codings(self) -> dict[str, Recoding]:
        return codings_of(self._original, self._plan)

    def _by_formula(self, table: Records, name: str) -> FloatArray:
        variable = self._original.variable(name).model_copy(update={"asked_when": None})
        return derive(table.with_variable(variable, self._original[name]), name)

    def _protected(self, table: Records, name: str, values: FloatArray) -> FloatArray:
        if not (coarsening := table.variable(name).coarsening) or name not in self._codings:
            return values
        at_code = (table[name] == coarsening.top) | (table[name] == coarsening.bottom)
        return np.where(at_code, table[name], self._codings[name].recode(values))


def _keeping_relations(
    table: Records, times: dict[str, FloatArray], relations: Sequence[Relation]
) -> Iterator[tuple[str, FloatArray]]:
    """A total dose over the daily dose would give the true duration, so the other number follows the blurred time."""
    for relation in relations:
        others = [name for name in relation.names if not table.variable(name).time]
        if times.keys().isdisjoint(relation.names) or not others:
            continue
        if any(table.variable(name).categorical for name in relation.names):
            continue
        before, after = table, table.with_columns(times)
        name = others[0] if others[0] == relation.target else max(others, key=lambda each: len(np.unique(table[each])))
        weight = relation.weights.get(name, -1)
        if relation.factor:
            ratio = after[relation.target] / formula_of(relation, after) * formula_of(relation, before)
            values = table[name] * (ratio / before[relation.target]) ** (1 / weight)
        else:
            change = after[relation.target] - formula_of(relation, after) + formula_of(relation, before)
            values = table[name] + (change - before[relation.target]) / weight
        yield name, np.where(np.isfinite(values), rounded(values, table.variable(name)), table[name])
