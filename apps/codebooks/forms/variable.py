"""Everything that the codebook says about one variable."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from django import forms

from apps.codebooks.edits import Content
from apps.codebooks.fields import CodesField, ConditionField, NumbersField
from apps.codebooks.forms.merging import MergingForm
from apps.datasets.templatetags.columns import TYPES
from apps.pages.forms import Cards, NumberField, VariablesField
from sdcportal.engine.plan.files import validated
from sdcportal.engine.plan.mentions import holds_dates
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.records.spelling import Answers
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


class VariableForm(MergingForm):
    role = forms.ChoiceField(
        choices=[(role, "\n".join(words)) for role, words in ROLES.items()], widget=Cards, required=False
    )
    release = forms.TypedChoiceField(required=False, coerce=lambda word: word == "True", empty_value=None)
    label = forms.CharField(required=False, max_length=2000)
    section = forms.CharField(required=False, max_length=200, label="Section of the questionnaire")
    type = forms.ChoiceField(required=False)
    days_since = forms.ChoiceField(
        label="These numbers count days as in",
        choices=[
            ("", "Work it out"),
            ("1899-12-30", "A spreadsheet"),
            ("1960-01-01", "SAS or Stata"),
            ("1970-01-01", "R"),
        ],
        required=False,
    )
    missing_codes = CodesField(required=False, help_text="Such as -8, 999. These cells are imputed.")
    skip_codes = CodesField(label="Codes for “not asked”", required=False, help_text="These cells stay empty.")
    min = NumberField(label="Smallest possible value", required=False)
    max = NumberField(label="Largest possible value", required=False)
    bands = NumbersField(
        label="Bands start at", required=False, help_text="18, 45 gives under 18, 18 to 44, and 45 and over."
    )
    bottom_code = NumberField(required=False, help_text="Anything lower is released as this.")
    top_code = NumberField(required=False, help_text="Anything higher is released as this.")
    merge_below = forms.IntegerField(
        label="Merge answers given by fewer people than",
        min_value=2,
        required=False,
        help_text="Such as 10. Their names are not released.",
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
        dates = holds_dates(name, plan, outline.types)
        withheld = dates or variables[name].type == "text"
        default = "Withheld, unless cut to the year" if dates else "Withheld, as free text" if withheld else "Released"
        self.fields["release"].choices = [  # type: ignore[attr-defined]
            ("", default),
            *([("True", "Released exactly as it is")] if withheld or self._entry.release else []),
            ("False", "Withheld, whatever else is set" if withheld else "Withheld"),
        ]
        self.as_read = column.type if self._entry.type else variables[name].type
        types = [(kind, title) for kind, title in TYPES.items() if column.type != "date" or kind == self._entry.type]
        self.fields["type"].choices = [("", f"{TYPES[self.as_read]} (as read)"), *types]  # type: ignore[attr-defined]
        rest = {other: variable for other, variable in variables.items() if other != name}
        self.fields["asked_when"] = ConditionField(
            rest,
            label="Asked only when",
            required=False,
            help_text="For everyone else an empty cell is a skip, and is not filled in.",
        )
        self.fields["derived"] = ConditionField(
            rest,
            builder=False,
            label="Computed from other variables",
            required=profile is None,
            help_text="Such as Weight / Height ** 2, or bands(Age, 18, 65). It is computed again when they change.",
        )
        if instrument := variables.get(plan.design.instrument or ""):
            answers = {level: instrument.answer(index) for index, level in enumerate(instrument.levels)}
            choices = list(({form: form for form in self._entry.not_on} | answers).items())
            self.fields["not_on"] = VariablesField(
                label="Instruments that lack this question", choices=choices, required=False
            )
        if self._stored_rows:
            self.fields["missing_codes"].label, self.fields["skip_codes"].label = (
                "Other missing codes",
                "Other codes for “not asked”",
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
        seen, rows = self.cleaned_data["seen"], self.rows()
        content = {key: value for key, value in self.cleaned_data.items() if key != "seen"}
        content |= {key: content[key] or None for key in ("role", "type", "days_since", "asked_when", "derived")}
        for key, meaning in (("missing_codes", "missing"), ("skip_codes", "skip")):
            marked = (row for row in rows if row.meaning == meaning)
            content[key] += [
                row.value for row in marked if meaning == "skip" or not row.declared or row.value in seen.get(key, ())
            ]
            if set(content[key]) == set(seen.get(key, ())):
                content[key] = seen.get(key, [])
        if rows:
            own = self._column.value_labels
            unlisted = {
                code: label
                for code, label in self._entry.value_labels.items()
                if all(row.value != code for row in rows)
            }
            content["value_labels"] = unlisted | {
                row.value: row.label for row in rows if row.label not in ("", own.get(row.value))
            }
        if any(not row.declared for row in rows):
            order = [row.value for row in rows if row.meaning == "answer"]
            natural = list(
                levels_of(
                    self._column,
                    VariablePlan(missing_codes=tuple(row.value for row in rows if row.meaning != "answer")),
                )
            )
            content["levels"] = order if seen.get("levels") or order != natural or content["type"] == "ordinal" else []
        blank = VariablePlan().model_dump(mode="json")
        for kinds, keys in GROUPS.values():
            if (content["type"] or self.as_read) not in kinds:
                content |= {key: blank[key] for key in keys}
        return validated(VariablePlan, content).model_dump(mode="json", include=set(content))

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
