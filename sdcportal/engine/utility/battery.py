"""The automatic battery: analyses that nobody declared, chosen from the dataset and never from the recipe."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, product

import numpy as np

from sdcportal.engine.arrays import BoolArray, IntArray
from sdcportal.engine.evidence.query import Query
from sdcportal.engine.fitting.association import cramers_v
from sdcportal.engine.records.comparison import Comparison
from sdcportal.engine.records.content_order import evenly
from sdcportal.engine.records.groupings import NO_GROUP, OTHER_ANSWERS, Grouping, grouping
from sdcportal.engine.records.records import Records
from sdcportal.engine.utility.associations import interaction_score, share_explained
from sdcportal.engine.utility.queries import QueryTables

ON_QUASI = 12
OF_QUASI = 4
SUPPLEMENTED = 6
QUASI_PER_MODEL = 5
RECORDS_PER_TERM = 15
EVENTS_PER_TERM = 8
MIN_RECORDS = 10
# A smaller file bears so few regressions that one chance finding would decide the mean, so its margins count too.
SMALL_FILE = 200
# Two variables this closely tied are one variable twice, and no analyst would put both in a model.
REDUNDANT = 0.9
# Nor would one add a number that the others all but determine, as age and schooling do the years since school.
DETERMINED = 0.95
_LEVELS = 6
_FOCUS = 20
_COVARIATES = 4
_SHAPES = ("quasi by quasi", "main effects", "quasi by kept", "subgroup")
# The strongest of many chance findings is one that no honest synthesis would repeat.
_BEYOND_CHANCE = 4.0


@dataclass(frozen=True)
class _Choice:
    groups: Grouping
    codes: IntArray
    numeric: bool

    @classmethod
    def of(cls, records: Records, name: str) -> "_Choice":
        groups = grouping(records, name, bands=4, levels=_LEVELS, fewest=max(MIN_RECORDS, len(records) // 100))
        return cls(groups, groups.of(records[name]), not records.variable(name).categorical)

    @property
    def width(self) -> int:
        """How many coefficients it takes."""
        return 1 if self.numeric else len(self.groups.labels) - 1

    @property
    def event(self) -> int | None:
        """For a category, the named group that splits the records most evenly."""
        if self.numeric:
            return None
        counts = np.bincount(self.codes[self.given])
        named = [group for group in range(len(counts)) if self.groups.labels[group] != OTHER_ANSWERS]
        return min(named, key=lambda group: (abs(2 * counts[group] - counts.sum()), -group), default=0)

    @property
    def given(self) -> BoolArray:
        return self.codes != NO_GROUP


class Battery:
    """Variables are picked from the file as uploaded. A protected one is then analysed in its released coding."""

    def __init__(self, comparison: Comparison, declared_outcomes: Collection[str]) -> None:
        self._original, self._observed = comparison.original, comparison.observed[0]
        self._uploaded = cache(partial(_Choice.of, self._original))
        self._choice = cache(self._as_released)
        self._tie = cache(self._association)
        self.tables = QueryTables(comparison.observed, comparison.files, lambda name: self._choice(name).groups)
        codebook = self._original.codebook
        names = sorted(set(codebook.answers) - set(codebook.design.mentions()))
        self._names = [name for name in names if not codebook[name].derived and self._varies(name)]
        quasi = [name for name in self._names if codebook[name].role == "quasi"] or self._names
        self.focus = [quasi[at] for at in evenly(np.arange(len(quasi)), _FOCUS)]
        others = [name for name in self._names if name not in quasi]
        common = [name for name in others if self._uploaded(name).given.mean() >= 0.1] or others
        self.others = sorted(common, key=lambda name: -sum(self._tie(name, key) for key in self.focus))
        self._outcomes = [name for name in self.others if name not in declared_outcomes] or self.others

    def queries(self) -> list[Query]:
        """Outcomes run from the most to the least tied to the quasi-identifiers, and take four shapes in turn."""
        outcomes = self._outcomes or self.focus
        spread = [outcomes[at] for at in evenly(np.arange(len(outcomes)), ON_QUASI)]
        queries = [self._on_quasi(spread[turn % len(spread)], turn) for turn in range(ON_QUASI if spread else 0)]
        queries += [self.of(self.focus[at]) for at in evenly(np.arange(len(self.focus)), OF_QUASI)]
        if len(self._original) < SMALL_FILE:
            queries += [self.within(name, (), {}) for name in self.focus[:QUASI_PER_MODEL]]
        return list({query.description: query for query in queries}.values())

    def supplement(self, synthesized: Collection[str], queries: Sequence[Query]) -> list[Query]:
        covered = {name for query in queries for name in query.mentions()}
        left = [name for name in self._names if name in synthesized and name not in covered]
        return [self.of(left[at]) for at in evenly(np.arange(len(left)), SUPPLEMENTED)]

    def of(self, outcome: str) -> Query:
        """A variable on those that are closest to it."""
        closest = self._closest(outcome, self.focus)[:2] + self._closest(outcome, self.others)[:2]
        return self.within(outcome, [(name,) for name in closest], {})

    def within(self, outcome: str, wanted: Sequence[tuple[str, ...]], subgroup: dict[str, tuple[str, ...]]) -> Query:
        """As many of the wanted terms, in order, as the records can bear."""
        choice = self._choice(outcome)
        rows, event = choice.given, choice.event
        for name, (label,) in subgroup.items():
            rows &= self._choice(name).codes == self._choice(name).groups.labels.index(label)
        fewest, size = rows.sum() / 2, 1
        terms: list[tuple[str, ...]] = []
        for term in dict.fromkeys(wanted):
            used = {outcome, *subgroup, *(name for chosen in terms for name in chosen)}
            if len(term) == 1 and self._is_redundant(term[0], used):
                continue
            if len(term) == 2 and not all((name,) in terms for name in term):
                continue
            if term[1:] == term[:1] and not self._choice(term[0]).numeric:
                continue
            left = np.all([rows, *(self._choice(name).given for name in term)], axis=0)
            wider = size + int(np.prod([self._choice(name).width for name in term]))
            varies = all(np.count_nonzero(np.bincount(self._choice(name).codes[left])) > 1 for name in term)
            if varies and left.sum() >= fewest and wider <= self._terms_borne(choice.codes[left], event):
                terms, rows, size = [*terms, term], left, wider
        answer = None if event is None else choice.groups.labels[event]
        return Query(outcome=outcome, event=answer, predictors=tuple(terms), subgroup=subgroup)

    def subgroups(self, name: str, fewest: int) -> Iterator[str]:
        choice = self._choice(name)
        counts = np.bincount(choice.codes[choice.given], minlength=len(choice.groups.labels))
        for label, count in zip(choice.groups.labels, counts, strict=True):
            if fewest <= count <= 0.9 * len(choice.codes):
                yield label

    def _on_quasi(self, outcome: str, turn: int) -> Query:
        start = turn * QUASI_PER_MODEL % len(self.focus)
        quasi = self._closest(outcome, (self.focus[start:] + self.focus[:start])[:QUASI_PER_MODEL])
        covariates = self._closest(outcome, self.others)[:_COVARIATES]
        terms: list[tuple[str, ...]] = [(name,) for name in quasi + covariates[:1]]
        subgroup: dict[str, tuple[str, ...]] = {}
        match _SHAPES[turn % len(_SHAPES)]:
            case "quasi by quasi":
                squares = [(name, name) for name in quasi if self._uploaded(name).numeric]
                terms = self._around_product(outcome, [*squares, *combinations(quasi, 2)], quasi) or terms
            case "quasi by kept":
                terms = self._around_product(outcome, list(product(quasi, covariates)), quasi) or terms
            case "subgroup" if covariates:
                name = covariates[turn % len(covariates)]
                labels = list(self.subgroups(name, max(60, len(self._original) // 10)))
                subgroup = {name: (labels[turn % len(labels)],)} if labels else {}
        query = self.within(outcome, terms, subgroup)
        return query if set(query.mentions()) & set(self.focus) else self.of(self.focus[turn % len(self.focus)])

    def _around_product(
        self, outcome: str, pairs: Sequence[tuple[str, str]], quasi: list[str]
    ) -> list[tuple[str, ...]]:
        """A small model about the clearest square or interaction, which many main effects would drown in the mean."""
        if not pairs:
            return []
        choice = self._uploaded(outcome)
        values = np.where(choice.given, choice.codes if choice.numeric else choice.codes == choice.event, np.nan)

        def clarity(pair: tuple[str, str]) -> tuple[float, int]:
            first, second = map(self._uploaded, pair)
            score = interaction_score(values, first.codes, second.codes, (first.numeric, second.numeric))
            return round(score, 6) if score > _BEYOND_CHANCE else 0, -first.width * second.width

        pair = max(pairs, key=clarity)
        adjusted_for = [(name,) for name in quasi if name not in pair][:1]
        return [(pair[0],), (pair[1],), pair, *adjusted_for]

    def _as_released(self, name: str) -> _Choice:
        return _Choice.of(self._observed, name) if self._observed.variable(name).coarsening else self._uploaded(name)

    def _varies(self, name: str) -> bool:
        codes = self._uploaded(name).codes
        return int(np.sum(np.bincount(codes[codes != NO_GROUP]) >= MIN_RECORDS)) > 1

    def _association(self, first: str, second: str) -> float:
        return round(cramers_v(self._uploaded(first).codes, self._uploaded(second).codes), 9)

    def _is_redundant(self, name: str, used: Collection[str]) -> bool:
        if any(name == other or self._tie(name, other) > REDUNDANT for other in used):
            return True
        numbers = [self._original[other] for other in sorted(used) if self._uploaded(other).numeric]
        return self._uploaded(name).numeric and share_explained(self._original[name], numbers) > DETERMINED

    def _closest(self, outcome: str, names: Sequence[str]) -> list[str]:
        usable = (name for name in names if name != outcome and self._tie(outcome, name) <= REDUNDANT)
        return sorted(usable, key=lambda name: -self._tie(outcome, name))

    @staticmethod
    def _terms_borne(codes: IntArray, event: int | None) -> float:
        if event is None:
            return len(codes) / RECORDS_PER_TERM
        return min(np.sum(codes == event), np.sum(codes != event)) / EVENTS_PER_TERM
