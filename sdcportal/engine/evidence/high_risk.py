"""What protecting the high-risk records achieved, and the policy's limit on what is left."""

from statistics import fmean

from sdcportal.engine.core import Frozen, exact_percent, listed
from sdcportal.engine.evidence.check import Check, format_share, status_of
from sdcportal.engine.evidence.synthesis import MixtureTrace
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.plan.recipe import HighRisk
from sdcportal.engine.plan.synthesis_methods import MethodName


class MitigationReport(Frozen):
    """How the models' samplers behaved, and how many records were picked. All else is measured on the files."""

    mixtures: tuple[MixtureTrace, ...] = ()
    picked: dict[str, int] = {}


class KeyFlags(Frozen):
    """A key's high-risk records before any protection. The shares are of all records."""

    key: str
    flagged: float
    few_people: float
    """Flagged because the cell's weighted total is itself under the limit."""
    few_records: float
    """Flagged because the total, though above the limit, is uncertain, as with nearly any three records or fewer."""
    unassessed: float
    """In no cell, as the key or a core answer is missing."""


class Prevalences(Frozen):
    """Weighted prevalences in the files against those in the unsynthesised data."""

    count: int
    overlap: float
    lowest_overlap: float
    mean_squared_error: float


class KeyResult(Frozen):
    before: KeyFlags
    picked: float
    at_risk: float
    """The share of all records that were flagged and whose key is unchanged, in these files or in published ones."""
    through_earlier: float = 0
    """The part of `at_risk` that these files change, but an earlier release shows."""
    overall: Prevalences | None
    """Of the key's answers. None where none has a usable interval."""
    by_subgroup: dict[str, Prevalences]
    """The same within the groups of each core variable."""

    @property
    def key(self) -> str:
        return self.before.key

    @property
    def at_risk_of_flagged(self) -> float | None:
        return self.at_risk / self.before.flagged if self.before.flagged else None

    @property
    def changed_of_picked(self) -> float | None:
        return (self.before.flagged - self.at_risk + self.through_earlier) / self.picked if self.picked else None


class KeyTrial(Frozen):
    """What another recipe would do to one key."""

    method: MethodName
    at_most: float
    key: str
    at_risk: float
    overlap: float


class HighRiskEvidence(Frozen):
    method: MethodName
    settings: HighRisk
    records: int
    keys: tuple[KeyResult, ...]
    other_quasi: tuple[str, ...]
    """Released quasi-identifiers that are neither core nor keys, and so are neither assessed nor protected."""
    trials: tuple[KeyTrial, ...]
    mixtures: tuple[MixtureTrace, ...] = ()

    @property
    def overlap(self) -> float | None:
        """The mean over all the keys' own prevalences."""
        measured = [key.overall for key in self.keys if key.overall]
        return fmean([each.overlap for each in measured], [each.count for each in measured]) if measured else None


def high_risk_checks(evidence: HighRiskEvidence | None, policy: Policy) -> list[Check]:
    """Only a policy that opts into this route is judged by it."""
    if policy.judge_by != "weighted_n":
        return []
    if evidence is not None:
        return [_key_check(evidence, result, policy) for result in evidence.keys]
    check = Check(
        key="high_risk",
        question="risk",
        title="High-risk records",
        status="unmeasured",
        figure="not measured",
        limit=_limit_words(policy),
        sentence="The policy judges by weighted N, but this run's recipe does not protect high-risk records. "
        "Choose core and key variables in the recipe, and start a new run.",
    )
    return [check]


def _key_check(evidence: HighRiskEvidence, result: KeyResult, policy: Policy) -> Check:
    settings, before, limit = evidence.settings, result.before, policy.max_high_risk_share
    status, figure = status_of(limit - result.at_risk), format_share(result.at_risk, limit)
    sentence = (
        f'For {figure} of records, the true "{result.key}" together with {listed(settings.core)} may stand for under '
        f"{settings.min_weighted_n:,.10g} people ({format_share(before.flagged, limit)} without protection)."
    )
    if before.unassessed == 1:
        status, figure = "unmeasured", "not measured"
        sentence = f'No record has both "{result.key}" and all of {listed(settings.core)}. Choose other variables.'
    elif result.through_earlier:
        status = "failed" if result.at_risk >= before.flagged else status
        sentence += " This counts the values that these files replace but an earlier release shows."
    elif before.flagged and result.at_risk >= before.flagged:
        status = "failed"
        sentence += (
            " No high-risk value changed. An unchanged column, a rule or a skip rule may allow only the real value."
        )
    if status == "failed":
        sentence += " " + _remedy(evidence, result, limit)
    if evidence.other_quasi:
        sentence += f" This leaves out an intruder who also knows {listed(evidence.other_quasi)}."
    return Check(
        key=f"high_risk:{result.key}",
        question="risk",
        title=f"High-risk records: {result.key}",
        status=status,
        figure=figure,
        limit=_limit_words(policy),
        sentence=sentence,
    )


def _remedy(evidence: HighRiskEvidence, result: KeyResult, limit: float) -> str:
    """Picking more helps only where some are left to pick, and enough of the picked ones change."""
    settings, flagged = evidence.settings, result.before.flagged
    coarsen = f'coarsen "{result.key}" or a core variable, so that fewer records are at high risk.'
    if result.through_earlier:
        return f"What is published cannot be taken back, so {coarsen}"
    changed = result.changed_of_picked
    if changed is not None and (not changed or flagged * (1 - changed) > limit):
        return (
            "Even if every high-risk record were replaced, too many would get their real value back. "
            f"Withhold a kept column that predicts it closely, try another method, or {coarsen}"
        )
    shares = {"all records": settings.at_most < flagged, "the high-risk records": settings.cutoff < 1}
    binding = " and of ".join(words for words, binds in shares.items() if binds)
    return f"Replace a larger share of {binding}, or {coarsen}" if binding else f"All were picked, so {coarsen}"


def _limit_words(policy: Policy) -> str:
    return f"at most {exact_percent(policy.max_high_risk_share)}, and lower than before"
