"""The score of a person and a record: the log chance of the person's keys, given what the files show of the record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_ndtr

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.risk.keys import Key
from sdcportal.engine.risk.modelling.chain import fit_chain, with_responses
from sdcportal.engine.risk.modelling.features import Features
from sdcportal.engine.risk.modelling.key_model import FeatureRows, KeyModel

# Above this share of blanks, a key is taken to be a question that other keys decide to skip.
MAX_STRAY_BLANKS = 0.01

_Term = Callable[[FloatArray, IntArray], None]
"""Adds its part to the scores, as (people, records), of these people."""


@dataclass(frozen=True)
class Detail:
    """Where a number lies within its bin or band, which the chances of whole values cannot tell."""

    amounts: FloatArray
    """Each person's, standardised as the model's scale is."""
    lows: FloatArray
    highs: FloatArray
    """The ends of each value but "no answer"."""


@dataclass(frozen=True)
class ModelledKey:
    name: str
    features: Features
    model: KeyModel
    truths: FloatArray
    """Each person's answer, as the files would show it."""
    values: IntArray
    """The same on the model's scale."""
    replaced: bool
    detail: Detail | None = None
    changed: float | None = None
    """Set if only some records were changed: the chance that a released answer is not true."""


class Scorer:
    def __init__(self, keys: Sequence[ModelledKey], proxies: Sequence[Key] = ()) -> None:
        """`proxies` stand for withheld keys, of which the files can teach nothing."""

        def place(key: ModelledKey) -> tuple[bool, int, str]:
            return key.model.scale.margin[-1] > MAX_STRAY_BLANKS, len(key.model.scale.margin), key.name

        self._chained = sorted((key for key in keys if key.replaced and key.changed is None), key=place)
        self._links = [None, *fit_chain([key.model for key in self._chained])] if self._chained else []
        self._others = [key for key in keys if not key.replaced or key.changed is not None]
        self._proxies = [_ProxyModel(key) for key in proxies]

    @property
    def sort_keys(self) -> list[IntArray]:
        """People who are sorted by these are scored fastest, as neighbours share the work on their first keys."""
        return [key.values for key in self._chained]

    def __call__(self, rows: IntArray, own_copies: bool = False) -> Callable[[IntArray], FloatArray]:
        """`own_copies` lets a record's own synthetic values count for more than other records' do."""
        features = {key.features for key in (*self._chained, *self._others)}
        batches = {each: FeatureRows(each, rows) for each in features}
        terms = [proxy.term(rows) for proxy in self._proxies]
        odds, tables, expected = [], [], np.empty((len(rows), 0), dtype=np.float32)
        for key, link in zip(self._chained, self._links, strict=True):
            chances, weight = key.model.from_columns(batches[key.features]), key.model.own_weight * own_copies
            if weight and key.model.scale.is_binned:
                terms.append(_exact_term(key, rows, chances, weight))
            elif weight:
                chances = key.model.with_copies(chances, rows)
            logs = np.log(chances)
            if link:
                logs = _relative(link.power * logs + expected @ link.by_record + link.offsets)
            odds.append(np.exp(logs.T, order="C"))
            table, within = _value_scores(key, batches[key.features], logs)
            tables.append(table)
            terms += within
            expected = with_responses(expected, chances @ key.model.scale.responses)
        for key in self._others:
            logs = np.zeros((len(rows), len(key.model.scale.margin)), dtype=np.float32)
            if key.changed is not None:
                chances = key.model.from_columns(batches[key.features])
                terms.append(_exact_term(key, rows, chances, 1 - key.changed))
                # A suppressed answer could be anything, and any other is probably true.
                logs += np.log(chances * np.where(np.isnan(key.model.copies[0][rows]), 1, key.changed)[:, None])
            table, within = _value_scores(key, batches[key.features], logs)
            terms += [partial(_add_value, table, key.values), *within]

        def score(people: IntArray) -> FloatArray:
            # There is a row for each run of people who agree on the keys so far.
            total, known = np.zeros((1, len(rows)), dtype=np.float32), np.empty((1, 0), dtype=np.float32)
            starts, run = np.arange(len(people)) == 0, np.zeros(len(people), dtype=np.intp)
            for key, link, by_record, table in zip(self._chained, self._links, odds, tables, strict=True):
                if link:
                    # The person's own tilt is the same for every record, so it matters only in the sum over values.
                    sums = np.exp(_relative(known @ link.by_person)) @ by_record
                    total -= np.log(sums, out=sums)
                values = key.values[people]
                starts[1:] |= values[1:] != values[:-1]
                values, parents, run = values[starts], run[starts], starts.cumsum() - 1
                total = total[parents] if len(parents) > len(total) else total
                total += table[values]
                known = with_responses(known[parents], key.model.scale.responses[values])
            total = total[run] if len(people) > len(total) else total
            for add in terms:
                add(total, people)
            return total

        return score


