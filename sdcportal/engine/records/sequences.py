"""Unusual sequences of common events. One who knows that a person had this and then that should find several people.

This is k^m-anonymity (Terrovitis, Mamoulis and Kalnis 2008) with order, reached by local suppression. The length m
grows for as long as the work allows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, IntArray, format_count, group_numbers
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.recoding import MERGED_LEVEL
from sdcportal.engine.records.records import systematic_sample
from sdcportal.engine.tables.table import level_numbers

MAX_HIDDEN_SHARE = 0.02
"""Of a table's rows. Where most sequences are rare, hiding them would leave no table."""
MAX_LOSS = 0.5
"""The people that a kind of event may lose to sequences of three or more, in standard errors of their number."""
MIN_KINDS, MAX_KINDS = 10, 300
"""The commonest kinds are compared, since the work grows with the square of their number."""
MAX_PAIRS, MAX_LONGER = 20_000_000, 3_000_000


@dataclass(frozen=True)
class Sequences:
    child: ChildTable
    hidden: dict[str, BoolArray]
    """The cells of each column that were merged or emptied."""
    note: str = ""


def with_rare_sequences_hidden(child: ChildTable, is_main: bool) -> Sequences:
    """Of events that few people had in that order, one becomes one of the merged rare answers."""
    records = child.records
    codebook, hidden, note = records.codebook, dict[str, BoolArray](), ""
    recodings = {name: each.sources[0] for name, each in codebook.variables.items() if _is_recoding(each)}
    others = (each for name, each in codebook.variables.items() if name not in recodings)
    needed = {name for each in others for name in (*each.gates, *each.sources)}
    needed.update(source for name, source in recodings.items() if name in needed or source in recodings)
    names = [name for name in _row_answers(child, "category") if name not in needed and not codebook[name].derived]
    rows = np.zeros(len(child.person), dtype=bool)
    if kind := _event_column(child, names, is_main):
        rows, note = _unusual_rows(child, kind)
    # A test's name tells its code, so both lose the same rows.
    naming = [name for name in names if kind and _tells(records[name], records[kind])]
    for name in names:
        cells = _with_company(rows & (name in naming), child, records[kind if kind and name in naming else name])
        if (cells := cells & ~np.isnan(records[name])).any():
            hidden[name] = cells
    numbers = [name for name in _row_answers(child, "integer", "number") if name not in needed]
    blanked = dict(_naming_numbers(child, numbers, kind, hidden.get(kind, rows))) if kind else {}
    records = records.with_columns({name: np.where(cells, np.nan, records[name]) for name, cells in blanked.items()})
    for name, cells in hidden.items():
        levels = tuple(dict.fromkeys([*records.variable(name).levels, MERGED_LEVEL]))
        variable = records.variable(name).model_copy(update={"levels": levels})
        records = records.with_variable(variable, np.where(cells, levels.index(MERGED_LEVEL), records[name]))
    for name in (name for name, source in recodings.items() if source in hidden):
        hidden[name] = hidden[recodings[name]] & ~np.isnan(records[name])
        records = records.with_columns({name: np.where(hidden[name], np.nan, records[name])})
    return Sequences(replace(child, records=records), hidden | blanked, note)


def _naming_numbers(
    child: ChildTable, names: list[str], kind: str, hidden: BoolArray
) -> Iterator[tuple[str, BoolArray]]:
    """The cells in which a number that goes with the event, such as its code or list price, would name a merged one."""
    records, kinds = child.records, child.records[kind]
    levels, people = records.people.value_counts(kinds)
    merged = hidden | np.isin(kinds, levels[people < MIN_CELL])
    for name in (name for name in names if not (records.variable(name).derived or records.variable(name).time)):
        given = ~np.isnan(records[name] + kinds)
        if (cells := merged & given).any() and _tells(records[name], kinds):
            events, numbers = (len(pd.unique(each[given])) for each in (kinds, records[name]))
            # Events that occur once agree with any number, and a flag that many events share names none.
            if given.sum() >= 2 * events and numbers > max(events / 2, 2):
                yield name, cells


