"""The weighted estimator, with weights N/n and the variance of double sampling for stratification."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.inference.fit import Sample, Solution
from sdcportal.engine.inference.regression import regress
from sdcportal.engine.inference.stratified.strata import Strata, Tally
from sdcportal.engine.numbering import sum_by


def weighted(sample: Sample, strata: Strata) -> Solution:
    tally = strata.tally_of(sample)
    solution = regress(sample, stratum_weights(sample, strata, tally))
    return replace(
        solution,
        covariance=double_sampling_covariance(sample, strata, tally, solution.influence(sample)),
        df=max(tally.used.sum() - sample.x.shape[1], 1),
    )


def stratum_weights(sample: Sample, strata: Strata, tally: Tally) -> Callable[[Sample], FloatArray]:
    """This sample's N/n, for its own rows or those of another file."""
    assert strata.sizes is not None
    name = strata.sampling.stratum
    weights, labels = strata.sizes / tally.sampled, np.unique(sample.records[name])
    return lambda other: weights[np.searchsorted(labels, other.records[name][other.rows])]


def double_sampling_covariance(sample: Sample, strata: Strata, tally: Tally, influence: FloatArray) -> FloatArray:
    """The variance of drawing the population, plus that of sampling from it.

    `influence` holds each row's weighted score times the inverse information. This is the sandwich form, as in
    R's survey::twophase.
    """
    assert strata.sizes is not None
    units = sum_by(strata.unit[sample.rows], influence, len(strata.stratum))
    first_phase = (units.T * (tally.sampled / strata.sizes)[strata.stratum]) @ units
    return first_phase + second_phase_covariance(sample, strata, tally, influence)


def second_phase_covariance(sample: Sample, strata: Strata, tally: Tally, influence: FloatArray) -> FloatArray:
    """The variance of sampling each stratum without replacement."""
    assert strata.sizes is not None
    units = sum_by(strata.unit[sample.rows], influence, len(strata.stratum))
    n, fraction = tally.sampled, tally.sampled / strata.sizes
    totals = sum_by(strata.stratum, units, len(n))
    # A stratum with one sampled unit has no spread of its own, so that unit is centred on zero.
    several = n >= 2
    second = (1 - fraction) * np.where(several, n / np.maximum(n - 1, 1), 1)
    return (units.T * second[strata.stratum]) @ units - (totals.T * (second * several / n)) @ totals