class _ProxyModel:
    """A proxy is trusted as far as it is right. A record without it could have any value of the key."""

    def __init__(self, key: Key) -> None:
        self._truths, self._read, self._is_number = key.truths[0], key.released[0], key.bands is not None
        errors = (self._truths - self._read)[~np.isnan(self._read)]
        self._mean, self._spread = self._truths.mean(), self._truths.std() or 1.0
        self._error, self._wrong = errors.std() + 1e-3 * self._spread, np.mean(errors != 0) + 1e-3
        _, answers, counts = np.unique(self._truths, return_inverse=True, return_counts=True)
        self._margin = (counts / len(answers))[answers]

    def term(self, rows: IntArray) -> _Term:
        read, blank = self._read[rows], np.isnan(self._read[rows])

        def add(total: FloatArray, people: IntArray) -> None:
            truths = self._truths[people, None]
            if self._is_number:
                errors = np.where(blank, self._spread, self._error)
                total -= 2 * np.log1p(((truths - np.where(blank, self._mean, read)) / errors) ** 2) + np.log(errors)
            else:
                total += np.log(np.where(blank, 1, self._wrong) * self._margin[people, None] + (truths == read))

        return add


def _relative(logs: FloatArray) -> FloatArray:
    """Less each row's greatest, and not so low that a product of two odds would be a slow, denormal number."""
    return np.maximum(logs - logs.max(axis=1, keepdims=True), -35)


def _add_value(table: FloatArray, values: IntArray, total: FloatArray, people: IntArray) -> None:
    total += table[values[people]]


def _value_scores(key: ModelledKey, batch: FeatureRows, logs: FloatArray) -> tuple[FloatArray, list[_Term]]:
    """The log chances, as (values, records), and within a value a normal density about the record's prediction."""
    table, detail = logs.T.copy(), key.detail
    if detail is None:
        return table, []
    error = key.model.errors[1] * np.sqrt(2, dtype=np.float32)
    centres = key.model.scores(batch)[:, 1] / error
    low, high = (np.sqrt(2) * (ends[:, None] / error - centres) for ends in (detail.lows, detail.highs))
    # The normal's mass between the ends, worked out in the lower tail, where it keeps its digits.
    near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    table[:-1] -= near + np.log(-np.expm1(np.minimum(far - near, -1e-9)))

    def add_place(total: FloatArray, people: IntArray) -> None:
        amounts = (detail.amounts[people] / error).astype(np.float32)
        gaps = np.nan_to_num(amounts)[:, None] - centres
        gaps[np.isnan(amounts)] = 0
        total -= np.square(gaps, out=gaps)

    return table, [add_place]


def _exact_term(key: ModelledKey, rows: IntArray, chances: FloatArray, weight: float) -> _Term:
    """A released answer that is the person's to the last digit, where the record's copies have this weight."""
    scale, copies = key.model.scale, [copy[rows] for copy in key.model.copies]
    answers_in = np.bincount(scale.value_between, minlength=len(scale.margin)).clip(1)
    gains = []
    for at in map(scale, copies):
        by_chance = (1 - weight) * chances[np.arange(len(rows)), at] / answers_in[at]
        gains.append(np.log1p(weight / len(copies) / by_chance).astype(np.float32))

    def add(total: FloatArray, people: IntArray) -> None:
        answers, whose = np.unique(key.truths[people], return_inverse=True)
        table = np.zeros((len(answers), len(rows)), dtype=np.float32)
        for copy, gain in zip(copies, gains, strict=True):
            at = np.searchsorted(answers, copy).clip(max=len(answers) - 1)
            same = np.flatnonzero(answers[at] == copy)
            table[at[same], same] = gain[same]
        total += table[whose]

    return add
