"""Roles for CDISC's variables. The standard repeats one fact in several columns, and each would give it away."""

import re
from collections.abc import Iterator

import numpy as np

from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.suggest.suggestion import Suggestion
from sdcportal.engine.tables.cdisc import is_cdisc
from sdcportal.engine.tables.table import Table

_DIRECT, _WITHHELD = VariablePlan(role="direct"), VariablePlan(role="clinical", release=False)
_KEY, _TERM = VariablePlan(role="quasi"), VariablePlan(role="clinical", type="category")
_PLANNED = VariablePlan(role="clinical", duration="no")
_DATE = r".*(DTC|DT|DTM)"
# A variable's pattern, that of another which the table must have, the entry and the reason.
# The first that fits decides.
_STANDARD: tuple[tuple[str, str, VariablePlan, str], ...] = (
    (r"U?SUBJID|INVNAM|..(SP|REF|GRP|LNK)ID|..LNKGRP|..XFN", "", _DIRECT, "an id in the study's files"),
    (r"(..|SRC|A)SEQ", "", _WITHHELD, "the row's number among the person's"),
    (r"COVAL\d*|..(MODIFY|REASND|UPDES|NAM)|ARMNRS|ACTARMUD|RACEOTH", "", _DIRECT, "free text"),
    (r"..TERM|(CM|PR|SU)TRT", "..DECOD", _DIRECT, "the words as reported, beside the coded term"),
    (r"..(LLT|HLT|HLGT|SOC|LLTCD|PTCD|HLTCD|HLGTCD|BDSYCD|SOCCD)", "..DECOD", _WITHHELD, "a copy of the coded term"),
    (
        r"(?!VISITDY)\w*DY|AWTDIFF|ADURN|(AE|CM|EX|MH|PR|CE)DUR|A(ST|EN)?TM",
        _DATE,
        _WITHHELD,
        "a copy of the exact dates",
    ),
    (r"A?AGEGR?\d*N?|AGECAT\w*|AAGE|(RACE|ETHNIC|SEX|COUNTRY)(N|GR\d+N?|\d)", "", _WITHHELD, "a copy of a key"),
    (r"(B?R2)?A(\d+|NR)(LO|HI)C?|..STNR(LO|HI|C)", "", _WITHHELD, "made from a normal range, which tells sex and age"),
    (r"SITEGR\d+N?|REGION\d+N?", "", _WITHHELD, "a copy of the site"),
    (r"..(ORRES|ORRESU|ORNRLO|ORNRHI)", "..STRESN", _WITHHELD, "a copy of the result in standard units"),
    (r"AGE|SEX|RACE|ETHNIC|COUNTRY|EDUCLVL|SCSTRES[NC]", "", _KEY, "something that others can know"),
    (r"..(DECOD|TESTCD|TEST|BODSYS|CLAS|CAT|SCAT)|PARAM(CD)?|A?VISIT|EPOCH|ELEMENT|ETCD", "", _TERM, "a coded term"),
    (r"STUDYID|DOMAIN|AGEU|VISITNUM|AVISITN|PARAMN", "", VariablePlan(role="clinical"), "part of the protocol"),
    (r"VISITDY|AWTARGET|AWLO|AWHI", "", _PLANNED, "a day that the protocol planned, and no time of the person's"),
)
_IN_WORDS = {"AVALC": "AVAL", "STRESC": "STRESN"}


def cdisc_roles(table: Table) -> Iterator[tuple[str, Suggestion]]:
    for name in table if is_cdisc(table) else ():
        if found := _spelled_result(name, table) or _standard(name, table):
            change, what = found
            reason = f"In CDISC's standards it is {what}."
            yield name, Suggestion(variable=name, kind="role", change=change, reason=reason)


def _standard(name: str, table: Table) -> tuple[VariablePlan, str] | None:
    for pattern, beside, change, what in _STANDARD:
        if re.fullmatch(pattern, name) and (not beside or any(re.fullmatch(beside, other) for other in table)):
            return change, what
    return None


def _spelled_result(name: str, table: Table) -> tuple[VariablePlan, str] | None:
    """It is kept only where most results are words."""
    for words, number in _IN_WORDS.items():
        if name.endswith(words) and (other := table.get(name.removesuffix(words) + number)):
            given = ~np.isnan(table[name].values)
            if 2 * np.sum(given & ~np.isnan(other.values)) >= given.sum():
                return _WITHHELD, "a copy of the numeric result"
    return None
