"""A candidate's measured utility, and the policy's checks on it. "Observed" is the imputed, unsynthesised data."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal

from sdcportal.engine.core import Frozen, listed
from sdcportal.engine.evidence.check import Check, places_to_distinguish, status_of
from sdcportal.engine.evidence.high_risk import HighRiskEvidence
from sdcportal.engine.families.family import TermKind
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.plan.synthesis_methods import METHODS

Change = Literal["sign", "lost", "gained"]
"""A significant effect that changed its sign, or significance at 5% that was lost or gained."""


class Estimate(Frozen):
    estimate: float
    se: float
    low: float
    high: float
    p: float


class TermComparison(Frozen):
    term: str
    observed: Estimate
    released: Estimate | None
    """None where the files cannot estimate it."""
    overlap: float
    bias_over_se: float | None = None
    coverage_error: float | None = None
    change: Change | None = None
    kind: TermKind = "effect"


class GroupOutcome(Frozen):
    share: float
    estimate: float
    se: float


class GroupRow(Frozen):
    label: str
    observed: GroupOutcome | None
    released: GroupOutcome | None
    """None for a small cell."""


class GroupTable(Frozen):
    """The outcome by one predictor, unadjusted, with the pooled test that the groups differ."""

    variable: str
    binary: bool
    rows: tuple[GroupRow, ...]
    observed_p: float | None
    released_p: float | None
    change: Change | None


class CurvePoint(Frozen):
    time: float
    observed: float
    low: float
    high: float
    """`low` and `high` are the 95% limits of the observed figure."""
    released: float | None


class Curve(Frozen):
    label: str
    points: tuple[CurvePoint, ...]


class SurvivalCurves(Frozen):
    """At round times only, and only where enough people are at risk and have had the event since the last."""

    measure: str
    time: str
    curves: tuple[Curve, ...]
    test: str
    """The grouping and the test that its curves are the same, if there is one."""
    observed_p: float | None
    released_p: float | None


class AnalysisComparison(Frozen):
    name: str
    overlap: float | None
    """The mean over the coefficients, those too small to show included. None where none has a usable interval."""
    terms: tuple[TermComparison, ...] = ()
    records: int = 0
    touched: bool = True
    """Whether it involves a synthesised variable."""
    kind: str = ""
    """For an automatic analysis: its sort, in words that name no variable."""
    calibrated: bool = False
    """The synthesis was fitted to this analysis, so it is no test of the files."""
    tables: tuple[GroupTable, ...] = ()
    curves: SurvivalCurves | None = None
    ratio: str | None = None
    """What the effects are the logarithms of, such as an odds ratio."""
    auxiliary: tuple[TermComparison, ...] = ()
    """A dispersion or the spread of random effects. They are shown, and do not count in the overlap."""
    notes: tuple[str, ...] = ()
    coarsened: tuple[str, ...] = ()
    """Its variables that the files hold in bands or with end codes, and the confidential side holds exactly."""
    overlap_coarsened_alike: float | None = None
    """Where there are any: the overlap without what they cost."""

    @property
    def changes(self) -> tuple[TermComparison, ...]:
        return tuple(term for term in self.terms if term.change)


class SubgroupOverlap(Frozen):
    description: str
    records: int
    overlap: float


class Propensity(Frozen):
    pmse: float
    ratio: float
    variables: int


class Distribution(Frozen):
    variable: str
    labels: tuple[str, ...]
    observed: tuple[float | None, ...]
    released: tuple[float | None, ...]
    """Shares of the records. None is a small cell, or one that would give a small cell away."""
    distance: float
    """The share of records that would have to move for the two to agree."""


class TwoWayTables(Frozen):
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    ratios: tuple[tuple[float | None, ...], ...]
    tables: int
    """How many were compared. The worst columns are kept."""


class UtilityEvidence(Frozen):
    synthesized: tuple[str, ...]
    declared: tuple[AnalysisComparison, ...]
    battery: tuple[AnalysisComparison, ...]
    """Chosen from the dataset alone, and so the same under every recipe."""
    supplement: tuple[AnalysisComparison, ...]
    """For the synthesised variables that the battery leaves out."""
    subgroups: tuple[SubgroupOverlap, ...]
    """Worst first."""
    sampled_records: int | None
    """Set where a large file's subgroup scan, pMSE and two-way tables used a sample."""
    propensity: Propensity | None
    two_way: TwoWayTables | None
    distributions: tuple[Distribution, ...]

    @property
    def undeclared(self) -> tuple[AnalysisComparison, ...]:
        """What the policy is judged on. Analyses of kept variables alone would inflate the mean, so are left out."""
        analyses = (*self.battery, *self.supplement)
        return tuple(analysis for analysis in analyses if analysis.touched) or analyses

    @property
    def undeclared_overlap(self) -> float | None:
        return _mean_overlap(self.undeclared)

    @property
    def comparable_overlap(self) -> float | None:
        """The figure by which to rank recipes for one dataset."""
        return _mean_overlap(self.battery)

    @property
    def declared_overlap(self) -> float | None:
        return _mean_overlap(self.declared)


