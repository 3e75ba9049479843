"""Releasing a run's times, with as little blur as the policy needs."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from sdcportal.engine.core import Seed
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.blur import Strength, TimeMap
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.records.released_times import TimeRelease
from sdcportal.engine.records.row_times import times_in_rows, with_rows_timed
from sdcportal.engine.records.time_orders import timings_of
from sdcportal.engine.risk.intervals import interval_risk
from sdcportal.engine.run.blur_calibration import BlurCalibration
from sdcportal.engine.utility.blur_cost import curve_gap, survival_curves

BLURS = (0.005, 0.01, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1, 0.12, 0.15, 0.2)
"""Past the last, redrawing hides more for the same cost."""
RANK_NOISES = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1)
MAX_REDRAWN_PEOPLE = 5_000
"""In a larger study the fault lies with a kept key, and calibration has too few draws to make up for redrawing."""
USUAL_BLUR = 0.05
"""For a file that nothing brings within the policy, and the least for times of day."""
MARGIN = 0.9
"""Blur aims at this share of each limit, since another intruder may do a little better than ours."""
NEAR_MISS = 2
"""As a multiple of the limit."""
MAX_CURVE_GAP = 0.018
ENOUGH_PEOPLE, MAX_REPEATS = 1_000, 3
"""In a small study chance decides much, so trials are repeated, as is a calibration that moves a curve."""


def with_times_released(
    tables: Comparison, plan: Plan, earlier: Sequence[EarlierRelease], seed: Seed, is_trial: bool = False
) -> Comparison:
    """`tables` are protected, in the upload's order. A trial's files are thrown away, so it repeats nothing."""
    if not timings_of(tables.original):
        return tables
    blurring = _Blurring(tables, plan, earlier, seed, 1 if is_trial else MAX_REPEATS)
    stated = plan.dates.blur if plan.dates else None
    strength = blurring.least_strength() if stated is None else Strength(blur=stated)
    time_map = blurring.calibrated(strength)
    return with_rows_timed(tables, blurring.applied(time_map), blurring.release, time_map, plan, seed)


class _Blurring:
    def __init__(
        self, tables: Comparison, plan: Plan, earlier: Sequence[EarlierRelease], seed: Seed, max_repeats: int
    ) -> None:
        self._tables, self._plan, self._seed, people = tables, plan, seed, tables.original
        self._replaced = tables.synthesized if plan.draws_every_value else ()
        self.release = release = TimeRelease(people, plan, earlier, seed, self._replaced, times_in_rows(people))
        self._true = replace(tables, original=release.original(people), observed=release.observed(tables.observed))
        self._repeats = int(np.clip(ENOUGH_PEOPLE // len(people), 1, max_repeats))
        self._calibrations = max_repeats if len(people) <= MAX_REDRAWN_PEOPLE else 1
        self.calibrated, self._trial = cache(self._calibrated), cache(self._load_in_trials)

    def applied(self, time_map: TimeMap) -> Comparison:
        return replace(self._true, files=self.release.files(self._tables.files, time_map))

    def least_strength(self) -> Strength:
        """Trials choose it, so that no lucky draw does. The files are then drawn afresh and must pass too."""
        # People who are new since an earlier release get as much as the others got.
        least = max(self.release.published_strength, Strength(blur=USUAL_BLUR * self._has_times_of_day()))
        blurs = [least, *(each for blur in BLURS if (each := Strength(blur=blur)) > least)]
        redraws = [each for noise in RANK_NOISES if (each := Strength(rank_noise=noise)) > least]
        if self._trial(least) <= 1:
            ladder = blurs
        elif self._trial(blurs[-1]) <= MARGIN or len(self._tables.original) > MAX_REDRAWN_PEOPLE:
            ladder = self._from_enough(blurs)
        else:
            ladder = self._from_enough(redraws)
        if len(self._tables.original) <= MAX_REDRAWN_PEOPLE and ladder:
            ladder += [each for each in redraws if each > ladder[-1]]
        passing = (each for each in ladder if self._load(self.calibrated(each)) <= 1)
        return next(passing, None) or self._nearest_miss(least, redraws)

    def _nearest_miss(self, least: Strength, redraws: list[Strength]) -> Strength:
        """An exception may be granted for a near miss, so that gets all the protection there is."""
        may_redraw = redraws and len(self._tables.original) <= MAX_REDRAWN_PEOPLE
        is_near = may_redraw and self._trial(redraws[-1]) <= NEAR_MISS
        return redraws[-1] if is_near else max(least, Strength(blur=USUAL_BLUR))

    def _has_times_of_day(self) -> bool:
        """The intruder is taken to know only the day, but a stay to the minute is a key in a study of any size."""
        people = self._tables.original
        tables = (people, *(child.records for child in people.children.values()))
        return any(
            each.days < 1 or (each.kind == "date" and table.variable(name).decimals != 0)
            for table in tables
            for name, each in timings_of(table).items()
        )

    def _from_enough(self, ladder: list[Strength]) -> list[Strength]:
        if not ladder or self._trial(ladder[-1]) > 1:
            return []
        return ladder[bisect_left(ladder[:-1], True, key=lambda each: self._trial(each) <= MARGIN) :]

    def _load(self, time_map: TimeMap) -> float:
        """The larger of the two match rates, as a multiple of its limit."""
        if (risk := interval_risk(self.applied(time_map), self._plan)) is None:
            return 0
        policy, worst = self._plan.policy, risk.worst
        rates = (
            (worst.expected_rate, policy.max_expected_match_rate),
            (worst.true_rate, policy.max_true_match_rate),
        )
        return max(rate / max(limit, 1e-12) for rate, limit in rates)

    def _load_in_trials(self, strength: Strength) -> float:
        rng, repeats = self._seed.generator("blur trials"), self._repeats if strength != Strength() else 1
        return float(np.mean([self._load(self.release.gaps.drawn(strength, rng)) for _ in range(repeats)]))

    @cached_property
    def _calibration(self) -> BlurCalibration:
        return BlurCalibration(self._tables.files, self._plan, self._replaced)

    def _calibrated(self, strength: Strength) -> TimeMap:
        rng, gaps = self._seed.generator("blur"), self.release.gaps
        if strength == Strength():
            return gaps.drawn(strength, rng)
        curves, tried = survival_curves(self._tables.observed[0], self._replaced), []
        for _ in range(self._calibrations):
            time_map = self._calibration.calibrated(lambda: gaps.drawn(strength, rng), rng)
            harms = (curve_gap(days, time_map(rows, days).round(), event) for rows, days, event in curves)
            tried.append((max(harms, default=0) if self._calibrations > 1 else 0, time_map))
            if tried[-1][0] <= MAX_CURVE_GAP:
                break
        return min(tried, key=lambda each: each[0])[1]
