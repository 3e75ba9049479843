"""The models f(y | x) for single people, with the chance q(x) of each stratum that a person could fall in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, ndtr

from sdcportal.engine.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Evaluation:
    log_density: FloatArray
    """For each unit, log f, and log p_h where the stratum is not certain."""
    chances: FloatArray
    """Units × possible strata."""
    slopes: Callable[[FloatArray], FloatArray]
    """Given `pull`, the derivatives of log_density − Σ pull × chances, shared out among the rows.

    The first column is in the row's linear predictor, and the others are in the parameters after the coefficients.
    """


class Model(Protocol):
    @property
    def x(self) -> FloatArray: ...

    @property
    def unit(self) -> IntArray:
        """Each row's unit."""

    def __call__(self, parameters: FloatArray) -> Evaluation: ...


def gradient(model: Model, row_slopes: FloatArray, weights: FloatArray) -> FloatArray:
    """The sum of the units' scores, under weights for the units."""
    weighted = row_slopes * weights[model.unit, None]
    return np.concatenate([weighted[:, 0] @ model.x, weighted[:, 1:].sum(axis=0)])


def row_scores(model: Model, row_slopes: FloatArray) -> FloatArray:
    return np.hstack([row_slopes[:, :1] * model.x, row_slopes[:, 1:]])


class LogisticModel:
    """The possible strata are those of a non-event and of an event."""

    def __init__(self, x: FloatArray, y: FloatArray) -> None:
        self.x, self.y, self.unit = x, y, np.arange(len(y))

    def __call__(self, parameters: FloatArray) -> Evaluation:
        eta = self.x @ parameters
        no, yes = expit(-eta), expit(eta)
        return Evaluation(
            np.log(np.where(self.y == 1, yes, no)),
            np.array([no, yes]).T,
            lambda pull: (self.y - yes - (pull[:, 1] - pull[:, 0]) * yes * no)[:, None],
        )


class NormalModel:
    """The last parameter is log σ. The possible strata are the intervals between each row's `cuts`."""

    def __init__(self, x: FloatArray, y: FloatArray, cuts: FloatArray) -> None:
        self.x, self.y, self.cuts, self.unit = x, y, cuts, np.arange(len(y))

    def __call__(self, parameters: FloatArray) -> Evaluation:
        eta, sigma = self.x @ parameters[:-1], np.exp(parameters[-1])
        residuals, z = (self.y - eta) / sigma, np.clip((self.cuts - eta[:, None]) / sigma, -37, 37)

        def slopes(pull: FloatArray) -> FloatArray:
            at_cuts = np.diff(pull, axis=1) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
            return np.array([(residuals - at_cuts.sum(axis=1)) / sigma, residuals**2 - 1 - (at_cuts * z).sum(axis=1)]).T

        chances = np.diff(ndtr(z), axis=1, prepend=0, append=1)
        return Evaluation(-(residuals**2) / 2 - parameters[-1], chances, slopes)
