"""How the sample was drawn."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django import forms

from apps.codebooks.edits.entries import Content
from apps.codebooks.fields import NumbersField
from apps.pages.forms import Cards, NumberField, VariablesField, variable_choices
from apps.pages.merging import MergingForm, Parts, Value
from sdcportal.engine.core import InputError
from sdcportal.engine.plan import REPLICATE_METHODS, UNDECIDED, Design, Variable, numbered_series, validated
from sdcportal.engine.suggest import ColumnOutline, Outline

COLUMNS = {
    "weight": ("Weight", "How many people each record stands for."),
    "strata": ("Strata", "The groups that were sampled separately."),
    "psu": ("Primary sampling units", "The clusters, such as counties or clinics."),
    "fpc": ("Population size", "How many units each stratum has in all, or the share sampled. It narrows intervals."),
    "instrument": ("Instrument", "Which questionnaire each person got."),
    "family": ("Family", "The id that the members of a family share."),
    "stratum": ("Sampling stratum", "Such as case or control."),
    "proband": ("Proband", "Marks the member who was found first."),
}
LONELY_PSU = [
    ("adjust", "Compare it with the overall mean\nCautious: intervals come out a little wide."),
    ("average", "Use the average of the other strata\nFor strata that lost a unit by chance."),
    ("certainty", "Add no variance\nFor units that were certain to be chosen."),
]
FAMILIES = [
    ("", "Families were not sampled"),
    ("proband", "By the proband’s outcome"),
    ("gamma", "By any one of the family’s cases"),
    ("total", "By the family’s number of cases"),
]
MAX_STRATA = 200


class DesignForm(MergingForm):
    lonely_psu = forms.ChoiceField(label="For its variance", choices=LONELY_PSU, widget=Cards)
    method = forms.ChoiceField(
        label="How they were made",
        choices=[("", "Not yet known"), *REPLICATE_METHODS.items()],
        required=False,
        help_text="The survey’s documentation says. Standard errors depend on it.",
    )
    fay = NumberField(label="Fay’s coefficient", required=False, min_value=0, max_value=0.99, help_text="Often 0.5.")
    scale = NumberField(
        label="Multiplier",
        required=False,
        min_value=0,
        help_text="Leave it empty, unless the documentation multiplies the squared differences by a number of its own.",
    )
    stratified = forms.BooleanField(label="People were sampled according to their outcome", required=False)
    cuts = NumbersField(label="Cut points", required=False, help_text="Where the strata divide a numeric outcome.")
    families = forms.ChoiceField(
        label="How a family’s stratum was decided",
        choices=FAMILIES,
        required=False,
        help_text="For family studies only.",
    )
    gamma = NumberField(
        label="Probability that a case leads to its family being sampled",
        required=False,
        min_value=0,
        max_value=1,
        help_text="From 0 to 1. Leave it empty to have it estimated.",
    )

    def __init__(
        self, data: Any, design: Design, variables: Mapping[str, Variable], outline: Outline, stratum: str | None
    ) -> None:
        """`stratum` is a column just chosen on the page, whose values need their sizes."""
        current = design.model_dump(mode="json")
        sampling = current["sampling"] or {}
        families = design.sampling.family_strata if design.sampling else None
        self._stored_replicates = current["replicates"] or {}
        initial = current | sampling | {"stratified": bool(sampling), "families": families}
        super().__init__(data, initial=initial | _replicate_fields(self._stored_replicates))
        # Use the design columns' types as read, so that a numeric column now used as the strata can become the weight.
        types = {name: variable.type for name, variable in variables.items()} | {
            name: outline.columns[name].type for name in design.mentions() if name in outline.columns
        }
        numbers = {name: variable for name, variable in variables.items() if types[name] in ("integer", "number")}
        for key, (label, help_text) in COLUMNS.items():
            among = numbers if key in ("weight", "fpc") else variables
            offered = variable_choices(among, filter(None, [self.initial.get(key)]))
            self.fields[key] = forms.ChoiceField(
                label=label, help_text=help_text, choices=[("", "None"), *offered], required=False
            )
        series = numbered_series(name for name in numbers if name != design.weight).values()
        self._series = {_series_title(each): each for each in (design.replicate_columns, *map(tuple, series)) if each}
        self.fields["replicates"] = forms.ChoiceField(
            label="Replicate weights",
            choices=[("", "None"), *((title, title) for title in self._series)],
            required=False,
            help_text="Numbered columns, such as PWGTP1 to PWGTP80.",
        )
        self.fields["defined_by"] = VariablesField(
            label="Variables that define the strata",
            choices=variable_choices(variables, sampling.get("defined_by", ())),
            required=False,
            help_text="Leave them unticked to have them found from the data.",
        )
        self._stored_sizes = sampling.get("sizes", {})
        self.merge()
        stratum = stratum or self.data.get("stratum") or sampling.get("stratum")
        sizes = sampling.get("sizes", {}) if stratum == sampling.get("stratum") else {}
        self._add_sizes(outline.columns.get(stratum or ""), sizes)

    def _add_sizes(self, column: ColumnOutline | None, sizes: Mapping[str, int]) -> None:
        values = column.answers if column and column.answers and len(column.answers) <= MAX_STRATA else ()
        # A field is named after its stratum, so that a size cannot land on another when the data or the column changes.
        self._sizes = {_size_key(value): value for value in (*values, *sizes)}
        for key, value in self._sizes.items():
            label = column.value_labels.get(value, value) if column else value
            self.fields[key] = forms.IntegerField(label=label, min_value=1, required=False, initial=sizes.get(value))

    def stored_parts(self) -> Parts:
        others = {key: value for key, value in super().stored_parts().items() if not key.startswith("size_")}
        return others | {_size_key(value): str(size) for value, size in self._stored_sizes.items()}

    def sent_parts(self) -> Parts:
        return super().sent_parts() | {key: self.data[key] for key in self.data if key.startswith("size_")}

    def describe_part(self, key: str, value: Value) -> tuple[str, str]:
        if not key.startswith("size_"):
            return super().describe_part(key, value)
        strata = {_size_key(each): each for each in self._stored_sizes} | self._sizes
        return f"Population of stratum {strata.get(key, '')}".strip(), str(value or "")

    def dependent_parts(self) -> Mapping[str, Collection[str]]:
        sizes = [key for key in self.stored_parts() | self.sent_parts() if key.startswith("size_")]
        described = [*sizes, "defined_by", "cuts"]
        return {
            "stratified": ["stratum", *described, "families", "proband", "gamma"],
            "stratum": described,
            "replicates": ["method", "fay", "scale"],
            "method": ["fay", "scale"],
            "families": ["proband", "gamma"],
        }

    def sizes(self) -> list[forms.BoundField]:
        return [self[key] for key in self._sizes]

    def wanted(self) -> Content:
        entry = self.cleaned_data
        keys = ("weight", "strata", "psu", "fpc", "lonely_psu", "instrument", "family")
        content = {key: entry[key] or None for key in keys}
        content["replicates"] = self._replicates() if entry["replicates"] else None
        content["sampling"] = self._sampling() if entry["stratified"] else None
        return validated(Design, content).model_dump(mode="json", include=set(content))

    def _replicates(self) -> Content:
        entry, stored = self.cleaned_data, self._stored_replicates
        wanted = {
            "columns": [name for name in self._series[entry["replicates"]] if name != entry["weight"]],
            "method": entry["method"] or UNDECIDED,
            "fay": entry["fay"] if entry["method"] == "fay" else None,
            "scale": entry["scale"],
        }
        # An imported plan may hold what the page does not show: a multiplier for each replicate, or degrees of freedom.
        if all(wanted[key] == stored.get(key) for key in ("columns", "method")):
            each = stored["scale"] if isinstance(stored["scale"], list) else None
            wanted |= {"df": stored["df"], "scale": each if entry["scale"] is None else entry["scale"]}
        return wanted

    def _sampling(self) -> Content:
        entry = self.cleaned_data
        sizes = {value: entry[key] for key, value in self._sizes.items() if entry[key]}
        if not entry["stratum"]:
            raise InputError("Choose the column that holds each record’s sampling stratum.")
        if any(key.startswith("size_") and key not in self._sizes and self.data[key] for key in self.data):
            raise InputError("The strata have changed since this page was opened. Give their sizes again.")
        if 0 < len(sizes) < len(self._sizes):
            raise InputError("Give the population’s size for every stratum, or for none.")
        return {
            "stratum": entry["stratum"],
            "sizes": sizes,
            "defined_by": entry["defined_by"],
            "cuts": entry["cuts"],
            "families": entry["families"] or None,
            "proband": (entry["proband"] or None) if entry["families"] == "proband" else None,
            "gamma": entry["gamma"] if entry["families"] == "gamma" else None,
        }


def _replicate_fields(replicates: Content) -> Content:
    if not replicates:
        return {"replicates": ""}
    return {
        "replicates": _series_title(replicates["columns"]),
        "method": replicates["method"].replace(UNDECIDED, ""),
        "fay": replicates["fay"],
        "scale": None if isinstance(replicates["scale"], list) else replicates["scale"],
    }


def _series_title(columns: Sequence[str]) -> str:
    return f"{columns[0]} to {columns[-1]} ({len(columns)} columns)"


def _size_key(stratum: str) -> str:
    return f"size_{stratum.encode().hex()}"
