"""How the study's dates are released."""

from typing import Any

from django import forms

from apps.codebooks.edits.entries import Content
from apps.pages.forms import Cards, PercentField, as_choices
from apps.pages.merging import MergingForm
from sdcportal.engine.core import exact_percent
from sdcportal.engine.plan import MAX_BLUR, Dates

METHODS = {
    "days": "Days from the index date\nThe index year and the age at that date are released too. This is the safest.",
    "shift": "Calendar dates, shifted\nEach person’s dates move by one secret offset of up to a year.",
    "withheld": "Not at all\nThe dates are withheld, unless a variable’s own page releases it.",
}


class DatesForm(MergingForm):
    method = forms.ChoiceField(label="Release the dates as", choices=METHODS.items(), widget=Cards)
    blur = PercentField(
        label="Blur of each gap (%)",
        required=False,
        help_text="Random noise on the intervals between a person’s dates. "
        "Leave it empty, and each run adds as little as "
        "the policy needs. In a small study, the intervals are synthesised instead.",
    )

    def __init__(self, data: Any, dates: Dates | None, columns: list[str], found: str | None) -> None:
        """`found` is the index date that a run would choose."""
        initial = dates.model_dump(mode="json") if dates else {"method": "withheld" if columns else "days"}
        super().__init__(data, initial=initial)
        self.fields["index"] = forms.ChoiceField(
            label="Index date",
            choices=[("", f"Automatic: {found}" if found else "Automatic"), *as_choices(columns)],
            required=False,
            help_text="Day 0 for each person, such as enrolment or diagnosis. Nearly everyone should have it.",
        )

    def clean_blur(self) -> float | None:
        blur: float | None = self.cleaned_data["blur"]
        if blur is not None and blur > MAX_BLUR:
            raise forms.ValidationError(f"It can be at most {exact_percent(MAX_BLUR)}.")
        if blur is not None and self.cleaned_data.get("method") == "withheld":
            raise forms.ValidationError("With the dates withheld, a run chooses the blur. Leave this empty.")
        return blur

    def wanted(self) -> Content | None:
        data = self.cleaned_data
        if data["method"] == "withheld":
            return None
        return {"method": data["method"], "index": data["index"] or None, "blur": data["blur"]}
