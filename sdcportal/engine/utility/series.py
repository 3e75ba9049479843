"""A linked study's rows beside their people's keys, one kind of test at a time, and the battery's models of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sdcportal.engine.core import IntArray, Progress, in_steps
from sdcportal.engine.evidence.query import Query
from sdcportal.engine.evidence.utility import AnalysisComparison
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.groupings import OTHER_ANSWERS, grouping
from sdcportal.engine.records.joins import each_table, joined, replaced_columns
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.utility.battery import MIN_RECORDS, QUASI_PER_MODEL, Battery, spread

MAX_KINDS = 8
MAX_MODELS_A_TABLE = 4


@dataclass(frozen=True)
class Series:
    """The rows of one child table that are about one thing. They are sorted by person and then by time."""

    table: str
    about: str
    """Which test or event they are, if the table has several."""
    rows: Comparison
    time: str | None
    measures: tuple[str, ...]
    """The columns that are recorded anew in each row."""

    @cached_property
    def battery(self) -> Battery:
        return Battery(self.rows, ())

    @property
    def varying(self) -> list[str]:
        return [name for name in self.measures if self.battery.varies(name)]

    def rises_and_falls(self, measure: str) -> bool:
        """Within people, unlike a baseline value that each row repeats or a visit's number."""
        rows = self.rows.observed[0]
        given = ~np.isnan(rows[measure])
        steps = np.diff(rows[measure][given])[np.diff(np.asarray(rows.people.ids)[given]) == 0]
        return bool(min(np.sum(steps > 0), np.sum(steps < 0)) > 0.01 * len(steps))

    def title(self, measure: str) -> str:
        return qualified(self.table, measure) + (f" where {self.about}" if self.about else "")

    def keys_for(self, measure: str) -> list[str]:
        """The quasi-identifiers that it has most to do with."""
        keys = [name for name in self.battery.quasi if name != self.time]
        return self.battery.most_associated(measure, keys)[:QUASI_PER_MODEL]

    def regression(self, measure: str, keys: list[str], with_slopes: bool) -> Query:
        """On the keys and time. `with_slopes` lets the course over time differ by the first key."""
        time = [self.time] if self.time else []
        slopes = [(key, each) for key in keys[:1] for each in time if with_slopes]
        return self.battery.regression(measure, [*((name,) for name in (*keys, *time)), *slopes], {})

    def compare(self, query: Query) -> AnalysisComparison:
        result = self.battery.tables.compare(query)
        place = ", ".join(filter(None, ["" if self.table == MAIN else self.table, self.about]))
        touched = not set(query.mentions()).isdisjoint((*self.rows.synthesized, *self.rows.blurred))
        return result.model_copy(update={"name": result.name + (place and f", in {place}"), "touched": touched})


def series_of(comparison: Comparison, table: str) -> list[Series]:
    """One for each common kind of test. A table that only lists events has one, whose measure is the kind."""
    people, child = comparison.observed[0].codebook, comparison.observed[0].children[table]
    layout, codebook = child.layout, child.records.codebook
    keys = [name for name in people.quasi if people[name].of_rows in (None, "anchor") and people[name].type != "text"]
    usable = codebook.answers
    time = layout.time if layout.time in codebook.released and codebook[layout.time].type != "text" else None
    replaced = replaced_columns(child, comparison.synthesized)
    view = partial(joined, table=table, names=keys)
    if not len(child.records):
        return []
    rows = each_table(comparison, view, (*(name for name in comparison.synthesized if name in keys), *replaced))
    steady = {*layout.follows, *codebook.design.mentions(), layout.time, layout.kind}
    # A row's other dates only say again when it was.
    steady.update(name for name in usable if (timing := codebook[name].time) and timing.from_date)
    measures = tuple(sorted(name for name in usable if name not in steady and not codebook[name].derived))
    if layout.kind is None or layout.kind not in usable or layout.kind in replaced:
        return [Series(table, "", rows, time, measures)]
    if not measures:
        return [Series(table, "", rows, time, (layout.kind,))]
    kinds = _kinds(child.records, layout.kind)
    return [Series(table, about, _some(rows, at), time, measures) for about, at in kinds]


def _kinds(rows: Records, kind: str) -> Iterator[tuple[str, IntArray]]:
    groups = grouping(rows, kind, levels=MAX_KINDS, min_people=MIN_RECORDS)
    codes = groups.of(rows[kind])
    for code, label in enumerate(groups.labels):
        if label != OTHER_ANSWERS and (codes == code).any():
            yield f"{kind} = {label}", np.flatnonzero(codes == code)


def _some(rows: Comparison, at: IntArray) -> Comparison:
    return each_table(rows, partial(Records.take, rows=at), rows.synthesized)


def first_people(series: Series, max_rows: int) -> Series:
    """The people are in random order, so the first of them are a sample."""
    person = np.asarray(series.rows.original.people.ids)
    if len(person) <= max_rows:
        return series
    return replace(series, rows=_some(series.rows, np.flatnonzero(person <= person[max_rows])))


def models_across_the_join(comparison: Comparison, progress: Progress) -> Iterator[AnalysisComparison]:
    """For each further table, its measures on the person's keys, with errors clustered by person."""
    for table, _ in in_steps([name for name in comparison.original.children if name != MAIN], progress):
        found = [(each, name) for each in series_of(comparison, table) for name in each.varying]
        for number, (series, measure) in enumerate(spread(found, MAX_MODELS_A_TABLE)):
            result = series.compare(series.regression(measure, series.keys_for(measure), number % 2 == 1))
            if result.overlap is not None:
                yield result
