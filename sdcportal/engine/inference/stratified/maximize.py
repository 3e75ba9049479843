"""Newton's method for likelihoods that may be flat, or not concave, in some directions.

SciPy's BFGS cannot start from a singular curvature, and a flat direction must be found and named, not wandered along.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.errors import InputError

MAX_ROUNDS = 25
STEPS_PER_ROUND = 20
TOLERANCE = 1e-16
"""The squared distance from the maximum, in standard errors."""
MAX_STEP = 3.0
SAME_PEAK = 0.02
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
    found: list[Maximum] = []
    with np.errstate(all="ignore"):
        for start in starts:
            found += filter(None, [_climb(objective, start, found)])
    if not found:
        raise InputError("Its likelihood has no maximum that can be found. Use fewer predictors, or another estimator.")
    return max(found, key=lambda maximum: maximum.value)


def _climb(objective: Objective, start: FloatArray, known: list[Maximum]) -> Maximum | None:
    """The new maximum that `start` leads to, or None. The signs of the curvatures confirm that it is one."""
    at, (value, gradient) = start, objective(start)
    for _ in range(MAX_ROUNDS if np.isfinite(value) else 0):
        curvature = Curvature(objective, at)
        inverse = curvature.inverse
        if gradient @ inverse @ gradient < TOLERANCE:
            return Maximum(at, value, inverse, curvature.flat) if curvature.concave else None
        # Measuring the curvature is the costly part, so within a round it is only updated, by the BFGS formula.
        for _ in range(STEPS_PER_ROUND):
            step = inverse @ gradient
            if gradient @ step < TOLERANCE / 10:
                break
            step *= min(1, MAX_STEP / np.abs(step).max())
            while not (reached := objective(at + step))[0] >= value - 1e-12 * (1 + abs(value)):
                step /= 2
                if not np.abs(step).max() > 1e-12:
                    return None
            fall = gradient - reached[1]
            at, (value, gradient) = at + step, reached
            if any(np.abs(at - maximum.at).max() < SAME_PEAK and value < maximum.value for maximum in known):
                return None
            if not step @ fall > 0:
                break
            turn = np.eye(len(at)) - np.outer(step, fall) / (step @ fall)
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / (step @ fall)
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
