"""All that has been answered from a study's records, for anyone and from any run, since people can compare notes."""

import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from sdcportal.engine.core import FloatArray, InputError, IntArray
from sdcportal.engine.evidence.query import Query
from sdcportal.engine.evidence.utility import AnalysisComparison, TermComparison
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.records.groupings import grouping
from sdcportal.engine.records.joins import joined, main_table
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.tables.table import recoded
from sdcportal.engine.utility.footprints import Footprint, roots_of, with_table
from sdcportal.engine.utility.guards import MIN_SUBGROUP, Case
from sdcportal.engine.utility.intervals import rounded_term
from sdcportal.engine.utility.queries import QueryTables

Question = Query | Analysis


@dataclass(frozen=True)
class OtherRun:
    questions: Sequence[Question]
    observed: Sequence[Records]
    people: IntArray
    """For each of its people, their place in the present run, or -1."""
    changed: Sequence[IntArray]
    """For each question, the places of those whose values in it are not the same in the two runs."""

    @classmethod
    def of(cls, questions: Sequence[Question], then: Comparison, now: Comparison, people: IntArray) -> "OtherRun":
        @cache
        def differs(table: str | None, name: str) -> IntArray:
            before, after = (_given_values(each, table, name) for each in (then, now))
            return people[(people >= 0) & ~np.isclose(before, after[people], rtol=1e-12, equal_nan=True)]

        def changed(question: Question) -> IntArray:
            table = with_table(question, then.original).table
            names = question.modelled() if isinstance(question, Analysis) else question.modelled
            return np.unique(np.concatenate([differs(table, name) for name in names]))

        return cls(questions, then.observed, people, [*map(changed, questions)])


def query_rows(people: Records, table: str | None) -> Records:
    """The table in the shape in which it is released. A further one comes with the person's own variables."""
    if table is None:
        return main_table(people)
    if people.codebook.design.sampling:
        raise InputError("Repeated measures cannot be analysed when people were sampled by their outcome.")
    further = tuple(f"{name}." for name in people.children)
    own = (name for name in people.columns if people.variable(name).of_rows in (None, "anchor"))
    return joined(people, table, [name for name in own if not name.startswith(further)])


def query_tables(observed: Sequence[Records], files: Sequence[Records], table: str | None = None) -> QueryTables:
    observed, files = ([query_rows(each, table) for each in side] for side in (observed, files))
    return QueryTables(observed, files, cache(partial(grouping, observed[0], min_people=MIN_SUBGROUP)))


def cases_of(
    question: Question,
    observed: Sequence[Records],
    earlier: Sequence[Question] = (),
    declared: Sequence[Analysis] = (),
    elsewhere: Sequence[OtherRun] = (),
) -> Iterator[Case]:
    """One for each completed table. `earlier` were answered on this same run, and to repeat one tells nothing new."""
    size, numberings = len(observed[0]), []
    for run in elsewhere:
        gone = run.people < 0
        numberings.append(np.where(gone, size + np.cumsum(gone) - 1, run.people))
        size += int(gone.sum())
    here = _Run(observed, np.arange(len(observed[0])), size)
    others = [_Run(run.observed, each, size) for run, each in zip(elsewhere, numberings, strict=True)]
    distinct = {_identity(each): each for each in earlier if _identity(each) != _identity(question)}
    for at in range(len(observed)):
        before = list(here.footprints(distinct.values(), at))
        for run, other in zip(elsewhere, others, strict=True):
            changes = {_identity(each): (each, moved) for each, moved in zip(run.questions, run.changed, strict=True)}
            for each, moved in changes.values():
                before += [replace(found, changed=moved) for found in other.footprints([each], at)]
        yield Case(here.footprint(question, at), before, list(here.footprints(declared, at)))


def rounded_comparison(result: AnalysisComparison) -> AnalysisComparison:
    """InputError if it could not be fitted."""
    if result.overlap is None:
        raise InputError(without_counts(" ".join(result.notes)))
    terms = {key: tuple(map(_rounded_term, getattr(result, key))) for key in ("terms", "auxiliary")}
    rounded = {"overlap": round(result.overlap, 2), "records": round(result.records, -1)}
    return result.model_copy(update=rounded | terms | {"notes": tuple(map(without_counts, result.notes))})


def without_counts(message: str) -> str:
    return re.sub(r"(all )?\b\d[\d,]*( of (its|the)( [\d,]+)?)? (records?|rows?|people|events?)\b", r"some \5", message)


def _rounded_term(term: TermComparison) -> TermComparison:
    """Estimates keep no digit finer than a twentieth of their standard error."""
    return rounded_term(term, 10.0 ** math.floor(math.log10(term.observed.se / 2)))


def _identity(question: Question) -> str:
    return (question.model_copy(update={"name": ""}) if isinstance(question, Analysis) else question).digest()


@dataclass(frozen=True)
class _Run:
    observed: Sequence[Records]
    numbers: IntArray
    size: int
    tables: dict[str | None, QueryTables] = field(default_factory=dict)

    def footprint(self, question: Question, at: int) -> Footprint:
        people = self.observed[at % len(self.observed)]
        if isinstance(question, Analysis):
            return Footprint.of(with_table(question, people), people, self.numbers, self.size)
        if question.table not in self.tables:
            self.tables[question.table] = query_tables(self.observed, (), question.table)
        tables, name = self.tables[question.table], with_table(question, people).table
        query, rows = tables.with_time(question), tables.observed[at % len(self.observed)]
        table, analysis = tables.recoded(query, rows), tables.analysis(query).model_copy(update={"table": name})
        whole = tables.recoded(query.model_copy(update={"subgroup": {}}), rows)
        person = self.numbers[people.children[name].person] if name else self.numbers
        roots = roots_of(rows, query.outcome)
        return Footprint(analysis, table, whole, person, self.size, bool(query.subgroup), roots, by_reviewer=True)

    def footprints(self, questions: Iterable[Question], at: int) -> Iterator[Footprint]:
        """Without those that cannot have had an answer from these records."""
        for question in questions:
            with suppress(InputError, KeyError, ValueError):
                found = self.footprint(question, at)
                if found.rows.any():
                    yield found


def _given_values(comparison: Comparison, table: str | None, name: str) -> FloatArray:
    """A number for each person that changes if their answers do. Imputed values are nobody's, and are left out."""
    people, original = comparison.observed[0], comparison.original
    values, given = people, original
    person: IntArray = np.arange(len(people))
    if table and table in people.children and name in people.children[table].records.codebook:
        values, given = people.children[table].records, original.children[table].records
        person = people.children[table].person
    if name not in values.codebook:
        return np.full(len(people), np.nan)
    levels = values.variable(name).levels if values.variable(name).categorical else ()
    numbers = recoded(values[name], [zlib.crc32(level.encode()) for level in levels]) if levels else values[name]
    known = ~np.isnan(numbers + given[name] if name in given.codebook else numbers)
    # The offset tells an answer of zero from none.
    return np.bincount(person[known], numbers[known] + np.pi, len(people))  # type: ignore[return-value]
