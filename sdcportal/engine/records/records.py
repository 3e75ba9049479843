"""Classified records, which every stage takes and returns, and the views of them that draws and measurements use."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, group_numbers, group_rows
from sdcportal.engine.plan.codebook import Codebook, Variable
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.records.children import NO_CHILDREN, Children
from sdcportal.engine.records.evaluation import Values, evaluate, truth
from sdcportal.engine.records.person_index import FLAT, PersonIndex


@dataclass(frozen=True)
class Records:
    """Arrays are shared between versions of a table, so never write to one that you did not make."""

    codebook: Codebook
    columns: Mapping[str, FloatArray]
    """Numbers as they are, dates as days since 1970, categories as indexes into the levels. NaN is no value."""
    coded_skips: Mapping[str, BoolArray] = field(default_factory=dict)
    """The cells that the file itself marks as not asked."""
    missing_kind_at: Mapping[str, IntArray] = field(default_factory=dict)
    """For each row of the uploaded file, an index into the variable's `missing_kinds`, or -1."""
    people: PersonIndex = FLAT
    children: Children = field(default_factory=lambda: NO_CHILDREN)
    """In a table of people: the tables of their visits, tests and events."""
    _skipped: dict[str, BoolArray] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> FloatArray:
        return self.columns[name]

    def variable(self, name: str) -> Variable:
        return self.codebook[name]

    def with_columns(self, columns: Mapping[str, FloatArray]) -> "Records":
        return replace(self, columns={**self.columns, **columns})

    def with_variable(self, variable: Variable, values: FloatArray) -> "Records":
        return replace(self, codebook=self.codebook.with_variables(variable)).with_columns({variable.name: values})

    def take(self, rows: IntArray | BoolArray) -> "Records":
        taken = self.map_arrays(lambda array: array[rows], self.people[rows])
        return replace(taken, children=self.children.of(rows)) if self.children else taken

    def map_arrays(self, function: Callable[[np.ndarray], np.ndarray], people: PersonIndex) -> "Records":
        """Without the child tables."""
        return Records(
            self.codebook,
            {name: function(values) for name, values in self.columns.items()},
            {name: function(skips) for name, skips in self.coded_skips.items()},
            {name: function(kinds) for name, kinds in self.missing_kind_at.items()},
            people,
        )

    def evaluate(self, expression: str) -> Values:
        return evaluate(parse(expression), self)

    def truth(self, condition: str) -> FloatArray:
        """1 where the condition holds, 0 where it does not, and NaN where a missing answer leaves it open."""
        return truth(parse(condition), self)

    def where(self, condition: str | None) -> BoolArray:
        """The rows that are known to meet the condition."""
        return self.truth(condition) == 1 if condition else np.ones(len(self), dtype=bool)

    def not_asked(self, name: str) -> BoolArray:
        """The rows that should have no answer: coded as a skip, or with `asked_when` false."""
        condition = self.codebook[name].asked_when
        rows = self.truth(condition) == 0 if condition else np.zeros(len(self), dtype=bool)
        return rows | self.coded_skips[name] if name in self.coded_skips else rows

    def skipped(self, name: str) -> BoolArray:
        variable = self.codebook[name]
        if not (variable.asked_when or variable.sources or name in self.coded_skips):
            # Not remembered, since on a long file these empty masks add up.
            return np.zeros(len(self), dtype=bool)
        if name not in self._skipped:
            rows = self.not_asked(name)
            for source in variable.sources:
                rows = rows | self.skipped(source)
            self._skipped[name] = rows & np.isnan(self[name])
        return self._skipped[name]

    def missing(self, name: str) -> BoolArray:
        """The rows with no value that are not skips. This includes those whose instrument lacks the question."""
        return np.isnan(self[name]) & ~self.skipped(name)

    def off_instrument(self, name: str) -> BoolArray:
        """The rows whose questionnaire did not hold this question."""
        instrument, forms = self.codebook.design.instrument, self.codebook[name].not_on
        if not instrument or not forms:
            return np.zeros(len(self), dtype=bool)
        levels = self.codebook[instrument].levels
        return np.isin(self[instrument], [index for index, level in enumerate(levels) if level in forms])

    def breaks_rule(self, rule: str) -> BoolArray:
        """A rule binds only the rows where all of its variables have values."""
        rows = self.truth(rule) == 0
        for name in parse(rule).names:
            rows &= ~np.isnan(self[name])
        return rows

    def groups(self, names: tuple[str, ...]) -> Iterator[IntArray]:
        """The rows of each combination of values. No value counts as a value."""
        return iter(group_rows(group_numbers([self[name] for name in names], len(self))))


