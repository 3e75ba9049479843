"""The people found by someone who knows two of their events, such as diagnoses, and which came first."""

from sdcportal.engine.core import Progress, percent
from sdcportal.engine.evidence.risk import Measurement, RiskEvidence
from sdcportal.engine.risk.measures.measure import RiskInputs, further_intruder

TWO_EVENTS, TWO_EVENTS_EXACTLY = "sequence_match", "sequence_true_match"
_REMEDY = (
    "Too many sequences are rare for the run to hide them. Withhold the column and release a broader one, such as the "
    "class of each diagnosis or drug, or ask the coordinator for an exception."
)


def _measure(inputs: RiskInputs, progress: Progress) -> RiskEvidence:
    from sdcportal.engine.risk.sequences import pair_risks

    risks, found = dict(pair_risks(inputs.comparison.with_rows or inputs.comparison)), {}
    expected = {name: each.expected_rate for name, each in risks.items()}
    true = {name: each.true_rate for name, each in risks.items()}
    for key, parts, result in (
        (TWO_EVENTS, expected, "picks the right record for {} of people"),
        (TWO_EVENTS_EXACTLY, true, "finds them in the right record, and in no other, for {} of people"),
    ):
        if worst := max(parts, key=parts.__getitem__, default=None):
            finding = (
                f'Someone who knows two of a person’s values of "{worst}", and which came first, '
                f"{result.format(percent(parts[worst], 1))}."
            )
            found[key] = Measurement(share=parts[worst], finding=finding, remedy=_REMEDY, parts=parts)
    return inputs.evidence.model_copy(update={"measurements": inputs.evidence.measurements | found})


MEASURE = further_intruder(TWO_EVENTS, TWO_EVENTS_EXACTLY, "two events", _measure)
