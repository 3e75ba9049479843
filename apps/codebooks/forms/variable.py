"""Everything that the codebook says about one variable."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django import forms

from apps.codebooks.edits.entries import Content
from apps.codebooks.fields import CodesField, ConditionField, FormulaField, NumbersField
from apps.datasets.templatetags.columns import TYPES
from apps.pages.forms import Cards, NumberField, Paragraph, VariablesField, variable_choices
from apps.pages.merging import MergingForm, Parts, Value
from sdcportal.engine.plan import DAYS_IN, Answers, Plan, Variable, VariablePlan, can_be_timed, holds_dates, validated
from sdcportal.engine.recognize import AGE, AMOUNT, BIRTH, split_words
from sdcportal.engine.suggest import NOT_IN_FILE, Outline, levels_of
from sdcportal.engine.tables import ColumnProfile

ROLES = {
    "direct": ("Direct", "Names a person, like an address or a record number. Never released."),
    "quasi": ("Quasi", "Others can know it, like age or sex. Replaced by synthetic values."),
    "clinical": ("Clinical", "A measurement or finding. Released as it is."),
    "sensitive": ("Sensitive", "Harmful if learnt, like income. Released, and tested for disclosure."),
}
MAX_LISTED = {"category": 300, "integer": 30, "number": 12, "date": 0, "text": 0}
# The types to which each group of fields applies, and its keys.
GROUPS = {
    "numbers": (("integer", "number"), ("min", "max", "duration", "status", "events")),
    "cuts": (("integer", "number", "date"), ("bands", "bottom_code", "top_code_age_at")),
    "top": (("integer", "number", "date"), ("top_code",)),
    "levels": (("category", "ordinal"), ("levels", "merge_below", "mask")),
    "dates": (("date",), ("year_only", "days_since")),
}
MAX_STATUSES = 30
MEANINGS = {"answer": "An answer", "missing": "Missing", "skip": "Not asked"}
ORDER = "order"


@dataclass(frozen=True)
class AnswerRow:
    value: str
    label: str
    meaning: str
    count: int | None
    declared: bool
    """The file itself says that this is no answer."""

    @property
    def key(self) -> str:
        """A key for the answer's fields that is unaffected by how browsers normalise white space."""
        return json.dumps(self.value)


def _parts_of(rows: list[AnswerRow]) -> Parts:
    """Each answer's label and meaning is merged apart from the others."""
    parts: Parts = {f"label:{row.key}": row.label.replace("\r", "").replace("\n", "").strip() for row in rows}
    parts |= {f"meaning:{row.key}": row.meaning for row in rows}
    return parts | {ORDER: json.dumps([row.value for row in rows])}


def type_as_read(name: str, plan: Plan, variables: Mapping[str, Variable], outline: Outline) -> str:
    """The type that a variable has where its entry names none."""
    named = name in plan.variables and plan.variables[name].type
    return outline.columns.get(name, NOT_IN_FILE).type if named else variables[name].type


def _says(variable: Variable, pattern: re.Pattern[str]) -> bool:
    said = split_words(f"{variable.name} {variable.label}")
    return bool(pattern.search(said)) and not AMOUNT.search(said)


def _holds_years(variable: Variable, outline: Outline) -> bool:
    if variable.categorical or variable.type == "date" or variable.name not in outline.columns:
        return not variable.categorical
    return any(
        len(answer) == 4 and "1850" <= answer <= "2100" for answer in outline.columns[variable.name].answers or ()
    )


