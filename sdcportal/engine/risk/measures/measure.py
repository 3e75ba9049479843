"""What a judged risk measure consists of."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdcportal.engine.core import Progress, exact_percent
from sdcportal.engine.evidence.check import Check, format_share, status_of
from sdcportal.engine.evidence.risk import Measurement, RiskEvidence
from sdcportal.engine.evidence.setting_words import TITLES
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.policy import Policy

if TYPE_CHECKING:
    from sdcportal.engine.records.records import Comparison, Records
    from sdcportal.engine.risk.modelling.intruder import KeyModels


@dataclass(frozen=True)
class Limit:
    """The highest share that the policy accepts."""

    key: str
    """In `[policy.limits]`, unless `[policy]` itself has it."""
    label: str
    meaning: str
    default: float

    @classmethod
    def in_policy(cls, key: str, meaning: str) -> "Limit":
        return cls(key, TITLES["policy"][key].removesuffix(", at most (%)"), meaning, getattr(Policy(), key))

    def of(self, policy: Policy) -> float:
        if self.key in Policy.model_fields:
            return float(getattr(policy, self.key))
        return policy.limits.get(self.key, self.default)


@dataclass(frozen=True)
class RiskInputs:
    comparison: "Comparison"
    plan: Plan
    withheld: "Records"
    """The withheld keys, on the comparison's rows."""
    requested: Collection[str]
    """The variables that are synthesised for their own sake, and not because they would reveal another."""
    evidence: RiskEvidence
    """What is measured so far: each intruder's keys and matches, and the measures earlier in the registry."""
    models: "KeyModels"
    """The intruder's models of the keys and of the requested variables."""


@dataclass(frozen=True)
class RiskMeasure:
    limits: tuple[Limit, ...]
    checks: Callable[[RiskEvidence, Policy, bool], list[Check]]
    """The flag says that the recipe protects only high-risk records, which calls for other remedies."""
    measure: Callable[[RiskInputs, Progress], RiskEvidence] | None = None
    """Returns the evidence with its own results added."""


def share_measure(limit: Limit, measure: Callable[[RiskInputs, Progress], Measurement]) -> RiskMeasure:
    """A measure of one share. It is stored, checked and shown under its limit's key."""

    def measured(inputs: RiskInputs, progress: Progress) -> RiskEvidence:
        measurements = inputs.evidence.measurements | {limit.key: measure(inputs, progress)}
        return inputs.evidence.model_copy(update={"measurements": measurements})

    def checks(evidence: RiskEvidence, policy: Policy, high_risk: bool) -> list[Check]:
        absent = Measurement(share=float("nan"), finding="This run did not measure it.", remedy="Start a new run.")
        found = evidence.measurements.get(limit.key, absent)
        return [share_check(limit.key, limit.label, found, limit.of(policy))]

    return RiskMeasure((limit,), checks, measured)


def further_intruder(
    expected_key: str, true_key: str, knowing: str, measure: Callable[[RiskInputs, Progress], RiskEvidence]
) -> RiskMeasure:
    """Two measurements that the policy's match limits judge. Files with nothing for this intruder have no checks."""

    def checks(evidence: RiskEvidence, policy: Policy, high_risk: bool) -> list[Check]:
        judged = (
            (expected_key, f"Expected matches: knows {knowing}", policy.max_expected_match_rate),
            (true_key, f"True matches: knows {knowing}", policy.max_true_match_rate),
        )
        found = evidence.measurements
        return [share_check(key, title, found[key], limit) for key, title, limit in judged if key in found]

    return RiskMeasure((), checks, measure)


def share_check(key: str, title: str, found: Measurement, limit: float) -> Check:
    status = status_of(limit - found.share)
    return Check(
        key=key,
        question="risk",
        title=title,
        status=status,
        figure="not measured" if status == "unmeasured" else format_share(found.share, limit),
        limit=f"at most {exact_percent(limit)}",
        sentence=found.finding if status == "passed" else f"{found.finding} {found.remedy}".strip(),
    )
