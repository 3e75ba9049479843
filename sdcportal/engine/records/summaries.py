"""Each person's rows, summed up as variables of the person.

To first order, a regression on visits depends on a person's keys only through sums over that person's rows. With those
sums as kept columns, imputation, synthesis and the intruder work on a linked study as they do on a flat file.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.children import NO_CHILDREN, ChildTable, first_of_each
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.joins import replaced_columns, unconditional, without_variables
from sdcportal.engine.records.records import Comparison, Records

MIN_PEOPLE = 10
MAX_KINDS = 40
MAX_LEVELS = 8
MAX_SUMMARIES = 600
"""For all tables together. Those of a table's rows and kinds come before those of its other columns."""


@dataclass(frozen=True)
class _Summary:
    variable: Variable
    column: str | None
    """The column that it is computed from, if any."""
    of: Callable[[FloatArray], FloatArray]


def with_summaries(people: Records, leaving_out: Collection[str] = ()) -> Records:
    """`leaving_out` are the person's variables that are about to be drawn, whose true rows must not be used."""
    for table, child in people.children.items():
        hidden = replaced_columns(child, leaving_out)
        summaries = [each for each in _summaries(people, table) if each.column not in hidden]
        (people,) = _added([people], table, summaries)
    return people


def without_summaries(people: Records, like: Records) -> Records:
    """Only the variables that `like` has."""
    return without_variables(people, people.columns.keys() - like.columns.keys())


def summarized(comparison: Comparison, unquotable: Collection[str] = ()) -> Comparison:
    """What a reader of the files sees of each person's rows, in place of the rows themselves.

    A changing key is known at the last row too, and at every row if it is kept.
    A summary's name may quote an answer, so `unquotable` columns get none.
    """
    original, reference, count = comparison.original, comparison.observed[0], len(comparison.observed)
    if not reference.children:
        return comparison
    tables, synthesized = [*comparison.observed, *comparison.files], [*comparison.synthesized]
    for table, child in reference.children.items():
        replaced = replaced_columns(child, comparison.synthesized)
        summaries = [*_summaries(reference, table), *_later_keys(reference, table, replaced)]
        hidden = [name for name in child.records.columns if qualified(table, name) in unquotable]
        summaries = [each for each in summaries if not any(f"{name} = " in each.variable.name for name in hidden)]
        synthesized += [each.variable.name for each in summaries if each.column in replaced]
        tables = _added(tables, table, summaries)
        codebook = original.codebook.with_variables(*(each.variable for each in summaries))
        columns = {each.variable.name: tables[0][each.variable.name] for each in summaries}
        original = replace(original, codebook=codebook).with_columns(columns)
    original, *tables = (replace(each, children=NO_CHILDREN) for each in (original, *tables))
    observed, files = tables[:count], tables[count:]
    return Comparison(original, observed, files, tuple(synthesized), comparison.earlier, with_rows=comparison)


def with_kinds_held(people: Records, table: str) -> Records:
    """Whether each person has each common kind of event. Learnt constraints then keep prostate cancer to men."""
    child = people.children[table]
    for label, rows in _kinds(child):
        held = np.bincount(child.person[rows], minlength=len(people)) > 0
        if not held.all():
            name = qualified(table, f"{label} (any)")
            variable = Variable(
                name=name,
                type="category",
                levels=("No", "Yes"),
                of_rows="summary",
                summary_of=qualified(table, str(child.layout.kind)),
            )
            people = people.with_variable(variable, 1.0 * held)
    return people


def _added(tables: Sequence[Records], table: str, summaries: Sequence[_Summary]) -> list[Records]:
    """Tables that share a column share its summaries."""
    computed: dict[tuple[str, int], FloatArray] = {}

    def values_of(summary: _Summary, child: ChildTable) -> FloatArray:
        source = child.records[summary.column] if summary.column else child.times
        key = summary.variable.name, id(source)
        if key not in computed:
            computed[key] = summary.of(source)
        return computed[key]

    variables = [each.variable for each in summaries]
    return [
        replace(people, codebook=people.codebook.with_variables(*variables)).with_columns(
            {each.variable.name: values_of(each, people.children[table]) for each in summaries}
        )
        for people in tables
    ]


