"""Linear regression by weighted least squares."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.families.family import FitInput, ModelFamily, ModelFit, glm_fit, statsmodels_glm
from sdcportal.engine.families.newton import weighted_gram

MIN_RESIDUAL_SHARE = 1e-6
"""Residuals below this share of the outcome's spread are only the rounding of a file that holds single precision."""
_EXACT_FIT = (
    "Warning: the predictors give the outcome exactly, so the standard errors mean nothing. "
    "Remove the predictor that is made from it."
)

_Solver = Callable[[FloatArray, FloatArray, FloatArray], tuple[FloatArray, FloatArray]]


def _fit(solver: _Solver, data: FitInput) -> ModelFit:
    x, y, weights = data.x, data.y, data.weights
    fit = glm_fit(*solver(x, y, weights), inverse_link=lambda eta: eta)
    residuals = y - x @ fit.coefficients
    fit = replace(fit, covariance=fit.covariance * ((weights * residuals) @ residuals / (len(y) - x.shape[1])))
    if x.shape[1] > 1 and residuals.std() <= MIN_RESIDUAL_SHARE * y.std():
        return replace(fit, unstable=tuple(np.eye(x.shape[1])), notes=(_EXACT_FIT,))
    return fit


def _by_statsmodels(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """As a Gaussian GLM, which is quicker than its WLS and needs half the memory."""
    from statsmodels.genmod.families import Gaussian

    # Scaling suits statsmodels' absolute tolerance, and centring makes a constant outcome come out exactly.
    centre, spread = np.clip(y.mean(), y.min(), y.max()), np.ptp(y) or 1.0
    fit = statsmodels_glm(Gaussian(), x, (y - centre) / spread, weights, np.zeros(x.shape[1]))
    if fit is None:
        raise InputError("Its least-squares fit cannot be computed. Check for extreme values or weights.")
    return fit.coefficients * spread + centre * np.eye(x.shape[1])[0], fit.covariance


def _by_normal_equations(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For the battery, calibration and the search, which make thousands of fits.

    statsmodels takes several times as long over each (`python -m benchmarks inference.fitters`).
    """
    inverse = np.linalg.inv(weighted_gram(x, weights))
    coefficients = inverse @ ((weights * y) @ x)
    # One refinement makes a constant outcome come out exactly.
    return coefficients + inverse @ ((weights * (y - x @ coefficients)) @ x), inverse


LINEAR = ModelFamily(
    name="linear",
    is_common=True,
    title="Linear regression",
    question="What goes with a higher or lower measurement?",
    outcome="number",
    is_regression=True,
    fit=partial(_fit, _by_statsmodels),
    fast_fit=partial(_fit, _by_normal_equations),
    student=True,
    stratified_likelihood="normal",
)
