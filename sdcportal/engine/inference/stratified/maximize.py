"""Newton's method for likelihoods that may be flat, or not concave, in some directions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.errors import InputError

MAX_ITERATIONS = 100
MAX_STEP = 3.0
DIFFERENCE = 1e-5
FLAT = 1e-8
"""A curvature below this share of the largest cannot be told from none."""

Objective = Callable[[FloatArray], tuple[float, FloatArray]]
"""A value and its gradient. The parameters should have a scale near 1."""


@dataclass(frozen=True)
class Maximum:
    at: FloatArray
    value: float
    covariance: FloatArray
    """The inverse of the observed information, within the directions that are not flat."""
    flat: tuple[FloatArray, ...]


def best_maximum(objective: Objective, starts: Iterable[FloatArray]) -> Maximum:
    with np.errstate(all="ignore"):
        found = [maximum for start in starts if (maximum := _climb(objective, start))]
    if not found:
        raise InputError("Its likelihood has no maximum that can be found. Use fewer predictors, or another estimator.")
    return max(found, key=lambda maximum: maximum.value)


def _climb(objective: Objective, start: FloatArray) -> Maximum | None:
    """The maximum that `start` leads to, or None. The signs of the curvatures confirm that it is one."""
    at, (value, gradient) = start, objective(start)
    if not np.isfinite(value):
        return None
    curvature, fresh, last_gain = Curvature(objective, at), True, np.inf
    for _ in range(MAX_ITERATIONS):
        step = curvature.inverse @ gradient
        gain = float(gradient @ step)
        # The curvature is the costly part, so it is kept for as long as it gives fast progress.
        if not fresh and (gain > last_gain / 10 or gain < 1e-16):
            curvature, fresh = Curvature(objective, at), True
            continue
        if gain < 1e-16:
            return Maximum(at, value, curvature.inverse, curvature.flat) if curvature.concave else None
        step *= min(1, MAX_STEP / np.abs(step).max())
        for _ in range(30):
            new_value, new_gradient = objective(at + step)
            if new_value >= value - 1e-12 * (1 + abs(value)):
                break
            step /= 2
        else:
            return None
        at, value, gradient, fresh, last_gain = at + step, new_value, new_gradient, False, gain
    return None


class Curvature:
    """The observed information at a point, by central differences of the exact gradient."""

    def __init__(self, objective: Objective, at: FloatArray) -> None:
        information = -slopes(lambda point: objective(point)[1], at)
        values, vectors = np.linalg.eigh(np.nan_to_num(information + information.T) / 2)
        curved = np.abs(values) > FLAT * max(np.abs(values).max(), 10)
        # Taking absolute values makes a Newton step go uphill where the surface is not concave.
        self.inverse = (vectors[:, curved] / np.abs(values[curved])) @ vectors[:, curved].T
        self.flat = tuple(vectors.T[~curved])
        self.concave = bool((values[curved] > 0).all() and np.isfinite(information).all())


def slopes(function: Callable[[FloatArray], FloatArray], at: FloatArray) -> FloatArray:
    """Row j is the function's derivative in parameter j."""
    steps = DIFFERENCE * np.eye(len(at))
    return np.array([function(at + step) - function(at - step) for step in steps]) / (2 * DIFFERENCE)
