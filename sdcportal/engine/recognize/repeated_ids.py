"""Finding a person's id that repeats. The less a column's name suggests an id, the more its values must show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, IntArray, listed
from sdcportal.engine.plan.design import Repetition
from sdcportal.engine.recognize.column import recognize
from sdcportal.engine.recognize.meanings import MAX_COLUMNS_OF_A_KIND, ColumnMeaning, TableMeanings
from sdcportal.engine.recognize.row_groups import MAX_GROUPS, RANDOM_ROWS, RowGroups, codes_of, pairs_sharing
from sdcportal.engine.recognize.vocabulary import any_of, split_words
from sdcportal.engine.tables.table import Column, Table, row_count

MIN_PEOPLE = 5
MIN_PEOPLE_UNNAMED = 20
MAX_ROWS_EACH_UNNAMED = 200
MAX_COLUMNS_COMPARED = 100
MIN_SHARE_FOLLOWED = 0.25
"""Of groups, that have over two rows, as twins and couples do not."""
MAX_CONDITIONS, MIN_CROSSED_ROWS = 12, 4
# Thresholds on kappa. Records have errors, so even a fixed trait does not reach 1.
SAME, UNRELATED = 0.8, 0.5
_ARM = any_of(r"^(?:study |treatment )?(?:arm|group|grp|block|treat\w*|trt|drug|condition)(?: name)?$")


@dataclass(frozen=True)
class IdEvidence:
    """What the rows that share a value of one column have in common."""

    data: TableMeanings
    name: str
    groups: RowGroups

    def same(self, *meanings: ColumnMeaning, at_most: int = MAX_COLUMNS_OF_A_KIND, level: float = 0.001) -> list[str]:
        columns = self._others(*meanings, at_most=at_most)
        return [name for name, values in columns.items() if self.groups.agreement(values).beyond_chance(SAME, level)]

    @cached_property
    def traits(self) -> list[str]:
        """The personal traits that a group's rows agree on, or that only one of its rows records."""
        columns = self._others("sex", "birth", "age", "trait")
        same = self.same("sex", "birth", "age", "trait", level=0.02)
        return [name for name, values in columns.items() if name in same or self.groups.recorded_once(values)]

    @cached_property
    def same_sex_and_age(self) -> bool:
        ages = self._others("age").values()
        close = any(self.groups.closeness(values).beyond_chance(SAME) for values in ages)
        return bool(self.same("sex") and (close or self.same("birth", "age")))

    @cached_property
    def is_crossed(self) -> bool:
        """Whether each combination of a few conditions comes once in a group, as in an experiment on each person."""
        columns = self._others("time", "age", "other", at_most=MAX_COLUMNS_COMPARED).values()
        few = [values for values in columns if len(pd.unique(values[self.data.random_rows])) <= MAX_CONDITIONS]
        crossings = (each for count in (2, 3) for each in combinations(few[:MAX_COLUMNS_OF_A_KIND], count))
        distinct = (self.groups.distinctness(1.0 * codes_of(*each)).beyond_chance(SAME, 1e-6) for each in crossings)
        return self.groups.sizes.mean() >= MIN_CROSSED_ROWS and not self.counter and any(distinct)

    @cached_property
    def different_people(self) -> bool:
        """Whether a group's rows disagree on sex, birth or age. Of several such columns, one that agrees is enough."""
        for meaning in ("sex", "birth"):
            kappas = [self.groups.agreement(values).kappa for values in self._others(meaning).values()]
            if not np.isnan(kappas).all() and np.nanmax(kappas) < UNRELATED:
                return True
        # Twins share a sex and an age, but a file of relatives says how they are related.
        if self.data.meanings.get(self.name) != "person" and self._first_without_ties(self._others("kin")):
            return True
        if self.same("sex", "birth"):
            return False
        ages = self._others("age")
        if not self._others("sex", "birth", "age"):
            # With no sex or age, use a categorical trait such as race, which cannot drift as height can.
            traits = map(self.groups.agreement, self._others("trait").values())
            return any(each.chance < 0.85 and each.kappa < 0.1 for each in traits) and not self.similar
        kappas = [self.groups.closeness(values).kappa for values in ages.values()]
        # Where age is the time scale, one person's ages differ as much as different people's.
        return not np.isnan(kappas).all() and np.nanmax(kappas) < UNRELATED and not self._first_without_ties(ages)

    @cached_property
    def visit_column(self) -> str | None:
        """A time or age that does not repeat within a group, although it does between groups."""
        return self._first_without_ties(self._others("time", "age"))

    @cached_property
    def is_followed(self) -> bool:
        """Whether groups of several rows differ in a time that is too exact for `visit_column` to judge."""
        times = (self.groups.agreement(values) for values in self._others("time").values())
        apart = any(each.pairs >= MIN_PEOPLE_UNNAMED and each.differing >= SAME * each.pairs for each in times)
        return apart and bool(np.mean(self.groups.sizes > 2) >= MIN_SHARE_FOLLOWED)

    @cached_property
    def matched_sets(self) -> bool:
        """Whether each group has one case. Under an id's name, one treated row is more likely a crossover period."""
        marks = self._others("case") if self.data.meanings.get(self.name) == "id" else self._others("case", "outcome")
        return not self.visit_column and any(map(self.groups.marks_one_row, marks.values()))

    @cached_property
    def similar(self) -> list[str]:
        """Any answers in which the rows resemble each other."""
        columns = self._others("other", "case", "outcome", "trait", at_most=MAX_COLUMNS_COMPARED)
        return [name for name, values in columns.items() if self.groups.closeness(values).beyond_chance(0.25, 1e-4)]

    @cached_property
    def shares_a_measurement(self) -> bool:
        """Only columns of many values count, as an allocation or a condition may follow the numbering itself."""
        columns = self._others("other", "outcome", at_most=MAX_COLUMNS_COMPARED).values()
        varied = [values for values in columns if len(pd.unique(values[self.data.random_rows])) > MAX_CONDITIONS]
        return any(self.groups.closeness(values).beyond_chance(0.1, 0.001 / len(varied)) for values in varied)

    @cached_property
    def crossed_arms(self) -> list[str]:
        """The columns of trial arms in which most ids have several, as in a crossover.

        A small trial has too few people for their rows to be alike beyond chance, so the layout must tell.
        """
        arms = (name for name in self.data.table if name != self.name and _ARM.search(split_words(name)))
        columns = {name: pd.Series(self.data.table[name].values[self.groups.rows]) for name in arms}
        people = min(len(self.groups.sizes), MAX_GROUPS // 2)
        return [
            name
            for name, values in columns.items()
            if values.nunique() < people and (values.groupby(self.groups.group).nunique() > 1).sum() > people / 2
        ]

    @cached_property
    def unique_within_site(self) -> bool:
        """Whether the ids are unique within each site or household, as when numbering restarts in each."""
        columns = self._others("group", "id")
        places = (self.groups.distinctness(columns[name]) for name in columns if name not in self.crossed_arms)
        return any(place.differing == 0 and place.chance > 0 for place in places)

    @cached_property
    def counter(self) -> str | None:
        return self._first_without_ties(self._others("other", "row", at_most=MAX_COLUMNS_COMPARED))

    def _first_without_ties(self, columns: dict[str, FloatArray]) -> str | None:
        apart = (name for name, values in columns.items() if self.groups.distinctness(values).beyond_chance(SAME))
        return next(apart, None)

    def _others(self, *meanings: ColumnMeaning, at_most: int = MAX_COLUMNS_OF_A_KIND) -> dict[str, FloatArray]:
        columns = self.data.columns(*meanings, at_most=at_most)
        return {name: values for name, values in columns.items() if name != self.name}


def repeating_ids(data: TableMeanings) -> list[Repetition]:
    """The repeating ids, those named as ids first. One that is constant within an earlier id is left out."""
    found: list[tuple[Repetition, RowGroups]] = []
    # Any code can seem to start again within a person's id, so ids that stand alone come first.
    for name, within, groups in sorted(_candidates(data), key=lambda each: each[1] is not None):
        values = data.table[within or name].values
        if any(each.column == name or _is_fixed(values, earlier) for each, earlier in found):
            continue
        if repetition := _as_repetition(IdEvidence(data, name, groups), within):
            found.append((repetition, groups))
    return [repetition for repetition, _ in found]


def _is_fixed(values: FloatArray, groups: RowGroups) -> bool:
    return groups.agreement(values).kappa >= SAME or groups.recorded_once(values)


def _candidates(data: TableMeanings) -> Iterator[tuple[str, str | None, RowGroups]]:
    """Each column that could be an id, with the site or household in which a named one starts again."""
    table, sample = data.table, data.random_rows
    first = [next(iter(table))] if data.columns("instance") else []
    named = data.columns("person", "id", at_most=MAX_COLUMNS_COMPARED)
    min_people = dict.fromkeys([*first, *named], MIN_PEOPLE)
    for name, column in table.items():
        if data.meanings[name] in ("other", "group", "case") and np.isnan(column.values[sample]).mean() < 0.5:
            min_people.setdefault(name, max(MIN_PEOPLE_UNNAMED, row_count(table) // MAX_ROWS_EACH_UNNAMED))
    for name, people in min_people.items():
        if _could_be_id(table[name], sample, 2 if name in named else people):
            place = numbering_place(data, name) if name in named else None
            groups = RowGroups.of(ids_within(table, name, place), sample)
            if len(groups.sizes) >= (MIN_PEOPLE_UNNAMED if place else people) and len(groups.rows):
                yield name, place, groups


def numbering_place(data: TableMeanings, name: str) -> str | None:
    """The site or household in which an id starts again. Someone who only moves keeps their sex and age."""
    values = data.table[name].values
    alone = IdEvidence(data, name, RowGroups.of(values, data.random_rows))
    for place, places in data.columns("group", "id").items() if len(alone.groups.rows) else ():
        pairs = ids_within(data.table, name, place)
        if len(pd.unique(places)) >= len(pd.unique(pairs)):
            continue
        once = np.where(pd.Series(pairs).duplicated(), np.nan, values)
        across, within = (IdEvidence(data, name, RowGroups.of(each, data.random_rows)) for each in (once, pairs))
        if len(across.groups.rows) < 2 * MIN_PEOPLE or (len(within.groups.rows) and within.different_people):
            continue
        if across.different_people:
            return place
        if place in alone.crossed_arms:
            continue
        # A member's number, such as a birth order, goes with sex and age, so its rows need not differ as strangers do.
        # A number among many goes with nothing, so rows that are alike are one person's, as in a crossover's arms.
        if len(pd.unique(values)) > len(pd.unique(places)) and (across.traits or across.shares_a_measurement):
            continue
        if not len(within.groups.rows) and _counts_from_start(values, places) and not across.same("sex", "birth"):
            return place
        if len(within.groups.rows) and within.visit_column and not (alone.visit_column or across.traits):
            return place
    return None


def _counts_from_start(values: FloatArray, places: FloatArray) -> bool:
    """Whether each place numbers its rows 1, 2, 3 and so on."""
    ranks = pd.Series(values).groupby(places).rank().to_numpy()
    return bool(np.mean(values - np.fmin.reduce(values) + 1 == ranks) >= 0.9)


def ids_within(table: Table, name: str, place: str | None) -> FloatArray:
    """One number for each id in each place. A blank id stays blank."""
    values = table[name].values
    return codes_of(table[place].values, values) + 0 * values if place else values


def person_ids(table: Table, name: str) -> FloatArray:
    """A number for each person whom this column names."""
    return ids_within(table, name, numbering_place(TableMeanings(table), name))


def _could_be_id(column: Column, sample: IntArray, min_people: int) -> bool:
    values = column.values[sample]
    values = values[~np.isnan(values)]
    if column.type == "date" or (values != np.rint(values)).any():
        return False
    return len(pd.unique(values)) >= min(min_people, RANDOM_ROWS / 4) / 2


def _as_repetition(evidence: IdEvidence, within: str | None) -> Repetition | None:
    data, name, groups = evidence.data, evidence.name, evidence.groups
    meaning, instances = data.meanings[name], data.columns("instance")
    # A "subject" or "client" that holds words may be a school subject or a firm.
    levels = data.table[name].levels[:100]
    if meaning == "person" and levels and not any(letter.isdigit() for level in levels for letter in level):
        meaning = "id"
    if meaning != "person" and data.has_unique_person_id:
        meaning = "group"
    could_be_cluster = False
    if instances and name == next(iter(data.table)) and not within:
        reason = f"it is a REDCap export with a row for each {listed(instances)}"
    elif (
        evidence.different_people
        or (meaning != "person" and evidence.matched_sets)
        or (within and not (evidence.visit_column or evidence.same_sex_and_age))
    ):
        return None
    elif _is_person(evidence, meaning):
        reason = _reason(evidence, meaning)
    elif _may_be_person(evidence, meaning):
        reason, could_be_cluster = _reason(evidence, meaning), True
    else:
        return None
    where = f' within "{within}"' if within else ""
    return Repetition(
        column=name,
        people=len(groups.sizes) + groups.blank,
        rows=row_count(data.table),
        reason=f'"{name}" repeats{where}, and {reason}',
        within=within,
        could_be_cluster=could_be_cluster,
    )


def _is_person(evidence: IdEvidence, meaning: ColumnMeaning) -> bool:
    if meaning == "person":
        return bool(evidence.traits or evidence.visit_column or not evidence.unique_within_site or evidence.similar)
    if meaning == "id":
        same = evidence.same("sex", "birth", "age", level=0.02)
        return bool(evidence.visit_column or same or evidence.is_crossed or (evidence.is_followed and evidence.similar))
    if meaning == "group":
        return bool(evidence.same_sex_and_age and evidence.visit_column)
    if evidence.visit_column:
        return bool(evidence.traits or evidence.groups.are_runs or evidence.similar)
    return evidence.same_sex_and_age and (evidence.is_followed or not _follows_from_traits(evidence))


def _may_be_person(evidence: IdEvidence, meaning: ColumnMeaning) -> bool:
    if meaning == "id":
        return bool(evidence.traits or evidence.crossed_arms or (not evidence.unique_within_site and evidence.similar))
    groups, table = evidence.groups, evidence.data.table
    if meaning == "group" or np.mean(groups.sizes > 1) < 0.2:
        return False
    # Every unnamed column is tried, so chance matches are likely. Require that it also looks like an id.
    laid_out = groups.are_runs or np.ptp(groups.sizes) == 0 or evidence.name == next(iter(table))
    numbered = recognize(evidence.name, table[evidence.name]).kind in ("person_id", "record_number")
    if not (laid_out or numbered):
        return False
    fixed = evidence.same("other", "sex", "trait", at_most=MAX_COLUMNS_COMPARED)
    if laid_out and evidence.counter and len(fixed) >= 2:
        return True
    # With no visit to go by, the rows must share a sex or an age and a further trait, or else most of their answers.
    shared = len(evidence.traits) >= 2 and evidence.same("sex", "birth", "age")
    by_traits = shared and not _follows_from_traits(evidence)
    return numbered and bool(by_traits or len(fixed) >= max(3, len(table) / 2))


def _follows_from_traits(evidence: IdEvidence) -> bool:
    """Whether the column is a function of the traits, as a weight by age and sex is, and so is no id."""
    table = evidence.data.table
    cells = codes_of(*(table[name].values for name in evidence.traits))
    return pairs_sharing(codes_of(cells, table[evidence.name].values)) >= SAME * pairs_sharing(cells)


def _reason(evidence: IdEvidence, meaning: ColumnMeaning) -> str:
    visit = evidence.visit_column or (None if meaning in ("person", "id") or evidence.traits else evidence.counter)
    visit = visit or next(iter(evidence.crossed_arms), None)
    facts = [f"agree on {listed(evidence.traits, at_most=4)}"] if evidence.traits else []
    facts += [f'differ in "{visit}"'] if visit else []
    if facts:
        return f"rows that share it {' but '.join(facts)}"
    return "it is named as a person’s id" if meaning == "person" else "rows that share it have like answers"
