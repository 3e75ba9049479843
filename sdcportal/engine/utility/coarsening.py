"""What bands and top codes cost: the confidential side of a comparison, with its numbers as they were uploaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, InputError, group_numbers, listed
from sdcportal.engine.evidence.combining_rule import CombiningRule
from sdcportal.engine.evidence.results import AnalysisResult, TermResult
from sdcportal.engine.evidence.utility import AnalysisComparison
from sdcportal.engine.inference.analyses import fit_files
from sdcportal.engine.inference.pooling import combine
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.utility.intervals import compare, compare_results, fit_both

ExactValues = Mapping[str, Sequence[FloatArray]]
"""For each number that the protections changed, its values in each completed table without them."""


def exact_values(comparison: Comparison) -> ExactValues:
    """An imputed value is known only as coarsened, so it takes the mean of the answers that were coarsened alike."""
    original, codebook = comparison.original, comparison.observed[0].codebook
    found = {}
    for name in codebook.answers:
        protected = any(each in codebook and codebook[each].coarsening for each in (name, *codebook.ancestors(name)))
        # What the blur of a time costs is measured apart.
        protected &= name in original.codebook and not codebook[name].time
        if protected and original.variable(name).type in ("integer", "number"):
            found[name] = [_uncoarsened(table[name], original[name]) for table in comparison.observed]
    return found


def _cell_means(coarse: FloatArray, uploaded: FloatArray) -> FloatArray:
    """For each record, the mean of the uploaded values that have its coarse one. NaN if there are none."""
    return pd.Series(uploaded).groupby(coarse).transform("mean").to_numpy()


def _uncoarsened(coarse: FloatArray, uploaded: FloatArray) -> FloatArray:
    means = _cell_means(coarse, uploaded)
    return np.where(np.isnan(uploaded), np.where(np.isnan(means), coarse, means), uploaded) + 0 * coarse


def compare_with_exact(
    observed: Sequence[Records], files: Sequence[Records], analysis: Analysis, exact: ExactValues, fast: bool = False
) -> AnalysisComparison:
    """`observed` are coarsened as the files are. Each term is compared with its estimate from exact values, if any."""
    if exact.keys().isdisjoint(analysis.modelled()):
        return compare(observed, files, analysis, fast)
    try:
        alike, released = fit_both(observed, files, analysis, fast)
    except InputError as error:
        return AnalysisComparison(name=analysis.name, overlap=None, notes=(str(error),))
    result = compare_results(alike, released, analysis, fast)
    names = [name for name in analysis.modelled() if name in exact and _matters(observed[0], analysis, name, exact)]
    if not names or result.overlap is None:
        return result
    banded = [name for name in names if observed[0].variable(name).categorical]
    restored = [name for name in names if name not in banded or name in analysis.predictor_names()]
    before, replaced = _exact_result(observed, analysis, {name: exact[name] for name in restored}, alike, fast)
    if not replaced:
        note = f"It cannot be compared with an analysis of exact values of {listed(names)}: both sides are coarsened."
        return result.model_copy(update={"notes": (*result.notes, note)})
    whole = compare_results(before, released, analysis, fast)
    note = (
        f"The confidential analysis uses exact values of {listed(restored)}, so the overlap includes what coarsening "
    )
    note += f"costs. Without that cost it is {result.overlap:.2f}."
    if left := len(alike.terms) - replaced:
        note += f" {left} of its estimates exist only for the bands, so they are compared with the same bands."
    return whole.model_copy(
        update={"notes": (*whole.notes, note), "coarsened": tuple(restored), "overlap_coarsened_alike": result.overlap}
    )


def _matters(table: Records, analysis: Analysis, name: str, exact: ExactValues) -> bool:
    """If only a few records were changed, the difference between two estimates would give their values."""
    return table.people.count(_changed(table, analysis, name, exact[name][0])) >= MIN_CELL


def _changed(table: Records, analysis: Analysis, name: str, values: FloatArray) -> BoolArray:
    used = np.all([table.where(analysis.subset), *(~np.isnan(table[each]) for each in analysis.modelled())], axis=0)
    return used & (table.variable(name).categorical | ~np.isclose(table[name], values))


def _exact_result(
    observed: Sequence[Records], analysis: Analysis, exact: ExactValues, alike: AnalysisResult, fast: bool
) -> tuple[AnalysisResult, int]:
    """`alike` with the estimates that mean the same under exact values replaced by those, and how many they are."""
    if not exact:
        return alike, 0
    banded = {name for name in exact if observed[0].variable(name).categorical}
    tables = [
        _restored(table, analysis, {name: exact[name][at] for name in exact}) for at, table in enumerate(observed)
    ]
    reference = {name: level for name, level in analysis.reference.items() if name not in banded}
    try:
        fits = fit_files(tables, analysis.model_copy(update={"reference": reference}), fast=fast)
    except InputError:
        return alike, 0
    result = combine(fits, CombiningRule(imputations=len(tables)))
    # With bands, these are estimates for the first band, and no longer for a value of zero.
    moved = {name for term in analysis.terms() if banded.intersection(term) for name in term}
    predictors = dict(zip(fits[0].terms, fits[0].predictors, strict=True))

    def means_the_same(term: TermResult) -> bool:
        parts = predictors[term.term].split(" | ")[0].split(" × ")
        return not banded or (term.kind == "effect" and moved.isdisjoint(parts))

    same = {term.term: term for term in result.terms if means_the_same(term)}
    terms = tuple(same.get(term.term, term) for term in alike.terms)
    update = {"terms": terms, "auxiliary": result.auxiliary}
    return alike.model_copy(update=update), sum(term.term in same for term in alike.terms)


def _restored(table: Records, analysis: Analysis, exact: Mapping[str, FloatArray]) -> Records:
    columns = {name: values + 0 * table[name] for name, values in exact.items()}
    if (outcome := analysis.outcome) in exact:
        # A group's mean would give away its few top-coded values. They are then pooled with all the others.
        changed = _changed(table, analysis, outcome, exact[outcome])
        names = [name for name in (analysis.by, *analysis.predictor_names()) if name]
        cells = group_numbers([table[name] for name in names if table.variable(name).categorical], len(table))
        if 0 < min(filter(None, np.bincount(cells[changed])), default=0) < MIN_CELL:
            means = _cell_means(np.where(changed, table[outcome], np.nan), columns[outcome])
            columns[outcome] = np.where(changed, means, columns[outcome])
    numbers = (Variable(name=name, type="number") for name in exact if table.variable(name).categorical)
    return replace(table, codebook=table.codebook.with_variables(*numbers)).with_columns(columns)
