from typing import Any

from django import forms
from django.db.models import QuerySet

from apps.audit.models import Event
from apps.pages.forms import as_choices

_KINDS = {"job": "Background work", "member": "Team", "records": "Views of confidential records"}


class FilterForm(forms.Form):
    actor = forms.ChoiceField(required=False, label="Who")
    kind = forms.ChoiceField(required=False)
    since = forms.DateField(required=False, label="From", widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(required=False, label="To", widget=forms.DateInput({"type": "date"}))
    words = forms.CharField(required=False, label="Containing")

    def __init__(self, data: Any, events: QuerySet[Event]) -> None:
        super().__init__(data)
        self._events = events
        actors = events.exclude(actor="").order_by("actor").values_list("actor", flat=True).distinct()
        kinds = {action.partition(".")[0] for action in events.order_by().values_list("action", flat=True).distinct()}
        titles = [(kind, _KINDS.get(kind, kind.capitalize())) for kind in sorted(kinds)]
        self.fields["actor"].choices = [("", "Anyone"), *as_choices(actors)]  # type: ignore[attr-defined]
        self.fields["kind"].choices = [("", "Everything"), *titles]  # type: ignore[attr-defined]

    def matching(self) -> QuerySet[Event]:
        if not self.is_valid():
            return self._events.none()
        lookups = {
            "actor": "actor",
            "kind": "action__startswith",
            "since": "at__date__gte",
            "until": "at__date__lte",
            "words": "summary__icontains",
        }
        return self._events.filter(**{lookups[name]: value for name, value in self.cleaned_data.items() if value})
