"""The codebook as the stages see it: the plan's entry for each variable, completed from the data.

The constraints that a run learns hold true values, and must never be published.
"""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from pydantic import Field

from sdcportal.engine.core import Frozen, InputError, listed
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.dates import Timing
from sdcportal.engine.plan.design import Design
from sdcportal.engine.plan.variables import Bound, Role, VariableType


class StructuralZeros(Frozen):
    """The values of `second` that never go with each class of `first`."""

    first: str
    second: str
    edges: tuple[float, ...]
    """The points between the classes of `first`. A value on an edge is in the lower class."""
    closed: tuple[tuple[int, float, float], ...]
    """A class, and two values of `second` between which it has no record."""
    between_answers: bool
    """Neither variable is continuous. A continuous one's range can be empty merely because it is in a tail."""


class Relation(Frozen):
    """`target` less a formula of the sources lies from `low` to `high`: it is the formula's result, within rounding."""

    target: str
    weights: dict[str, float]
    """Each source's coefficient in a sum, or its power in a product. Those that vary least come first."""
    factor: float | None = None
    """Set for a product. The constant of a sum is in `low` and `high`."""
    low: float
    high: float

    @property
    def names(self) -> tuple[str, ...]:
        return (self.target, *self.weights)


class Lookup(Frozen):
    """Each of these `answers` of `source`, which are in order, always goes with one of these `values` of `target`."""

    source: str
    target: str
    answers: tuple[float, ...]
    values: tuple[float, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return (self.target, self.source)


class LearntConstraints(Frozen):
    zeros: tuple[StructuralZeros, ...] = ()
    relations: tuple[Relation, ...] = ()
    lookups: tuple[Lookup, ...] = ()
    orders: tuple[tuple[str, str], ...] = ()
    """Pairs of which the first never exceeds the second."""
    ranges: dict[str, tuple[float, float]] = {}
    """The observed range of each derived number, and of each variable of a relation."""

    @property
    def turns(self) -> dict[str, int]:
        """The order in which to draw each relation's variables. The last is solved, and takes up the others' errors."""
        turns = {name: turn for each in self.relations for turn, name in enumerate(each.weights)}
        return turns | {each.target: len(turns) for each in self.relations}

    def partners(self) -> dict[str, set[str]]:
        """For each variable, those that share a constraint with it."""
        found: dict[str, set[str]] = {}
        pairs = ((zeros.first, zeros.second) for zeros in self.zeros)
        tied = (*(each.names for each in self.relations), *(each.names for each in self.lookups))
        for names in (*pairs, *self.orders, *tied):
            for name in names:
                found.setdefault(name, set()).update(names)
        return found


class Coarsening(Frozen):
    """What the protections did to a variable, so that conditions on it keep their meaning."""

    edges: tuple[float, ...] = ()
    bottom: float | None = None
    top: float | None = None
    years: bool = False
    whole: bool = False
    """The true values are whole numbers, so "above 19" is the same as "20 and over"."""
    sentence: str
    """For the readers of the codebook."""


class FollowUp(Frozen):
    """What makes a variable a time to an event."""

    status: str
    events: tuple[str, ...]
    """The answers of the status that are events. Several compete, and any other answer means censored."""


class Variable(Frozen):
    name: str
    type: VariableType
    role: Role | None = None
    """None for a design column without a role."""
    released: bool = True
    """A withheld variable is carried only because a condition needs it. It is never modelled or written."""
    label: str = ""
    section: str = ""
    levels: tuple[str, ...] = ()
    """The first is the reference. A level need not occur in the data."""
    value_labels: dict[str, str] = {}
    missing_kinds: dict[str, str] = {}
    """The codes that say why an answer is missing, each with its label if it has one."""
    decimals: int | None = None
    """How finely the numbers are recorded; draws are rounded to it. None is full precision."""
    min: float | None = None
    max: float | None = None
    asked_when: str | None = None
    not_on: tuple[str, ...] = ()
    derived: str | None = None
    derived_spelling: dict[str, str] = {}
    """The level that stands for each result of the formula, where the file has its own words for them."""
    derived_if_skipped: float | str | None = None
    """The number or answer that the file gives where a source was skipped, such as no pack-years for non-smokers."""
    skipped_with_source: bool = False
    """The file leaves it empty where a source was skipped, although the formula would give a value there."""
    coarsening: Coarsening | None = None
    bounds: tuple[Bound, ...] = ()
    """The numbers that stand for cells such as <5."""
    separator: str = ""
    """Set if each answer is a set of codes, such as 1,3."""
    companion_of: str | None = None
    """In a candidate: the variable whose bounds or codes this one spells out."""
    follow_up: FollowUp | None = None
    time: Timing | None = None
    """Set for a duration, and for a date that goes out as days from the index or shifted."""
    of_rows: Literal["anchor", "first", "summary"] | None = None
    """Set for a variable of the person that no file holds as such. Rows copy an anchor or count on from it, and go on
    from a first value. A summary is only ever computed from the rows."""
    summary_of: str | None = None
    """The child table's column that a summary is computed from."""
    hipaa_kind: str | None = None
    """For a withheld identifier: which of HIPAA's 18 kinds it seems to be."""

    @property
    def categorical(self) -> bool:
        return self.type in ("category", "ordinal", "text")

    @property
    def gates(self) -> tuple[str, ...]:
        """The variables that decide whether this one is asked."""
        return parse(self.asked_when).names if self.asked_when else ()

    @property
    def sources(self) -> tuple[str, ...]:
        """The variables that this one is derived from."""
        return parse(self.derived).names if self.derived else ()

    @property
    def treatments(self) -> list[str]:
        """What was done to it, for the readers of the codebook."""
        return [each.sentence for each in (self.time, self.coarsening) if each and each.sentence]

    def answer(self, index: int) -> str:
        """A level as a reader should see it."""
        return self.value_labels.get(self.levels[index], self.levels[index])


class Codebook(Frozen):
    variables: dict[str, Variable]
    rules: tuple[str, ...] = ()
    design: Design = Design()
    learnt: LearntConstraints = Field(LearntConstraints(), exclude=True)
    """Set once a run is prepared. It holds true values, so it is no part of the JSON that a manifest publishes."""

    def __getitem__(self, name: str) -> Variable:
        return self.variables[name]

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    @property
    def released(self) -> tuple[str, ...]:
        return tuple(name for name, variable in self.variables.items() if variable.released)

    @property
    def answers(self) -> tuple[str, ...]:
        """The released variables that models may use: neither free text, nor part of the sampling frame."""
        frame = {*self.design.frame, self.design.person}
        return tuple(name for name in self.released if self[name].type != "text" and name not in frame)

    @property
    def quasi(self) -> tuple[str, ...]:
        return tuple(name for name in self.released if self[name].role == "quasi")

    @property
    def follow_ups(self) -> dict[str, FollowUp]:
        """Each time to an event that models can use: it is released as a number, and so is its status."""
        found = {name: each.follow_up for name, each in self.variables.items() if each.follow_up}
        answers = set(self.answers) if found else set()
        return {
            name: each for name, each in found.items() if {name, each.status} <= answers and not self[name].categorical
        }

    @cached_property
    def in_dependency_order(self) -> tuple[str, ...]:
        """Every variable, after its gates and sources. The order does not depend on the file's column order."""
        needs = {name: sorted({*self[name].gates, *self[name].sources}) for name in sorted(self.variables)}
        try:
            return tuple(TopologicalSorter(needs).static_order())
        except CycleError as error:
            circle = listed(dict.fromkeys(error.args[1]))
            raise InputError(
                f"The skip rules or formulas of {circle} depend on each other in a loop. Remove one of them."
            ) from None

    def ancestors(self, name: str) -> set[str]:
        """The variables that this one is derived from, directly or through others."""
        found: set[str] = set()
        waiting = list(self[name].sources)
        while waiting:
            source = waiting.pop()
            if source not in found:
                found.add(source)
                waiting += self[source].sources
        return found

    def with_variables(self, *variables: Variable) -> "Codebook":
        changed = {variable.name: variable for variable in variables}
        return Codebook(variables=self.variables | changed, rules=self.rules, design=self.design, learnt=self.learnt)

    def with_learnt(self, learnt: LearntConstraints) -> "Codebook":
        return Codebook(variables=self.variables, rules=self.rules, design=self.design, learnt=learnt)
