"""From classified tables to one table of people with child tables: what belongs to the person goes to the person."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, InputError, IntArray, group_numbers
from sdcportal.engine.plan.codebook import Codebook, Variable
from sdcportal.engine.plan.conditions import quote_name
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.children import ChildTable, Follows, RowLayout, first_of_each
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.joins import unconditional, with_children
from sdcportal.engine.records.links import RowOrder, in_table
from sdcportal.engine.records.person_index import FLAT, PersonIndex
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.repeated_columns import with_repeats_following
from sdcportal.engine.records.steadiness import AlongRows, Clock

MIN_AGREEMENT = 0.9
"""How well a column of another table must agree with a variable of the person, to be a copy of it."""
MAX_KINDS = 5000


@dataclass(frozen=True)
class Meanings:
    """What the names of a table's columns say that they hold."""

    ages: Collection[str] = ()
    births: Collection[str] = ()
    traits: Collection[str] = ()
    """What cannot change, such as sex and birth."""


def child_table(records: Records, order: RowOrder) -> ChildTable:
    """The table's rows in order, before anything is known about its columns."""
    rows = replace(records.take(order.rows), people=PersonIndex(order.person))
    return ChildTable(rows, RowLayout(time=records.codebook.design.time), order.rows, order.times)


def first_rows(child: ChildTable) -> Records:
    """A long file's first row of each person. An instrument may differ from visit to visit, so it is left out."""
    people = replace(child.records.take(child.ranks == 0), people=FLAT)
    codebook = people.codebook
    variables = {name: each.model_copy(update={"not_on": ()}) for name, each in codebook.variables.items()}
    design = codebook.design.model_copy(update={"instrument": None})
    return replace(people, codebook=Codebook(variables=variables, rules=codebook.rules, design=design))


def split(people: Records, table: str, child: ChildTable, meanings: Meanings, of_people: Meanings) -> Records:
    """The people with this child table, and with the variables that its rows copy, count on from or go on from.

    For a long file, `people` are its `first_rows`.
    """
    child = child if table == MAIN else with_repeats_following(people, child)
    splitter = _Splitter(people, table, child, meanings, of_people, {*child.layout.follows}, dict(child.layout.follows))
    codebook, time = child.records.codebook, child.layout.time
    plain = [name for name in codebook.variables if not codebook[name].derived]
    changing = [name for name in plain if name == time or not splitter.lift_if_steady(name)]
    changing = [name for name in changing if not splitter.lift_if_clock(name)]
    if any(np.mean(child.records[name] == child.times) >= MIN_AGREEMENT for name in splitter.offsets):
        # The rows were ordered by an age. Models that are given the times must not read the true one there.
        child = replace(child, times=child.times - child.times[np.searchsorted(child.person, child.person)])
    kind = _kind_column(child, [name for name in changing if name != time])
    fixed = {time, kind, codebook.design.instrument, *(name for name in changing if codebook[name].time)}
    fixed.update(codebook.ancestors(time) if time and time in codebook else ())
    fixed.update(name for name in changing if kind and _goes_with_kind(child.records, name, kind))
    for name in codebook.in_dependency_order:
        sources = codebook.ancestors(name).intersection(plain)
        if name in changing or sources - splitter.steady:
            is_fixed = name in fixed or bool(codebook[name].time) or (bool(sources) and sources <= fixed)
            splitter.lift_first(name, drawable=not is_fixed and (table == MAIN or not sources))
    ancestors = {name: tuple(sorted(codebook.ancestors(name))) for name in codebook.variables if name not in plain}
    layout = RowLayout(time=time, kind=kind, follows=splitter.follows, firsts=splitter.firsts, ancestors=ancestors)
    return with_children(splitter.people, {table: replace(child, layout=layout, offsets=splitter.offsets)})


