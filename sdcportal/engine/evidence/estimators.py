"""The estimators for a response-stratified sample, side by side."""

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.analyses import Estimator


class ComparedTerm(Frozen):
    term: str
    estimate: float
    se: float
    efficiency: float | None
    """The semiparametric estimator's variance over this one's. None where the estimator is biased."""


class EstimatorRow(Frozen):
    estimator: Estimator
    terms: tuple[ComparedTerm, ...]
    """Without those that are unstable or rest on few records."""
    notes: tuple[str, ...]


class EstimatorComparison(Frozen):
    analysis: str
    rows: tuple[EstimatorRow, ...]
    """The semiparametric estimator comes first."""


class EstimatorEvidence(Frozen):
    comparisons: tuple[EstimatorComparison, ...] = ()
