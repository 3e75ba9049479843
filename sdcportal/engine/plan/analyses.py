"""`[[analyses]]`: the inferences that a release must keep."""

from typing import Literal

from pydantic import Field

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.conditions import Condition, parse
from sdcportal.engine.plan.variables import Answer


class Analysis(Frozen):
    name: str = Field(min_length=1, max_length=200)
    model: Literal["logistic", "linear", "mean", "prevalence"]
    outcome: str
    event: Answer | None = None
    predictors: tuple[str | tuple[str, ...], ...] = ()
    """A nested list is an interaction; a name listed twice in it is a square."""
    subset: Condition | None = None
    by: str | None = None

    def terms(self) -> tuple[tuple[str, ...], ...]:
        return tuple((term,) if isinstance(term, str) else term for term in self.predictors)

    def mentions(self) -> tuple[str, ...]:
        names = [self.outcome, *(name for term in self.terms() for name in term)]
        names += [self.by] if self.by else []
        names += parse(self.subset).names if self.subset else ()
        return tuple(dict.fromkeys(names))
