"""Kaplan-Meier survival at chosen times and its median or, where events compete, the cumulative incidence.

Both are the Aalen-Johansen estimator, since survival is one minus the incidence of a sole event. statsmodels' curves
give no influence, which design-based errors and calibration need.
"""

from dataclasses import replace

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.families.family import FitInput, ModelFamily, ModelFit, Parameter
from sdcportal.engine.families.risk_sets import TIME_DECIMALS, EventTimes

SURVIVING, INCIDENCE, MEDIAN = "Survival", "Cumulative incidence", "Median survival"
_Z = 1.959964
_TOLERANCE = 1e-8


class AalenJohansen:
    """Arrays have an entry for each of `times`, which may hold more than these rows' own."""

    def __init__(self, data: FitInput, times: EventTimes) -> None:
        sets = times.risk_sets(data)
        self._times, self._competes = times, data.competing is not None
        self.at_risk = sets.at_risk(data.weights)
        self.events, self.others = (sets.ending(rows, data.weights) for rows in (sets.event, sets.competing))
        self._hazard, self._other_hazard = divided(self.events, self.at_risk), divided(self.others, self.at_risk)
        left = 1 - self._hazard - self._other_hazard
        self._left = np.where(left > 1e-12, left, 0)
        self.survival = self._left.cumprod()
        self.survival_before = np.append(1, self.survival)[:-1]
        self.incidence = (self.survival_before * self._hazard).cumsum()

    def incidence_after(self, passed: IntArray) -> FloatArray:
        """Once this many of the event times have passed."""
        return np.append(0, self.incidence)[passed]

    def covariance(self, passed: IntArray) -> FloatArray:
        """Greenwood's, or Aalen's (1978) where events compete, as in R's cmprsk."""
        own, other = self._gradients(passed)
        if not self._competes:
            return (own.T * divided(self._hazard * self._left, self.at_risk)) @ own
        own_variance, other_variance = (
            divided(count * tie_factor(count, self.at_risk), self.at_risk**2) for count in (self.events, self.others)
        )
        return (own.T * own_variance) @ own + (other.T * other_variance) @ other

    def influence(self, data: FitInput, passed: IntArray) -> FloatArray:
        sets = self._times.risk_sets(replace(data, strata=None))
        own, other = (divided(each, self.at_risk[:, None]) for each in self._gradients(passed))
        expected = sets.while_at_risk(own * self._hazard[:, None] + other * self._other_hazard[:, None])
        return (sets.at_end(sets.event, own) + sets.at_end(sets.competing, other) - expected) * data.weights[:, None]

    def _gradients(self, passed: IntArray) -> tuple[FloatArray, FloatArray]:
        """Of each incidence, by each time's hazard of the event and of the competing ones."""
        counts = np.arange(len(self.incidence))[:, None] < passed
        other = -divided(self.incidence_after(passed) - self.incidence[:, None], self._left[:, None]) * counts
        return other + self.survival_before[:, None] * counts, other


def divided(top: FloatArray, bottom: FloatArray) -> FloatArray:
    """0 where the divisor is: nobody is at risk there."""
    return top / np.where(bottom > 1e-12, bottom, np.inf)


def tie_factor(events: FloatArray, at_risk: FloatArray) -> FloatArray:
    """Tied events are drawn from the risk set without replacement."""
    return 1 - divided(np.maximum(events - 1, 0), at_risk - 1)


def figure_name(measure: str, time: float) -> str:
    return f"{measure} at {time:,.10g}"


def fit_curve(data: FitInput) -> ModelFit:
    """Strata bear only on the test between groups."""
    data, at = replace(data, strata=None), np.round(data.at, TIME_DECIMALS)
    assert data.time is not None
    times = EventTimes.of(data)
    curve, passed = AalenJohansen(data, times), times.distinct.searchsorted(at, "right")
    at_risk = [int(np.sum((data.time >= each) & (True if data.entry is None else data.entry < each))) for each in at]
    # Two figures with few events between them would tell when those came.
    so_far = np.sort(data.time[data.y == 1]).searchsorted(at, "right")
    events = so_far - np.append(0, so_far)[:-1]
    title, sign = (SURVIVING, -1.0) if data.competing is None else (INCIDENCE, 1.0)
    figures = [
        Parameter(figure_name(title, time), scale="cloglog", positive=True, support=min(left, int(ended) or left))
        for time, left, ended in zip(at, at_risk, events, strict=True)
    ]
    # A curve that has not reached its end is unknown once the last person has left.
    known = (at <= data.time[data.weights > 0].max(initial=0) + _TOLERANCE) | (curve.survival == 0).any()
    estimates = np.where(known, np.clip((sign < 0) + sign * curve.incidence_after(passed), 0, 1), np.nan)
    slopes = sign * known
    if data.competing is None:
        median, reached, slope = _median(curve, times.distinct, data.weights.mean())
        support = min(int(np.sum(data.time >= median)), int(np.sum(data.y[data.time <= median])))
        figures.append(Parameter(MEDIAN, scale="log", positive=True, support=support))
        estimates, passed, slopes = np.append(estimates, median), np.append(passed, reached), np.append(slopes, slope)
    return ModelFit(
        coefficients=estimates,
        covariance=curve.covariance(passed) * np.outer(slopes, slopes),
        influence=lambda other: curve.influence(other, passed) * slopes,
        equations=(),
        extras=tuple(figures),
    )


def _median(curve: AalenJohansen, times: FloatArray, mean_weight: float) -> tuple[float, int, float]:
    """The median as R takes it, the event times passed by then, and how it moves with the incidence there.

    That slope is read off the curve, between the limits of the 95% interval of survival (Woodruff 1952).
    """

    def first_at(level: float) -> int:
        return int(np.sum(curve.survival > level + _TOLERANCE))

    at = first_at(0.5)
    if at == len(times):
        return np.nan, 0, 0.0
    is_flat = abs(curve.survival[at] - 0.5) < _TOLERANCE and at + 1 < len(times)
    median = float(times[at : at + 1 + is_flat].mean())
    margin = _Z * np.sqrt(curve.covariance(np.array([at + 1]))[0, 0] * mean_weight)
    low, high = first_at(0.5 + margin), min(first_at(0.5 - margin), len(times) - 1)
    drop = min(0.5 + margin, 1) - max(0.5 - margin, curve.survival[-1])
    return median, at + 1, -float(divided(times[high] - times[low], np.array(drop)))


SURVIVAL = ModelFamily(
    name="survival",
    is_common=True,
    title="Survival curves",
    question="How many are still free of an event at each time, and do groups differ?",
    outcome="event",
    is_regression=False,
    fit=fit_curve,
    keys=("time", "entry", "at", "strata"),
    required_keys=("time",),
    has_intercept=False,
)
