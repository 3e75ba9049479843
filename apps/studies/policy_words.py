"""The policy as its pages and the audit trail word it."""

from typing import Any

from sdcportal.engine.plan.policy import Policy

TITLES = {
    "judge_by": "Judge the risk by",
    "max_expected_match_rate": "Expected matches, at most (%)",
    "max_true_match_rate": "True matches, at most (%)",
    "max_high_risk_share": "Records still at high risk, at most (%)",
    "max_revealed_share": "Values given away, at most (%)",
    "min_ci_overlap": "Overlap in each declared analysis, at least",
    "min_undeclared_overlap": "Overlap in other analyses, at least",
    "approvals": "Approvals needed",
    "cluster_people_above": "Residents of a tract cluster, more than",
    "min_cluster_tracts": "Tracts in a cluster, at least",
    "min_cluster_records": "Records in a tract cluster, at least",
    "intruders": "Intruders",
}
MEASURES_OF_RISK = {"match_risk": "Match risk", "weighted_n": "People that a record stands for"}


def policy_differences(before: Policy, after: Policy) -> list[str]:
    return [
        f"{TITLES[key]}: from {_worded(key, getattr(before, key))} to {_worded(key, value)}."
        for key, value in after
        if value != getattr(before, key)
    ]


def _worded(key: str, value: Any) -> str:
    if key == "intruders":
        return " and ".join(f"“{name}” ({', '.join(keys)})" for name, keys in value.items()) or "none named"
    if key == "judge_by":
        return MEASURES_OF_RISK[value].lower()
    return f"{value * 100 if TITLES[key].endswith('(%)') else value:,.10g}"
