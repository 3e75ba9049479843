"""Values that may be codes and not answers, such as 999 or "Refused".

A code is suggested as missing only where the evidence leaves no other reading. Any other becomes a question, since 88
can mean "none" and 99 "99 or more". A number with no gap between it and the answers is an answer.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.plan.variables import UNDECIDED, VariablePlan
from sdcportal.engine.recognize.vocabulary import split_words
from sdcportal.engine.records.conversion import coded
from sdcportal.engine.suggest.suggestion import Suggestion
from sdcportal.engine.tables.table import Column, level_numbers, spell_number

MAX_CODES = 10
MAX_LEVELS = 2000
MIN_COLUMNS_FOR_CONVENTION = 3
# Beyond these shares of a column's cells, a code may well be the usual answer, or mark those who were not asked.
MAX_NUMBER_SHARE, MAX_UNKNOWN_SHARE, MAX_REFUSED_SHARE = 0.2, 0.1, 0.5

_REFUSED = re.compile(
    r"(refused?|refusal|declined?)( to \w+)?|missing|blank|no (answer|response|data)|prefer not to \w+"
    r"|not (ascertained|stated|reported|recorded|answered|available)"
)
_UNKNOWN = re.compile(r"(don t|dont|do not|doesn t|did not) know( .*)?|dk|unknown|unk|not known")
_NOT_ASKED = re.compile(r"not (applicable|asked|in universe)|inapplicable|niu|(legitimate |valid |logical )?skip(ped)?")
# These are also ordinary answers, as a tumour's "No response" is. Beside one of its counterparts, each is no code.
_ACCEPTED = "accept|consent|agree[ds]|approv|grant|enrol|receiv|given|administer|complet|perform|done|vaccinat|taken"
_COUNTERPARTS = {
    re.compile(word): re.compile(rf"\b({others})")
    for word, others in {
        "refused?|refusal": _ACCEPTED,
        "declined?": f"{_ACCEPTED}|improv|stable|increas|unchanged|same|no change",
        "no response": "respon[sd]|remission|partial|progress|relapse",
        "missing": "present|intact|decay|filled|alive|dead|found",
        "blank": "sample|control|standard",
        "skip(ped)?": f"{_ACCEPTED}|eat|ate|attend",
    }.items()
}
_HIGH_CODE = re.compile(r"[789]|9+[5-9]|5{3,}|6{2,}|7{2,}|8{2,}|9+\.9+|8{2,}\.8+")
_LOW_CODE = re.compile(r"-([1-9]|9+[5-9]|([1-9])\2+|9+\.9+)")
_NINES = re.compile(r"-?9+(\.9+)?")
# Surveys also use these for "none", "never", "other" and the two ends of a scale.
_OFTEN_AN_ANSWER = re.compile(r"9+[5-7]|5+|6+|8{2,}(\.8+)?")
_PLACEHOLDER_DATES = ("1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "9999-01-01", "9999-09-09", "9999-12-31")


@dataclass(frozen=True)
class _DistinctNumbers:
    """A column's distinct numbers, sorted. Those at `low:high` are answers, and the rest are possible codes."""

    spellings: list[str]
    values: FloatArray
    counts: IntArray
    low: int
    high: int

    @property
    def outlying(self) -> list[int]:
        return [*range(self.low), *range(self.high, len(self.values))]


def suggest_codes(columns: Mapping[str, Column]) -> Iterator[Suggestion]:
    """One suggestion or question for each code. What the file does in other columns is evidence too."""
    columns = {name: column for name, column in columns.items() if len(column.levels) <= MAX_LEVELS}
    numbers = {name: _numbers_of(column) for name, column in columns.items() if column.type != "date"}
    uses = Counter(each.spellings[at] for each in numbers.values() for at in each.outlying)
    for name, column in columns.items():
        if column.type == "date":
            yield from _placeholder_dates(name, column)
            continue
        text_codes = list(_text_codes(name, column, numbers[name]))
        yield from text_codes
        done = {code for each in text_codes for code in each.codes}
        yield from _numeric_codes(name, column, numbers[name], uses, done)


