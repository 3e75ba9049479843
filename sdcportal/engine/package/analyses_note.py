"""`analyses.txt`: which kinds of analysis held. It gives grades only: no estimate, count of people or subgroup."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from sdcportal.engine.evidence.utility import AnalysisComparison, UtilityEvidence
from sdcportal.engine.package.readme import indented, plain_text

HELD, HELD_IN_PART = 0.8, 0.5
"""Overlaps of intervals (Karr et al. 2006). They are fixed, because a study's policy is not published."""
_GRADES = ("Held", "Held in part", "Did not hold", "Could not be compared")


def analyses_note(utility: UtilityEvidence) -> bytes:
    return plain_text(
        {
            "Which analyses held": _method(),
            "Analyses that the study declared": _declared(utility.declared),
            "Analyses that nobody declared": _undeclared(utility),
            "What was not tested": [
                "Any other model, and results for rare answers or extreme values. Both sides of each comparison had "
                "the same imputations, so the grades do not test the imputation. Before you publish a result that "
                "rests on a synthetic variable, ask the study to check it on the confidential data."
            ],
        },
        width=80,
    )


def _method() -> Iterator[str]:
    yield (
        "Each analysis was fitted to these files and to the confidential data, and the 95% intervals were compared. "
        "An overlap of 1 means that they are the same."
    )
    yield indented(
        [
            f"Held:          mean overlap of {HELD} or more, and no significant effect reversed",
            f"Held in part:  {HELD_IN_PART} or more",
            f"Did not hold:  under {HELD_IN_PART}",
        ]
    )


def _grade(analyses: Sequence[AnalysisComparison]) -> str:
    overlaps = [each.overlap for each in analyses if each.overlap is not None]
    if not overlaps:
        return _GRADES[3]
    reversed_effect = any(term.change == "sign" for each in analyses for term in each.terms)
    mean = fmean(overlaps)
    return _GRADES[0 if mean >= HELD and not reversed_effect else 1 if mean >= HELD_IN_PART else 2]


def _graded(lines: Sequence[tuple[str, str]]) -> str:
    ordered = sorted(lines, key=lambda line: _GRADES.index(line[0]))
    return indented(f"{grade + ':':<14} {' '.join(text.split())}" for grade, text in ordered)


def _declared(analyses: Sequence[AnalysisComparison]) -> Iterator[str]:
    if analyses:
        yield _graded([(_grade([each]), each.name + " *" * each.calibrated) for each in analyses])
    if any(each.calibrated for each in analyses):
        yield "* The synthesis was tuned to keep this result, so it says little about other models."


def _undeclared(utility: UtilityEvidence) -> Iterator[str]:
    kinds: dict[str, list[AnalysisComparison]] = {}
    for each in (*utility.battery, *utility.supplement):
        kind = (
            (each.kind or "Other analyses")
            if each.touched
            else "Analyses of variables that were neither replaced nor blurred"
        )
        kinds.setdefault(kind, []).append(each)
    if not kinds:
        yield "There are too few records for any automatic analysis, so none was tested."
        return
    yield "These were chosen automatically from the data. Each kind is graded by its mean."
    lines = []
    for kind, analyses in sorted(kinds.items()):
        failed = sum(_grade([each]) == _GRADES[2] for each in analyses) if len(analyses) > 1 else 0
        lines.append((_grade(analyses), f"{kind} ({len(analyses)} tried{f', {failed} did not hold' * bool(failed)})"))
    if utility.subgroups:
        worst = AnalysisComparison(name="", overlap=utility.subgroups[0].overlap)
        lines.append((_grade([worst]), "Regressions in the worst of many subgroups"))
    yield _graded(lines)
