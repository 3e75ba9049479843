"""Structural zeros: the pairs of answers that no record has, although many would if the two were unrelated.

Every class of every variable is a set of bits, so that a screen can try all the pairs of a wide table. Those that
pass it are counted exactly. The test is Fisher's for an empty cell, with a Bonferroni correction.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, gammaln, logsumexp

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.plan.codebook import StructuralZeros
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.records import Records

MIN_EXPECTED = 5
# Expected false positives in a table. A false zero costs little, but ranges have many more ways to be empty by chance.
MAX_FALSE_CELLS = 0.5
MAX_FALSE_RANGES = 0.05
MAX_LEVELS = 5000
MAX_SCREENED_LEVELS = 250
MAX_TABLE_CELLS = 4_000_000
MIN_MODE_SHARE = 0.1
MIN_PARTNERS, MAX_PARTNERS = 10, 300
_MAX_EXACT_WORK = 4e8
_TAILS = (1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
_SAMPLE_ROWS = 4096
_NESTING_PAIRS = 128
_COVERAGE_P_VALUE = 1e-5

Bits = NDArray[np.uint64]


@dataclass(frozen=True)
class _Classes:
    """A variable cut into classes: its answers, a number below, at and above its mode, or blank or not."""

    name: str
    edges: FloatArray
    codes: NDArray[np.int16]
    """Each row's class, or -1. Where a blank is a class, it is the one after the last that the edges give."""
    answers: FloatArray | None = None
    """Set where each class is one answer."""
    ordered: bool = True


class _Coverage:
    """A variable recorded for few of a class, as age in months is for adults, is no evidence of a zero there."""

    def __init__(self, records: Records, unimputed: set[str]) -> None:
        self._records, self._unimputed = records, unimputed

    def enough(self, coding: _Classes, name: str) -> BoolArray:
        """False for the classes in which an imputed variable's response rate is clearly under half its usual."""
        classes = len(coding.edges) + 2
        if name in self._unimputed or not (missing := self._records.missing(name)).any():
            return np.ones(classes, dtype=bool)
        answered = ~np.isnan(self._records[name])
        have, lack = (np.bincount(coding.codes[rows] + 1, minlength=classes + 1)[1:] for rows in (answered, missing))
        rate = answered.sum() / (answered.sum() + missing.sum())
        return (2 * have >= rate * (have + lack)) | (bdtr(have, have + lack, rate) > _COVERAGE_P_VALUE)


def find_structural_zeros(records: Records, unimputed: set[str]) -> list[StructuralZeros]:
    """For the `unimputed` variables, being blank or not is itself treated as an answer."""
    codebook = records.codebook
    names = [name for name in sorted(codebook.answers) if not np.isnan(records[name]).all()]
    coded = {name for name in names if is_coded(records[name], codebook[name])}
    # An amount's square or logarithm would only repeat its zeros.
    transforms = {name for name in names if len(sources := codebook[name].sources) == 1 and sources[0] in names}
    names = [name for name in names if name in coded or name not in transforms]
    codings = [coding for name in names for coding in _codings(records, name, name in coded, name in unimputed)]
    amounts = [name for name in names if name not in coded]
    if not codings:
        return []
    screen, coverage = _Screen(codings), _Coverage(records, unimputed)
    classes = max(len(screen.owners), 2)
    cell_cut = np.log(max(classes**2 / 2 / MAX_FALSE_CELLS, np.exp(MIN_EXPECTED)))
    range_cut = np.log(2 * classes * max(len(amounts), 1) / MAX_FALSE_RANGES)
    max_partners = int(np.clip(_MAX_EXACT_WORK / (len(records) * len(names)), MIN_PARTNERS, MAX_PARTNERS))

    def likeliest(name: str, scores: FloatArray, cut: float) -> list[int]:
        """The screen is rough, so its threshold is halved. A formula already ties a column to its sources."""
        passed = np.flatnonzero(scores >= cut / 2)
        ranked, sources = passed[np.argsort(-scores[passed], kind="stable")].tolist(), codebook.ancestors(name)
        free = [at for at in ranked if codings[at].name not in {name, *sources}]
        free = [at for at in free[: 2 * MAX_PARTNERS] if name not in codebook.ancestors(codings[at].name)]
        return free[: MAX_PARTNERS if codebook[name].role == "quasi" else max_partners]

    pairs = set()
    for at, coding in enumerate(codings):
        scores = np.maximum(screen.of_classes(at), screen.of_nesting(at))
        pairs |= {(min(at, other), max(at, other)) for other in likeliest(coding.name, scores, cell_cut)}
    found = [zeros for a, b in sorted(pairs) for zeros in _zero_cells(codings[a], codings[b], cell_cut, coverage)]
    for name in amounts:
        if partners := likeliest(name, screen.of_tails(records[name]), range_cut):
            order = np.argsort(records[name])[: np.count_nonzero(~np.isnan(records[name]))]
            ranked = records[name][order]
            for at in sorted(partners):
                found += _zero_ranges(codings[at], name, codings[at].codes[order], ranked, range_cut, coverage)
    return found


