"""Newton's method for a concave log-likelihood, with a check for estimates that are infinite."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import FloatArray, InputError

MAX_ITERATIONS = 100
MAX_HALVINGS = 40
MIN_INFORMATION = 1e-4
"""With orthonormal predictors and weights near 1, less than this in some direction means no finite estimate."""
_FLAT = 1e-9
ROWS_AT_ONCE = 4096

Derivatives = Callable[[], tuple[FloatArray, FloatArray]]
"""The score and the information, which a step that is turned down does not need."""
Likelihood = Callable[[FloatArray], tuple[float, Derivatives]]


@dataclass(frozen=True)
class NewtonFit:
    at: FloatArray
    inverse_information: FloatArray
    diverging: tuple[FloatArray, ...]


def weighted_gram(x: FloatArray, weights: FloatArray) -> FloatArray:
    """X'WX, from runs of rows that stay in the processor's cache. On a long file that takes under half the time."""
    total = np.zeros((x.shape[1], x.shape[1]))
    for start in range(0, len(x), ROWS_AT_ONCE):
        some = x[start : start + ROWS_AT_ONCE]
        total += (some.T * weights[start : start + ROWS_AT_ONCE]) @ some
    return total


def newton(likelihood: Likelihood, start: FloatArray) -> NewtonFit:
    """Separation shows as a direction in which the likelihood is flat once it stops rising."""
    with np.errstate(all="ignore"):
        at, (height, derivatives) = start, likelihood(start)
        for _ in range(MAX_ITERATIONS):
            score, information = derivatives()
            if not np.isfinite(information).all():
                break
            curvatures, axes = np.linalg.eigh(information)
            curvatures, slopes = np.maximum(curvatures, 1e-13), score @ axes
            # Where the likelihood has gone flat, a step would be rounding error over rounding error.
            slopes[(curvatures < _FLAT) & (np.abs(slopes) < 100 * _FLAT)] = 0
            step = axes @ (slopes / curvatures)
            if score @ step < 1e-11:
                return NewtonFit(at + step, axes / curvatures @ axes.T, tuple(axes.T[curvatures < MIN_INFORMATION]))
            for _ in range(MAX_HALVINGS):
                reached, derivatives = likelihood(at + step)
                if reached >= height - 1e-12 * abs(height):
                    break
                step = step / 2
            at, height = at + step, reached
    raise InputError("Its fit does not converge. Check for extreme values, or use fewer predictors.")
