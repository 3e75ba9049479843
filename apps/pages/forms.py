"""One look for every form, and the fields that several apps share."""

from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.utils.text import Truncator

from sdcportal.engine.plan import Variable


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


def posted(request: HttpRequest) -> Any:
    """A form's data, or None where the form is only being shown."""
    return request.POST if request.method == "POST" else None


def as_choices(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


def variable_choices(variables: Mapping[str, Variable], first: Iterable[str] = ()) -> list[tuple[str, str]]:
    """With their labels, since a name such as V104 says nothing. A name in `first` need not be a variable."""
    labels = {name: Truncator(variable.label).chars(80) for name, variable in variables.items()}
    return [
        (name, f"{name}: {labels[name]}" if labels.get(name) else name) for name in dict.fromkeys([*first, *labels])
    ]


class Picker(forms.CheckboxSelectMultiple):
    """Checkboxes with a search box, which stay usable with hundreds of choices."""

    template_name = "forms/picker.html"


class Cards(forms.RadioSelect):
    """Radio buttons whose label is a title, a new line, and a sentence."""

    template_name = "forms/cards.html"

    def __init__(self, common: Collection[str] | None = None) -> None:
        """If `common` is given, the other choices are folded away."""
        super().__init__()
        self.common = common

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        context = super().get_context(name, value, attrs)
        options = [option for _, group, _ in context["widget"]["optgroups"] for option in group]
        folded = [each for each in options if self.common is not None and each["value"] not in self.common]
        shown = [each for each in options if each not in folded]
        context["widget"] |= {"shown": shown, "folded": folded, "is_open": any(each["selected"] for each in folded)}
        return context


class VariablesField(forms.MultipleChoiceField):
    widget = Picker


class LimitedFileInput(forms.FileInput):
    """The browser refuses a larger file before it spends minutes on sending it. The form must still check."""

    def __init__(self, max_bytes: int, **attrs: str) -> None:
        super().__init__({"data-max-bytes": max_bytes, **attrs})


class Paragraph(forms.Textarea):
    def __init__(self, rows: int = 3) -> None:
        super().__init__({"rows": rows})


class NumberField(forms.FloatField):
    def prepare_value(self, value: Any) -> Any:
        return repr(value).removesuffix(".0") if isinstance(value, float) else value


class PercentField(forms.DecimalField):
    """A share, typed as a percentage."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(min_value=0, max_value=100, **kwargs)

    def prepare_value(self, value: Any) -> Any:
        return f"{value * 100:.10g}" if isinstance(value, int | float) else value

    def clean(self, value: Any) -> float | None:
        percentage: Decimal | None = super().clean(value)
        return None if percentage is None else float(percentage / 100)
