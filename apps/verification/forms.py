from typing import Any

from django import forms
from pydantic import ValidationError

from apps.pages.forms import LimitedFileInput, Paragraph
from apps.pages.merging import MergingForm
from apps.verification.policies import MAX_QUOTA
from sdcportal.engine.core import InputError
from sdcportal.engine.plan import Analysis, plan_from_toml

DEFAULT_QUOTA = 5
MAX_PLAN_BYTES = 1_000_000


class QuotaForm(MergingForm):
    offered = forms.BooleanField(required=False, label="Offer verification for this release")
    quota = forms.IntegerField(
        min_value=1,
        max_value=MAX_QUOTA,
        label="Analyses for each person",
        help_text="Refused ones count too. Every answer reveals a little about the confidential data, so keep it low.",
    )


class AnalysesFileForm(forms.Form):
    file = forms.FileField(label="Plan file", widget=LimitedFileInput(MAX_PLAN_BYTES, accept=".toml"))

    def clean_file(self) -> tuple[Analysis, ...]:
        file = self.cleaned_data["file"]
        if file.size > MAX_PLAN_BYTES:
            raise forms.ValidationError("This file can have at most 1 MB. Keep only its analyses.")
        try:
            analyses = plan_from_toml(file.read()).analyses
        except InputError as error:
            raise forms.ValidationError(error.for_plan_file) from None
        if not 0 < len(analyses) <= MAX_QUOTA:
            raise forms.ValidationError(f"The plan must declare from 1 to {MAX_QUOTA} analyses.")
        return analyses


class AnalysesField(forms.Field):
    """Each as JSON. The page carries them, so that nothing is stored until they are asked for."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[Analysis]:
        try:
            return [Analysis.model_validate_json(each) for each in value or ()]
        except ValidationError:
            raise forms.ValidationError("That is not an analysis. Fit it or upload it again.") from None


class VerificationForm(forms.Form):
    listed = AnalysesField(required=False)
    analysis = AnalysesField(error_messages={"required": "Tick at least one analysis."})


class AnswerForm(forms.Form):
    reason = forms.CharField(
        required=False,
        max_length=2000,
        widget=Paragraph(2),
        label="Note for the team (optional)",
        help_text="The investigator never sees it, since a reason can reveal something about the data.",
    )
