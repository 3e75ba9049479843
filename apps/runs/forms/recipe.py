"""The recipe: how to impute and how to synthesise."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django import forms

from apps.pages.forms import Cards, NumberField, VariablesField, variable_choices
from apps.pages.merging import MergingForm
from sdcportal.charts.imputation import MODEL_NAMES
from sdcportal.engine.evidence import DEFAULT_MINUTES, spelled_out
from sdcportal.engine.plan import METHODS, STARTING_SYNTHESIS, Imputation, Override, Synthesis, Variable


def _method_cards() -> Iterator[tuple[str, str]]:
    for name, method in METHODS.items():
        recommended = " (recommended)" if name == STARTING_SYNTHESIS.method else ""
        yield name, f"{method.label}{recommended}\n{method.description} {method.advice}".rstrip()


def _setting_field(key: str, variables: Mapping[str, Variable]) -> forms.Field:
    """For one of the methods' own settings, which is a number or a list of variables."""
    field = Synthesis.model_fields[key]
    words: dict[str, Any] = {"label": field.title or spelled_out(key), "help_text": field.description or ""}
    if field.annotation not in (int, float):
        return VariablesField(choices=variable_choices(variables), required=False, **words)
    low, high = (
        next((getattr(each, end) for each in field.metadata if hasattr(each, end)), None) for end in ("ge", "le")
    )
    return (forms.IntegerField if field.annotation is int else NumberField)(min_value=low, max_value=high, **words)


def _groupings(variables: Mapping[str, Variable]) -> list[tuple[str, str]]:
    return variable_choices(
        {name: variable for name, variable in variables.items() if variable.categorical and not variable.of_rows}
    )


class StageForm(MergingForm):
    """The settings of a stage that can be switched off, which discards them."""

    set_elsewhere: tuple[str, str]
    """The key and the title of the stage's setting that has a page of its own."""

    def dependent_parts(self) -> Mapping[str, Collection[str]]:
        return {"enabled": [name for name in (*self.fields, *self.unedited_parts()) if name != "enabled"]}

    def unedited_parts(self) -> Mapping[str, object]:
        key, title = self.set_elsewhere
        return {title: self.initial[key]} if self.initial[key] else {}


class ImputationForm(StageForm):
    prefix = "impute"
    set_elsewhere = ("variables", "Single variables’ models")

    enabled = forms.BooleanField(label="Fill in missing answers", required=False)
    m = forms.IntegerField(
        label="Imputations", min_value=1, max_value=100, help_text="The number of completed files. Five is usual."
    )
    iterations = forms.IntegerField(
        min_value=1, max_value=200, help_text="Raise this if the chains have not converged."
    )
    method = forms.ChoiceField(
        label="Models",
        choices=[("regression", "A regression that suits each variable"), ("cart", "Trees (CART)")],
        help_text="For the variables that you have not set one by one.",
    )
    max_predictors = forms.IntegerField(
        label="Predictors for each variable, at most", min_value=1, max_value=200, help_text="Chosen from the data."
    )
    keep_blocks = forms.BooleanField(
        label="Keep the imputed answers to questions that a shorter questionnaire left out", required=False
    )

    def __init__(self, data: Any, variables: Mapping[str, Variable], current: Imputation | None) -> None:
        super().__init__(data, initial={"enabled": bool(current), **(current or Imputation()).model_dump()})
        self.fields["within"] = VariablesField(
            label="Impute separately within",
            choices=_groupings(variables),
            required=False,
            help_text="For groups that differ throughout, such as two cancer types.",
        )
        self.fields["mostly_blank"] = VariablesField(
            label="Mostly blank variables to impute",
            choices=variable_choices(variables, first=filter(variables.get, current.mostly_blank if current else ())),
            required=False,
            help_text="A variable that is blank for most people, with no skip rule or missing code to say why, is left "
            "as it is. Tick it only if everyone has a true value, as with a test that was done on a sample.",
        )

    def settings(self) -> dict[str, Any] | None:
        values = dict(self.cleaned_data)
        return values if values.pop("enabled") else None