def _codings(records: Records, name: str, coded: bool, is_unimputed: bool) -> Iterator[_Classes]:
    values, blank = records[name], np.isnan(records[name])

    def codes(edges: FloatArray) -> NDArray[np.int16]:
        return np.where(blank, -1, np.searchsorted(edges, values)).astype(np.int16)

    distinct, counts = np.unique(values[~blank], return_counts=True)
    if coded and 1 < len(distinct) <= MAX_LEVELS:
        edges = (distinct[:-1] + distinct[1:]) / 2
        yield _Classes(name, edges, codes(edges), distinct, records.variable(name).type == "ordinal")
    elif not coded and counts.max() >= MIN_MODE_SHARE * counts.sum():
        mode = distinct[counts.argmax()]
        edges = np.array([np.nextafter(mode, -np.inf), mode])
        yield _Classes(name, edges, codes(edges))
    if is_unimputed and (missing := records.missing(name)).any():
        yield _Classes(name, np.empty(0), np.select([~blank, missing], [0, 1], -1).astype(np.int16))


def _surprisal(total: FloatArray | float, first: FloatArray | float, second: FloatArray | float) -> FloatArray:
    """Minus the logarithm of the chance that two sets of these sizes, picked at random, share no record."""
    neither = np.maximum(total - first - second, 0)
    first, second = np.minimum(first, total), np.minimum(second, total)
    surprisal = gammaln(total + 1) + gammaln(neither + 1) - gammaln(total - first + 1) - gammaln(total - second + 1)
    return np.where(first * second >= MIN_EXPECTED * np.maximum(total, 1), surprisal, 0)


def _log_binomial(among: IntArray | int, chosen: IntArray) -> FloatArray:
    return gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1)


