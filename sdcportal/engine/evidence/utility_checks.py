"""The policy's limits on utility, set against the evidence."""

from sdcportal.engine.evidence.check import Check, places_against, status_of
from sdcportal.engine.evidence.utility import AnalysisComparison, UtilityEvidence
from sdcportal.engine.plan.policy import Policy


def utility_checks(evidence: UtilityEvidence, policy: Policy) -> list[Check]:
    declared = [_declared_check(analysis, policy.min_ci_overlap) for analysis in evidence.declared]
    return [*declared, _undeclared_check(evidence, policy.min_undeclared_overlap)]


def _declared_check(analysis: AnalysisComparison, limit: float) -> Check:
    key, title = f"overlap:{analysis.name}", f"Interval overlap: {analysis.name}"
    if analysis.overlap is None:
        return _check(key, title, None, limit, " ".join(analysis.notes), "Simplify the analysis or widen its subset.")
    finding = f"Its intervals overlap the confidential ones by {_figure(analysis.overlap, limit)} (1 is identical)"
    if changes := len(analysis.changes):
        finding += f", and {changes} of its conclusions would change"
    if analysis.calibrated:
        finding += "; the synthesis was calibrated to it, so it is no test of the files."
        remedy = "Synthesise fewer of its variables, or simplify it."
    else:
        finding += "."
        remedy = "Use the calibrated method, which is tuned to keep it, or synthesise fewer of its variables."
    return _check(key, title, analysis.overlap, limit, finding, remedy)


def _undeclared_check(evidence: UtilityEvidence, limit: float) -> Check:
    key, title, overlap = (
        "undeclared_overlap",
        "Interval overlap: analyses nobody declared",
        evidence.undeclared_overlap,
    )
    if overlap is None and not evidence.synthesized:
        return _check(key, title, 1.0, limit, "Nothing is synthesised, so every analysis gives the same result.", "")
    if overlap is None:
        return _check(key, title, None, limit, "The data are too few for any automatic analysis.", "")
    worst = min(evidence.undeclared, key=lambda analysis: analysis.overlap or 0)
    finding = (
        f"Over {len(evidence.undeclared)} analyses chosen automatically from the data, the intervals overlap by "
        f"{_figure(overlap, limit)} on average."
    )
    remedy = (
        f'The worst is "{worst.name}", at {worst.overlap:.2f}. '
        "Try another method, or synthesise fewer variables; a search compares them."
    )
    return _check(key, title, overlap, limit, finding, remedy)


def _check(key: str, title: str, overlap: float | None, limit: float, finding: str, remedy: str) -> Check:
    """Overlap falls below 0 once intervals are apart, but a limit cannot. A limit of 0 therefore asks for nothing."""
    status = "passed" if limit == 0 else "unmeasured" if overlap is None else status_of(overlap - limit)
    return Check(
        key=key,
        question="utility",
        title=title,
        status=status,
        figure="not measured" if overlap is None else _figure(overlap, limit),
        limit=f"at least {limit:g}" if limit else "none",
        sentence=finding if status == "passed" else f"{finding} {remedy}".strip(),
    )


def _figure(overlap: float, limit: float) -> str:
    return f"{overlap:.{places_against(overlap, limit, 2)}f}"
