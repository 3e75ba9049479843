"""The intruder who knows an interval to the day, such as the time from a person's surgery to their death."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, listed
from sdcportal.engine.evidence.risk import MatchRisk
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.recognize.durations import find_durations
from sdcportal.engine.records.days import columns_of
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.released_times import days_from_index, index_of
from sdcportal.engine.records.time_orders import timings_of
from sdcportal.engine.risk.keys import quasi_identifiers, shared_cells
from sdcportal.engine.risk.matching import exact_matches, nearest_matches

MAX_TARGETS = 20_000
MAX_INTERVALS = 24
MAX_CELLS = 2_000_000
"""Records times intervals. A large file tries only the intervals with the most values."""
MAX_AXES = 3
MIN_PROXY_CORRELATION, SCREENED_ROWS = 0.98, 1000
MAX_COMBINED, MIN_ROWS_PER_COLUMN, TRIMMINGS = 60, 10, 10
MAX_ERROR_LEFT = 0.3
"""As a share of the blur's. A regression that leaves less has found a formula, and not only a correlation."""
_Pair = tuple[FloatArray, FloatArray]
"""What the intruder knows of each person, and what they read in each record."""


@dataclass(frozen=True)
class KnownInterval:
    name: str
    true: FloatArray
    released: FloatArray
    statuses: tuple[str, ...]
    """Whoever knows a time also knows what ended it."""


@dataclass(frozen=True)
class IntervalRisk:
    each: dict[str, MatchRisk]
    """For each interval, and any that a named intruder knows together. A true match is exact, and the only one."""
    several: float | None = None
    known_together: str = ""
    read_from: dict[str, str] = field(default_factory=dict)
    """For an interval that another column tells better than its own does, that column."""

    @property
    def worst(self) -> MatchRisk:
        risks = self.each.values()
        return MatchRisk(
            expected_rate=max(each.expected_rate for each in risks), true_rate=max(each.true_rate for each in risks)
        )


def interval_risk(comparison: Comparison, plan: Plan, in_full: bool = False) -> IntervalRisk | None:
    """None if the files hold no true interval, blurred or not. `in_full` adds what does not decide the blur."""
    intervals = _intervals(comparison, plan)
    if not intervals:
        return None
    intruder = _IntervalIntruder(comparison, plan)
    named = ([each for each in intervals if each.name in keys][:MAX_AXES] for keys in plan.policy.intruders.values())
    known = (*([each] for each in intervals), *(each for each in named if len(each) > 1))
    risk = IntervalRisk({" with ".join(one.name for one in each): intruder.knowing(each) for each in known})
    if not in_full:
        return risk
    for interval, column, values in chain(_proxies(comparison, intervals), _combinations(comparison, intervals)):
        own, through = risk.each[interval.name], intruder.knowing([replace(interval, released=values)])
        if through.expected_rate > own.expected_rate:
            best = MatchRisk(expected_rate=through.expected_rate, true_rate=max(own.true_rate, through.true_rate))
            risk = replace(
                risk, each=risk.each | {interval.name: best}, read_from=risk.read_from | {interval.name: column}
            )
    together = [each for each in intervals if each.name in comparison.original.codebook][:MAX_AXES]
    if len(together) < 2:
        return risk
    several = max(intruder.knowing(together).expected_rate, risk.worst.expected_rate)
    return replace(risk, several=several, known_together=listed(each.name for each in together))


