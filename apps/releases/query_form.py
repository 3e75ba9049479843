"""A reviewer's own analysis, put together from what is on offer."""

from collections.abc import Sequence
from typing import Any

from django import forms

from apps.pages.forms import VariablesField, as_choices
from apps.pages.refusals import shown_on
from sdcportal.engine.evidence.query import Offer, Query
from sdcportal.engine.plan.files import validated

SUBGROUP_VARIABLES = 2


class QueryForm(forms.Form):
    """When valid, `query` holds the question. `chosen` has the variables whose answers are to be offered."""

    query: Query

    def __init__(self, data: Any, chosen: Any, offers: Sequence[Offer]) -> None:
        super().__init__(
            data,
            initial={
                name: chosen.getlist(name) if name.startswith(("predictors", "groups")) else chosen[name]
                for name in chosen
            },
        )
        by_name = {offer.name: offer for offer in offers}
        names, outcome = as_choices(by_name), by_name.get(chosen.get("outcome"))
        events = [("", "Its average")] if outcome is None or outcome.numeric else []
        events += as_choices(outcome.groups) if outcome else []

        def variable(label: str, blank: str) -> forms.ChoiceField:
            return forms.ChoiceField(label=label, choices=[("", blank), *names], required=False)

        self.fields.update(
            outcome=forms.ChoiceField(choices=[("", "Choose…"), *names]),
            event=forms.ChoiceField(label="What counts", choices=events, required=False),
            predictors=VariablesField(
                choices=names, required=False, help_text="With none, you get a prevalence or a mean."
            ),
            first=variable("Interaction of", "None"),
            second=variable("With", "None"),
            by=variable("Separately for each", "No groups"),
        )
        for row in range(SUBGROUP_VARIABLES):
            offer = by_name.get(chosen.get(f"among_{row}"))
            self.fields[f"among_{row}"] = variable("And by" if row else "Only some people, chosen by", "Everyone")
            self.fields[f"groups_{row}"] = VariablesField(
                label="Which groups", choices=as_choices(offer.groups if offer else ()), required=bool(offer)
            )

    def subgroups(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"among_{row}"], self[f"groups_{row}"]) for row in range(SUBGROUP_VARIABLES)]

    def clean(self) -> None:
        if self.errors:
            return
        entry = self.cleaned_data
        pair = (entry["first"], entry["second"])
        if any(pair) and not all(pair):
            raise forms.ValidationError("An interaction needs two variables. Choose one twice for its square.")
        content = {key: entry[key] or None for key in ("outcome", "event", "by")}
        content["predictors"] = [(name,) for name in entry["predictors"]] + ([pair] if all(pair) else [])
        content["subgroup"] = {
            entry[among.name]: entry[groups.name] for among, groups in self.subgroups() if entry[among.name]
        }
        with shown_on(self):
            self.query = validated(Query, content)
