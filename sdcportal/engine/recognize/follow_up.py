"""Times to an event, each with the status that says whether the event came or follow-up ended first.

Names and labels propose the pairs, and the values confirm them and tell the events from the censored.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.plan.codebook import FollowUp
from sdcportal.engine.recognize.vocabulary import any_of, split_words
from sdcportal.engine.tables.table import Column, Table, as_levels

MIN_DISTINCT_TIMES, MIN_DISTINCT_UNNAMED = 8, 100
MAX_STATUSES = 6
MAX_NEGATIVE_SHARE = 0.05
MIN_TIMED_SHARE = 0.5
"""Of the records with each status. A time that only those with the event have is not censored."""
MIN_Z = 2.0

_UNITS = "days?|dys?|weeks?|wks?|months?|mons?|mos?|mths?|years?|yrs?|hours?"
_TIME = re.compile(r"times?|tt?|tte|surv(?:ival)?|fup?|follow(?:up)?|lenfol|dur(?:ation)?|aval|t?stop|exit|py|pyrs?")
_UNIT = re.compile(_UNITS)
_STATUS = re.compile(r"status|stat|events?|evt|ev|cnsr|cens|censor(?:ed|ing)?|delta|outcome|fail(?:ed|ure)?|d")
_FILLER = re.compile(r"to|of|in|at|or|up|from|until|last|the|length|person|obs|observed|ind|indicator|flag|fl|yn|is|f")
_GLUED = re.compile(r"(time|surv|tt(?=[a-z]))?(.*?)(time|stat|status|event|cens|cnsr|censor|days|months|years|yrs)?")
_SYNONYMS = {
    "death": any_of(r"os|overall|death|dead|died?|dth|deceased|mort\w*|vital|alive|survived"),
    "relapse": any_of(r"rfs|dfs|r|rec|recur\w*|rel|relap\w*"),
    "progression": any_of(r"pfs|p|prog|progress\w*"),
}
_OTHER_EVENTS = any_of(
    r"(?:re?)?in?fe?ct\w*|reject\w*|tumou?r|stroke|mi|cvd|mace|readm\w*|rehosp\w*|fracture|metasta\w*|arrest|churn\w*"
)
_NOT_FOLLOW_UP = any_of("date|dt|start|entry|enter|begin|age|birth|since|per|visit|calendar")
_BEFORE_FOLLOW_UP = any_of(r"prev\w*|prior\w*|hist(?:ory)?|hx|past")
_CENSORED = any_of(
    r"censor\w*|cens|alive|living|surviv\w+|\w*free|no|none|not|without|lost|ongoing|false|n|f|a|c|ned|remission"
)
_ONE_IS_CENSORED = any_of("censor(?:ed|ing)?|alive|survived")
_CODE_IN_LABEL = re.compile(r"(\d)\s*(?:=|:|if)\s*(?:right.)?(?:censor|alive)", re.I)


@dataclass(frozen=True)
class _Phrase:
    """A name or a label, as the words that say what kind of column it is and the rest, which say of what event."""

    is_time: bool
    has_unit: bool
    is_status: bool
    subject: str

    @property
    def event(self) -> str:
        return next((event for event, words in _SYNONYMS.items() if words.fullmatch(self.subject)), self.subject)


def find_follow_ups(table: Table) -> dict[str, FollowUp]:
    """For each time to an event, its status. The best matches are taken first, and no column is used twice."""
    described = {name: list(_descriptions(name, column)) for name, column in table.items()}
    for time, status in _named_alike(table):
        described[time].append(_Phrase(is_time=True, has_unit=False, is_status=False, subject=time))
        described[status].append(_Phrase(is_time=False, has_unit=False, is_status=True, subject=time))
    times = [name for name in table if any(each.is_time or each.has_unit for each in described[name])]
    times = [name for name in times if _could_be_time(name, table[name])]
    statuses = [name for name, column in table.items() if times and _could_be_status(name, column)]
    place = {name: at for at, name in enumerate(table)}
    matches = sorted(
        (-score, -_shortening(table[time], table[status]), abs(place[time] - place[status]), time, status)
        for time in times
        for status in statuses
        if (score := max(_match(one, other) for one in described[time] for other in described[status]))
    )
    found: dict[str, FollowUp] = {}
    for *_, time, status in matches:
        if time not in found and all(status != each.status for each in found.values()):
            is_timed = _is_timed_throughout(table[time].values, table[status].values)
            if is_timed and (events := find_events(status, table[status], table[time].values)):
                found[time] = FollowUp(status=status, events=events)
    return {name: found[name] for name in table if name in found}


def _named_alike(table: Table) -> Iterator[tuple[str, str]]:
    """Pairs such as "rel" and "rel.s". Only the values tell that the first is a time: the censored have the longest."""
    by_words = {split_words(name): name for name in table}
    for words, status in by_words.items():
        stem, _, last = words.rpartition(" ")
        if (time := by_words.get(stem)) and (last == "s" or _STATUS.fullmatch(last)):
            codes, values = table[status].values, table[time].values
            is_plain = not (table[time].levels or table[status].levels) and set(codes[~np.isnan(codes)]) == {0, 1}
            if is_plain and len(np.unique(values)) > MIN_DISTINCT_UNNAMED and _z_of_times(codes, values)[0] > 2 * MIN_Z:
                yield time, status


def find_events(name: str, status: Column, time: FloatArray) -> tuple[str, ...]:
    """The answers of a status that are events. Empty if nothing tells which answer means censored."""
    codes, answers = as_levels(status.values, status.levels or None)
    answers_held = [answers[int(at)] for at in np.unique(codes[~np.isnan(codes)])]
    if split_words(name).endswith("cnsr") and "0" in answers_held:
        # In ADaM 0 is the event, and each positive number is a reason for censoring.
        return ("0",)
    censored = [each for each in answers_held if _means_censored(status.value_labels.get(each, each))]
    said = split_words(f"{name} {status.label}")
    if stated := _CODE_IN_LABEL.findall(status.label):
        censored = [each for each in answers_held if each in stated]
    elif len(answers_held) == 2 and censored and _ONE_IS_CENSORED.search(said) and _is_a_no(status, censored[0]):
        censored = [each for each in answers_held if each not in censored]
    elif not censored and all(each.isdecimal() for each in answers_held):
        censored = _censored_code(sorted(answers_held, key=int), said, lambda: _longest_followed(answers, codes, time))
    return tuple(each for each in answers_held if each not in censored) if censored else ()


def _means_censored(answer: str) -> bool:
    """An answer such as "Died, not of the disease" is an event."""
    words = split_words(answer)
    return bool(_CENSORED.search(words)) and not words.startswith(("dead", "died", "death", "deceased"))


def _is_a_no(status: Column, answer: str) -> bool:
    return status.value_labels.get(answer, answer).casefold() in ("no", "n", "false", "f")


def _censored_code(codes: list[str], said: str, longest: Callable[[], str | None]) -> list[str]:
    """Zero means censored by custom. Files differ over a column called "censor", and over codes that start at 1."""
    if codes[:1] != ["0"]:
        return [code] if (code := longest()) else codes[:1]
    if codes == ["0", "1"] and (re.search(r"\bcens", said) or _ONE_IS_CENSORED.search(said)):
        is_doubtful = "cens" in said and "censored" not in said
        return [(is_doubtful and longest()) or ("1" if _ONE_IS_CENSORED.search(said) else "0")]
    return ["0"]


def _longest_followed(answers: tuple[str, ...], codes: FloatArray, time: FloatArray) -> str | None:
    """The status with clearly the longest times. An event cuts follow-up short, so these are the censored."""
    z = _z_of_times(codes, time)
    return answers[int(z.argmax())] if z.max() > MIN_Z else None


def _shortening(time: Column, status: Column) -> int:
    """How plainly the status goes with the time, as a power of two. It decides between names that fit alike."""
    z = _z_of_times(as_levels(status.values, status.levels or None)[0], time.values)
    return int(np.log2(max(np.abs(z).max() / (2 * MIN_Z), 1)))


def _z_of_times(codes: FloatArray, time: FloatArray) -> FloatArray:
    """For each status, how far its times rank above the others, in standard errors."""
    known = ~np.isnan(codes + time)
    if not known.any():
        return np.zeros(1)
    codes, ordered = codes[known].astype(int), np.sort(time[known])
    ranks = (ordered.searchsorted(time[known]) + ordered.searchsorted(time[known], "right")) / (2 * len(ordered))
    counts = np.bincount(codes)
    return np.bincount(codes, ranks - 0.5) / np.sqrt(np.maximum(counts * (1 - counts / len(codes)), 1) / 12)


def _descriptions(name: str, column: Column) -> Iterator[_Phrase]:
    for text in filter(None, (name, re.sub(r"\(.*", "", column.label))):
        words = [part for word in split_words(text).split() for part in _parts(word)]
        kinds = [[bool(kind.fullmatch(word)) for kind in (_TIME, _UNIT, _STATUS, _FILLER)] for word in words]
        subject = [word for word, found in zip(words, kinds, strict=True) if not any(found)]
        is_time, has_unit, is_status = (any(found[at] for found in kinds) for at in range(3))
        # In "dtime" the letter stands for death, and in "d1" for a status.
        subject = subject or (["death"] if "d" in words and is_time else [])
        yield _Phrase(is_time or (has_unit and "to" in words), has_unit, is_status, " ".join(subject))


def _parts(word: str) -> list[str]:
    """Names such as "rfstime" and "fustat" run their words together."""
    glued = None if _TIME.fullmatch(word) else _GLUED.fullmatch(word)
    return [part for part in glued.groups() if part] if glued and word != "survived" else [word]


def _match(time: _Phrase, status: _Phrase) -> float:
    """How surely the two describe the same event, or 0 if they do not."""
    names_event = status.event in _SYNONYMS or bool(_OTHER_EVENTS.match(status.subject))
    is_outcome = status.is_status or names_event
    if not (time.is_time or (time.has_unit and is_outcome)):
        return 0
    if time.subject and time.event == status.event:
        return 5
    if time.is_time and time.subject and not time.subject.isdecimal() and _abbreviates(time.subject, status.subject):
        return 4 + min(len(time.subject), 9) / 10
    if not is_outcome:
        return 0
    if time.subject.isdecimal() and status.subject.endswith(f" {time.subject}"):
        return 4
    if not time.subject and (not status.subject or names_event):
        return 2 + (time.is_time and (not status.subject or status.event == "death"))
    return int(not status.subject and (time.event in _SYNONYMS or (time.is_time and time.subject.endswith("fs"))))


def _abbreviates(short: str, subject: str) -> bool:
    """As "mi" does "mi fchd" and "hospmi", and "strk" does "stroke"."""
    short, whole = short.replace(" ", ""), subject.replace(" ", "")
    consonants = whole[:1] + re.sub("[aeiou]", "", whole[1:])
    return (
        whole.startswith(short)
        or (len(short) > 1 and whole.endswith(short))
        or (len(short) > 2 and consonants.startswith(short))
    )


def _could_be_time(name: str, column: Column) -> bool:
    if column.type not in ("integer", "number") or _NOT_FOLLOW_UP.search(split_words(name)):
        return False
    values = column.values[~np.isnan(column.values)]
    if len(np.unique(values[:10_000])) < MIN_DISTINCT_TIMES and len(np.unique(values)) < MIN_DISTINCT_TIMES:
        return False
    # Follow-up starts near zero, which calendar years and dates held as numbers do not.
    return bool(np.mean(values < 0) <= MAX_NEGATIVE_SHARE and values.min() < values.max() / 2)


def _could_be_status(name: str, column: Column) -> bool:
    if column.type not in ("integer", "category") or _BEFORE_FOLLOW_UP.search(split_words(name)):
        return False
    values = column.values[~np.isnan(column.values)]
    return len(np.unique(values[:200])) <= MAX_STATUSES and 2 <= len(np.unique(values)) <= MAX_STATUSES


def _is_timed_throughout(time: FloatArray, status: FloatArray) -> bool:
    return all(np.mean(time[status == each] > 0) >= MIN_TIMED_SHARE for each in np.unique(status[~np.isnan(status)]))