def _text_codes(name: str, column: Column, numbers: _DistinctNumbers) -> Iterator[Suggestion]:
    """Answers, labels and declared codes whose words say that no answer was given or asked for."""
    present = column.levels or [code for code in column.value_labels if level_numbers([code])[0] in numbers.values]
    filled = np.count_nonzero(~np.isnan(column.values))
    meanings = {code: split_words(column.value_labels.get(code, code)) for code in (*present, *column.missing_codes)}
    outlying = {numbers.spellings[at] for at in numbers.outlying}
    for code, meaning in meanings.items():
        skip, unknown = _NOT_ASKED.fullmatch(meaning), _UNKNOWN.fullmatch(meaning) or code == "?"
        if not skip and (code in column.missing_codes or not (unknown or _REFUSED.fullmatch(meaning))):
            continue
        if not (cells := int(coded(column, (code,), {}).sum())):
            continue
        # "Unknown" marks a missing value among numbers or as a code's label. Among words it can be a real answer.
        among_words = code not in column.value_labels and not len(numbers.values)
        max_share = 1 if skip else MAX_UNKNOWN_SHARE if unknown and among_words else MAX_REFUSED_SHARE
        counterpart = next((others for word, others in _COUNTERPARTS.items() if word.fullmatch(meaning)), None)
        may_be_answer = code not in (*outlying, *column.missing_codes) and (among_words or code in column.value_labels)
        if counterpart and may_be_answer:
            others = [meanings[other] for other in present if other != code]
            if any(map(counterpart.search, others)):
                continue
            max_share = MAX_NUMBER_SHARE if len(others) > 1 else 0
        if cells > max_share * filled and code not in column.missing_codes:
            yield _question(
                name, code, f"{_frequency_sentence(cells, filled)} That is more than is usual for a missing value.", ()
            )
        elif skip:
            yield _certain(name, VariablePlan(skip_codes=(code,)), "Its wording says that it was not asked.", cells)
        else:
            yield _certain(name, VariablePlan(missing_codes=(code,)), "Its wording suggests a missing answer.", cells)


def _numeric_codes(
    name: str, column: Column, numbers: _DistinctNumbers, uses: Counter[str], done: set[str]
) -> Iterator[Suggestion]:
    answers = numbers.spellings[numbers.low : numbers.high]
    filled, labelled = np.count_nonzero(~np.isnan(column.values)), set(column.value_labels)
    has_label = np.isin(numbers.values[numbers.low : numbers.high], level_numbers(list(labelled)))
    is_list = has_label.sum() > len(answers) / 2
    for at in [*numbers.outlying, *_doubtful_minus_one(numbers, uses)]:
        code, cells = numbers.spellings[at], int(numbers.counts[at])
        # Where most values are labelled, a labelled code is an ordinary answer, and so is an unlabelled single digit.
        if code in done or (is_list and (code in labelled or len(code) == 1)):
            continue
        others = [answer for answer in answers if answer != code]
        span = f"The other answers run from {others[0]} to {others[-1]}."
        is_rare = _cells_of_run(numbers, at) <= MAX_NUMBER_SHARE * filled
        if code not in labelled and is_rare and _is_plainly_missing(numbers, at, uses):
            yield _certain(name, VariablePlan(missing_codes=(code,)), f"It is a customary code. {span}", cells)
        else:
            amounts = () if is_list else ("0", f">{others[-1]}", f"<{others[0]}")
            yield _question(name, code, f"{_frequency_sentence(cells, filled)} {span}", amounts)


def _cells_of_run(numbers: _DistinctNumbers, at: int) -> int:
    """High codes that follow one another count together, since 97, 98 and 99 can be years or percentages."""
    if at < numbers.high:
        return int(numbers.counts[at])
    runs = numbers.values[numbers.high :] - np.arange(numbers.high, len(numbers.values))
    return int(numbers.counts[numbers.high :][runs == runs[at - numbers.high]].sum())


def _is_plainly_missing(numbers: _DistinctNumbers, at: int, uses: Counter[str]) -> bool:
    code, value = numbers.spellings[at], numbers.values[at]
    lowest, highest = numbers.values[[numbers.low, numbers.high - 1]]
    beside = {numbers.spellings[other] for other in numbers.outlying}
    if code not in beside or _OFTEN_AN_ANSWER.fullmatch(code):
        return False
    # A column that has a code such as 99 has room for a real 9. So has a thinning count, or the scale 0, 1, 3.
    last = numbers.counts[max(numbers.low, numbers.high - 3) : numbers.high]
    thins_out = lowest == 0 and highest >= 4 and (np.diff([*last, numbers.counts[at]]) < 0).all()
    has_gaps = highest - lowest > numbers.high - numbers.low - 1
    if 0 < value < 10 and (numbers.values[-1] > 10 or thins_out or has_gaps):
        return False
    if uses[code] >= MIN_COLUMNS_FOR_CONVENTION:
        return True
    if value < 0:
        # Such as -9, or -8 beside it, among amounts that are never negative.
        return bool((lowest >= -1 and value <= -7 and (numbers.low > 1 or _NINES.fullmatch(code))) or value <= -99)
    if value < 10:
        return {"7", "9"} <= beside and code != "8"
    return bool(value >= (2 if any(map(_NINES.fullmatch, uses)) else 5) * highest)


def _doubtful_minus_one(numbers: _DistinctNumbers, uses: Counter[str]) -> list[int]:
    """The position of a -1 that adjoins the answers, if the file uses negative codes or -1 is unusually frequent."""
    at, counts = numbers.low, numbers.counts
    if numbers.high - at < 3 or numbers.values[at] != -1 or numbers.values[numbers.high - 1] <= 1:
        return []
    if (numbers.values[at : numbers.high] < 0).sum() > 1:
        return []
    spike = numbers.high - at > 20 and counts[at] >= max(5, 3 * counts[at + 2 : at + 5].max())
    return [at] if at > 0 or uses["-1"] or spike else []