def _is_recoding(variable: Variable) -> bool:
    """A formula of one column that gives no value for an answer that it does not list, such as a drug's class."""
    return len(variable.sources) == 1 and not variable.gates and str(variable.derived).endswith("else missing()")


def _row_answers(child: ChildTable, *types: str) -> list[str]:
    codebook = child.records.codebook
    fixed = {*child.layout.follows, child.layout.time, *codebook.quasi, *codebook.design.mentions()}
    return [name for name in codebook.answers if codebook[name].type in types and name not in fixed]


def event_columns(child: ChildTable, is_main: bool) -> list[str]:
    """Those whose sequences could identify someone, whether or not they can be hidden."""
    names = _row_answers(child, "category")
    found = {_event_column(child, names, is_main), None if is_main else _most_detailed(child, names)}
    return [name for name in names if name in found]


def _event_column(child: ChildTable, names: list[str], is_main: bool) -> str | None:
    """The kind of each row or, in a further table whose rows say more, its most detailed answer."""
    if child.layout.kind or is_main:
        return child.layout.kind if child.layout.kind in names else None
    return _most_detailed(child, names)


def _most_detailed(child: ChildTable, names: list[str]) -> str | None:
    """Of the answers in words that every row has, the one with most levels."""
    levels = {name: child.records.variable(name).levels for name in names if not np.isnan(child.records[name]).any()}
    worded = [name for name, each in levels.items() if len(each) >= MIN_KINDS and np.isnan(level_numbers(each)).all()]
    return max(worded, key=lambda name: len(levels[name]), default=None)


def _unusual_rows(child: ChildTable, kind: str) -> tuple[BoolArray, str]:
    """The shortest sequences go first, and of those the rarest, up to the first length that costs too much."""
    people, codes = child.records.people, np.nan_to_num(child.records[kind], nan=-1).astype(int) + 1
    hidden, left, length = np.zeros(len(codes), dtype=bool), 0, 1
    allowed = MAX_LOSS * np.sqrt(people.bincount(codes, 0))
    for holders in _Events(child, child.records[kind]).rarest_sequences(hidden):
        length += 1
        for least in range(2, MIN_CELL + 1):
            wanted = hidden | (holders < least)
            if length > 2:
                wanted = hidden | (wanted & (people[wanted].bincount(codes[wanted], len(allowed)) <= allowed)[codes])
            if wanted.mean() <= MAX_HIDDEN_SHARE:
                hidden |= wanted
        if left := people.count((holders < MIN_CELL) & ~hidden):
            break
    rare = f'values of "{kind}" that fewer than {MIN_CELL} people share'
    count, notes = format_count(people.count(hidden)), []
    if hidden.any():
        notes.append(f"{count} people had a sequence of {rare}, so one value in it is merged with the rare answers")
    if left:
        notes.append(
            f"{format_count(left)} people keep {length} successive {rare}, as hiding them would alter too many rows"
        )
    return hidden, "; ".join(notes)


