"""Every judged risk measure, in the order in which they are measured and listed."""

from sdcportal.engine.core import did_you_mean
from sdcportal.engine.evidence.check import Check
from sdcportal.engine.evidence.risk import Measurement, RiskEvidence
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.risk.measures import giveaways, intervals, matches, membership, sequences
from sdcportal.engine.risk.measures.measure import Limit, RiskMeasure, share_check

RISK_MEASURES: list[RiskMeasure] = [
    matches.MEASURE,
    intervals.MEASURE,
    sequences.MEASURE,
    giveaways.MEASURE,
    membership.MEASURE,
]


def risk_limits() -> dict[str, Limit]:
    return {limit.key: limit for measure in RISK_MEASURES for limit in measure.limits}


def risk_checks(evidence: RiskEvidence, policy: Policy, high_risk: bool = False) -> list[Check]:
    checks = [check for measure in RISK_MEASURES for check in measure.checks(evidence, policy, high_risk)]
    known = risk_limits().keys() - Policy.model_fields.keys()
    # A misspelt limit must not look as if it were met.
    for key in sorted(policy.limits.keys() - known):
        finding = f'The policy limits "{key}", which is no further measure of risk.{did_you_mean(key, known)}'
        unknown = Measurement(share=float("nan"), finding=finding)
        checks.append(share_check(f"limit:{key}", "Unknown limit", unknown, policy.limits[key]))
    return checks
