from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django import forms

from apps.pages.forms import Cards, NumberField, Paragraph, PercentField, VariablesField, variable_choices
from apps.pages.merging import MergingForm, Parts, ReplacingForm, Value
from apps.releases.models import Decision
from apps.studies.policy_words import title_of
from sdcportal.engine.evidence import MEASURES_OF_RISK
from sdcportal.engine.plan import Policy, Variable
from sdcportal.engine.risk import risk_limits

_MEANINGS = {
    "match_risk": "Assume an intruder who knows that a person took part. The safer choice.",
    "weighted_n": "For weighted surveys. Assume that the intruder does not know who took part, and protect only "
    "records that represent few people.",
}


class SubmissionForm(MergingForm):
    title = forms.CharField(max_length=150, help_text="Investigators will find the release under this name.")
    note = forms.CharField(
        label="Note to the reviewers",
        required=False,
        max_length=5000,
        widget=Paragraph(5),
        help_text="What should they know, or what have you changed? Do not quote any record.",
    )


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=5000, widget=Paragraph)


class DecisionForm(forms.Form):
    verdict = forms.ChoiceField(
        label="What do you decide?",
        widget=Cards,
        choices=[
            (Decision.Verdict.APPROVE, "Approve\nIt is safe, and it will not mislead."),
            (Decision.Verdict.REQUEST_CHANGES, "Request changes\nThe steward must submit a new run."),
            (Decision.Verdict.REJECT, "Reject\nThis ends the release."),
        ],
    )
    reason = forms.CharField(
        max_length=5000, widget=Paragraph, help_text="It is recorded permanently in the audit trail."
    )
    seal = forms.CharField(widget=forms.HiddenInput)


class CommentForm(forms.Form):
    check_key = forms.CharField()
    text = forms.CharField(max_length=5000)


class ExceptionForm(CommentForm):
    seal = forms.CharField()


class LimitsForm(MergingForm):
    judge_by = forms.ChoiceField(
        widget=Cards, choices=[(key, f"{title}\n{_MEANINGS[key]}") for key, title in MEASURES_OF_RISK.items()]
    )
    max_high_risk_share = PercentField(help_text="For each key variable, of all records.")
    min_ci_overlap = NumberField(
        min_value=0, max_value=1, help_text="1 means identical confidence intervals. 0 waives the check."
    )
    min_undeclared_overlap = NumberField(
        min_value=0, max_value=1, help_text="The mean over analyses that nobody declared. 0 waives the check."
    )
    approvals = forms.IntegerField(min_value=2, max_value=10, help_text="Each from a different reviewer.")
    cluster_people_above = forms.IntegerField(
        min_value=0, help_text="A precaution. It does not bring a cluster under Safe Harbor."
    )
    min_cluster_tracts = forms.IntegerField(min_value=1, help_text="A cluster of one tract would reveal that tract.")
    min_cluster_records = forms.IntegerField(
        min_value=0,
        help_text="With 0 or 1, only residents count.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields |= {key: PercentField(help_text=limit.meaning) for key, limit in risk_limits().items()}
        for name, field in self.fields.items():
            field.label = title_of(name)

    def further_limits(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in Policy.model_fields]

    def changes(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        limits = {field.name: values.pop(field.name) for field in self.further_limits()}
        return values | {"limits": limits}


class IntruderForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Such as “A neighbour” or “An insurer”.")
    keys = VariablesField(label="Knows")

    def __init__(self, *args: Any, variables: Mapping[str, Variable], known: Iterable[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A key that is withheld today stays on offer: the steward may release it again.
        choices = variable_choices(variables, first=[*self.initial.get("keys", ()), *known])
        self.fields["keys"].choices = choices  # type: ignore[attr-defined]


class BaseIntruderForms(forms.BaseFormSet):
    def add_fields(self, form: forms.Form, index: int | None) -> None:
        super().add_fields(form, index)
        if "DELETE" in form.fields:
            form.fields["DELETE"].label = "Remove this intruder"

    def intruders(self) -> dict[str, list[str]]:
        return {entry["name"]: entry["keys"] for entry in self._entries()}

    def clean(self) -> None:
        if not any(self.errors) and len(self.intruders()) < len(self._entries()):
            raise forms.ValidationError("Give each intruder a different name.")

    def _entries(self) -> list[dict[str, Any]]:
        return [form.cleaned_data for form in self.forms if form.cleaned_data and not form.cleaned_data.get("DELETE")]


IntruderForms = forms.formset_factory(
    IntruderForm, formset=BaseIntruderForms, can_delete=True, max_num=20, validate_max=True
)


class IntrudersForm(MergingForm):
    """The formset of intruders, in `rows`. Each intruder is a part, known by its name."""

    def __init__(self, data: Any, intruders: Mapping[str, Sequence[str]], variables: Mapping[str, Variable]) -> None:
        super().__init__(data)
        self._intruders = intruders
        self._offer = {"variables": variables, "known": [key for keys in intruders.values() for key in keys]}
        self.merge()
        initial = [{"name": name, "keys": list(keys)} for name, keys in intruders.items()]
        # Sent rows are not compared with stored ones by position, which a colleague's save may have shifted.
        self.rows: Any = self._formset() if self.is_bound else IntruderForms(initial=initial, form_kwargs=self._offer)

    def _formset(self) -> Any:
        return IntruderForms(self.data, form_kwargs=self._offer)

    def _sent_rows(self) -> dict[str, forms.Form]:
        return {name: row for row in self._formset() if (name := (row["name"].data or "").strip())}

    def stored_parts(self) -> Parts:
        return {f"intruder {name}": list(keys) for name, keys in self._intruders.items()}

    def sent_parts(self) -> Parts:
        rows = self._sent_rows().items()
        return {
            f"intruder {name}": row["keys"].data for name, row in rows if not self.data.get(row.add_prefix("DELETE"))
        }

    def merges_ticks(self, seen: Value, mine: Value, theirs: Value) -> bool:
        """Removing an intruder clashes with changing it."""
        return bool(mine and theirs)

    def put_part(self, key: str, value: Value) -> None:
        name, count = key.removeprefix("intruder "), self._formset().total_form_count()
        prefix = row.prefix if (row := self._sent_rows().get(name)) else f"form-{count}"
        self.sent["form-TOTAL_FORMS"] = str(count if row else count + 1)
        self.sent[f"{prefix}-name"], self.sent[f"{prefix}-DELETE"] = name, "" if value else "on"
        if value:
            self.sent.setlist(f"{prefix}-keys", list(value))

    def describe_part(self, key: str, value: Value) -> tuple[str, str]:
        return key.removeprefix("intruder "), f"Knows {', '.join(value)}" if value else "Removed"

    def is_valid(self) -> bool:
        return super().is_valid() & self.rows.is_valid()


class PolicyFileForm(ReplacingForm):
    file = forms.FileField(label="Plan file", help_text="Only what its [policy] table sets is taken.")