@dataclass(frozen=True)
class DraftRows:
    """Columns are copied only when asked for, so a draft of a wide table is cheap."""

    records: Records
    rows: IntArray
    """A row may be listed more than once."""
    drawn: Mapping[str, FloatArray] = field(default_factory=dict)
    """The columns that replace the table's, with a value for each of `rows`. NaN is no value, or none yet."""
    unchanging: Records | None = None
    """The table without the values that are about to be drawn again. Learnt constraints look only at this."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> FloatArray:
        return self.drawn[name] if name in self.drawn else self.records[name][self.rows]

    def take(self, positions: IntArray | BoolArray) -> "DraftRows":
        drawn = {name: new[positions] for name, new in self.drawn.items()}
        return replace(self, rows=self.rows[positions], drawn=drawn)

    def with_drawn(self, columns: Mapping[str, FloatArray]) -> "DraftRows":
        return replace(self, drawn={**self.drawn, **columns})

    def only(self, names: tuple[str, ...]) -> Records:
        """These columns as records. A condition also needs the gates and sources of the variables that it names."""
        skips = self.records.coded_skips
        columns = {name: self[name] for name in names}
        coded = {name: skips[name][self.rows] for name in names if name in skips}
        return Records(self.records.codebook, columns, coded, people=self.records.people[self.rows])


def with_inputs(codebook: Codebook, names: Iterable[str]) -> tuple[str, ...]:
    """These variables with their gates and sources, and theirs in turn."""
    found = list(dict.fromkeys(names))
    for name in found:
        found += [other for other in dict.fromkeys(codebook[name].gates + codebook[name].sources) if other not in found]
    return tuple(found)


@dataclass(frozen=True)
class EarlierFile:
    """A file that has already been published about the same people."""

    records: Records
    rows: IntArray
    """For each row of the candidate, that person's row in this file, or -1."""
    synthesized: tuple[str, ...]
    traced_in_upload: float | None = None

    @property
    def traced(self) -> float:
        """The share of people who were found again, of the smaller of the two."""
        return self.traced_in_upload or float(np.sum(self.rows >= 0) / min(len(self.rows), len(self.records)))


@dataclass(frozen=True)
class Comparison:
    """Row i is the same person in every table, and all hold the released variables only."""

    original: Records
    """As uploaded: with its missing cells, and before any coarsening."""
    observed: Sequence[Records]
    """Each completed table, coarsened as the files are, but unsynthesised and with the true design."""
    files: Sequence[Records]
    """Exactly what is shipped. The copies of each completed table follow one another."""
    synthesized: tuple[str, ...]
    """The variables whose values were replaced, and those derived from them."""
    earlier: Sequence[EarlierFile] = ()
    with_rows: "Comparison | None" = None
    """The one that this was made from, if each person's rows have given way to summaries."""

    @property
    def copies(self) -> int:
        return len(self.files) // len(self.observed)

    @property
    def blurred(self) -> tuple[str, ...]:
        """The times that `observed` has as they were, and the files blurred."""
        variables = self.files[0].codebook.variables.items()
        return tuple(name for name, each in variables if each.time and each.time.blur and name not in self.synthesized)

    def pairs(self) -> list[tuple[Records, Records]]:
        """Each file with the completed table that it was drawn from."""
        return [(self.observed[index // self.copies], file) for index, file in enumerate(self.files)]


def content_order(records: Records) -> IntArray:
    """The rows in an order that is as good as random, and the same however the file was sorted."""
    hashes = np.zeros(len(records), dtype=np.uint64)
    for name in sorted(records.columns):
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(np.nan_to_num(records[name], nan=np.inf)))
    return np.argsort(hashes, kind="stable")


def systematic_sample(positions: IntArray, at_most: int) -> IntArray:
    """A systematic sample that starts with the first."""
    return positions if len(positions) <= at_most else positions[np.arange(at_most) * len(positions) // at_most]
