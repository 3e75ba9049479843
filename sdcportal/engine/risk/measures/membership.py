"""Whether files in which every column is replaced still tell who took part. `run.holdout` measures it."""

from math import nan

from sdcportal.engine.evidence.check import Check
from sdcportal.engine.evidence.risk import Measurement, RiskEvidence
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.risk.measures.measure import Limit, RiskMeasure, share_check

LIMIT = Limit(
    "membership",
    "Membership disclosure",
    "If every column is replaced: how much better than chance an intruder can tell who took part.",
    default=0.2,
)


def _checks(evidence: RiskEvidence, policy: Policy, high_risk: bool) -> list[Check]:
    found = evidence.measurements.get(LIMIT.key)
    kept = set(evidence.findable.variables) - {*evidence.synthesized, *evidence.design, *evidence.attached}
    if found is None and (kept or evidence.giveaways_among_changed):
        return []
    found = found or Measurement(share=nan, finding="This run did not measure it.", remedy="Start a new run.")
    return [share_check(LIMIT.key, LIMIT.label, found, LIMIT.of(policy))]


MEASURE = RiskMeasure((LIMIT,), _checks)