def _summaries(people: Records, table: str) -> list[_Summary]:
    found = islice(_RowSums(people, table).all(), MAX_SUMMARIES // len(people.children))
    return [each for each in found if each.variable.name not in people.codebook]


def _later_keys(people: Records, table: str, replaced: Collection[str]) -> Iterator[_Summary]:
    child = people.children[table]
    last = partial(first_of_each, person=child.person, people=len(people), last=True)
    # Irrational weights, so that no two paths have the same sum.
    weights = 1 + 1 / (np.pi + child.ranks)

    def path(values: FloatArray) -> FloatArray:
        return np.bincount(child.person, np.nan_to_num(values + np.e) * weights, len(people)).round(9).astype(float)

    for column in child.records.codebook.quasi:
        if column in child.layout.firsts and not child.records.variable(column).derived:
            name = qualified(table, f"{column} (last)")
            yield _Summary(
                unconditional(
                    child.records.variable(column), name=name, of_rows="summary", summary_of=qualified(table, column)
                ),
                column,
                last,
            )
            if column not in replaced and not child.records.variable(column).time:
                name, source = qualified(table, f"{column} (every row)"), qualified(table, column)
                whole = Variable(name=name, type="number", role="quasi", of_rows="summary", summary_of=source)
                yield _Summary(whole, column, path)


def _common_levels(records: Records, name: str, at_most: int) -> list[tuple[str, float]]:
    """The commonest first. An answer that few people gave is never named."""
    variable, (values, counts) = records.variable(name), records.people.value_counts(records[name])
    common = [values[at] for at in np.argsort(-counts, kind="stable")[:at_most] if counts[at] >= MIN_PEOPLE]
    return [
        (f"{name} = {variable.answer(int(each)) if variable.categorical else f'{each:g}'}", each) for each in common
    ]


def _kinds(child: ChildTable) -> list[tuple[str, BoolArray]]:
    kind = child.layout.kind
    if kind is None or kind not in child.records.codebook.released:
        return []
    return [(label, child.records[kind] == level) for label, level in _common_levels(child.records, kind, MAX_KINDS)]


class _RowSums:
    """The summaries of one child table. Their centres and ranks come from it, so they mean the same in every file."""

    def __init__(self, people: Records, table: str) -> None:
        self._table, self._child, self._people = table, people.children[table], len(people)
        self._person = self._child.person
        times = self._child.times
        self._times = (times - times.mean()) / (times.std() or 1) if len(times) else times

    def all(self) -> Iterator[_Summary]:
        child, times, everywhere = self._child, self._times, np.ones(len(self._person), dtype=bool)
        about = "rows" if self._table == MAIN else "all rows"
        yield self._fixed(about, "number", self._sum(np.ones(len(times))))
        yield self._fixed(about, "sum of times", self._sum(times))
        yield self._fixed(about, "last time", first_of_each(times, self._person, self._people, last=True))
        for name, offsets in child.offsets.items():
            yield self._fixed(name, "first offset", first_of_each(offsets, self._person, self._people))
        kinds = _kinds(child)
        for label, rows in kinds:
            yield self._fixed(label, "number", self._sum(1.0 * rows), child.layout.kind)
            yield self._fixed(
                label, "first time", first_of_each(times[rows], self._person[rows], self._people), child.layout.kind
            )
        codebook, layout = child.records.codebook, child.layout
        steady = {*layout.follows, layout.time, layout.kind}
        for name in sorted(set(codebook.answers) - steady):
            if codebook[name].derived and steady.issuperset(codebook[name].sources):
                continue
            if is_coded(child.records[name], codebook[name]):
                yield from self._of_answers(name)
            else:
                for label, rows in kinds or [("", everywhere)]:
                    yield from self._of_numbers(name, f"{name} where {label}" if label else name, rows)

    def _of_answers(self, name: str) -> Iterator[_Summary]:
        for label, level in _common_levels(self._child.records, name, MAX_LEVELS)[1:]:
            yield self._summary(label, "number", name, partial(self._count, level, np.ones(len(self._times))))
            yield self._summary(label, "trend", name, partial(self._count, level, self._times))

    def _of_numbers(self, name: str, label: str, rows: BoolArray) -> Iterator[_Summary]:
        values = self._child.records[name]
        given = rows & ~np.isnan(values)
        if np.count_nonzero(np.diff(self._person[given], prepend=-1)) < MIN_PEOPLE:
            return
        positions, centre = np.flatnonzero(rows), values[given].mean()
        person, times = self._person[positions], self._times[positions]
        quantiles = np.unique(np.quantile(values[given], np.linspace(0, 1, 101)))

        def total(weights: FloatArray) -> FloatArray:
            return np.bincount(person, np.nan_to_num(weights), self._people).astype(float)

        def mean_rank(column: FloatArray) -> FloatArray:
            ranks = np.interp(column[positions], quantiles, np.linspace(0, 1, len(quantiles)))
            counts = total(1.0 * ~np.isnan(column[positions]))
            return total(ranks) / np.where(counts, counts, np.nan)

        yield self._summary(label, "sum", name, lambda column: total(column[positions] - centre))
        yield self._summary(label, "mean rank", name, mean_rank)
        yield self._summary(label, "trend", name, lambda column: total((column[positions] - centre) * times))

    def _sum(self, weights: FloatArray) -> FloatArray:
        return np.bincount(self._person, weights, self._people).astype(float)

    def _count(self, level: float, weights: FloatArray, column: FloatArray) -> FloatArray:
        return self._sum(weights * (column == level))

    def _fixed(self, about: str, what: str, values: FloatArray, column: str | None = None) -> _Summary:
        """The same in every file."""
        return self._summary(about, what, column, lambda source: values)

    def _summary(self, about: str, what: str, column: str | None, of: Callable[[FloatArray], FloatArray]) -> _Summary:
        name = qualified(self._table, f"{about} ({what})")
        return _Summary(
            Variable(name=name, type="number", of_rows="summary", summary_of=column and qualified(self._table, column)),
            column,
            of,
        )
