"""What each column's name says that it holds, as far as telling people from groups and visits needs."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.recognize import vocabulary
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.row_groups import RANDOM_ROWS
from sdcportal.engine.recognize.vocabulary import any_of, split_words
from sdcportal.engine.tables.table import Column, Table, row_count

Id = Literal["person", "id", "group", "row"]
"""An "id" is named as a record's own number, which in a family study may be the family's."""
Trait = Literal["sex", "age", "birth", "trait"]
ColumnMeaning = Id | Trait | Literal["instance", "time", "case", "outcome", "kin", "other"]
MAX_COLUMNS_OF_A_KIND = 8

_NUMBER = "(?: ?(?:id|no|nr|num|number|code))"
_GROUPS = (
    r"site|cent(?:er|re)|hosp(?:ital)?|clinic|facility|practice|ward|sch(?:ool)?|class(?:room)?|teacher|doctor|"
    r"physician|provider|surgeon|therapist|interviewer|house(?:hold)?|hh|dwelling|fam(?:ily)?|ped(?:igree)?|kindred|"
    r"mother|mom|father|parent|couple|dyad|twins?|sib(?:ship)?|litter|pair|match(?:ed|ing)?|(?:risk)?set|subclass|"
    r"strat(?:a|um)|clust(?:er)?|block|batch|group|grp|team|cohort|arm|village|comm(?:unity)?|town|city|county|"
    r"district|tract|zip|region|state|country|area|firm|company|employer"
)
_OTHER_PEOPLE = (
    "mother|mom|maternal|father|paternal|parent|partner|spouse|husband|wife|baby|infant|head|hh|doctor|physician|"
    "provider|teacher|interviewer|donor|gestational"
)
# The first that fits decides.
_PATTERNS: dict[ColumnMeaning, re.Pattern[str]] = {
    "instance": any_of("^(?:redcap )?(?:repeat (?:instrument|instance)|event name)$"),
    "other": any_of(
        f"(?:{_OTHER_PEOPLE}) (?:s )?(?:sex|gender|age|dob|birth)", f"(?:sex|gender|age) (?:of )?(?:{_OTHER_PEOPLE})"
    ),
    "birth": any_of("dob|yob|b(?:irth)? ?(?:date|year|yr|day|dt)|(?:date|year) of birth"),
    "age": vocabulary.AGE,
    "sex": any_of(
        r"^(?:(?:pt|patient|participant|is|dem|birth) ?)?(?:sex(?:var|n)?|sx|gender|(?:fe)?male|fem)(?: \w+)?$",
        "riagendr",
    ),
    "trait": any_of(r"race\w*|ethnic\w*|black|white|hisp\w*|height|educ\w*|baseline \w+"),
    "row": any_of(
        r"^(?:row ?names?|index|unnamed(?: \d+)?|x)$", f"^(?:row|line|obs|visit|encounter|admission|sample){_NUMBER}$"
    ),
    "group": any_of(
        f"^(?:study )?(?:{_GROUPS})(?: name)?$", f"(?:{_GROUPS}){_NUMBER}", f"id ?(?:{_GROUPS})", vocabulary.PSU.pattern
    ),
    "id": any_of(f"^(?:id|nr|[su]id|idx|newid){_NUMBER}?$", f"^(?:record|study|case){_NUMBER}$"),
    "person": any_of(vocabulary.PERSON_ID.pattern, vocabulary.PERSON.pattern, "^(?:student|pupil|child|woman)$"),
    "kin": any_of("proband|per ?num|relationship|relation|relate|rel ?id|twin(?: no| num| order)?$"),
    "case": any_of(r"case|cases|control|cc|casecon\w*"),
    "outcome": any_of(r"status|outcome|disease\w*|cancer|event|treat\w*|trt|exposed|^[dy]$"),
    "time": any_of(
        r"a?visit\w*|vis|wave|round|sweep|occasion|occ|session|period|phase|cycle|time\w*|t|wk|yr|minute|date",
        "(?:day|week|month|year|hour)s?|follow ?up|fu|trial|rep|replicate|spell|episode|enum|term",
        "t?start|t?stop|eye|side",
    ),
}
_SEXES = ({"m", "f"}, {"male", "female"}, {"man", "woman"}, {"men", "women"}, {"boy", "girl"})


def _meaning_of(name: str, column: Column) -> ColumnMeaning:
    for text in dict.fromkeys([split_words(name), *Cells(name, column).descriptions.values()]):
        if found := next((meaning for meaning, pattern in _PATTERNS.items() if pattern.search(text)), None):
            return found
    if len(answers := [*column.value_labels.values()] or column.levels) <= 4:
        spelled = {answer.casefold() for answer in answers}
        if any(pair <= spelled for pair in _SEXES):
            return "sex"
    return "time" if column.type == "date" else "other"


@dataclass(frozen=True)
class TableMeanings:
    table: Table

    @cached_property
    def meanings(self) -> dict[str, ColumnMeaning]:
        return {name: _meaning_of(name, column) for name, column in self.table.items()}

    @cached_property
    def random_rows(self) -> IntArray:
        """Rows in a fixed random order, so that a file always gets the same answer."""
        rows = row_count(self.table)
        rng = np.random.default_rng(0)
        rounds = [rng.choice(rows, min(rows, RANDOM_ROWS), replace=False) for _ in range(RANDOM_ROWS // rows + 1)]
        return np.concatenate(rounds)[:RANDOM_ROWS]

    @cached_property
    def has_unique_person_id(self) -> bool:
        """If so, any other id that repeats is taken to be a group's, whatever its name."""
        return any(len(pd.unique(values)) == len(values) for values in self.columns("person").values())

    @cached_property
    def _by_meaning(self) -> dict[ColumnMeaning, list[str]]:
        names: dict[ColumnMeaning, list[str]] = {}
        for name, meaning in self.meanings.items():
            names.setdefault(meaning, []).append(name)
        return names

    def columns(self, *meanings: ColumnMeaning, at_most: int = MAX_COLUMNS_OF_A_KIND) -> dict[str, FloatArray]:
        names = (name for meaning in meanings for name in self._by_meaning.get(meaning, [])[:at_most])
        return {name: self.table[name].values for name in names}
