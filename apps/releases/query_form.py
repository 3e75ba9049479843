"""A reviewer's own analysis, put together from what is on offer."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.text import Truncator

from apps.pages.forms import VariablesField, as_choices
from apps.pages.refusals import shown_on
from apps.runs.forms.terms import coding_field, coding_key, entered_codings, models_where, shown_codings
from sdcportal.engine.evidence import QUERY_KEYS, QUERY_QUANTILES, Query, QueryVariable
from sdcportal.engine.families import FAMILIES
from sdcportal.engine.plan import validated

SUBGROUP_VARIABLES = 2


class QueryForm(forms.Form):
    """When valid, `query` holds the question. `chosen` fills the form, and decides whose groups are on offer."""

    query: Query

    def __init__(
        self, data: Any, chosen: dict[str, Any], offers: Sequence[QueryVariable], labels: Mapping[str, str]
    ) -> None:
        super().__init__(data, initial=chosen)
        by_name = {offer.name: offer for offer in offers}
        names = [
            (name, f"{name}: {Truncator(labels[name]).chars(80)}" if labels.get(name) else name) for name in by_name
        ]
        outcome = by_name.get(chosen.get("outcome", ""))
        events = [("", "None: take its average")] if outcome is None or outcome.numeric else []
        events += as_choices(outcome.groups) if outcome else []
        if outcome and outcome.events is not None:
            events = [
                ("", "Any event" if outcome.events else "The event that ends this time"),
                *as_choices(outcome.events),
            ]

        def variable(label: str, blank: str) -> forms.ChoiceField:
            return forms.ChoiceField(label=label, choices=[("", blank), *names], required=False)

        numbers = [choice for choice in names if by_name[choice[0]].numeric]
        # A model of the time to an event is asked for by making that time the outcome.
        offered = models_where(lambda family: family.is_regression and not family.required_keys)
        models = [("", "The usual one for the outcome"), *((name, FAMILIES[name].title) for name in offered)]
        percentiles = [(str(each), f"{each * 100:g}th") for each in QUERY_QUANTILES]
        self.fields.update(
            model=forms.ChoiceField(label="Kind of model", choices=models, required=False),
            exposure=forms.ChoiceField(choices=[("", "The same for everyone"), *numbers], required=False),
            quantile=forms.ChoiceField(label="Percentile", choices=[("", "The median"), *percentiles], required=False),
            random=forms.ChoiceField(label="Random slope", choices=[("", "None"), *numbers], required=False),
            outcome=forms.ChoiceField(choices=[("", "Choose…"), *names]),
            event=forms.ChoiceField(label="The answer that is the event", choices=events, required=False),
            predictors=VariablesField(
                choices=names, required=False, help_text="With none, you get a prevalence, a mean or survival curves."
            ),
            first=variable("Interaction of", "None"),
            second=variable("With", "None"),
            by=variable("Separately for each", "No groups"),
        )
        for row in range(SUBGROUP_VARIABLES):
            offer = by_name.get(chosen.get(f"among_{row}", ""))
            self.fields[f"among_{row}"] = variable("And by" if row else "Only some people, chosen by", "Everyone")
            self.fields[f"groups_{row}"] = VariablesField(
                label="Which groups", choices=as_choices(offer.groups if offer else ()), required=bool(offer)
            )

        self._categories = {offer.name for offer in offers if not offer.numeric}
        self._ticked = [name for name in chosen.get("predictors", ()) if name in by_name]
        for name in self._ticked:
            levels = as_choices(by_name[name].groups) if name in self._categories else None
            self.fields[coding_key(name)] = coding_field(name, levels)

    def codings(self) -> list[forms.BoundField]:
        return [self[coding_key(name)] for name in self._ticked]

    def has_codings(self) -> bool:
        return any(field.value() for field in self.codings())

    def family_fields(self) -> list[tuple[forms.BoundField, list[str]]]:
        """Each with the models that take it."""
        return [(self[key], [name for name in FAMILIES if key in FAMILIES[name].keys]) for key in QUERY_KEYS]

    def models_with_event(self) -> list[str]:
        return ["", *models_where(lambda family: family.outcome not in ("number", "levels"))]

    def subgroups(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"among_{row}"], self[f"groups_{row}"]) for row in range(SUBGROUP_VARIABLES)]

    def clean(self) -> None:
        if self.errors:
            return
        entry = self.cleaned_data
        pair = (entry["first"], entry["second"])
        if any(pair) and not all(pair):
            raise forms.ValidationError("An interaction needs two variables. Choose one twice for its square.")
        content = {key: entry[key] or None for key in ("outcome", "by", "model")}
        content["event"] = (entry["event"] or None) if entry["model"] in self.models_with_event() else None
        content |= {
            field.name: entry[field.name] or None for field, models in self.family_fields() if entry["model"] in models
        }
        content |= entered_codings(entry, entry["predictors"], self._categories)
        content["predictors"] = [(name,) for name in entry["predictors"]] + ([pair] if all(pair) else [])
        content["subgroup"] = {
            entry[among.name]: entry[groups.name] for among, groups in self.subgroups() if entry[among.name]
        }
        with shown_on(self):
            self.query = validated(Query, content)


def chosen_in(posted: QueryDict) -> dict[str, Any]:
    return {
        name: posted.getlist(name) if name.startswith(("predictors", "groups")) else posted[name] for name in posted
    }


def chosen_for(query: Query) -> dict[str, Any]:
    """The next question is usually a small change to the last."""
    chosen = query.model_dump(include={"outcome", "event", "by", "model", *QUERY_KEYS})
    chosen |= shown_codings(query.log, query.spline, query.reference)
    chosen["predictors"] = [term[0] for term in query.predictors if len(term) == 1]
    chosen["first"], chosen["second"] = next((term for term in query.predictors if len(term) == 2), ("", ""))
    for row, (name, groups) in enumerate(query.subgroup.items()):
        chosen |= {f"among_{row}": name, f"groups_{row}": groups}
    return chosen
