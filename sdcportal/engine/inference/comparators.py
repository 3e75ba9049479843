"""Every estimator that a response-stratified design allows, on the same analysis."""

from collections.abc import Sequence

from sdcportal.engine.errors import InputError
from sdcportal.engine.evidence.cells import MIN_CELL
from sdcportal.engine.evidence.estimators import ComparedTerm, EstimatorComparison, EstimatorEvidence, EstimatorRow
from sdcportal.engine.fitting.terms import INTERCEPT
from sdcportal.engine.inference.analyses import analyze_files
from sdcportal.engine.inference.results import AnalysisResult
from sdcportal.engine.inference.rule import CombiningRule
from sdcportal.engine.plan.analyses import Analysis, Estimator
from sdcportal.engine.records.records import Records


def compare_estimators(
    files: Sequence[Records], analyses: Sequence[Analysis], rule: CombiningRule
) -> EstimatorEvidence:
    """One comparison for each analysis that the semiparametric estimator can fit."""
    design = files[0].codebook.design
    if design.sampling is None:
        return EstimatorEvidence()
    allowed: dict[Estimator, bool] = {
        "conditional": bool(design.family),
        "probands": bool(design.sampling.proband),
        "weighted": bool(design.sampling.sizes),
        "naive": True,
    }

    def fitted(analysis: Analysis, estimator: Estimator) -> AnalysisResult:
        return analyze_files(files, analysis.model_copy(update={"estimator": estimator}), rule)

    comparisons = []
    for analysis in analyses:
        try:
            best = fitted(analysis, "semiparametric")
        except InputError:
            continue
        rows = [_row(best, best)]
        for estimator in (name for name in allowed if allowed[name]):
            try:
                rows.append(_row(fitted(analysis, estimator), best))
            except InputError as error:
                rows.append(EstimatorRow(estimator=estimator, terms=(), notes=(str(error),)))
        comparisons.append(EstimatorComparison(analysis=analysis.name, rows=tuple(rows)))
    return EstimatorEvidence(comparisons=tuple(comparisons))


def _row(result: AnalysisResult, best: AnalysisResult) -> EstimatorRow:
    best_se = {term.term: term.se for term in best.terms if not term.unstable}
    terms = [
        ComparedTerm(
            term=term.term,
            estimate=term.estimate,
            se=term.se,
            efficiency=(best_se[term.term] / term.se) ** 2
            if term.term in best_se and result.estimator != "naive"
            else None,
        )
        for term in result.terms
        if not term.unstable
        and term.support >= MIN_CELL
        and not (result.estimator == "probands" and term.term.startswith(INTERCEPT.name))
    ]
    return EstimatorRow(estimator=result.estimator, terms=tuple(terms), notes=result.notes)
