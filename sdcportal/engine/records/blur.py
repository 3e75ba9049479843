"""Blurring the gaps between each person's consecutive times.

It works on long arrays of (person, days from their index), so that the columns of a row and the rows of a table of
visits go through one mechanism. The result is a rising function for each person, which keeps every order and tie.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, IntArray

MANY_PEOPLE = 20
"""A time that this many people share is left as it is. The number is lower in a small study and higher in a large."""
HEAP_SHARE = 0.05
"""No time is moved past one that this share of people have. An event after the end of follow-up would ruin a curve."""
REDRAWN_HEAP_SHARE = 0.2
"""Redrawn gaps rebuild smaller heaps by themselves."""
MIN_SPIKE = 4
"""And a heap must be this many times as high as the days beside it. Visits that crowd round a target day are none."""
MIN_ALIKE = 10
"""The fewest gaps of one kind that are redrawn from their own distribution."""
MAX_LEFT_TRUE = 0.005
"""A time for which no draw fits between two heaps stays true. Draws go on while more people than this have one."""
_MIN_TRIES, _MAX_TRIES = 8, 60


def _keys(person: IntArray, time: FloatArray) -> NDArray[np.complex128]:
    """NumPy sorts complex numbers by their real part and then by their imaginary part."""
    return np.asarray(person + 1j * time, dtype=np.complex128)


@dataclass(frozen=True, order=True)
class Strength:
    """How much the gaps are changed: redrawn with this noise in their ranks, or else blurred. Any redrawing is more."""

    rank_noise: float = 0
    blur: float = 0


@dataclass(frozen=True)
class TimeMap:
    """Each person's true times with the released ones, sorted by person and then by time."""

    person: IntArray
    true: FloatArray
    released: FloatArray
    strength: Strength = Strength()

    @classmethod
    def of(cls, person: IntArray, true: FloatArray, released: FloatArray) -> "TimeMap":
        """From pairs in any order. Blanks are dropped, and so is a pair that would make the function fall."""
        known = ~np.isnan(true + released) & (np.sign(true) * np.sign(released) > 0)
        keys, first = np.unique(_keys(person[known], true[known]), return_index=True)
        person, released = keys.real.astype(np.int64), released[known][first]
        rising = np.maximum.accumulate(_keys(person, released)).imag == released
        return cls(person[rising], keys.imag[rising], released[rising])

    def __call__(self, person: IntArray, time: FloatArray) -> FloatArray:
        """Any other time, such as an imputed one, is interpolated, or moves with the person's first or last."""
        if not len(self.person):
            return time
        after = np.searchsorted(_keys(self.person, self.true), _keys(person, np.nan_to_num(time)))
        low, high = np.maximum(after - 1, 0), np.minimum(after, len(self.person) - 1)
        low, high = np.where(self.person[low] == person, low, high), np.where(self.person[high] == person, high, low)
        span, moved = self.true[high] - self.true[low], self.released - self.true
        share = np.divide(time - self.true[low], span, out=np.zeros(len(time)), where=span > 0)
        between = time + moved[low] + share * (moved[high] - moved[low])
        result = np.where(self.true[high] == time, self.released[high], between)
        return np.where(self.person[low] == person, result, time)


NO_TIMES = TimeMap(np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0))