def _intervals(comparison: Comparison, plan: Plan) -> list[KnownInterval]:
    """Each time from the index, and the gaps between neighbouring times. Those with the most values come first."""
    observed, file, codebook = comparison.observed[0], comparison.files[0], comparison.files[0].codebook
    timings, follow_ups = timings_of(file), codebook.follow_ups
    # Durations are looked for again, so that neither a wrong codebook nor an old run hides one.
    cleared = {name for name, entry in plan.variables.items() if entry.cleared}
    found = find_durations(columns_of(observed, set(codebook.answers) - {*timings, *cleared}), follow_ups, {})
    drawn = comparison.synthesized if plan.draws_every_value else ()
    singles = []
    for name, timing in sorted((timings | found).items()):
        if timing.kind in ("date", "duration") and timing.to_the_day and name not in drawn:
            true, released = (
                days_from_index(each, name) * (timing.days if name in found else 1) for each in (observed, file)
            )
            copies = (time for time in follow_ups if time == name or codebook[time].sources == (name,))
            statuses = tuple(follow_ups[time].status for time in copies)
            given = ~np.isnan(comparison.original[name])
            singles += [KnownInterval(name, np.where(given, true, np.nan), released, statuses)] if given.any() else []
    own = sorted((each for each in singles if not codebook[each.name].derived), key=lambda each: np.nanmean(each.true))
    gaps = [
        KnownInterval(f"{a.name} to {b.name}", b.true - a.true, b.released - a.released, a.statuses + b.statuses)
        for a, b in pairwise(own)
    ]
    distinct: list[KnownInterval] = []
    rounded = (replace(each, true=each.true.round(), released=each.released.round()) for each in (*singles, *gaps))
    for each in sorted(rounded, key=lambda each: (-len(np.unique(each.true)), -len(each.statuses))):
        if len(distinct) >= np.clip(MAX_CELLS // len(file), 2, MAX_INTERVALS):
            break
        if not any(np.array_equal(each.true, other.true, equal_nan=True) for other in distinct):
            distinct.append(each)
    return distinct


def _proxies(
    comparison: Comparison, intervals: Sequence[KnownInterval]
) -> Iterator[tuple[KnownInterval, str, FloatArray]]:
    """Each interval, read by rank from the kept number that follows it most closely, such as its logarithm."""
    file, codebook = comparison.files[0], comparison.files[0].codebook
    kept = (codebook[name] for name in codebook.answers if name not in comparison.synthesized)
    names = [each.name for each in kept if not (each.categorical or each.time or each.derived or each.of_rows)]
    for interval in intervals if names else ():
        rows = np.flatnonzero(~np.isnan(interval.true))
        screened = rows[:: 1 + len(rows) // SCREENED_ROWS]
        columns = pd.DataFrame({name: file[name][screened] for name in names})
        columns = columns.loc[:, (columns.count() > len(screened) / 2) & (columns.std() > 0)]
        if columns.empty or not interval.true[screened].std():
            continue
        correlations = columns.rank().corrwith(pd.Series(interval.true[screened]).rank()).fillna(0)
        name = str(correlations.abs().idxmax())
        if abs(correlations[name]) >= MIN_PROXY_CORRELATION:
            rows, values = rows[~np.isnan(file[name][rows])], interval.released.copy()
            ranks = pd.Series(file[name][rows] * np.sign(correlations[name])).rank().to_numpy(dtype=int)
            values[rows] = np.sort(interval.true[rows])[ranks - 1]
            yield interval, name, values


def _combinations(
    comparison: Comparison, intervals: Sequence[KnownInterval]
) -> Iterator[tuple[KnownInterval, str, FloatArray]]:
    """Each interval that a sum of released numbers gives, as the age at death less that at entry can.

    Top codes and blanks break the sum in some records, so it is fitted again and again to the half that it fits best.
    """
    file = comparison.files[0]
    numbers = (each for each in map(file.variable, file.codebook.answers) if each.type in ("integer", "number"))
    untimed = (each for each in numbers if not (each.time or each.of_rows == "summary"))
    if not (names := [each.name for each in untimed if not is_coded(file[each.name], each)][:MAX_COMBINED]):
        return
    x = pd.DataFrame({name: file[name] for name in names})
    x = np.column_stack([((x - x.mean()) / x.std()).fillna(0), np.ones(len(file))])
    for interval in intervals:
        rows = np.flatnonzero(np.abs(interval.true - interval.released) > 0)
        rows = best = rows[:: 1 + len(rows) // SCREENED_ROWS]
        if len(rows) < MIN_ROWS_PER_COLUMN * len(names):
            continue
        for _ in range(TRIMMINGS):
            weights = np.linalg.lstsq(x[best], interval.true[best])[0]
            errors = np.abs(x[rows] @ weights - interval.true[rows])
            best = rows[errors <= np.median(errors)]
        if np.median(errors) < MAX_ERROR_LEFT * np.median(np.abs(interval.true - interval.released)[rows]):
            yield interval, names[np.abs(weights[:-1]).argmax()], (x @ weights).round() + 0 * interval.released


class _IntervalIntruder:
    """They also know the keys of the policy's intruders. The best of their ways to use those is reported."""

    def __init__(self, comparison: Comparison, plan: Plan) -> None:
        self._observed, self._file = observed, file = comparison.observed[0], comparison.files[0]
        self._synthesized = comparison.synthesized
        assumed = plan.policy.intruder_keys(quasi_identifiers(file.codebook, plan)).values()
        # A policy that counts the people that a record stands for judges the other keys in its own way.
        known = {key for keys in assumed for key in keys} if plan.policy.judge_by == "match_risk" else set()
        names = sorted(name for name in known if name in file.codebook and not file.variable(name).time)
        self._kept = [(file[name], file[name]) for name in names if name not in self._synthesized]
        drawn = [name for name in names if name in self._synthesized and not file.variable(name).derived]
        copies = {name: np.stack([each[name] for each in comparison.files]) for name in drawn}
        numbers = [name for name in drawn if not file.variable(name).categorical]
        guesses = filter(None, (_regressed(observed[name], copies[name]) for name in numbers))
        self._numbers = sorted(guesses, key=lambda pair: -pair[1].std())[:MAX_AXES]
        self._categories = [(observed[name], _commonest(copies[name])) for name in drawn if name not in numbers]
        self._shifted = list(_shifted_index(comparison.original, file))
        self._targets = np.arange(len(file)) % (1 + len(file) // MAX_TARGETS) == 0

    def knowing(self, intervals: Sequence[KnownInterval]) -> MatchRisk:
        rows, statuses = len(self._file), {name for each in intervals for name in each.statuses}
        exact = [*self._kept, *((self._observed[name], self._file[name]) for name in sorted(statuses))]
        exact += [(np.isnan(each.true) * 1.0, np.isnan(each.released) * 1.0) for each in intervals]
        dated = np.any([~np.isnan(each.true) for each in intervals], axis=0)
        same_day = exact_matches(*shared_cells([*exact, *((each.true, each.released) for each in intervals)], 2, rows))
        rates, axes = [float(np.mean(same_day.chance * dated))], [*map(_log_axis, intervals)]
        ways = [(exact, axes), (exact, axes + self._shifted)][: 1 + len(self._shifted)]
        ways += [(exact, ways[-1][1] + self._numbers)] if self._numbers else []
        ways += [(exact + self._categories, ways[-1][1])] if self._categories else []
        for keys, numbers in ways:
            true, released = shared_cells(keys, 2, rows)
            points = (np.column_stack(side) for side in zip(*numbers, strict=True))
            found = nearest_matches(np.where(self._targets & dated, true, -1), released, *points)
            rates.append(float(found.chance[self._targets].mean()))
        return MatchRisk(expected_rate=max(rates), true_rate=float(np.mean(same_day.singled_out & dated)))


def _log_axis(interval: KnownInterval) -> _Pair:
    """Blur is proportional, so distances are on a log scale, in units of the blur."""
    true, released = np.arcsinh(interval.true), np.arcsinh(interval.released)
    errors = np.abs(true - released)
    error = float(np.sqrt(np.mean(errors[errors > 0] ** 2))) if (errors > 0).any() else 1e-5
    return np.nan_to_num(true) / error, np.nan_to_num(released) / error


def _regressed(truth: FloatArray, copies: FloatArray) -> _Pair | None:
    """A synthesised number's best linear guess from its mean over the files, in units of that guess's error."""
    mean = copies.mean(axis=0)
    known = ~np.isnan(truth + mean)
    if known.sum() < 3 or not mean[known].std() or not truth[known].std():
        return None
    truth, mean = (np.where(known, each - each[known].mean(), 0) for each in (truth, mean))
    guess = mean * (mean @ truth) / (mean @ mean)
    error = max(float((truth - guess)[known].std()), 1e-3 * float(truth.std()))
    return truth / error, guess / error


def _commonest(copies: FloatArray) -> FloatArray:
    winner = np.argmax([(copies == copy).sum(axis=0) for copy in copies], axis=0)
    return np.asarray(copies[winner, np.arange(len(winner))])


def _shifted_index(original: Records, file: Records) -> Iterator[_Pair]:
    """A shifted index date still lies within a year of the true one, which the intruder knows."""
    if (index := index_of(file)) and file.variable(index).type == "date":
        error = float(np.nanstd(file[index] - original[index])) or 1.0
        yield np.nan_to_num(original[index]) / error, np.nan_to_num(file[index]) / error
