"""The people found by someone who knows any one of their intervals to the day, beside the quasi-identifiers."""

from sdcportal.engine.core import Progress, percent
from sdcportal.engine.evidence.risk import Measurement, RiskEvidence
from sdcportal.engine.evidence.times import ONE_INTERVAL, ONE_INTERVAL_EXACTLY, SEVERAL_INTERVALS
from sdcportal.engine.risk.measures.measure import RiskInputs, further_intruder

_CHOSEN_BLUR = "Leave the amount of blur to the run, or raise it, on the Time line tab of the classification."
_SHIFTED = "Shifted dates also reveal the approximate year. Release days from the index date instead."
_TOLD = '"{}" follows the true time, and so undoes the blur. Withhold it, or give it a formula of "{}".'
_TOO_FEW = (
    "Even redrawn times cannot hide this among so few people. Replace any quasi-identifier that is kept. "
    "Failing that, release the time in bands or replace it too, or ask the coordinator for an exception."
)


def _measure(inputs: RiskInputs, progress: Progress) -> RiskEvidence:
    from sdcportal.engine.risk.intervals import interval_risk

    risk = interval_risk(inputs.comparison, inputs.plan, in_full=True)
    if risk is None:
        return inputs.evidence
    expected = {name: each.expected_rate for name, each in risk.each.items()}
    true = {name: each.true_rate for name, each in risk.each.items()}
    dates = inputs.plan.dates
    remedy = (
        _CHOSEN_BLUR
        if dates and dates.blur is not None
        else _SHIFTED
        if dates and dates.method == "shift"
        else _TOO_FEW
    )
    found = {}
    for key, parts, result in (
        (ONE_INTERVAL, expected, "picks the right record for {} of people"),
        (ONE_INTERVAL_EXACTLY, true, "finds it in the right record, and in no other, for {} of people"),
    ):
        worst = max(parts, key=parts.__getitem__)
        told = risk.read_from.get(worst)
        finding = f'Someone who also knows "{worst}" to the day {result.format(percent(parts[worst], 1))}.'
        found[key] = Measurement(
            share=parts[worst], finding=finding, remedy=_TOLD.format(told, worst) if told else remedy, parts=parts
        )
    if risk.several is not None:
        finding = (
            f"Someone who knows {risk.known_together} to the day picks the right record for "
            f"{percent(risk.several, 1)} of people. This is judged only if the coordinator names such an intruder."
        )
        found[SEVERAL_INTERVALS] = Measurement(share=risk.several, finding=finding)
    return inputs.evidence.model_copy(update={"measurements": inputs.evidence.measurements | found})


MEASURE = further_intruder(ONE_INTERVAL, ONE_INTERVAL_EXACTLY, "one interval", _measure)