class Gaps:
    """The gaps between people's times, prepared once for any amount of blur.

    Day 0 and the times that many people share stay. Times that were `published` stay as they were published, so that
    two releases cannot be averaged. `kinds` say what each time is, such as a death or a visit, as any whole numbers.
    """

    def __init__(
        self, person: IntArray, time: FloatArray, published: TimeMap = NO_TIMES, kinds: IntArray | None = None
    ) -> None:
        known = ~np.isnan(time)
        own, earlier = _keys(person[known], time[known]), _keys(published.person, published.true)
        people = np.unique(np.concatenate([person[known], published.person]))
        keys = np.unique(np.concatenate([own, earlier, _keys(people, np.zeros(len(people)))]))
        self._person, self._time = keys.real.astype(np.int64), keys.imag
        self._whole = ~np.isin(self._person, self._person[self._time % 1 != 0])
        self._gap = np.where(np.diff(self._person, prepend=-1) != 0, 0, np.diff(self._time, prepend=0))
        # One day stays one day. Between times of day there is no such unit.
        self._floor = np.minimum(self._gap, 1) * (self._whole | (self._gap == 1))

        self._published = np.where(self._time == 0, 0, np.nan)
        self._published[np.searchsorted(keys, earlier)] = published.released
        self._people = len(people)
        self._kinds = np.zeros(len(keys), dtype=np.uint64)
        self._within_a_date = np.zeros(len(keys), dtype=bool)
        if kinds is not None and not self._whole.all():
            is_date = pd.Series(own.imag % 1 == 0).groupby(kinds[known]).transform("all").to_numpy()
            self._within_a_date = self._gaps_beside(keys, own[is_date])
        if kinds is not None:
            # A time that two columns share is a kind of its own.
            np.add.at(self._kinds, np.searchsorted(keys, own), pd.util.hash_array(kinds[known]))

    def _gaps_beside(self, keys: NDArray[np.complex128], dates: NDArray[np.complex128]) -> BoolArray:
        """The gaps that lie within a day of these dates, such as from the date of a death to its time."""
        edges = np.zeros(len(keys) + 2, dtype=np.int64)
        np.add.at(edges, np.searchsorted(keys, dates - 1j, side="right") + 1, 1)
        np.add.at(edges, np.searchsorted(keys, dates + 1j), -1)
        return (np.cumsum(edges)[: len(keys)] > 0) & (self._gap > 0)

    def drawn(self, strength: Strength, rng: np.random.Generator) -> TimeMap:
        drawn = self.redrawn(strength.rank_noise, rng) if strength.rank_noise else self.blurred(strength.blur, rng)
        return replace(drawn, strength=strength)

    def blurred(self, blur: float, rng: np.random.Generator) -> TimeMap:
        """Each gap is multiplied by a lognormal factor. `blur` is the standard deviation of its logarithm."""
        fixed, below, above = self._beside_shared_times
        # The same room on both sides, or the times beside a heap would drift away from it.
        room = np.minimum(below, above)
        spread = blur * (self._gap > self._floor)
        return self._within(lambda: self._gap * np.exp(spread * rng.standard_normal(len(room))), fixed, room, room)

    def redrawn(self, noise: float, rng: np.random.Generator) -> TimeMap:
        """Each gap is drawn from the gaps of its kind, near its own rank. At a `noise` of 1 its rank plays no part.

        The normal scores of the old and new ranks are jointly normal, which keeps the distribution.
        """

        def draw() -> FloatArray:
            errors = noise * rng.standard_normal(len(self._gap))
            gaps = self._gap * np.exp(errors)
            for members in self._alike:
                ordered, ranks = self._gap[members], np.arange(len(members))
                first, last = (np.searchsorted(ordered, ordered, side) for side in ("left", "right"))
                scores = ndtri(rng.uniform(first, last) / len(members))
                drawn = ndtr(np.sqrt(1 - noise**2) * scores + errors[members]) * ranks[-1]
                gaps[members] = np.interp(drawn, ranks, ordered)
            return gaps

        return self._within(draw, *self._beside_large_heaps)

    @cached_property
    def _alike(self) -> list[IntArray]:
        """The gaps that end in one kind of time, shortest first. Where many also start alike, they are apart."""
        left, found = np.flatnonzero(self._gap > 0), []
        for kinds in (self._kinds + 3 * np.roll(self._kinds, 1), self._kinds):
            groups = [left[each] for each in pd.Series(left).groupby(kinds[left]).indices.values()]
            found += [each[np.argsort(self._gap[each])] for each in groups if len(each) >= MIN_ALIKE]
            left = np.setdiff1d(left, np.concatenate([left[:0], *found]))
        return found

    @cached_property
    def _beside_shared_times(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        many = max(np.clip(self._people / 10, MIN_CELL, MANY_PEOPLE), self._people / 200)
        return self._limits(many, max(many, HEAP_SHARE * self._people))

    @cached_property
    def _beside_large_heaps(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        many = max(MANY_PEOPLE, REDRAWN_HEAP_SHARE * self._people)
        return self._limits(many, many, MIN_SPIKE)

    def _limits(self, many: float, heap: float, spike: float = 0) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The times that stay, and how far each other time is from the heaps below and above it."""
        times, which, holders = np.unique(self._time, return_inverse=True, return_counts=True)
        beside = pd.Series(holders, times).reindex(np.append(times - 1, times + 1), fill_value=0).to_numpy()
        holders = np.where((holders >= spike * beside.reshape(2, -1).max(axis=0)) | (times == 0), holders, 0)
        heaps = np.concatenate([[-np.inf], times[holders >= heap], [np.inf]])
        above = np.searchsorted(heaps, self._time)
        fixed = self._also_fixing(holders[which] >= many, self._published)
        return fixed, self._time - heaps[above - 1], heaps[above] - self._time

    def _within(
        self, draw: Callable[[], FloatArray], fixed: FloatArray, below: FloatArray, above: FloatArray
    ) -> TimeMap:
        """People are drawn again until their times stay within this room."""
        gaps, again, tries = self._gap.copy(), np.ones(len(self._time), dtype=bool), _MIN_TRIES
        for attempt in range(_MAX_TRIES + _MIN_TRIES):
            if attempt < tries:
                gaps[again] = draw()[again]
                # These may only shrink, or an event would leave its own date.
                longer = self._within_a_date & (gaps > self._gap)
                gaps[longer] = self._gap[longer] ** 2 / gaps[longer]
            released = self._stretched(gaps, fixed)
            too_far = ((released >= self._time + above) | (released <= self._time - below)) & np.isnan(fixed)
            if not too_far.any() or attempt + 1 == tries + _MIN_TRIES:
                break
            stuck = np.unique(self._person[too_far])
            again = np.isin(self._person, stuck)
            if attempt + 1 == tries < _MAX_TRIES and len(stuck) > MAX_LEFT_TRUE * self._people:
                tries += 1
            fixed = fixed if attempt + 1 < tries else self._also_fixing(too_far, fixed)
        return TimeMap(self._person, self._time, released)

    def _also_fixing(self, wanted: BoolArray, fixed: FloatArray) -> FloatArray:
        """These times stay as they are too, unless a published time has moved past them."""
        before, after = (np.append(fixed, np.nan)[at] for at in self._nearest(fixed))
        return np.where(wanted & np.isnan(fixed) & ~(before >= self._time) & ~(after <= self._time), self._time, fixed)

    def _nearest(self, fixed: FloatArray) -> tuple[IntArray, IntArray]:
        """For each time, the positions of the person's nearest fixed times on either side, or -1."""
        size, is_fixed = len(self._time), ~np.isnan(fixed)
        before = np.maximum.accumulate(np.where(is_fixed, np.arange(size), 0))
        after = np.minimum.accumulate(np.where(is_fixed, np.arange(size), size - 1)[::-1])[::-1]
        before, after = (np.where(is_fixed[at] & (self._person[at] == self._person), at, -1) for at in (before, after))
        return before, after

    def _stretched(self, gaps: FloatArray, fixed: FloatArray) -> FloatArray:
        slack = np.maximum(np.where(self._whole, np.round(gaps), gaps) - self._floor, 0)
        floors, slacks, (before, after) = np.cumsum(self._floor), np.cumsum(slack), self._nearest(fixed)
        start = np.where(before >= 0, before, after)
        end = np.where(after >= 0, after, start)
        floor, stretch = floors - floors[start], slacks - slacks[start]
        # Between two fixed times the gaps are scaled to fit.
        bridged, span = end > start, fixed[end] - fixed[start]
        room, drawn = span - (floors[end] - floors[start]), slacks[end] - slacks[start]
        fits = bridged & (room >= 0) & (drawn > 0)
        offset = floor + stretch * np.divide(room, drawn, out=np.ones(len(room)), where=fits)
        elapsed, length = self._time - self._time[start], self._time[end] - self._time[start]
        offset = np.divide(span * elapsed, length, out=offset, where=bridged & ~fits)
        return fixed[start] + np.where(self._whole, np.floor(offset + 0.5), offset)