class SynthesisForm(StageForm):
    prefix = "synthesize"
    set_elsewhere = ("high_risk", "The high-risk route")

    enabled = forms.BooleanField(label="Replace identifying values", required=False)
    method = forms.ChoiceField(choices=_method_cards, widget=Cards)
    replace_giveaways = forms.BooleanField(
        label="Protect further variables until the policy is met",
        required=False,
        help_text="If the risk is still too high, the run also replaces or rounds the variables that help an intruder "
        "most, such as a hormone level that reveals sex. Treatment and outcomes come last. The verdict lists them.",
    )
    copies = forms.IntegerField(
        label="Copies of each imputation",
        min_value=1,
        max_value=50,
        required=False,
        help_text="Leave it empty for the usual number. More copies add to the risk.",
    )

    def __init__(self, data: Any, variables: Mapping[str, Variable], current: Synthesis | None) -> None:
        self._quasi = [name for name, variable in variables.items() if variable.role == "quasi"]
        self._current = current or STARTING_SYNTHESIS
        initial = {"enabled": bool(current), **self._current.model_dump()}
        initial["variables"] = list(self._current.replaced(self._quasi))
        super().__init__(data, initial=initial)
        self.fields.update(
            variables=VariablesField(
                label="Variables to replace",
                choices=variable_choices(variables, first=filter(variables.get, [*self._quasi, *initial["variables"]])),
                required=False,
                help_text="Their real values are replaced by synthetic ones. Every quasi-identifier starts ticked.",
            ),
            within=VariablesField(
                label="Fit separately within",
                choices=_groupings(variables),
                required=False,
                help_text="Fits a separate model in each group, to keep effects that differ between them.",
            ),
        )
        self._methods_of: dict[str, list[str]] = {}
        for name, method in METHODS.items():
            for key in method.settings:
                self.fields[key] = _setting_field(key, variables)
                self._methods_of.setdefault(key, []).append(name)

    def is_customized(self) -> bool:
        """Whether the folded settings hold a choice that the steward should see."""
        return self["method"].value() != STARTING_SYNTHESIS.method or bool(self["within"].value())

    def method_settings(self) -> list[tuple[forms.BoundField, list[str]]]:
        """Each setting that only some methods read, with their names."""
        return [(self[key], names) for key, names in self._methods_of.items()]

    def settings(self) -> dict[str, Any] | None:
        values = dict(self.cleaned_data)
        # Saved as changes to the default, the choice follows later changes of role.
        chosen = self._current.replacing(self._quasi if self._current.high_risk else values["variables"], self._quasi)
        values |= chosen.model_dump(include={"variables", "also_replace", "keep"})
        return values if values.pop("enabled") else None


class OverrideForm(MergingForm):
    """One variable's own imputation model."""

    def __init__(self, data: Any, variables: Mapping[str, Variable], name: str, current: Override) -> None:
        """Without a name, the steward chooses the variable, and `current` is the chosen one's."""
        super().__init__(data, initial={"variable": name, **current.model_dump()})
        offered = [choice for choice in variable_choices(variables) if name in ("", choice[0])]
        self.fields.update(
            variable=forms.ChoiceField(choices=offered),
            model=forms.ChoiceField(choices=[("", "Automatic"), *MODEL_NAMES.items()], required=False),
            predictors=VariablesField(
                choices=variable_choices(variables),
                required=False,
                help_text="Tick none to have them chosen automatically. "
                "Variables of the survey design and the declared analyses are always included.",
            ),
        )

    def override(self) -> Override:
        return Override(model=self.cleaned_data["model"] or None, predictors=self.cleaned_data["predictors"] or None)


class SearchForm(forms.Form):
    minutes = forms.TypedChoiceField(
        label="Search for at most",
        coerce=int,
        choices=[(minutes, f"{minutes} minutes") for minutes in (2, DEFAULT_MINUTES, 30, 120)],
        initial=DEFAULT_MINUTES,
    )
