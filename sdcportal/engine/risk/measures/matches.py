"""Expected and true matches, for each intruder. The risk stage measures them first, as other measures build on them."""

from collections.abc import Iterator
from math import nan

from sdcportal.engine.core import exact_percent, listed, percent
from sdcportal.engine.evidence.check import Check, format_share
from sdcportal.engine.evidence.risk import Measurement, RiskEvidence
from sdcportal.engine.evidence.risk_remedies import MatchKind, exceeds, match_limit, match_rate, match_remedy
from sdcportal.engine.plan.policy import ADDRESS_INTRUDER, Policy
from sdcportal.engine.risk.measures.measure import Limit, RiskMeasure, share_check

MIN_TRACED = 0.5

_LIMITS: dict[MatchKind, Limit] = {
    "expected": Limit.in_policy(
        "max_expected_match_rate", "People whom an intruder finds by picking one of the best-matching records."
    ),
    "true": Limit.in_policy("max_true_match_rate", "People whose own record is the intruder’s only best match."),
}
_FINDINGS = {
    "expected": "Someone who knows {keys} picks the right record for {figure} of people ({unprotected} unprotected).",
    "true": "For {figure} of people, this intruder finds their record and no other ({unprotected} unprotected).",
}
_OTHER_ROUTE = (
    "This recipe changes only high-risk records, so most keep their true keys, but the policy judges by match risk. "
    "Ask the coordinator to judge by the people that a record stands for, or replace whole columns instead."
)


def _checks(evidence: RiskEvidence, policy: Policy, high_risk: bool) -> list[Check]:
    """Under `judge_by = "weighted_n"`, the high-risk checks take the place of the policy's intruders."""
    checks: list[Check] = []
    intruders = _judged_intruders(evidence, policy)
    for name, keys in intruders.items():
        checks += [_match_check(evidence, policy, name, keys, measure, high_risk) for measure in _LIMITS]
        checks += _family_checks(evidence, policy, name, keys)
    known = {key for keys in intruders.values() for key in keys}
    unknown = [key for key in evidence.quasi if key in evidence.findable.variables and key not in known]
    if unknown and policy.judge_by == "match_risk":
        omission = (
            f" No intruder is assumed to know {listed(unknown)}, so the risk is measured without "
            f"{'that quasi-identifier' if len(unknown) == 1 else 'those quasi-identifiers'}."
        )
        checks[0] = checks[0].model_copy(update={"sentence": checks[0].sentence + omission})
    if evidence.traced is not None and evidence.traced < MIN_TRACED:
        checks.append(_untraced_check(evidence.traced))
    if intruders and evidence.intruders and not evidence.models_fitted:
        finding = (
            "This run is older than the intruder who fits models, so its match rates may be several times too low."
        )
        found = Measurement(share=nan, finding=finding, remedy="Start a new run, or have the release measured again.")
        checks.append(share_check("modelling", "An intruder who fits models", found, policy.max_true_match_rate))
    return checks


def _judged_intruders(evidence: RiskEvidence, policy: Policy) -> dict[str, tuple[str, ...]]:
    address = next((each.keys for each in evidence.intruders if not each.from_policy), ())
    intruders = policy.intruder_keys(evidence.quasi, evidence.attached or address)
    if address and not evidence.attached:
        # Version 0.1.0 measured the address alone. Its verdict stands only where no other key was released as it is.
        others = set(evidence.findable.given(intruders[ADDRESS_INTRUDER])) - set(address)
        if others <= set(evidence.synthesized):
            intruders[ADDRESS_INTRUDER] = address
    if policy.judge_by == "match_risk":
        return intruders
    # A weighted count of the core and a key takes no account of how few people live in a cluster.
    return {ADDRESS_INTRUDER: intruders[ADDRESS_INTRUDER]} if address else {}


def _match_check(
    evidence: RiskEvidence, policy: Policy, name: str, keys: tuple[str, ...], measure: MatchKind, high_risk: bool
) -> Check:
    limit, intruder = match_limit(policy, measure), evidence.knowing(keys)

    def check(found: Measurement, **instead: str) -> Check:
        title = f"{_LIMITS[measure].label}: {name}"
        return share_check(f"{measure}_match:{name}", title, found, limit).model_copy(update=instead)

    if not keys:
        finding = (
            "This intruder knows nothing, so risk cannot be measured. Give the quasi role to the variables "
            "that an outsider could know, or name the intruder's keys in the policy."
        )
        return check(Measurement(share=nan, finding=finding), status="failed", figure="no keys")
    if not evidence.findable.given(keys):
        finding = f"The files hold none of this intruder's keys ({listed(keys)}), so there is nothing to match."
        return check(Measurement(share=0, finding=finding), figure="keys withheld")
    if intruder is None:
        finding = f"This run did not measure an intruder who knows {listed(keys)}. Start a new run under this policy."
        return check(Measurement(share=nan, finding=finding))
    attempt = intruder.most_expected if measure == "expected" else intruder.most_true
    rate = match_rate(attempt, measure)
    finding = _FINDINGS[measure].format(
        keys=listed(intruder.keys, at_most=5) + (", with the earlier releases," if attempt.with_earlier else ""),
        figure=format_share(rate, limit),
        unprotected=percent(match_rate(intruder.unprotected, measure), 0),
    )
    if rate > limit and not exceeds(evidence, intruder, measure, policy):
        luck = f" That is over the limit, but blind guessing among {evidence.records:,} records can do as well."
        return check(Measurement(share=rate, finding=finding), status="passed", sentence=finding + luck)
    remedy = _OTHER_ROUTE if high_risk else match_remedy(evidence, intruder, measure, policy)
    return check(Measurement(share=rate, finding=finding, remedy=remedy))


def _family_checks(evidence: RiskEvidence, policy: Policy, name: str, keys: tuple[str, ...]) -> Iterator[Check]:
    """A family id shows which records belong together, and a family is easier to recognise than a person."""
    intruder = evidence.knowing(keys)
    if intruder is None or intruder.family is None or not evidence.models_fitted:
        return
    kept = intruder.floor.kept_keys
    first_choice = f"Replace, coarsen or withhold {listed(kept)}" if kept else "Replace or withhold more columns"
    for measure, limit in _LIMITS.items():
        rate = match_rate(intruder.family.knowing_relatives, measure)
        found = Measurement(
            share=rate,
            finding=f"Someone who also knows the keys of every relative finds {percent(rate, 1)} of people.",
            remedy=f"{first_choice}, or take the family id out of the survey design and withhold it.",
        )
        title = f"{limit.label}: {name}, and the family’s make-up"
        yield share_check(f"family_{measure}_match:{name}", title, found, match_limit(policy, measure))


def _untraced_check(traced: float) -> Check:
    return Check(
        key="earlier_releases",
        question="risk",
        title="People found in the earlier releases",
        status="unmeasured",
        figure=format_share(traced, MIN_TRACED),
        limit=f"at least {exact_percent(MIN_TRACED)}",
        sentence=(
            "Too few people could be traced to an earlier release to measure what the two tell together. Unless they "
            "really are other people, keep the same id column in both uploads, classified as direct."
        ),
    )


MEASURE = RiskMeasure(tuple(_LIMITS.values()), _checks)
