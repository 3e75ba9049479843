"""Suggested missing and skip codes: telling words, and customary numbers that stand apart from the answers."""

import re

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.convert import coded
from sdcportal.engine.records.levels import level_numbers
from sdcportal.engine.suggest.suggestion import Suggestion
from sdcportal.engine.suggest.vocabulary import NO_ANSWER, NOT_ASKED, words
from sdcportal.engine.tables.table import Column, spell_number

_HIGH_CODE = re.compile(r"[789]|9+[5-9]|6{2,}|7{2,}|8{2,}|9+\.9+|8{2,}\.8+")
_LOW_CODE = re.compile(r"-([1-9]|9+[5-9]|([1-9])\2+|9+\.9+)")
_PLACEHOLDER_DATES = ("1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "9999-01-01", "9999-09-09", "9999-12-31")
MOST_CODES = 10
MOST_LEVELS = 2000


def suggest_missing_codes(name: str, column: Column) -> Suggestion | None:
    if len(column.levels) > MOST_LEVELS:
        return None
    distinct, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    answers = [column.levels[int(index)] for index in distinct] if column.levels else []
    labelled = [code for code in column.value_labels if not column.levels and level_numbers([code])[0] in distinct]
    meanings = {
        code: words(column.value_labels.get(code, code)) for code in (*answers, *labelled, *column.missing_codes)
    }
    skips = [code for code, meaning in meanings.items() if NOT_ASKED.search(meaning)]
    missing = [code for code in (*answers, *labelled) if NO_ANSWER.search(meanings[code])]
    why = ["The wording says that no answer was given or asked for."] if skips or missing else []
    if column.type == "date":
        apart = [day for day in _PLACEHOLDER_DATES if np.datetime64(day).astype(float) in distinct]
    else:
        numbers = level_numbers(answers) if column.levels else distinct
        order = np.argsort(numbers)[: np.isfinite(numbers).sum()]
        found = [
            answers[at] if answers else spell_number(numbers[at]) for at in order[_apart(numbers[order], counts[order])]
        ]
        apart = [code for code in found if code not in (*column.value_labels, *skips, *missing)]
        # A lone 7, or a digit that a labelled list overlooks, is more likely an answer.
        if apart == ["7"] or column.value_labels:
            apart = [code for code in apart if len(code) > 1]
    if apart:
        why.append("Such values are customary codes, and here they lie apart from the rest.")
    codes = (*missing, *apart, *skips)
    cells = int(coded(column, codes, {}).sum()) if codes else 0
    if not cells:
        return None
    return Suggestion(
        variable=name,
        kind="missing",
        change=VariablePlan(missing_codes=(*missing, *apart), skip_codes=tuple(skips)),
        reason=f"{' '.join(why)} Found in {cells:,} of the records.",
    )


def _apart(numbers: FloatArray, counts: IntArray) -> list[int]:
    """The positions, among sorted distinct numbers, of the codes at either end."""
    low = 0
    while low < min(len(numbers), MOST_CODES) and _LOW_CODE.fullmatch(spell_number(numbers[low])):
        low += 1
    high = len(numbers)
    while high > max(low, len(numbers) - MOST_CODES) and _HIGH_CODE.fullmatch(spell_number(numbers[high - 1])):
        high -= 1
    high = next(
        (at for at in range(max(high, low + 2), len(numbers)) if _leaps(numbers[low:], counts[low:], at - low)),
        len(numbers),
    )
    if not (low and low < high and numbers[low] >= 0 and not _is_scale(numbers[:high], counts[:high], low)):
        # Among true negatives, only a code far below them stands out.
        far = (at for at in range(low, 0, -1) if at + 2 <= high and numbers[at - 1] <= min(-77, 3 * numbers[at]))
        low = next(far, 0)
    return [*range(low), *range(high, len(numbers))]


def _leaps(numbers: FloatArray, counts: IntArray, at: int) -> bool:
    """Whether the value at this position lies beyond the tail of those below it."""
    tail = slice(max(0, at - 6), at)
    gap, spacing = numbers[at] - numbers[at - 1], np.diff(numbers[tail]).mean()
    if numbers[at] < 10:
        # A scale that stops short of 7, 8 or 9, and not a count that thins out.
        return bool(gap >= 2 * spacing and counts[at - 1] >= max(5, 0.02 * counts[:at].sum()))
    far = gap >= 0.25 * (numbers[at - 1] - numbers[0]) and (counts[at:].sum() > 1 or gap > numbers[at - 1])
    return bool(gap >= 3 * spacing and (far or counts[at:].max() >= 3 * counts[tail].mean() + 2))


def _is_scale(numbers: FloatArray, counts: IntArray, negatives: int) -> bool:
    """Whether the negatives run on through zero, as in a change score or a scale from -3 to 3."""
    unbroken = numbers[negatives] - numbers[0] == negatives and numbers[negatives] == 0
    symmetric = numbers[-1] == -numbers[0]
    tapering = negatives >= 3 and counts[0] <= counts[negatives // 2] <= counts[negatives]
    return bool((unbroken and symmetric) or (tapering and numbers[negatives - 1] == -1 and numbers[negatives] == 0))
