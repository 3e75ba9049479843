"""An analysis, declared by pointing and clicking. Which fields a model shows follows from its family's keys."""

import re
from collections.abc import Collection, Mapping
from typing import Any, get_args

from django import forms
from django.http import QueryDict

from apps.codebooks.fields import ConditionField
from apps.pages.forms import Cards, PercentField, VariablesField, as_choices, variable_choices
from apps.pages.merging import MergingForm
from apps.pages.refusals import shown_on
from apps.runs.forms.terms import (
    CODING,
    Choices,
    coding_field,
    coding_key,
    entered_codings,
    models_where,
    shown_codings,
)
from sdcportal.engine.families import FAMILIES, ModelFamily
from sdcportal.engine.plan import DEFAULT_SPLINE_DF, Analysis, Design, Estimator, Variable, validated

NEW_INTERACTIONS = 3
TIMES = " × "

COMMON_MODELS = tuple(name for name, family in FAMILIES.items() if family.is_common)


def _models() -> Choices:
    return [(name, f"{family.title}\n{family.question}") for name, family in FAMILIES.items()]


class TimesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(f"{time:.15g}" for time in value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[float]:
        try:
            return [float(part) for part in re.findall(r"[^,;\s]+", super().clean(value))]
        except ValueError:
            raise forms.ValidationError("Give numbers with commas between them, such as 1, 5, 10.") from None


def _family_fields(numbers: Choices, groups: Choices, others: Choices) -> dict[str, forms.Field]:
    """One for each key that only some families take."""

    def number(label: str, blank: str, help_text: str) -> forms.ChoiceField:
        return forms.ChoiceField(label=label, choices=[("", blank), *numbers], required=False, help_text=help_text)

    return {
        "time": number("Time", "Choose…", "Until the event, or until the person was last seen without it."),
        "entry": number("Time of entry", "Everyone entered at 0", "For people who came under observation later."),
        "exposure": number("Exposure", "The same for everyone", "Such as years at risk. It turns counts into rates."),
        "at": TimesField(label="Report at these times", required=False, help_text="In the time’s units, as in 1, 5."),
        "quantile": PercentField(label="Percentile", required=False, help_text="Leave it empty for the median, 50."),
        "strata": VariablesField(
            choices=groups, required=False, help_text="Each stratum has a survival curve of its own."
        ),
        "random": VariablesField(
            label="Random slopes",
            choices=others,
            required=False,
            help_text="Predictors, such as time, whose effect differs between people or families. The intercept "
            "always does.",
        ),
    }


class AnalysisForm(MergingForm):
    """When valid, `analysis` holds what was declared.

    htmx sends what has been `chosen` so far, to fetch the fields that depend on the outcome and the predictors.
    """

    analysis: Analysis
    gone = "Someone removed or renamed this analysis while you were editing. Save again to declare yours as a new one."

    name = forms.CharField(max_length=200, help_text="Such as “Diabetes by age and sex”.")
    model = forms.ChoiceField(label="Kind", choices=_models, widget=Cards(COMMON_MODELS), initial=next(iter(FAMILIES)))

    def __init__(
        self,
        data: Any,
        variables: Mapping[str, Variable],
        existing: Analysis | None = None,
        chosen: QueryDict | None = None,
        design: Design | None = None,
    ) -> None:
        self._existing, self._variables, self._design = existing, variables, design or Design()
        self._terms = existing.terms() if existing else ()
        self._interactions = {TIMES.join(term): term for term in self._terms if len(term) > 1}
        super().__init__(data, initial=self._stored_initial())
        self.exists, chosen = existing is not None, chosen or QueryDict()
        names = variable_choices(variables)
        numbers = [choice for choice in names if not variables[choice[0]].categorical]
        groups = [choice for choice in names if variables[choice[0]].categorical]
        self._family_fields = _family_fields(*(self._with_stored(each) for each in (numbers, groups, names)))
        self.fields.update(
            outcome=forms.ChoiceField(choices=[("", "Choose…"), *names]),
            event=forms.ChoiceField(label="The answer that is the event", required=False),
            baseline=forms.ChoiceField(label="The answer to compare the others with", required=False),
            predictors=VariablesField(choices=names, required=False),
            kept=VariablesField(label="Interactions", choices=as_choices(self._interactions), required=False),
            by=forms.ChoiceField(label="Separately for each", choices=[("", "No groups"), *groups], required=False),
            cluster=forms.ChoiceField(
                label="Cluster variable",
                choices=[("", "Person or family, if any"), *self._with_stored(names)],
                required=False,
                help_text="Such as a school or a clinic. Standard errors then allow for it.",
            ),
            subset=ConditionField(variables, label="Only the people for whom", required=False),
            **self._family_fields,
        )
        for row in range(NEW_INTERACTIONS):
            for side in ("first", "second"):
                self.fields[f"{side}_{row}"] = forms.ChoiceField(
                    choices=[("", "—"), *as_choices(variables)],
                    required=False,
                    widget=forms.Select({"aria-label": f"Interaction {row + 1}, {side} variable"}),
                )
        self._add_estimator()
        self._add_codings(chosen)
        self.merge()
        self._outcome = variables.get(chosen.get("outcome") or self["outcome"].value() or "")
        self.fields["event"].choices = [("", "Choose…"), *_events(self._outcome)]  # type: ignore[attr-defined]
        self.fields["baseline"].choices = [("", "The first"), *self._references(self._outcome)]  # type: ignore[attr-defined]

    def _stored_initial(self) -> dict[str, Any]:
        initial: dict[str, Any] = {
            "predictors": [term[0] for term in self._terms if len(term) == 1],
            "kept": list(self._interactions),
        }
        if (stored := self._existing) is None:
            return initial
        initial |= shown_codings(stored.log, stored.spline, stored.reference)
        baseline = stored.reference.get(stored.outcome)
        parts = {"cluster": stored.grouping, "random": stored.random_slopes, "baseline": baseline}
        return stored.model_dump() | initial | parts

    def _with_stored(self, choices: Choices) -> Choices:
        """A plan file can name a column that the form would not offer, such as numbered strata."""
        stored, offered = self._existing, dict(choices)
        names = (stored.time, stored.entry, stored.exposure, stored.grouping, *stored.strata) if stored else ()
        return [*choices, *as_choices(name for name in dict.fromkeys(names) if name and name not in offered)]

    def _references(self, variable: Variable | None) -> Choices:
        if variable is None:
            return []
        stored = self._existing and self._existing.reference.get(variable.name)
        return [*_levels(variable), *as_choices([stored] if stored and stored not in variable.levels else [])]

    def _add_estimator(self) -> None:
        if self._design.sampling or self.initial.get("estimator"):
            choices = [("", "The best that the design allows"), *as_choices(get_args(Estimator))]
            self.fields["estimator"] = forms.ChoiceField(choices=choices, required=False)
        elif set(self._design.frame) - {self._design.family}:
            self.fields["ignore_design"] = forms.BooleanField(
                label="Ignore the survey design",
                required=False,
                help_text="This model cannot use weights, strata or PSUs, so it describes only the sample.",
            )

    def _add_codings(self, chosen: QueryDict) -> None:
        """How each predictor enters the model: a number's shape, or a category's reference level."""
        names = [*chosen.getlist("predictors"), *(self["predictors"].data or ())]
        for name in dict.fromkeys([*(name for term in self._terms for name in term), *names]):
            if variable := self._variables.get(name):
                levels = self._references(variable) if variable.categorical else None
                self.fields[coding_key(name)] = coding_field(name, levels)
        self._ticked = chosen.getlist("predictors") if "model" in chosen else None
        self.initial.update({key: value for key, value in chosen.items() if key.startswith(CODING)})

    def codings(self) -> list[forms.BoundField]:
        ticked = (self["predictors"].value() or ()) if self._ticked is None else self._ticked
        names = dict.fromkeys([*ticked, *(name for term in self._interactions.values() for name in term)])
        return [self[key] for key in map(coding_key, names) if key in self.fields]

    def has_codings(self) -> bool:
        return any(field.value() for field in self.codings())

    def family_fields(self) -> list[tuple[forms.BoundField, list[str]]]:
        """Each with the models that take it."""
        return [(self[key], [name for name in FAMILIES if key in FAMILIES[name].keys]) for key in self._family_fields]

    def dependent_parts(self) -> Mapping[str, Collection[str]]:
        models = {self.data.get("model"), self.initial.get("model")}
        terms = ["predictors", "kept", *(field.name for pair in self.new_interactions() for field in pair)]
        partial = [field.name for field, taking in self.family_fields() if not models <= set(taking)]
        return {"outcome": ["event", "baseline"], "model": partial + terms * (not models <= set(self.regressions()))}

    def regressions(self) -> list[str]:
        return models_where(lambda family: family.is_regression)

    def models_with_event(self) -> list[str]:
        """A count needs none, unless the outcome is a category."""
        is_answer = self.initial.get("event") or (self._outcome and self._outcome.categorical)
        codings = ("event", "either", "count") if is_answer else ("event", "either")
        return models_where(lambda family: family.outcome in codings)

    def models_with_baseline(self) -> list[str]:
        return models_where(lambda family: family.has_reference_outcome)

    def models_without_design(self) -> list[str]:
        return models_where(lambda family: family.why_no_design)

    def new_interactions(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"first_{row}"], self[f"second_{row}"]) for row in range(NEW_INTERACTIONS)]

    def clean(self) -> None:
        if self.errors:
            return
        entry = self.cleaned_data
        family = FAMILIES[entry["model"]]
        terms = self._chosen_terms() if family.is_regression else []
        names = list(dict.fromkeys(name for term in terms for name in term))
        # What the form has no field for stays as it was.
        content = self._existing.model_dump() if self._existing else {}
        content = {key: value for key, value in content.items() if key not in self._family_fields}
        content |= {key: entry.get(key) or None for key in ("name", "model", "outcome", "by", "subset", "cluster")}
        content |= {key: entry[key] for key in family.keys if entry[key] or entry[key] == 0}
        content["event"] = (entry["event"] or None) if family.name in self.models_with_event() else None
        content["estimator"] = (
            "naive" if entry.get("ignore_design") and family.why_no_design else entry.get("estimator") or None
        )
        content["predictors"] = [term[0] if len(term) == 1 else term for term in terms]
        if not set(content.get("random", ())) <= set(names):
            raise forms.ValidationError({"random": "Only a predictor can have a random slope. Tick it there too."})
        with shown_on(self):
            self.analysis = validated(Analysis, content | self._chosen_codings(names, family))

    def _chosen_terms(self) -> list[tuple[str, ...]]:
        entry = self.cleaned_data
        pairs = [(entry[first.name], entry[second.name]) for first, second in self.new_interactions()]
        if any(any(pair) and not all(pair) for pair in pairs):
            raise forms.ValidationError("An interaction needs two variables. Choose one twice for its square.")
        chosen = [(name,) for name in entry["predictors"]] + [self._interactions[key] for key in entry["kept"]]
        # Terms that were there before keep their order, which is the order of the results.
        return list(dict.fromkeys([*(term for term in self._terms if term in chosen), *chosen, *filter(all, pairs)]))

    def _chosen_codings(self, names: list[str], family: ModelFamily) -> dict[str, Any]:
        entry, splines = self.cleaned_data, self._existing.spline if self._existing else {}
        codings = entered_codings(entry, names, [name for name, each in self._variables.items() if each.categorical])
        if family.has_reference_outcome and entry["baseline"]:
            codings["reference"][entry["outcome"]] = entry["baseline"]
        return codings | {"spline": {name: splines.get(name, DEFAULT_SPLINE_DF) for name in codings["spline"]}}


def _levels(variable: Variable) -> Choices:
    return [(level, variable.answer(index)) for index, level in enumerate(variable.levels)]


def _events(outcome: Variable | None) -> Choices:
    if outcome is None:
        return []
    # A yes-or-no answer may be held as plain numbers.
    return _levels(outcome) if outcome.categorical else as_choices(["1", "0", "2"])