class _Screen:
    """Scores each coding by roughly how surprising its empty cells with some set of records are."""

    def __init__(self, codings: list[_Classes]) -> None:
        self._codings = codings
        # In a sorted file the first rows would be no sample. The order decides no exact count.
        self._shuffled = np.random.default_rng(0).permutation(len(codings[0].codes))
        sets, owners, sizes, present, sample, match_probability = [], [], [], [], [], []
        for at, coding in enumerate(codings):
            codes, counts = coding.codes[self._shuffled], np.bincount(coding.codes[coding.codes >= 0])
            closable = counts[: len(coding.edges) + 1]
            for level in np.argsort(-closable, kind="stable")[:MAX_SCREENED_LEVELS]:
                if counts[level] >= MIN_EXPECTED:
                    sets.append(_packed(codes == level))
                    owners.append(at)
                    sizes.append(counts[level])
            present.append(_packed(codes[:_SAMPLE_ROWS] >= 0))
            sample.append(codes[:_SAMPLE_ROWS].copy())
            match_probability.append(np.square(counts / counts.sum()).sum())
        self.owners, self._sizes = np.array(owners, dtype=int), np.array(sizes, dtype=float)
        self._sets = np.array(sets, dtype=np.uint64).reshape(len(sets), -(-len(self._shuffled) // 64)).T.copy()
        self._present, self._sample = np.array(present), np.array(sample).T.copy()
        self._answered = np.array([np.count_nonzero(coding.codes >= 0) for coding in codings], dtype=float)
        self._levels = np.bincount(self.owners, minlength=len(codings))
        self._match_probability = np.array(match_probability)

    def of_classes(self, at: int) -> FloatArray:
        both, scores = self._both(self._present[at]), np.zeros(len(self._codings))
        candidates = np.flatnonzero(both[self.owners] > 0)
        for own in np.flatnonzero(self.owners == at):
            share = self._sizes[own] / self._answered[at]
            scores = np.maximum(scores, self._scores(self._sets[:, own], share, both, candidates))
        return scores

    def of_tails(self, values: FloatArray) -> FloatArray:
        values = values[self._shuffled]
        ranked, scores = np.sort(values[~np.isnan(values)]), np.zeros(len(self._codings))
        both = self._both(_packed(~np.isnan(values[:_SAMPLE_ROWS])))
        places = np.unique([int(share * len(ranked)) for share in _TAILS])
        tails = [(np.less_equal, cut) for cut in np.unique(ranked[places])]
        for beyond, cut in tails + [(np.greater_equal, cut) for cut in np.unique(ranked[-1 - places])]:
            tail = beyond(values, cut)
            share = np.count_nonzero(tail) / len(ranked)
            candidates = np.flatnonzero((both[self.owners] > 0) & (self._sizes * share >= 1))
            scores = np.maximum(scores, self._scores(_packed(tail), share, both, candidates))
        return scores

    def of_nesting(self, at: int) -> FloatArray:
        """Finds nested categories, such as states in regions, even where each has few records."""
        codes = self._sample[:, at]
        if self._codings[at].answers is None or len(self._codings[at].edges) < 2:
            return np.zeros(len(self._codings))
        order = np.argsort(codes, kind="stable")
        alike = np.flatnonzero((codes[order][:-1] == codes[order][1:]) & (codes[order][:-1] >= 0))
        alike = alike[:: 1 + len(alike) // _NESTING_PAIRS]
        first, second = self._sample[order[alike]], self._sample[order[alike + 1]]
        compared = (first | second) >= 0
        nested = ~(compared & (first != second)).any(axis=0)
        return nested * compared.sum(axis=0, dtype=np.int16) * -np.log(self._match_probability)

    def _both(self, present: Bits) -> FloatArray:
        """About how many records have a value here and in each coding."""
        counts = np.bitwise_count(self._present & present).sum(axis=1)
        return np.minimum(counts * len(self._shuffled) / len(self._sample), self._answered)

    def _scores(self, members: Bits, share: float, both: FloatArray, candidates: IntArray) -> FloatArray:
        words, done = np.flatnonzero(members), 0
        # Most classes meet the set within its first few words.
        while done < len(words) and len(candidates):
            some = words[done : (done := 4 * done + 2)]
            candidates = candidates[~(self._sets[np.ix_(some, candidates)] & members[some, None]).any(axis=0)]
        scores = np.zeros(len(self._codings))
        if len(candidates):
            codings, starts, empty = np.unique(self.owners[candidates], return_index=True, return_counts=True)
            sizes, total = self._sizes[candidates], both[codings]
            parts = np.array([each.reduceat(sizes, starts) for each in (np.maximum, np.add)]) / self._answered[codings]
            # The screen also halves the minimum expected count.
            of_largest, of_all = _surprisal(2 * total, 2 * total * share, 2 * total * parts) / 2
            scores[codings] = np.maximum(of_largest, of_all - _log_binomial(self._levels[codings], empty))
        return scores


def _packed(rows: BoolArray) -> Bits:
    packed = np.zeros(-(-len(rows) // 64) * 8, dtype=np.uint8)
    packed[: -(-len(rows) // 8)] = np.packbits(rows)
    return packed.view(np.uint64)


def _zero_cells(first: _Classes, second: _Classes, cut: float, coverage: _Coverage) -> Iterator[StructuralZeros]:
    if second.answers is None:
        first, second = second, first
    height, width = len(first.edges) + 2, len(second.edges) + 1
    if second.answers is None or height * width > MAX_TABLE_CELLS:
        return
    both = (first.codes >= 0) & (second.codes >= 0)
    cells = first.codes[both].astype(np.int64) * width + second.codes[both]
    counts = np.bincount(cells, minlength=height * width).reshape(height, width)
    closed = _zeros_in_rows(counts, cut) | _zeros_in_rows(counts.T, cut).T
    if second.ordered:
        closed |= _zeros_at_ends(counts, cut)
    if first.ordered:
        closed |= _zeros_at_ends(counts.T, cut).T
    closed &= np.outer(counts.any(axis=1), counts.any(axis=0))
    if closed.any():
        closed &= np.outer(coverage.enough(first, second.name), coverage.enough(second, first.name)[:-1])
    turns = np.diff(closed[:-1].astype(np.int8), prepend=0, append=0)
    (classes, starts), (_, stops) = np.nonzero(turns > 0), np.nonzero(turns < 0)
    if len(classes):
        around = np.concatenate([[-np.inf], second.answers, [np.inf]])
        yield _zeros(first, second.name, classes, around[starts], around[stops + 1], first.answers is not None)


def _zeros_in_rows(counts: IntArray, cut: float) -> BoolArray:
    """A cell is closed on its own evidence, on that of all its row's empty cells, or because the table is nested."""
    rows, columns, total = counts.sum(axis=1, keepdims=True), counts.sum(axis=0), counts.sum()
    empty = (counts == 0) & (columns > 0)
    if total and np.count_nonzero(counts, axis=1).max() == 1:
        shares = np.log(columns[columns > 0] / total)
        if -logsumexp(rows[rows[:, 0] > 0] * shares, axis=1).sum() >= cut:
            return empty
    choices = _log_binomial(int(np.count_nonzero(columns)), empty.sum(axis=1, keepdims=True))
    together = _surprisal(total, rows, (empty * columns).sum(axis=1, keepdims=True)) - choices
    return empty & (np.maximum(_surprisal(total, rows, columns), together) >= cut)


def _zeros_at_ends(counts: IntArray, cut: float) -> BoolArray:
    """The empty cells at each end of a row of ordered answers count together."""
    closed = np.zeros(counts.shape, dtype=bool)
    for end in (counts.cumsum(axis=1) == 0, counts[:, ::-1].cumsum(axis=1)[:, ::-1] == 0):
        closed |= end & (_surprisal(counts.sum(), counts.sum(axis=1), end @ counts.sum(axis=0)) >= cut)[:, None]
    return closed


def _zero_ranges(
    coding: _Classes, name: str, codes: NDArray[np.int16], ranked: FloatArray, cut: float, coverage: _Coverage
) -> Iterator[StructuralZeros]:
    """Each class's gaps in an amount: below it, above it and within it. `codes` are in the order of `ranked`."""
    codes, ranked = codes[codes >= 0], ranked[codes >= 0]
    sizes, ends = np.bincount(codes), np.concatenate([[-np.inf], ranked, [np.inf]])
    # Each class's places in `ends`, followed by the last place. A gap leads up to each of these.
    classes = np.append(codes, np.arange(len(sizes), dtype=np.int16))
    above = np.argsort(classes, kind="stable")
    classes, above = classes[above], np.minimum(above, len(codes)) + 1
    below = np.append(0, above[:-1] % (len(codes) + 1))
    wide = ((above - below) * sizes[classes] > MIN_EXPECTED * len(codes)) & (classes <= len(coding.edges))
    places = (classes.astype(np.int64) * len(ends) + above)[above <= len(codes)]
    classes, below, above = classes[wide], below[wide], above[wide]
    low, high = ends[below], ends[above]
    others = np.maximum(np.searchsorted(ranked, high) - np.searchsorted(ranked, low, side="right"), 0)
    # A gap within the class is the widest of as many as it has records.
    allowance = np.where(np.isinf(high - low), 0, np.log(sizes[classes]))
    # Judged against as many records on either side, since a class that merely thins out has a tail and no edge.
    first, last = np.maximum(below - others, 0), np.minimum(above + others, len(codes) + 1)
    start, stop = np.searchsorted(places, classes.astype(np.int64) * len(ends) + np.array([first + 1, last]))
    found = _surprisal(last - first - 1, stop - start, others) - allowance >= cut
    if found.any() and (found := found & coverage.enough(coding, name)[classes]).any():
        yield _zeros(coding, name, classes[found].astype(int), low[found], high[found], between_answers=False)


def _zeros(
    coding: _Classes, second: str, classes: IntArray, lows: FloatArray, highs: FloatArray, between_answers: bool
) -> StructuralZeros:
    return StructuralZeros(
        first=coding.name,
        second=second,
        edges=tuple(coding.edges.tolist()),
        closed=tuple(zip(classes.tolist(), lows.tolist(), highs.tolist(), strict=True)),
        between_answers=between_answers,
    )