def _placeholder_dates(name: str, column: Column) -> Iterator[Suggestion]:
    days = {text: np.datetime64(text).astype(float) for text in _PLACEHOLDER_DATES}
    others = column.values[~np.isnan(column.values) & ~np.isin(column.values, list(days.values()))]
    for text, day in days.items():
        if (cells := int((column.values == day).sum())) and not (np.abs(others - day) < 3 * 365).any():
            reason = "It is a customary placeholder, years away from every other date."
            yield _certain(name, VariablePlan(missing_codes=(text,)), reason, cells)


def _certain(name: str, change: VariablePlan, why: str, cells: int) -> Suggestion:
    reason = f"{why} Found in {cells:,} of the records."
    return Suggestion(variable=name, kind="missing", change=change, reason=reason, certain=True)


def _question(name: str, code: str, reason: str, amounts: tuple[str, ...]) -> Suggestion:
    change, meanings = VariablePlan(codes={code: UNDECIDED}), ("missing", "skip", *amounts, "answer")
    return Suggestion(variable=name, kind="question", change=change, reason=reason, meanings=meanings)


def _frequency_sentence(cells: int, filled: int | np.integer) -> str:
    return f"It is in {cells:,} of the {filled:,} filled cells."


def _numbers_of(column: Column) -> _DistinctNumbers:
    # A bound's substitute value, such as 99 for >98, is not a code.
    exact = ~np.isnan(column.values) & ~np.isin(column.values, [bound.value for bound in column.bounds])
    distinct, counts = np.unique(column.values[exact], return_counts=True)
    answers = [column.levels[int(index)] for index in distinct] if column.levels else []
    values = level_numbers(answers) if column.levels else distinct
    order = np.argsort(values)[: np.isfinite(values).sum()]
    # Only the ends can be codes, and spelling a million measurements would be slow.
    ends = 3 * MAX_CODES
    spellings = [""] * len(order)
    for at in {*range(min(ends, len(order))), *range(max(0, len(order) - ends), len(order))}:
        spellings[at] = answers[order[at]] if answers else spell_number(values[order[at]])
    values, counts = values[order], counts[order]
    low = _count_low_codes(values)
    return _DistinctNumbers(spellings, values, counts, low, low + _first_high_code(values[low:], counts[low:]))


def _count_low_codes(values: FloatArray) -> int:
    """How many of the lowest numbers are customary codes, separated from the answers by a gap."""
    shaped = _count_leading(_LOW_CODE, values)
    if len(values) and values[0] == -values[-1]:
        return 0
    for at in range(min(shaped, len(values) - 2), 0, -1):
        gap, spacing = values[at] - values[at - 1], np.diff(values[at : at + 6]).mean()
        if values[at] >= 0:
            # A sparse lower tail can cross zero, so a negative value alone is not enough.
            outlying = gap > 1 and (gap > 1.5 * spacing or values[at - 1] <= -7 or values[at] > -5 * values[at - 1])
        elif values[at] == -1:
            outlying = gap >= 3
        else:
            outlying = values[at - 1] <= 3 * values[at] and gap >= 3 * spacing and values[at - 1] <= -7
        if outlying:
            return at
    return 0


def _first_high_code(values: FloatArray, counts: IntArray) -> int:
    first = max(len(values) - _count_leading(_HIGH_CODE, values[::-1]), 2)
    at = next((at for at in range(first, len(values)) if _is_beyond_tail(values, counts, at)), len(values))
    # No survey uses 7 as its only code. Most people at 95 to 99, as in oxygen saturation, are the answers themselves.
    is_bulk = len(values) - at >= 4 and (np.diff(values[at:]) == 1).all() and counts[at:].sum() > counts[:at].sum()
    return len(values) if is_bulk or values[at:].tolist() == [7] else at


def _count_leading(pattern: re.Pattern[str], values: FloatArray) -> int:
    fits = [bool(pattern.fullmatch(spell_number(value))) for value in values[:MAX_CODES]]
    return [*fits, False].index(False)


def _is_beyond_tail(values: FloatArray, counts: IntArray, at: int) -> bool:
    """Whether the value at this position lies beyond the tail of those below it."""
    tail = slice(max(0, at - 6), at)
    gap, spacing = values[at] - values[at - 1], np.diff(values[tail]).mean()
    if values[at] < 10:
        # Tell a short scale followed by the codes 7, 8 or 9 from the sparse tail of a count.
        return bool(gap >= 2 * spacing and gap > 1 and counts[at - 1] >= max(5, 0.02 * counts[:at].sum()))
    far = gap >= 0.25 * (values[at - 1] - values[0]) and (counts[at:].sum() > 1 or gap > values[at - 1])
    return bool(gap >= 3 * spacing and gap > 1 and (far or counts[at:].max() >= 3 * counts[tail].mean() + 2))
