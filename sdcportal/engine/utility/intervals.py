"""How far an analysis's intervals on the released files lie from those on the observed tables."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

from sdcportal.engine.core import MIN_CELL, InputError
from sdcportal.engine.evidence.combining_rule import CombiningRule
from sdcportal.engine.evidence.results import AnalysisResult, TermResult
from sdcportal.engine.evidence.utility import AnalysisComparison, Change, Estimate, TermComparison
from sdcportal.engine.families.survival import MEDIAN
from sdcportal.engine.inference.analyses import fit_files
from sdcportal.engine.inference.pooling import combine
from sdcportal.engine.inference.survival import round_step
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.records.records import Records

_NORMAL = NormalDist()
SIGNIFICANCE = 0.05


def interval_overlap(low: float, high: float, other_low: float, other_high: float) -> float:
    """The shared length over each interval's length, averaged; negative when they are apart (Karr et al. 2006)."""
    if high == low or other_high == other_low:
        return float(low == other_low and high == other_high)
    shared = min(high, other_high) - max(low, other_low)
    return (shared / (high - low) + shared / (other_high - other_low)) / 2


def coverage_error(standardized_bias: float, level: float = 0.95) -> float:
    """Chance that a nominal interval misses the truth when its centre is biased (Cochran 1977)."""
    z = _NORMAL.inv_cdf((1 + level) / 2)
    return _NORMAL.cdf(-z - standardized_bias) + _NORMAL.cdf(standardized_bias - z)


def fit_both(
    observed: Sequence[Records], files: Sequence[Records], analysis: Analysis, fast: bool = False
) -> tuple[AnalysisResult, AnalysisResult | None]:
    """The second is None where only the files cannot be fitted. InputError where the observed tables cannot."""
    m = len(observed)
    try:
        fits = fit_files([*observed, *files], analysis, fast=fast)
    except InputError:
        return combine(fit_files(observed, analysis, fast=fast), CombiningRule(imputations=m)), None
    released = combine(fits[m:], CombiningRule(imputations=m, copies=len(files) // m))
    return combine(fits[:m], CombiningRule(imputations=m)), released


def compare(
    observed: Sequence[Records], files: Sequence[Records], analysis: Analysis, fast: bool = False
) -> AnalysisComparison:
    try:
        before, after = fit_both(observed, files, analysis, fast)
    except InputError as error:
        return AnalysisComparison(name=analysis.name, overlap=None, notes=(str(error),))
    return compare_results(before, after, analysis, fast)


def compare_results(
    before: AnalysisResult, after: AnalysisResult | None, analysis: Analysis, fast: bool
) -> AnalysisComparison:
    """A term that the files have lost counts as no overlap. One without a usable interval does not count."""
    released = {term.term: term for term in (*after.terms, *after.auxiliary)} if after else {}
    pairs = [(term, released.get(term.term)) for term in before.terms]
    usable = [(first, second) for first, second in pairs if _is_usable(first, second)]
    terms = [_compared(first, second) for first, second in usable]
    shown = [term for term, pair in zip(terms, usable, strict=True) if all(map(can_show, filter(None, pair)))]
    shown = [_without_exact_time(term) if analysis.time and term.term.startswith(MEDIAN) else term for term in shown]
    notes = [] if after else ["It cannot be fitted to the released files."]
    if analysis.is_regression and not fast:
        notes += [note for note in before.notes if note.startswith("Warning")]
    if len(usable) < len(pairs):
        notes.append(f"{len(pairs) - len(usable)} of its {len(pairs)} terms have no usable interval, and do not count.")
    if len(shown) < len(terms):
        notes.append(
            f"{len(terms) - len(shown)} of its terms are included in the mean but not shown, because they rest on "
            "few records."
        )
    auxiliary = [(term, released[term.term]) for term in before.auxiliary if term.term in released]
    return AnalysisComparison(
        name=analysis.name,
        overlap=fmean(term.overlap for term in terms) if terms else None,
        terms=tuple(shown),
        records=before.rows if before.rows >= MIN_CELL else 0,
        notes=tuple(notes),
        ratio=analysis.family.ratio and analysis.family.ratio.label,
        auxiliary=tuple(_compared(*pair) for pair in auxiliary if all(map(can_show, pair))),
    )


def rounded_term(term: TermComparison, step: float) -> TermComparison:
    """With estimates and limits as multiples of `step`, and the figures made from them no finer."""

    def rounded(side: Estimate) -> Estimate:
        figures = {name: round(round(getattr(side, name) / step) * step, 12) for name in ("estimate", "low", "high")}
        return Estimate(**figures, se=round(side.se, -math.floor(math.log10(step))), p=round(side.p, 2))

    coarser = {
        "observed": rounded(term.observed),
        "released": term.released and rounded(term.released),
        "overlap": round(term.overlap, 2),
        "bias_over_se": term.bias_over_se and round(term.bias_over_se, 1),
        "coverage_error": term.coverage_error and round(term.coverage_error, 2),
    }
    return term.model_copy(update=coarser)


def _without_exact_time(median: TermComparison) -> TermComparison:
    """A median is the time of someone's event."""
    return rounded_term(median, round_step(median.observed.se / 2))


def changed_conclusion(observed_p: float, released_p: float, opposite_signs: bool = False) -> Change | None:
    was, stays = observed_p < SIGNIFICANCE, released_p < SIGNIFICANCE
    if was and opposite_signs:
        return "sign"
    return None if was == stays else "lost" if was else "gained"


def _is_usable(observed: TermResult, released: TermResult | None) -> bool:
    if released is None:
        # Synthesis leaves out an answer that only a few people gave, so the loss of its term is no fault.
        return can_show(observed)
    unchanged = (observed.estimate, observed.se) == (released.estimate, released.se)
    return unchanged or not (observed.unstable or released.unstable)


def can_show(term: TermResult) -> bool:
    return not term.unstable and term.support >= MIN_CELL


def _compared(observed: TermResult, released: TermResult | None) -> TermComparison:
    if released is None:
        return TermComparison(
            term=observed.term, observed=_estimate(observed), released=None, overlap=0, kind=observed.kind
        )
    bias = abs(released.estimate - observed.estimate) / released.se if released.se else 0.0
    opposite_signs = observed.estimate * released.estimate < 0
    return TermComparison(
        term=observed.term,
        observed=_estimate(observed),
        released=_estimate(released),
        overlap=interval_overlap(observed.low, observed.high, released.low, released.high),
        bias_over_se=bias,
        coverage_error=coverage_error(bias),
        change=changed_conclusion(observed.p, released.p, opposite_signs) if observed.kind == "effect" else None,
        kind=observed.kind,
    )


def _estimate(term: TermResult) -> Estimate:
    return Estimate(estimate=term.estimate, se=term.se, low=term.low, high=term.high, p=term.p)