class _Events:
    """Who has which sequences of different kinds, grown one event at a time (PrefixSpan; Pei and others 2001).

    A *span* is one person's rows of one kind. A person's spans are numbered from the commonest kind to the rarest.
    """

    def __init__(self, child: ChildTable, kinds: FloatArray) -> None:
        levels, people = child.records.people.value_counts(kinds)
        ranked = np.argsort(-people, kind="stable")[:MAX_KINDS]
        rarity = pd.Series(np.arange(len(ranked)), levels[ranked])[people[ranked] >= MIN_CELL].reindex(kinds).to_numpy()
        while (np.bincount(child.person[_firsts(child.person, rarity)]) ** 2).sum() > MAX_PAIRS:
            rarity = np.where(rarity < 0.9 * np.nanmax(rarity), rarity, np.nan)
        self._rows = rows = np.flatnonzero(~np.isnan(rarity))
        self._size, self._spans = len(kinds), group_numbers([child.person[rows], rarity[rows]], len(rows))
        first = rows[np.unique(self._spans, return_index=True)[1]]
        person, self._kinds = child.person[first], rarity[first].astype(int)
        self._starts = np.searchsorted(person, person)
        self._counts = np.searchsorted(person, person, side="right") - self._starts
        # Without a time column the rows still go out in their order.
        times = np.unique(child.times[rows], return_inverse=True)[1]
        self._occurrences = np.append(np.sort(self._spans * len(rows) + times), len(rows) ** 2)

    def rarest_sequences(self, hidden: BoolArray) -> Iterator[FloatArray]:
        """For each length from 2 and each row: the fewest people who share a sequence that it would hide.

        Of a pair that is the rarer event, which is in many rare pairs. Of more it is the commonest, since otherwise a
        rare kind would lose its sickest people. The caller may add to `hidden` between lengths.
        """
        spans: IntArray = np.arange(len(self._kinds))[:, None]
        sequence, time = self._kinds, self._next(spans[:, 0], np.zeros(len(spans), dtype=int))
        while 0 < (counts := self._counts[spans[:, 0]]).sum() <= (MAX_LONGER if spans.shape[1] > 1 else MAX_PAIRS):
            before = np.repeat(np.arange(len(spans)), counts)
            span = self._starts[spans[before, 0]] + np.arange(len(before)) - (counts.cumsum() - counts)[before]
            time = self._next(span, time[before])
            found = (time >= 0) & (spans[before] != span[:, None]).all(axis=1)
            before, span, time = before[found], span[found], time[found]
            sequence = group_numbers([sequence[before], self._kinds[span]], len(span), sort=False)
            spans, holders = np.column_stack([spans[before], span]), np.bincount(sequence)[sequence]
            # A merged row may be any event, so its person still counts among those who have the sequence.
            rare = (holders < MIN_CELL) & ~self._of_spans(hidden)[spans].any(axis=1)
            fewest, by_row = np.full(len(self._kinds), np.inf), np.full(self._size, np.inf)
            np.minimum.at(fewest, (np.max if spans.shape[1] == 2 else np.min)(spans[rare], axis=1), holders[rare])
            by_row[self._rows] = fewest[self._spans]
            yield by_row
            spans, sequence, time = (each[holders >= MIN_CELL] for each in (spans, sequence, time))

    def _next(self, spans: IntArray, times: IntArray) -> IntArray:
        """When each span first occurs from that time on, or -1. Events of one time count in either order."""
        step = max(len(self._rows), 1)
        found, when = np.divmod(self._occurrences[self._occurrences.searchsorted(spans * step + times)], step)
        return np.where(found == spans, when, -1)

    def _of_spans(self, rows: BoolArray) -> BoolArray:
        return np.bincount(self._spans, rows[self._rows], len(self._kinds)) > 0


def _firsts(person: IntArray, kinds: FloatArray) -> BoolArray:
    """Each person's first row of each kind."""
    return (
        ~np.isnan(kinds) & ~pd.Series(group_numbers([person, kinds], len(person), sort=False)).duplicated().to_numpy()
    )


def _with_company(rows: BoolArray, child: ChildTable, values: FloatArray) -> BoolArray:
    """If too few people would have the merged answer, some rows of the commonest one join it.

    Otherwise a whole answer would, and one death would cost a table all of its recoveries.
    """
    levels, people = child.records.people.value_counts(values)
    merged = np.unique(child.person[rows | np.isin(values, levels[people < MIN_CELL])])
    if not 0 < len(merged) < MIN_CELL or people.max() < 2 * MIN_CELL:
        return rows
    others = np.flatnonzero((values == levels[people.argmax()]) & ~np.isin(child.person, merged))
    others, joined = others[np.unique(child.person[others], return_index=True)[1]], rows.copy()
    joined[systematic_sample(others, MIN_CELL - len(merged))] = True
    return joined


def _tells(values: FloatArray, kinds: FloatArray) -> bool:
    return bool(pd.Series(kinds).groupby(values).nunique().max() == 1)
