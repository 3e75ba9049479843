"""Everything that the codebook says about one variable."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from django import forms

from apps.codebooks.edits.entries import Content
from apps.codebooks.fields import CodesField, ConditionField, FormulaField, NumbersField
from apps.codebooks.forms.merging import MergingForm
from apps.datasets.templatetags.columns import TYPES
from apps.pages.forms import Cards, NumberField, VariablesField
from sdcportal.engine.plan.files import validated
from sdcportal.engine.plan.mentions import holds_dates
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.records.lookup import Answers
from sdcportal.engine.suggest.changes import Outline
from sdcportal.engine.suggest.described import NOT_IN_FILE, levels_of
from sdcportal.engine.tables.profile import ColumnProfile

ROLES = {
    "direct": ("Direct", "Names a person, like an address or a record number. Never released."),
    "quasi": ("Quasi", "Others can know it, like age or sex. Replaced by synthetic values."),
    "clinical": ("Clinical", "A measurement or finding. Released as it is."),
    "sensitive": ("Sensitive", "Harmful if learnt, like income. Released, and tested for disclosure."),
}
MOST_LISTED = {"category": 300, "integer": 30, "number": 12, "date": 0, "text": 0}
# The types to which each group of fields applies, and its keys.
GROUPS = {
    "numbers": (("integer", "number"), ("min", "max")),
    "cuts": (("integer", "number", "date"), ("bands", "bottom_code", "top_code")),
    "levels": (("category", "ordinal"), ("levels", "merge_below")),
    "dates": (("date",), ("year_only", "days_since")),
}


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
        """Survives the browser's treatment of white space."""
        return json.dumps(self.value)


def type_as_read(name: str, plan: Plan, variables: Mapping[str, Variable], outline: Outline) -> str:
    """The type that a variable has where its entry names none."""
    named = name in plan.variables and plan.variables[name].type
    return outline.columns.get(name, NOT_IN_FILE).type if named else variables[name].type


class VariableForm(MergingForm):
    role = forms.ChoiceField(
        choices=[(role, "\n".join(words)) for role, words in ROLES.items()], widget=Cards, required=False
    )
    label = forms.CharField(required=False, max_length=2000)
    section = forms.CharField(required=False, max_length=200, label="Section of the questionnaire")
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
    missing_codes = CodesField(required=False, help_text="Such as -8, 999. A run fills these cells in.")
    skip_codes = CodesField(label="Codes for “not asked”", required=False, help_text="These cells stay empty.")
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
        help_text="Answers that fewer people than this gave become one, and their names are not released.",
    )
    year_only = forms.BooleanField(label="Release the year only", required=False)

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
        super().__init__(data, initial=current | others | {"seen": current})
        self._offer_release(holds_dates(name, plan, outline.types), variables[name].type == "text")
        self.as_read = type_as_read(name, plan, variables, outline)
        types = [(kind, title) for kind, title in TYPES.items() if column.type != "date" or kind == self._entry.type]
        self.fields["type"] = forms.ChoiceField(
            choices=[("", f"{TYPES[self.as_read]} (as read)"), *types], required=False
        )
        self._offer_conditions({other: variable for other, variable in variables.items() if other != name})
        if instrument := variables.get(plan.design.instrument or ""):
            self._offer_instruments(instrument)
        if self._stored_rows:
            self.fields["missing_codes"].label = "Other missing codes"
            self.fields["skip_codes"].label = "Other codes for “not asked”"

    def _offer_release(self, dates: bool, text: bool) -> None:
        withheld = dates or text
        default = "Withheld, unless cut to the year" if dates else "Withheld, as free text" if text else "Released"
        choices = [
            ("", default),
            *([("True", "Released exactly as it is")] if withheld or self._entry.release else []),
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
            help_text="A formula, which a run works out again wherever it fills in or replaces those variables.",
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
            group: ",".join((*kinds, *([""] if self.as_read in kinds else []))) for group, (kinds, _) in GROUPS.items()
        }

    def rows(self) -> list[AnswerRow]:
        """The table of answers, as it is stored or as it was sent."""
        if not self.is_bound:
            return self._stored_rows
        by_key = {row.key: row for row in self._stored_rows}
        sent = zip(*(self.data.getlist(key) for key in ("answer", "answer_label", "meaning")), strict=False)  # type: ignore[attr-defined]
        rows = {
            key: replace(by_key[key], label=label.strip(), meaning=meaning)
            for key, label, meaning in sent
            if key in by_key
        }
        return list((rows | {key: row for key, row in by_key.items() if key not in rows}).values())

    def wanted(self) -> Content:
        rows = self.rows()
        content = {key: value for key, value in self.cleaned_data.items() if key != "seen"}
        content |= {key: content[key] or None for key in ("role", "type", "days_since", "asked_when", "derived")}
        content["missing_codes"] = self._codes("missing_codes", "missing")
        content["skip_codes"] = self._codes("skip_codes", "skip")
        if rows:
            content["value_labels"] = self._labels(rows)
        if any(not row.declared for row in rows):
            content["levels"] = self._levels(rows)
        blank = VariablePlan().model_dump(mode="json")
        for kinds, keys in GROUPS.values():
            if (content["type"] or self.as_read) not in kinds:
                content |= {key: blank[key] for key in keys}
        return validated(VariablePlan, content).model_dump(mode="json", include=set(content))

    def _codes(self, key: str, meaning: str) -> list[str]:
        """The typed codes and the marked answers. What the file itself declares as missing needs no code."""
        seen = self.cleaned_data["seen"].get(key, [])
        marked = (row for row in self.rows() if row.meaning == meaning)
        needed = (row.value for row in marked if meaning == "skip" or not row.declared or row.value in seen)
        codes = [*self.cleaned_data[key], *needed]
        return seen if set(codes) == set(seen) else codes

    def _labels(self, rows: list[AnswerRow]) -> dict[str, str]:
        """Those that differ from the file's, and those of answers that this version of the data lacks."""
        listed, in_file = {row.value for row in rows}, self._column.value_labels
        unlisted = {code: label for code, label in self._entry.value_labels.items() if code not in listed}
        return unlisted | {row.value: row.label for row in rows if row.label not in ("", in_file.get(row.value))}

    def _levels(self, rows: list[AnswerRow]) -> list[str]:
        """The order is stored only where it says something."""
        order = [row.value for row in rows if row.meaning == "answer"]
        codes = tuple(row.value for row in rows if row.meaning != "answer")
        moved = order != list(levels_of(self._column, VariablePlan(missing_codes=codes)))
        return (
            order if moved or self.cleaned_data["seen"].get("levels") or self.cleaned_data["type"] == "ordinal" else []
        )

    def _rows(self) -> list[AnswerRow]:
        entry, column = self._entry, self._column
        labels = column.value_labels | entry.value_labels
        few = column.answers is not None and len(column.answers) <= MOST_LISTED[column.type]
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