class VariableForm(MergingForm):
    role = forms.ChoiceField(
        choices=[(role, "\n".join(words)) for role, words in ROLES.items()], widget=Cards, required=False
    )
    label = forms.CharField(required=False, max_length=2000)
    section = forms.CharField(required=False, max_length=200, label="Section of the questionnaire")
    duration = forms.ChoiceField(
        label="If this is a length of time, its unit",
        choices=[
            ("", "Automatic"),
            *((unit, unit.capitalize()) for unit in DAYS_IN),
            ("no", "It is not a length of time"),
        ],
        required=False,
        help_text="Durations that are exact to the day get random noise, like the intervals between dates.",
    )
    days_since = forms.ChoiceField(
        label="These numbers count days as in",
        choices=[
            ("", "Automatic"),
            ("1899-12-30", "A spreadsheet"),
            ("1960-01-01", "SAS or Stata"),
            ("1970-01-01", "R"),
        ],
        required=False,
    )
    missing_codes = CodesField(required=False, help_text="Such as -8, 999. These cells are imputed.")
    skip_codes = CodesField(label="Codes for “not asked”", required=False, help_text="These cells stay empty.")
    events = CodesField(
        label="Answers that are events",
        required=False,
        help_text="Such as 1, or Dead. Any other answer means censored. List each cause if several compete.",
    )
    min = NumberField(label="Smallest possible value", required=False)
    max = NumberField(label="Largest possible value", required=False)
    bands = NumbersField(
        label="Bands start at", required=False, help_text="18, 45 gives under 18, 18 to 44, and 45 and over."
    )
    bottom_code = NumberField(required=False, help_text="Anything lower is released as this.")
    top_code = NumberField(required=False, help_text="Anything higher is released as this.")
    merge_below = forms.IntegerField(
        label="Merge rare answers",
        min_value=2,
        required=False,
        help_text="Answers given by fewer people than this are merged into one “Other” category.",
    )
    mask = forms.BooleanField(
        label="Give it random labels",
        required=False,
        help_text="For a site or physician. The files show which records share one, but not which one it is.",
    )
    year_only = forms.BooleanField(label="Release the year only", required=False)
    cleared = forms.CharField(
        label="Why it is safe to release",
        required=False,
        max_length=500,
        widget=Paragraph(2),
        help_text="The reviewers read this, so quote no one’s answer. It applies from the next run.",
    )

    def __init__(
        self,
        data: Any,
        name: str,
        plan: Plan,
        variables: Mapping[str, Variable],
        outline: Outline,
        profile: ColumnProfile | None,
    ) -> None:
        column = outline.columns.get(name, NOT_IN_FILE)
        self._entry, self._column, self._profile = plan.variables.get(name, VariablePlan()), column, profile
        current = self._entry.model_dump(mode="json")
        self._stored_rows = self._rows()
        listed = Answers((row.value for row in self._stored_rows), column.value_labels | self._entry.value_labels)
        others = {
            key: [code for code in current[key] if not listed.called(code)] for key in ("missing_codes", "skip_codes")
        }
        super().__init__(data, initial=current | others)
        self.exists = profile is not None or name in plan.variables
        timed = can_be_timed(name, plan, outline.types)
        self._offer_release(holds_dates(name, plan, outline.types) and not timed, variables[name].type == "text", timed)
        self.as_read = type_as_read(name, plan, variables, outline)
        types = [(kind, title) for kind, title in TYPES.items() if column.type != "date" or kind == self._entry.type]
        self.fields["type"] = forms.ChoiceField(
            choices=[("", f"{TYPES[self.as_read]} (as read)"), *types], required=False
        )
        self._groups = dict(GROUPS)
        ages = self.as_read == "category" and _says(variables[name], AGE)
        if variables[name].categorical and (ages or self._entry.top_code is not None):
            # Groups of ages, such as 90-94, take a top code too.
            self._groups["top"] = (("integer", "number", "date", "category", "ordinal"), ("top_code",))
        self._offer_conditions({other: variable for other, variable in variables.items() if other != name})
        self._offer_statuses({other: variables[other] for other in variables if other != name}, outline)
        if self._entry.top_code_age_at or _says(variables[name], BIRTH):
            years = (other for other in variables if other != name and _holds_years(variables[other], outline))
            self._offer_years({other: variables[other] for other in years})
        if instrument := variables.get(plan.design.instrument or ""):
            self._offer_instruments(instrument)
        if self._stored_rows:
            self.fields["missing_codes"].label = "Other missing codes"
            self.fields["skip_codes"].label = "Other codes for “not asked”"

    def _offer_release(self, dates: bool, text: bool, timed: bool) -> None:
        withheld = dates or text
        default = "Withheld, unless cut to the year" if dates else "Withheld, as free text" if text else "Released"
        choices = [
            ("", "Released as the time line says" if timed else default),
            *(
                [("True", "Released" if timed else "Released exactly as it is")]
                if withheld or self._entry.release
                else []
            ),
            ("False", "Withheld, whatever else is set" if withheld else "Withheld"),
        ]
        self.fields["release"] = forms.TypedChoiceField(
            choices=choices, required=False, coerce=lambda word: word == "True", empty_value=None
        )

    def _offer_conditions(self, rest: Mapping[str, Variable]) -> None:
        self.fields["asked_when"] = ConditionField(
            rest,
            label="Asked only when",
            required=False,
            help_text="For everyone else an empty cell is a skip, and is not filled in.",
        )
        self.fields["derived"] = FormulaField(
            rest,
            label="Computed from other variables",
            required=self._profile is None,
            help_text="A formula. It is computed again wherever its variables are imputed or replaced.",
        )

    def _offer_statuses(self, rest: Mapping[str, Variable], outline: Outline) -> None:
        stored = [self._entry.status] if self._entry.status else []
        statuses = {
            name: variable
            for name, variable in rest.items()
            if variable.derived or 2 <= len(outline.columns.get(name, NOT_IN_FILE).answers or ()) <= MAX_STATUSES
        }
        self.fields["status"] = forms.TypedChoiceField(
            label="If this is a time to an event, its status",
            choices=[("", "Automatic"), ("False", "It is not a time to an event"), *variable_choices(statuses, stored)],
            required=False,
            coerce=lambda word: word != "False" and word,
            empty_value=None,
            help_text="The variable that says whether the event came, or follow-up ended first.",
        )

    def _offer_years(self, years: Mapping[str, Variable]) -> None:
        if not years and not self._entry.top_code_age_at:
            return
        self.fields["top_code_age_at"] = VariablesField(
            label="If this is a year of birth, imply no age over 90 in",
            choices=variable_choices(years, first=self._entry.top_code_age_at),
            required=False,
            help_text="Tick other years, such as the year of death. "
            "A birth more than 90 years before one of them is moved later.",
        )

    def _offer_instruments(self, instrument: Variable) -> None:
        answers = {level: instrument.answer(index) for index, level in enumerate(instrument.levels)}
        choices = list(({form: form for form in self._entry.not_on} | answers).items())
        self.fields["not_on"] = VariablesField(
            label="Instruments that lack this question", choices=choices, required=False
        )

    def shown_for(self) -> dict[str, str]:
        """The values of the type field under which each group of fields applies."""
        return {
            group: ",".join((*kinds, *([""] if self.as_read in kinds else [])))
            for group, (kinds, _) in self._groups.items()
        }

    def rows(self) -> list[AnswerRow]:
        """The table of answers, as it is stored, or as it was sent and merged."""
        self.merge()
        stored = {row.key: row for row in self._stored_rows}
        return list(
            (self._sent_rows | {key: row for key, row in stored.items() if key not in self._sent_rows}).values()
        )

    @cached_property
    def _sent_rows(self) -> dict[str, AnswerRow]:
        stored = {row.key: row for row in self._stored_rows}
        columns = (self.data.getlist(key) if self.data else () for key in ("answer", "answer_label", "meaning"))  # type: ignore[attr-defined]
        return {
            key: replace(stored[key], label=label.strip(), meaning=meaning)
            for key, label, meaning in zip(*columns, strict=False)
            if key in stored
        }

    def stored_parts(self) -> Parts:
        return super().stored_parts() | _parts_of(self._stored_rows)

    def sent_parts(self) -> Parts:
        return super().sent_parts() | _parts_of(list(self._sent_rows.values()))

    def put_part(self, key: str, value: Value) -> None:
        column, _, answer = key.partition(":")
        rows = self._sent_rows
        if key == ORDER:
            self._sent_rows = {row.key: rows.get(row.key, row) for row in self._stored_rows}
        elif not answer:
            super().put_part(key, value)
        elif answer in rows:
            rows[answer] = replace(rows[answer], **{column: value or ""})  # type: ignore[arg-type]

    def describe_part(self, key: str, value: Value) -> tuple[str, str]:
        column, _, answer = key.partition(":")
        if key == ORDER:
            return "Order of the answers", ", ".join(json.loads(str(value or "[]")))
        if not answer:
            return super().describe_part(key, value)
        values = {row.key: row.value for row in self._stored_rows}
        words = MEANINGS.get(str(value), "") if column == "meaning" else str(value or "")
        return f"{column.capitalize()} of the answer {values.get(answer, answer)}", words

    def dependent_parts(self) -> Mapping[str, Collection[str]]:
        """A type drops the settings of other types."""
        types = {kind or self.as_read for kind in (self.data.get("type"), self._entry.type)}
        return {"type": [key for kinds, keys in self._groups.values() if not types <= set(kinds) for key in keys]}

    def wanted(self) -> Content:
        rows = self.rows()
        content = dict(self.cleaned_data)
        content |= {
            key: content[key] or None for key in ("role", "type", "days_since", "duration", "asked_when", "derived")
        }
        content["missing_codes"] = self._codes("missing_codes", "missing")
        content["skip_codes"] = self._codes("skip_codes", "skip")
        content["events"] = content["events"] if content["status"] else []
        if rows:
            content["value_labels"] = self._labels(rows)
        if any(not row.declared for row in rows):
            content["levels"] = self._levels(rows)
        blank = VariablePlan().model_dump(mode="json")
        for kinds, keys in self._groups.values():
            if (content["type"] or self.as_read) not in kinds:
                content |= {key: blank[key] for key in keys}
        if content["top_code"] is not None and self.as_read == "category":
            # A top code alone would make it a column of numbers.
            content["type"] = content["type"] or "category"
        return validated(VariablePlan, content).model_dump(mode="json", include=set(content))

    def _codes(self, key: str, meaning: str) -> list[str]:
        """The typed codes and the marked answers. What the file itself declares as missing needs no code."""
        stored = list(getattr(self._entry, key))
        marked = (row for row in self.rows() if row.meaning == meaning)
        needed = (row.value for row in marked if meaning == "skip" or not row.declared or row.value in stored)
        codes = [*self.cleaned_data[key], *needed]
        return stored if set(codes) == set(stored) else codes

    def _labels(self, rows: list[AnswerRow]) -> dict[str, str]:
        """Those that differ from the file's, and those of answers that this version of the data lacks."""
        listed, in_file = {row.value for row in rows}, self._column.value_labels
        unlisted = {code: label for code, label in self._entry.value_labels.items() if code not in listed}
        return unlisted | {row.value: row.label for row in rows if row.label not in ("", in_file.get(row.value))}

    def _levels(self, rows: list[AnswerRow]) -> list[str]:
        """The levels to store: none, unless their order matters."""
        order = [row.value for row in rows if row.meaning == "answer"]
        codes = tuple(row.value for row in rows if row.meaning != "answer")
        moved = order != list(levels_of(self._column, VariablePlan(missing_codes=codes)))
        return order if moved or self._entry.levels or self.cleaned_data["type"] == "ordinal" else []

    def _rows(self) -> list[AnswerRow]:
        entry, column = self._entry, self._column
        labels = column.value_labels | entry.value_labels
        few = column.answers is not None and len(column.answers) <= MAX_LISTED[column.type]
        declared = [kind for kind in self._profile.missing_kinds if kind.value] if self._profile else []
        counts = {tally.value: tally.count for tally in (*(self._profile.levels if self._profile else ()), *declared)}
        answers = dict.fromkeys((*levels_of(column, entry), *(column.answers or ()))) if few else {}
        known = Answers((*answers, *(kind.value for kind in declared)), labels)
        meanings = {answer: "missing" for code in entry.missing_codes for answer in known.called(code)}
        meanings |= {answer: "skip" for code in entry.skip_codes for answer in known.called(code)}
        return [
            AnswerRow(
                value,
                labels.get(value, ""),
                meanings.get(value, "answer" if value in answers else "missing"),
                counts.get(value),
                value not in answers,
            )
            for value in dict.fromkeys((*answers, *(kind.value for kind in declared)))
        ]
