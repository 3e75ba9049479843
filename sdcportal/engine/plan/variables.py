"""`[variables]`: what the steward says about one column, and about the meaning of its codes."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, StringConstraints, model_validator

from sdcportal.engine.core import BoolArray, FloatArray, Frozen, SettingError
from sdcportal.engine.plan.conditions import Condition
from sdcportal.engine.plan.dates import TimeUnit

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
"""One name may stand alone, without brackets."""
BoundSide = Literal["below", "at most", "at least", "above"]
Role = Literal["direct", "quasi", "clinical", "sensitive"]
VariableType = Literal["integer", "number", "category", "ordinal", "date", "text"]
MAX_AGE = 90
"""Safe Harbor's oldest age, which stands for all above it."""

UNDECIDED = "?"
_IN_WORDS = {
    UNDECIDED: "Not decided yet",
    "missing": "A missing answer",
    "skip": "The question was not asked",
    "answer": "An answer like any other",
    "0": "Zero, or none",
}
_AMOUNT = re.compile(r"([<>]?)(-?\d{1,15}(\.\d{1,20})?)")


def _as_text(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


Answer = Annotated[str, BeforeValidator(_as_text)]
"""A cell's value as the file spells it. A plan may give a numeric code without quotes."""


def _known_meaning(text: str) -> str:
    meaning = "".join(text.casefold().split())
    meaning = "0" if meaning == "zero" else meaning
    if meaning not in _IN_WORDS and not _AMOUNT.fullmatch(meaning):
        raise ValueError('A code stands for "missing", "skip", "answer", a number, or a bound such as ">30" or "<1".')
    return meaning


Meaning = Annotated[Answer, AfterValidator(_known_meaning)]


def _with_codes_listed(entry: dict[str, Any]) -> dict[str, Any]:
    """A variable's keys, with `codes` and the lists `missing_codes` and `skip_codes` made to agree."""
    lists = {meaning: entry.get(f"{meaning}_codes", ()) for meaning in ("missing", "skip")}
    if not isinstance(entry["codes"], dict) or not all(isinstance(each, list | tuple) for each in lists.values()):
        return entry
    lists, codes = {meaning: [*map(_as_text, each)] for meaning, each in lists.items()}, {}
    for code, written in entry["codes"].items():
        meaning = next((each for each in lists if written == UNDECIDED and code in lists[each]), written)
        codes[code], listed = meaning, lists.get(str(meaning).strip().casefold())
        if listed is not None and code not in listed:
            listed.append(code)
    return entry | {"codes": codes} | {f"{meaning}_codes": each for meaning, each in lists.items()}


def without_codes(entry: dict[str, Any], codes: Collection[str]) -> dict[str, Any]:
    """A variable's keys, with every mention of these codes removed."""
    lists = {key: [code for code in entry.get(key, ()) if code not in codes] for key in ("missing_codes", "skip_codes")}
    answers = {code: meaning for code, meaning in entry.get("codes", {}).items() if code not in codes}
    return entry | lists | {"codes": answers}


def parse_amount(meaning: str) -> tuple[str, float] | None:
    """For a code that stands for an amount: "<", ">" or nothing, and the number."""
    found = _AMOUNT.fullmatch(meaning)
    return (found[1], float(found[2])) if found else None


def meaning_in_words(meaning: str) -> str:
    return _IN_WORDS.get(meaning) or meaning.replace(">", "More than ").replace("<", "Less than ")


class VariablePlan(Frozen):
    role: Role | None = None
    type: VariableType | None = None
    days_since: Literal["1899-12-30", "1960-01-01", "1970-01-01"] | None = None
    """For a date that the file holds as a number: day zero in spreadsheets, in SAS and Stata, or in R."""
    duration: TimeUnit | Literal["no"] | None = None
    """The unit of a length of time, which is then blurred. Unset, its name, label and values decide."""
    release: bool | None = None
    """Unset means released, except for free text and exact dates. A date cut to its year is not exact."""
    label: str = ""
    section: str = ""
    levels: tuple[Answer, ...] = ()
    value_labels: dict[str, str] = {}
    missing_codes: tuple[Answer, ...] = ()
    skip_codes: tuple[Answer, ...] = ()
    codes: dict[str, Meaning] = {}
    """The steward's answer on each doubtful value. Those called missing or skip join the two lists above."""
    asked_when: Condition | None = None
    not_on: tuple[Answer, ...] = ()
    derived: Condition | None = None
    status: str | Literal[False] | None = None
    """For a time to an event: the column that says how follow-up ended. Unset, one is looked for; false means none."""
    events: tuple[Answer, ...] = ()
    """The answers of `status` that are events. Several compete, and any other answer means censored."""
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    bands: tuple[FiniteFloat, ...] = Field((), max_length=99)
    """The lower edge of each band but the first."""
    bottom_code: FiniteFloat | None = None
    top_code: FiniteFloat | None = None
    merge_below: int | None = Field(None, ge=2)
    """Levels with fewer records than this are merged."""
    mask: bool = False
    """Its answers, such as sites or physicians, go out under random labels."""
    year_only: bool = False
    top_code_age_at: tuple[str, ...] = ()
    """Columns of years. This year of birth is raised so that it implies no age over `MAX_AGE` in any of them."""
    cleared: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""
    """Why it may be released although the scan of the files finds an identifier in it. Reviewers read this."""

    @property
    def protected(self) -> bool:
        return bool(self.bands or self.merge_below or self.year_only or self.top_code_age_at) or self.end_coded

    @property
    def end_coded(self) -> bool:
        return self.bottom_code is not None or self.top_code is not None

    @property
    def undecided(self) -> list[str]:
        return [code for code, meaning in self.codes.items() if meaning == UNDECIDED]

    @model_validator(mode="before")
    @classmethod
    def _lists_its_codes(cls, content: Any) -> Any:
        return _with_codes_listed(content) if isinstance(content, dict) and content.get("codes") else content

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.role == "direct" and self.release:
            raise SettingError(
                "A direct identifier is never released. Withhold it, or change its role.",
                in_plan="Remove release = true.",
            )
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("The minimum is above the maximum.")
        if self.events and not self.status:
            raise SettingError("Choose the status variable before you list its event codes.", in_plan="Set status.")
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("A level is listed twice.")
        if set(self.missing_codes) & set(self.skip_codes):
            raise ValueError("A code is listed both as missing and as a skip.")
        not_answers = self.missing_codes + self.skip_codes
        if any(self.codes.get(code, "skip") not in ("missing", "skip") for code in not_answers):
            raise ValueError("A code is listed as missing or as a skip, and is also said to be an answer.")
        if list(self.bands) != sorted(set(self.bands)):
            raise ValueError("The edges of the bands must rise, as in 18, 45, 65.")
        if self.bands and self.end_coded:
            raise ValueError("The first and last bands are already open-ended. Remove the top and bottom codes.")
        if self.bottom_code is not None and self.top_code is not None and self.bottom_code >= self.top_code:
            raise ValueError("The bottom code must be below the top code.")
        return self


class Bound(Frozen):
    """A censored value: cells such as <5."""

    side: BoundSide
    limit: float
    value: float
    """The number that stands for them."""
    has_exact_values: bool = False
    """Some measured values lie within it too, as when a laboratory has lowered its limit."""

    @property
    def is_upper(self) -> bool:
        return self.side in ("below", "at most")

    @property
    def wording(self) -> str:
        return f"{self.side} {self.limit:.15g}"

    def allows(self, values: FloatArray) -> BoolArray:
        beyond = values < self.limit if self.is_upper else values > self.limit
        return beyond if self.side in ("below", "above") else beyond | (values == self.limit)
