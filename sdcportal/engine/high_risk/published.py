"""What earlier high-risk releases showed of a key. A later one repeats it.

If each release picked its records afresh, a value on which two releases agree would almost surely be true.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.bands import band_labels, band_of
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import level_numbers, recoded, year_of


@dataclass(frozen=True)
class PublishedKey:
    shown: BoolArray
    """The records whose present answer an earlier release either showed or replaced."""
    replaced: BoolArray
    values: FloatArray
    """For those that it replaced, an answer that reads as the published one. NaN for a blank, or if there is none."""


def published_key(
    original: Records, key: str, earlier: Sequence[EarlierRelease], rng: np.random.Generator
) -> PublishedKey:
    true, values = original[key], np.full(len(original), np.nan)
    shown, replaced = np.zeros(len(true), dtype=bool), np.zeros(len(true), dtype=bool)
    for release in earlier:
        file = release.files[0]
        if not (release.high_risk and key in release.synthesized and key in release.same_answers):
            continue
        same = release.same_answers[key] & (release.records >= 0) & ~np.isnan(true)
        published = release.of_people(file[key])
        codes = _as_coded_then(true, original.variable(key), file.variable(key), np.where(same, published, np.nan))
        differs = same & (codes != published)
        shown, replaced = shown | same, replaced | differs
        values[differs] = _answers_coded(published[differs], true, codes, rng)
    return PublishedKey(shown, replaced, values)


def _as_coded_then(true: FloatArray, now: Variable, then: Variable, published: FloatArray) -> FloatArray:
    """The true values under the earlier release's bands, end codes and merged answers."""
    position = {level: index for index, level in enumerate(then.levels)}
    if now.categorical and not then.categorical:
        return recoded(true, level_numbers(now.levels))
    if now.categorical:
        codes = [position.get(level, np.nan) for level in now.levels]
        merged = [index for level, index in position.items() if level not in now.levels]
        for level in np.flatnonzero(np.isnan(codes)).tolist() if merged else ():
            # Most records keep their answer, so the group that they show is the one that it was merged into.
            codes[level] = max(merged, key=lambda group: np.sum(published[true == level] == group))
        return recoded(true, codes)
    coarsening = then.coarsening
    if coarsening is None:
        numbers = dict(zip(level_numbers(then.levels), range(len(then.levels)), strict=True))
        return np.array([numbers.get(each, np.nan) for each in true]) if then.categorical else true
    true = year_of(true) if coarsening.years else true
    if coarsening.edges:
        labels = band_labels(coarsening.edges, coarsening.whole)
        return recoded(band_of(true, coarsening.edges), [position.get(label, np.nan) for label in labels])
    low, high = coarsening.bottom, coarsening.top
    return np.clip(true, -np.inf if low is None else low, np.inf if high is None else high)


def _answers_coded(wanted: FloatArray, true: FloatArray, codes: FloatArray, rng: np.random.Generator) -> FloatArray:
    """For each wanted code, the answer of a random record that has it."""
    donors = np.argsort(codes)[: np.count_nonzero(~np.isnan(codes))]
    first, end = (np.searchsorted(codes[donors], wanted, side) for side in ("left", "right"))
    chosen = first + (rng.random(len(wanted)) * (end - first)).astype(int)
    return np.where(end > first, np.append(true[donors], np.nan)[chosen], np.nan)
