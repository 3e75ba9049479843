"""The settings of the high-risk route."""

from collections.abc import Mapping
from typing import Any

from apps.pages.forms import NumberField, PercentField, VariablesField, variable_choices
from apps.pages.merging import MergingForm
from apps.pages.refusals import shown_on
from sdcportal.engine.plan import HighRisk, Variable, validated
from sdcportal.engine.recognize import CORE, split_words


class HighRiskForm(MergingForm):
    """When valid, `route` holds the settings."""

    route: HighRisk
    gone = "Someone switched this route off while you were editing. Nothing was saved. Save again to switch it on."

    min_weighted_n = NumberField(
        label="A record is at high risk if it stands for fewer people than",
        min_value=1,
        help_text="New York City uses 100, of 6.5 million adults.",
    )
    at_most = PercentField(label="Replace at most (% of all records)", help_text="For each key.")
    cutoff = PercentField(label="And at most (% of high-risk)", help_text="They are picked at random.")

    def __init__(self, data: Any, variables: Mapping[str, Variable], current: HighRisk | None) -> None:
        defaults = {name: field.default for name, field in HighRisk.model_fields.items() if not field.is_required()}
        quasi = [name for name, variable in variables.items() if variable.role == "quasi"]
        defaults["core"] = [name for name in quasi if CORE.search(split_words(name))]
        defaults["keys"] = [name for name in quasi if name not in defaults["core"]]
        super().__init__(data, initial=current.model_dump() if current else defaults)
        self.exists = current is not None
        names = variable_choices(variables, first=quasi)
        self.fields.update(
            core=VariablesField(
                label="Core variables",
                choices=names,
                help_text="What anyone could know, such as age group and sex. These are released unchanged.",
            ),
            keys=VariablesField(
                label="Key variables",
                choices=names,
                help_text="What some people could know. Each is cross-tabulated with the core variables.",
            ),
        )

    def clean(self) -> None:
        if not self.errors:
            with shown_on(self):
                self.route = validated(HighRisk, self.cleaned_data)