def _goes_with_kind(rows: Records, name: str, kind: str) -> bool:
    """A test's name and unit say what its code says. Drawn on their own, they would contradict it."""
    variable = rows.variable(name)
    if not variable.categorical or variable.role == "quasi":
        return False
    return bool(pd.Series(rows[name]).groupby(rows[kind]).nunique().max() == 1)


def repeated_visits(child: ChildTable) -> IntArray:
    """The upload's rows that have the person, time and kind of an earlier row."""
    if child.layout.time is None:
        return child.rows[:0]
    kinds = [child.records[child.layout.kind]] if child.layout.kind else []
    visits = group_numbers([child.person, child.times, *kinds], len(child.rows), sort=False)
    # A row without a time has borrowed that of the row before.
    timed = ~np.isnan(child.records[child.layout.time]) if child.layout.time in child.records.columns else True
    return child.rows[pd.Series(visits).duplicated().to_numpy() & timed]


def _repeats(columns: list[np.ndarray]) -> int:
    return len(columns[0]) - int(group_numbers(columns, len(columns[0]), sort=False).max(initial=-1)) - 1


def _kind_column(child: ChildTable, changing: list[str]) -> str | None:
    """The category that tells apart a person's rows of one time, or that is all a row has to say."""
    codebook = child.records.codebook
    answers = [name for name in changing if name in codebook.answers]
    categories = [
        name
        for name in answers
        if codebook[name].type == "category" and codebook[name].role != "quasi"
        if 2 <= len(codebook[name].levels) <= MAX_KINDS
    ]
    if not categories:
        return None
    # An event always says what it is. An answer with blanks is one to impute.
    if len(answers) == 1 and not child.records.missing(answers[0]).any():
        return answers[0]
    ties = _repeats([child.person, child.times])
    if ties < 0.05 * len(child.times):
        return None
    left = {name: _repeats([child.person, child.times, child.records[name]]) for name in categories}
    best = min(left, key=left.__getitem__)
    return best if 2 * left[best] < ties else None


