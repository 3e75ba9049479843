"""The share of a synthesised variable's true values that can be worked out from the kept columns."""

from sdcportal.engine.core import Progress
from sdcportal.engine.evidence.check import Check, format_share
from sdcportal.engine.evidence.risk import Measurement, RiskEvidence
from sdcportal.engine.evidence.risk_remedies import giveaway_remedy, source_words
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.risk.measures.measure import Limit, RiskInputs, RiskMeasure, share_check

_LIMIT = Limit.in_policy("max_revealed_share", "Replaced values that can be worked out from the other columns.")
_FINDINGS = {
    False: 'The true "{}" can be worked out for {} of {}, ',
    True: 'A model all but determines the true "{}", which is as bad as revealing {} of {}, ',
}


def _measure(inputs: RiskInputs, progress: Progress) -> RiskEvidence:
    from sdcportal.engine.risk.giveaways import find_giveaways
    from sdcportal.engine.risk.keys import kept_earlier
    from sdcportal.engine.risk.modelling.giveaways import modelled_giveaway

    comparison, among_changed = inputs.comparison, inputs.evidence.giveaways_among_changed
    pairs = (
        (certain, modelled_giveaway(inputs.models, comparison, certain.variable, inputs.evidence))
        for certain in find_giveaways(comparison, among_changed, progress)
    )
    # Certainty is the plainer finding, and names its columns more exactly, so it stands unless the models find more.
    found = sorted((max(pair, key=lambda each: each.share) for pair in pairs), key=lambda each: -each.share)
    # A column that is replaced only to protect another is no secret if an earlier release published it, or if the
    # design tells it. What those tell of the keys is measured all the same.
    design = set(inputs.evidence.design)
    in_design = {each.variable for each in found if each.sources and {by.column for by in each.sources} <= design}
    public = ({name for name, _ in kept_earlier(comparison)} | in_design) - set(inputs.requested)
    secret = tuple(each for each in found if each.variable not in public)
    return inputs.evidence.model_copy(update={"giveaways": secret})


def _checks(evidence: RiskEvidence, policy: Policy, high_risk: bool) -> list[Check]:
    limit = _LIMIT.of(policy)
    whom = "the records whose value was changed" if evidence.giveaways_among_changed else "records"
    exceeding = [giveaway for giveaway in evidence.giveaways if giveaway.share > limit][:3]
    finding = " ".join(
        _FINDINGS[giveaway.by_models].format(giveaway.variable, format_share(giveaway.share, limit), whom)
        + f"from {' and '.join(map(source_words, giveaway.sources[:2]))}."
        for giveaway in exceeding or evidence.giveaways[:1]
        if giveaway.sources
    )
    if not evidence.synthesized:
        finding = "Nothing is replaced, so there is no hidden value to reveal."
    found = Measurement(
        share=max((giveaway.share for giveaway in evidence.giveaways), default=0.0),
        finding=finding or "No unchanged column, weight or skip pattern reveals the real value of a replaced variable.",
        remedy=giveaway_remedy(evidence, exceeding, high_risk),
    )
    return [share_check("giveaways", "Real values that unchanged columns reveal", found, limit)]


MEASURE = RiskMeasure((_LIMIT,), _checks, _measure)
