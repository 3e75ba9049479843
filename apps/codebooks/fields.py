"""Form fields for the parts of a plan that are more than one value."""

import csv
import io
import math
from collections.abc import Mapping
from typing import Any

from django import forms

from sdcportal.engine.errors import InputError
from sdcportal.engine.plan.conditions import MAX_LENGTH, parse, quote_answer, quote_name
from sdcportal.engine.plan.plan import require_known
from sdcportal.engine.records.codebook import Variable

MOST_OFFERED_ANSWERS = 100


class ConditionBuilder(forms.TextInput):
    """A text box, and lists that write into it."""

    template_name = "codebooks/condition.html"

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        super().__init__({"spellcheck": "false", "autocomplete": "off"})
        self._variables = variables

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        offered = [
            {
                "name": variable.name,
                "written": quote_name(variable.name),
                "type": variable.type,
                "answers": [
                    (quote_answer(level), variable.answer(index))
                    for index, level in enumerate(variable.levels[:MOST_OFFERED_ANSWERS])
                ],
            }
            for variable in self._variables.values()
            if variable.type != "text" and variable.role != "direct"
        ]
        return super().get_context(name, value, attrs) | {"variables": offered}


class ConditionField(forms.CharField):
    """A condition or formula that names only these variables."""

    def __init__(self, variables: Mapping[str, Variable], builder: bool = True, **kwargs: Any) -> None:
        self._names = list(variables)
        super().__init__(widget=ConditionBuilder(variables) if builder else None, max_length=MAX_LENGTH, **kwargs)

    def validate(self, value: str) -> None:
        super().validate(value)
        try:
            require_known((("this field", name) for name in (parse(value).names if value else ())), self._names)
        except InputError as error:
            raise forms.ValidationError(str(error)) from None


class CodesField(forms.CharField):
    """Values between commas. One that holds a comma goes in double quotes."""

    def prepare_value(self, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        return ", ".join(self._written(item) for item in value)

    def clean(self, value: Any) -> list[Any]:
        cells = next(csv.reader(io.StringIO(super().clean(value)[:MAX_LENGTH]), skipinitialspace=True), [])
        return list(dict.fromkeys(cell.strip() for cell in cells if cell.strip()))

    def _written(self, item: Any) -> str:
        return '"' + item.replace('"', '""') + '"' if {",", '"'} & set(item) else item


class NumbersField(CodesField):
    def clean(self, value: Any) -> list[float]:
        try:
            numbers = [float(word) for cell in super().clean(value) for word in cell.replace(";", " ").split()]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            raise forms.ValidationError("Write numbers with commas between them, as in 18, 45, 65.")
        return sorted(set(numbers))

    def _written(self, item: Any) -> str:
        return repr(item).removesuffix(".0")
