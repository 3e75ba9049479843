"""`[variables]`: what the steward says about one column."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, FiniteFloat, model_validator

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.conditions import Condition

Role = Literal["direct", "quasi", "clinical", "sensitive"]
VariableType = Literal["integer", "number", "category", "ordinal", "date", "text"]


def _as_written(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


Answer = Annotated[str, BeforeValidator(_as_written)]
"""A cell's value as the file spells it. A plan may give a numeric code without quotes."""


class VariablePlan(Frozen):
    role: Role | None = None
    type: VariableType | None = None
    release: bool | None = None
    """Unset means released, except for free text and exact dates."""
    label: str = ""
    section: str = ""
    levels: tuple[Answer, ...] = ()
    value_labels: dict[str, str] = {}
    missing_codes: tuple[Answer, ...] = ()
    skip_codes: tuple[Answer, ...] = ()
    asked_when: Condition | None = None
    not_on: tuple[Answer, ...] = ()
    derived: Condition | None = None
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.role == "direct" and self.release:
            raise ValueError("A direct identifier is never released. Remove release = true, or change its role.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("The minimum is above the maximum.")
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("A level is listed twice.")
        return self