def _mean_overlap(analyses: Iterable[AnalysisComparison]) -> float | None:
    overlaps = [analysis.overlap for analysis in analyses if analysis.overlap is not None]
    return fmean(overlaps) if overlaps else None


def utility_checks(evidence: UtilityEvidence, policy: Policy, high_risk: HighRiskEvidence | None = None) -> list[Check]:
    remedy = ""
    if high_risk:
        method = "" if METHODS[high_risk.method].calibrated else "use the calibrated method, "
        remedy = f"Replace a smaller share of the records, {method}or coarsen a key so that fewer are at high risk."
    declared = [_declared_check(analysis, policy.min_ci_overlap, remedy) for analysis in evidence.declared]
    return [*declared, _undeclared_check(evidence, policy.min_undeclared_overlap, remedy)]


def _declared_check(analysis: AnalysisComparison, limit: float, route_remedy: str) -> Check:
    key, title = f"overlap:{analysis.name}", f"Interval overlap: {analysis.name}"
    if analysis.overlap is None:
        return _check(key, title, None, limit, " ".join(analysis.notes), "Simplify the analysis or widen its subset.")
    finding = f"Its intervals overlap the confidential ones by {_figure(analysis.overlap, limit)} (1 is identical)"
    if changes := len(analysis.changes):
        finding += f", and {changes} of its conclusions would change"
    if analysis.calibrated:
        finding += ". The synthesis was tuned to this analysis, so other analyses may agree less."
        remedy = "Synthesise fewer of its variables, or simplify it."
    else:
        finding += "."
        remedy = "Use the calibrated method, which is tuned to keep it, or synthesise fewer of its variables."
    return _check(key, title, analysis.overlap, limit, finding, _finer([analysis], limit) or route_remedy or remedy)


def _undeclared_check(evidence: UtilityEvidence, limit: float, route_remedy: str) -> Check:
    key, title = "undeclared_overlap", "Interval overlap: analyses nobody declared"
    overlap = evidence.undeclared_overlap
    if overlap is None and not evidence.synthesized:
        return _check(key, title, 1.0, limit, "Nothing is synthesised, so every analysis gives the same result.", "")
    if overlap is None:
        return _check(key, title, None, limit, "There are too few records for any automatic analysis.", "")
    worst = min(evidence.undeclared, key=lambda analysis: analysis.overlap or 0)
    finding = (
        f"Over {len(evidence.undeclared)} analyses chosen automatically from the data, the intervals overlap by "
        f"{_figure(overlap, limit)} on average."
    )
    remedy = route_remedy or "Try another method, or synthesise fewer variables; a search compares them."
    remedy = _finer(evidence.undeclared, limit) or remedy
    return _check(key, title, overlap, limit, finding, f'The worst is "{worst.name}", at {worst.overlap:.2f}. {remedy}')


def _finer(analyses: Sequence[AnalysisComparison], limit: float) -> str:
    """The remedy where the limit would be met but for bands and end codes."""
    names = dict.fromkeys(name for each in analyses for name in each.coarsened)
    alike = [each.overlap_coarsened_alike if each.coarsened else each.overlap for each in analyses]
    if not names or fmean(overlap or 0 for overlap in alike) < limit:
        return ""
    return f"The cause is the coarsening of {listed(names)}: use narrower bands, or top and bottom codes further out."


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
    return f"{overlap:.{places_to_distinguish(overlap, limit, 2)}f}"