@dataclass
class _Splitter:
    people: Records
    table: str
    child: ChildTable
    meanings: Meanings
    of_people: Meanings
    steady: set[str] = field(default_factory=set)
    follows: dict[str, Follows] = field(default_factory=dict)
    firsts: dict[str, str] = field(default_factory=dict)
    offsets: dict[str, FloatArray] = field(default_factory=dict)

    def lift_if_steady(self, name: str) -> bool:
        variable, along, design = self.child.records.variable(name), self._along(name), self.people.codebook.design
        if self.table != MAIN and name in design.frame:
            raise InputError(
                f'{in_table(self.table)}, "{name}" has the name of a column of the survey design. '
                "Withhold it there, or rename it in the file."
            )
        if name in self.follows:
            return True
        if self.table == MAIN and name in design.mentions():
            if along.varies:
                raise InputError(
                    f'"{name}" is part of the survey design, but differs between the rows of one person. '
                    "Give each person one value of it."
                )
        elif variable.role == "quasi" or not variable.released:
            if not along.is_steady_key(name in self.meanings.traits):
                return False
        elif (
            (self.table != MAIN and name not in self.people.codebook)
            or name == self.child.records.codebook.design.instrument
            or not along.is_steady_answer()
            or self._has_stray_skips(name)
        ):
            return False
        values = along.commonest()
        self.steady.add(name)
        if self.table == MAIN:
            self._set(name, values)
            self.follows |= {name: Follows(source=name)} if variable.released else {}
        elif variable.released and not (self._copy_of_codes(name, values) or self._count_on(name, values, 0.0)):
            self.follows[name] = Follows(source=self._lift(name, values, "anchor"))
        return True

    def lift_if_clock(self, name: str) -> bool:
        variable, is_age = self.child.records.variable(name), name in self.meanings.ages
        if not variable.released or variable.type not in ("integer", "number"):
            return False
        if name == self.child.layout.time and (not is_age or self._is_schedule(name)):
            return False
        if variable.role != "quasi" and (variable.time or not self._along(name).counts_time(self.child.times)):
            return False
        clock = self._along(name).clock(self.child.times, variable.decimals, is_age)
        if clock is None:
            return False
        if not self._count_on(name, clock.at_first_row, clock.offsets):
            self.follows[name] = Follows(source=self._lift(name, clock.at_first_row, "anchor"))
            self.offsets[name] = clock.offsets
        elif self.table == MAIN:
            self._derive_from_source(name, clock)
        self._keep_in_range(name)
        return True

    def lift_first(self, name: str, drawable: bool) -> None:
        variable = self.child.records.variable(name)
        if self.table != MAIN and (
            name not in self.child.records.codebook.answers or not (drawable or variable.role == "quasi")
        ):
            return
        own = self._lift(name, self._first(self.child.records[name]), "first" if drawable else "summary")
        self.firsts[name] = own

    def _is_schedule(self, name: str) -> bool:
        """The few ages at which everyone is seen. A drawn start would move a person off them."""
        rows = self.child.records
        return self.table == MAIN and len(rows.codebook.quasi) > 1 and is_coded(rows[name], rows.variable(name))

    def _along(self, name: str) -> AlongRows:
        return AlongRows(self.child.records[name], self.child.person, len(self.people))

    def _first(self, values: FloatArray) -> FloatArray:
        return first_of_each(values, self.child.person, len(self.people))

    def _has_stray_skips(self, name: str) -> bool:
        return AlongRows(1.0 * self.child.records.skipped(name), self.child.person, len(self.people)).varies

    def _set(self, name: str, values: FloatArray) -> None:
        skips = dict(self.people.coded_skips)
        if name in skips:
            skips[name] = skips[name] & np.isnan(values)
        self.people = replace(self.people, coded_skips=skips).with_columns({name: values})

    def _lift(self, name: str, values: FloatArray, of_rows: str) -> str:
        """Adds the column to the people, and gives its name there."""
        own, variable = qualified(self.table, name), self.child.records.variable(name)
        if self.table == MAIN:
            variable = self.people.variable(name).model_copy(update={"of_rows": of_rows})
        elif own in self.people.codebook:
            raise InputError(
                f'The main table has a column "{own}", as "{name}" of "{self.table}" is called. Rename one.'
            )
        else:
            condition = variable.asked_when if all(map(self._is_the_persons, variable.gates)) else None
            variable = unconditional(variable, name=own, of_rows=of_rows, follow_up=None, asked_when=condition)
            # A person without rows was not asked.
            skips = self._first(1.0 * self.child.records.skipped(name)) != 0
            self.people = replace(self.people, coded_skips={**self.people.coded_skips, own: skips})
        self.people = self.people.with_variable(variable, values)
        self._set(own, values)
        return own

    def _is_the_persons(self, name: str) -> bool:
        """Whether the column is the person's variable of that name, in the same coding."""
        if name not in self.follows or self.follows[name].source != name or self.offsets.get(name, np.zeros(0)).any():
            return False
        same_levels = self.people.variable(name).levels == self.child.records.variable(name).levels
        return same_levels and all(code == own for code, own in self.follows[name].recode)

    def _sources(self, name: str) -> list[Variable]:
        """The person's variables that a column may be worked out from. One of the same name comes first."""
        codebook = self.people.codebook
        own = (codebook[each] for each in codebook.answers if not codebook[each].derived)
        if self.table == MAIN:
            own = (each for each in own if each.name in self.follows)
        found = (
            each for each in own if each.of_rows in (None, "anchor") and (each.role == "quasi" or each.name == name)
        )
        return sorted(found, key=lambda each: each.name != name)

    def _copy_of_codes(self, name: str, values: FloatArray) -> bool:
        """Whether the column repeats one of the person's answers, perhaps in other words or broader groups."""
        for source in self._sources(name) if is_coded(values, self.child.records.variable(name)) else ():
            pairs = pd.DataFrame({"source": self.people[source.name], "own": values}).dropna()
            counts = pairs.value_counts().reset_index()
            best = counts.drop_duplicates("source").sort_values("source")
            if best.empty or (source.name != name and len(best) > len(pairs) / 10):
                continue
            by_guessing = pairs["own"].value_counts().iloc[0]
            needed = MIN_AGREEMENT * (len(pairs) - by_guessing) + by_guessing if source.name != name else 0
            if best["count"].sum() > max(needed, MIN_AGREEMENT * len(pairs)):
                back = counts.drop_duplicates("own").set_index("own")["source"]
                self._fill(source.name, back.reindex(values).to_numpy())
                recode = tuple(zip(best["source"].tolist(), best["own"].tolist(), strict=True))
                self.follows[name] = Follows(source=source.name, recode=recode)
                return True
        return False

    def _count_on(self, name: str, values: FloatArray, offsets: FloatArray | float) -> bool:
        """Whether the column is one of the person's numbers plus an offset, as an age at a visit is."""
        variable = self.child.records.variable(name)
        for source in (each for each in self._sources(name) if not (each.categorical or variable.categorical)):
            known = self.people[source.name]
            both = ~np.isnan(values + known)
            if both.sum() < 3 or not (spread := values[both].std()):
                continue
            sign = -1 if np.cov(values[both], known[both])[0, 1] < 0 else 1
            gaps = values - sign * known
            usual = np.median(gaps[both])
            ages = {*self.meanings.ages, *self.meanings.births}, {*self.of_people.ages, *self.of_people.births}
            # Ages differ by the time to the first visit, which is kept. Anything else must be a plain copy.
            if name in ages[0] and source.name in ages[1] and gaps[both].std() < 0.6 * spread:
                gaps = np.where(both, gaps, usual)
            elif np.mean(np.isclose(gaps[both], usual)) >= MIN_AGREEMENT and not is_coded(known, source):
                gaps = np.full(len(gaps), usual)
            else:
                continue
            self._fill(
                source.name, np.round(sign * (values - gaps), 10 if source.decimals is None else source.decimals)
            )
            self.follows[name] = Follows(source=source.name, sign=sign)
            self.offsets[name] = gaps[self.child.person] + offsets
            return True
        return False

    def _fill(self, source: str, implied: FloatArray) -> None:
        self._set(source, np.where(np.isnan(self.people[source]), implied, self.people[source]))

    def _withheld(self, name: str, what: str, values: FloatArray) -> str:
        own = qualified(self.table, f"{name} ({what})")
        variable = Variable(name=own, type="number", released=False, of_rows="summary")
        self.people = self.people.with_variable(variable, values)
        return quote_name(own)

    def _signed_source(self, name: str) -> str:
        return f"{'+' if self.follows[name].sign > 0 else '-'} {quote_name(self.follows[name].source)}"

    def _derive_from_source(self, name: str, clock: Clock) -> None:
        """In a long file the person has the column too, and must not draw it apart from its source."""
        formula = f"{self._withheld(name, 'offset', self._first(self.offsets[name]))} {self._signed_source(name)}"
        variable = self.people.variable(name).model_copy(update={"derived": formula, "of_rows": "anchor"})
        self.people = self.people.with_variable(variable, clock.at_first_row)

    def _keep_in_range(self, name: str) -> None:
        """A drawn age at entry must not carry the last visit beyond the oldest age in the study."""
        longest = pd.Series(self.offsets[name]).groupby(self.child.person).max().reindex(range(len(self.people)))
        highest = np.nanmax(self.follows[name].sign * self.people[self.follows[name].source] + longest.to_numpy())
        room = self._withheld(name, "last offset less the limit", longest.to_numpy() - highest - 1e-6)
        codebook = self.people.codebook
        rules = (*codebook.rules, f"{room} {self._signed_source(name)} <= 0")
        self.people = replace(
            self.people, codebook=Codebook(variables=codebook.variables, rules=rules, design=codebook.design)
        )
