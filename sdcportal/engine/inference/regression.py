"""Linear and logistic regression for a simple random sample or a survey design. A mean is an intercept alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.fitting.exact import fit_linear, fit_logistic
from sdcportal.engine.inference.fit import Sample, Solution
from sdcportal.engine.inference.survey import Survey, survey_of, weights_of

EXACT = 1e-6
"""Residuals below this share of the outcome's spread are the rounding of a file that holds single precision."""
_SEPARATION = (
    "Warning: separation. The predictors tell the outcome exactly for some records, so the unstable terms have "
    "no finite estimate and their standard errors mean nothing. Merge rare levels or remove a predictor."
)
_EXACT_FIT = (
    "Warning: the predictors give the outcome exactly, so the standard errors mean nothing. "
    "Remove the predictor that is made from it."
)


def regress(sample: Sample, weigh: Callable[[Sample], FloatArray]) -> Solution:
    """Solve the weighted score equations. The covariance is left as the inverse information."""
    binary = sample.analysis.model == "logistic"
    fit = (fit_logistic if binary else fit_linear)(sample.x, sample.y, weigh(sample))

    def influence(other: Sample) -> FloatArray:
        eta = other.x @ fit.coefficients
        residuals = other.y - (expit(eta) if binary else eta)
        return (other.x * (weigh(other) * residuals)[:, None]) @ fit.inverse_information

    solution = Solution(fit.coefficients, fit.inverse_information, len(sample.y) - sample.x.shape[1], influence)
    if fit.runaway is not None:
        return replace(solution, unstable=(fit.runaway,), notes=(_SEPARATION,))
    if sample.analysis.model == "linear" and np.std(sample.y - sample.x @ fit.coefficients) <= EXACT * sample.y.std():
        return replace(solution, unstable=tuple(np.eye(len(fit.coefficients))), notes=(_EXACT_FIT,))
    return solution


def ordinary(sample: Sample) -> Solution:
    """Maximum likelihood for independent records."""
    solution = regress(sample, lambda other: np.ones(len(other.y)))
    if sample.analysis.model == "logistic":
        return solution
    residuals = sample.y - sample.x @ solution.estimate
    dispersion = residuals @ residuals / solution.df
    return replace(solution, covariance=solution.covariance * dispersion, student=sample.analysis.model != "prevalence")


def design_based(sample: Sample) -> Solution:
    """Weighted estimates with the design's sandwich variance, and the sample as a domain of it (Binder 1983)."""
    survey = survey_of(sample.records)
    solution = regress(sample, survey_weights)
    return replace(
        solution,
        covariance=survey.covariance(sample.rows, solution.influence(sample)),
        df=residual_df(survey, sample.rows, sample.x.shape[1]),
        student=sample.analysis.is_regression,
        notes=solution.notes + survey.notes,
    )


def survey_weights(sample: Sample) -> FloatArray:
    return weights_of(sample.records)[sample.rows]


def residual_df(survey: Survey, rows: IntArray, terms: int) -> int:
    """The design's degrees of freedom less the slopes, as in R's survey; all of them, if that leaves none."""
    design_df = max(survey.df(rows), 1)
    return design_df + 1 - terms if design_df >= terms else design_df
