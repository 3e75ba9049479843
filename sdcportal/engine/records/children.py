"""The child tables that hang from a table of people: visits, tests and events. A flat file has none."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, Frozen, IntArray
from sdcportal.engine.records.person_index import PersonIndex

if TYPE_CHECKING:
    from sdcportal.engine.records.records import Records


class Follows(Frozen):
    """A column that is worked out from a variable of the person: a copy of it, or an age that follows the clock."""

    source: str
    sign: int = 1
    """A row's value is its offset, if it has one, plus the source times this. An age falls as a year of birth rises."""
    recode: tuple[tuple[float, float], ...] = ()
    """Each value of the source with the column's own, where the two tables code it differently."""
    is_repeat: bool = False
    """It has the very answers of the source, and so takes the source's protection."""


class RowLayout(Frozen):
    time: str | None = None
    kind: str | None = None
    """The column that says which test or event a row is about."""
    follows: dict[str, Follows] = {}
    firsts: dict[str, str] = {}
    """For each column that changes along a person's rows, the person's variable that holds its first value."""
    ancestors: dict[str, tuple[str, ...]] = {}
    """What each derived column is computed from. A protection takes away its formula, but it still follows them."""


@dataclass(frozen=True)
class ChildTable:
    records: "Records"
    """Sorted by person and then by time. `people.ids` has each row's place in the table of people."""
    layout: RowLayout
    rows: IntArray
    """Each row's place in the upload, from 0. This is secret."""
    times: FloatArray
    """Never blank. Without a time column, a row's number within its person."""
    offsets: Mapping[str, FloatArray] = field(default_factory=dict)
    """What the clock adds to the person's value, for each column that follows it."""
    identifiers: "Records | None" = None
    """The withheld ones, for the scan only."""

    @property
    def person(self) -> IntArray:
        assert self.records.people.ids is not None
        return self.records.people.ids

    @property
    def ranks(self) -> IntArray:
        """Each row's number within its person, from 0."""
        return np.arange(len(self.person)) - np.searchsorted(self.person, self.person)

    def with_columns(self, columns: Mapping[str, FloatArray]) -> "ChildTable":
        return replace(self, records=self.records.with_columns(columns))

    def rows_of(self, people: IntArray) -> tuple[IntArray, PersonIndex]:
        """These people's rows, one person after another, and the place of each row's person among them."""
        starts = np.searchsorted(self.person, people)
        counts = np.searchsorted(self.person, people, side="right") - starts
        positions = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        return positions, PersonIndex(np.repeat(np.arange(len(people)), counts))

    def map_arrays(self, function: Callable[[np.ndarray], np.ndarray], people: PersonIndex) -> "ChildTable":
        offsets = {name: function(values) for name, values in self.offsets.items()}
        identifiers = None if self.identifiers is None else self.identifiers.map_arrays(function, people)
        records = self.records.map_arrays(function, people)
        return ChildTable(records, self.layout, function(self.rows), function(self.times), offsets, identifiers)


class Children(Mapping[str, ChildTable]):
    """Inner loops often take some of the people and never look at their rows, so those are copied only when read."""

    def __init__(self, tables: Mapping[str, ChildTable], people: IntArray | None = None) -> None:
        self._tables, self._people = dict(tables), people
        self._copied: dict[str, ChildTable] = {}

    def __getitem__(self, name: str) -> ChildTable:
        if self._people is None:
            return self._tables[name]
        if name not in self._copied:
            positions, index = self._tables[name].rows_of(self._people)
            self._copied[name] = self._tables[name].map_arrays(lambda array: array[positions], index)
        return self._copied[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def of(self, people: IntArray | BoolArray) -> "Children":
        if not self._tables:
            return self
        chosen = np.flatnonzero(people) if np.asarray(people).dtype == bool else np.asarray(people, dtype=np.int64)
        return Children(self._tables, chosen if self._people is None else self._people[chosen])


NO_CHILDREN = Children({})


def first_of_each(values: FloatArray, person: IntArray, people: int, last: bool = False) -> FloatArray:
    """Each person's value in their first or last row, and NaN for one without rows. `person` is sorted."""
    ends = np.flatnonzero(np.diff(person, append=-1) if last else np.diff(person, prepend=-1))
    result = np.full(people, np.nan)
    result[person[ends]] = values[ends]
    return result
