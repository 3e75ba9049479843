"""The variance from replicate weights: the model is fitted again under each (Wolter 2007)."""

from dataclasses import replace

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.inference.fit import ModelData, Solution, weighted_solution
from sdcportal.engine.inference.survey import survey_of, weights_of
from sdcportal.engine.inference.variance import linearized
from sdcportal.engine.plan.analyses import Estimator
from sdcportal.engine.plan.design import Design


def applies(design: Design, estimator: Estimator) -> bool:
    return estimator == "weighted" and design.replicates is not None


def solve(sample: ModelData) -> Solution:
    """The inner loops stop at the first-order variance, which takes one product of matrices for all replicates."""
    solution = linearized.solve(sample)
    records, replicates = sample.records, survey_of(sample.records).replicates
    if sample.fast or solution.unstable or replicates is None:
        return solution
    influence, full = solution.influence(sample), weights_of(records)[sample.rows]
    shifts, approximated = [], 0
    for name in records.codebook.design.replicate_columns:
        weights = records[name][sample.rows]
        shift = _refitted(sample, weights, solution) - solution.estimate
        # Dropping a replicate that has no estimate would understate the variance.
        lacking = ~np.isfinite(shift)
        approximated += bool((lacking & ~np.isnan(solution.estimate)).any())
        shifts.append(np.where(lacking, (weights / full - 1) @ influence, shift))
    scaled = np.array(shifts).T * np.sqrt(replicates.scales)
    note = (
        f"{approximated} of the {len(shifts)} replicates could not be fitted, because of too few records or negative "
        "weights. Their estimates are first-order approximations."
    )
    return replace(solution, covariance=scaled @ scaled.T, notes=(*solution.notes, *([note] if approximated else [])))


def _refitted(sample: ModelData, weights: FloatArray, full: Solution) -> FloatArray:
    """NaN where the replicate has no estimate. Only a mean or a total is defined under negative weights."""
    used, failed = weights != 0, np.full(len(full.estimate), np.nan)
    if weights.min() < 0 and (sample.analysis.is_regression or full.extras):
        return failed
    part = replace(sample.take(used), fast=True)
    if not used.all() and np.linalg.eigvalsh(part.x.T @ part.x).min(initial=np.inf) < 1e-9 * len(used):
        return failed
    try:
        with np.errstate(all="ignore"):
            refit = weighted_solution(part, lambda _: weights[used])
    except (InputError, ValueError, ZeroDivisionError):
        return failed
    return failed if refit.unstable or len(refit.estimate) != len(failed) else refit.estimate
