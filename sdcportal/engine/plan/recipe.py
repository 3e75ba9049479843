"""`[impute]` and `[synthesize]`: how missing answers are filled, and which values are replaced."""

import math
from collections.abc import Collection, Iterable
from typing import Literal, Self

from pydantic import Field, model_validator

from sdcportal.engine.core import Frozen, listed
from sdcportal.engine.plan.synthesis_methods import CALIBRATED, METHODS, MethodName, SynthesisMethod
from sdcportal.engine.plan.variables import Names

ImputationModel = Literal["matching", "two_part", "linear", "logit", "ordinal", "cart"]


class Override(Frozen):
    """The steward's choices for one variable. What is unset is chosen automatically."""

    model: ImputationModel | None = None
    predictors: Names | None = None
    """The design and the variables of declared analyses are added to these."""


class Imputation(Frozen):
    m: int = Field(5, ge=1, le=100)
    iterations: int = Field(5, ge=1, le=200)
    within: Names = ()
    method: Literal["regression", "cart"] = "regression"
    max_predictors: int = Field(40, ge=1, le=200)
    """How many are chosen automatically for each variable, beside those that are always in."""
    keep_blocks: bool = False
    """Keep the imputed answers to questions that a record's instrument did not hold."""
    mostly_blank: Names = ()
    """Impute these although they are mostly blank with no skip rule. An entry in `variables` does the same."""
    variables: dict[str, Override] = {}

    def mentions(self) -> tuple[str, ...]:
        predictors = (name for override in self.variables.values() for name in override.predictors or ())
        return (*self.within, *self.mostly_blank, *self.variables, *predictors)


class HighRisk(Frozen):
    core: Names = Field(min_length=1)
    keys: Names = Field(min_length=1)
    min_weighted_n: float = Field(100, gt=0, allow_inf_nan=False)
    at_most: float = Field(0.05, gt=0, le=1)
    """The share of all records that may be picked for each key."""
    cutoff: float = Field(1, gt=0, le=1)
    """The share of a key's flagged records that may be picked."""

    @model_validator(mode="after")
    def _keys_are_not_core(self) -> Self:
        if both := [name for name in self.keys if name in self.core]:
            raise ValueError(f"A variable is either core, and kept, or a key. Remove {listed(both)} from one list.")
        return self

    def picks(self, flagged: int, records: int) -> int:
        """How many records are picked for a key. The rounding keeps 29% of 100 from coming out as 28."""
        return min(math.floor(round(self.at_most * records, 6)), math.ceil(round(self.cutoff * flagged, 6)))

    def mentions(self) -> tuple[str, ...]:
        return (*self.core, *self.keys)


class Synthesis(Frozen):
    method: MethodName = CALIBRATED.name
    variables: Names | None = None
    """Unset means every released quasi-identifier."""
    also_replace: Names = ()
    keep: Names = ()
    """These two adjust the default list, so a variable that later becomes a quasi-identifier is still replaced."""
    replace_giveaways: bool = True
    """Also replace or coarsen the columns that help an intruder most, until the policy is met."""
    copies: int | None = Field(None, ge=1, le=50)
    within: Names = ()
    # The methods' own settings. The recipe form is built from their titles, descriptions and bounds.
    strength: float = Field(
        0.5, ge=0, le=1, description="From 0, which keeps only the declared analyses, to 1, which keeps most."
    )
    forced: Names = Field((), title="Predictors to keep always")
    min_leaf: int = Field(
        10, ge=5, le=10_000, title="Smallest leaf", description="Larger leaves lower the risk, and the detail."
    )
    high_risk: HighRisk | None = None

    @model_validator(mode="after")
    def _is_replaced_or_kept(self) -> Self:
        if both := [name for name in self.keep if name in self.also_replace]:
            raise ValueError(f"A variable is either replaced or kept. Remove {listed(both)} from one list.")
        return self

    @property
    def spec(self) -> SynthesisMethod:
        """The method's entry in the registry."""
        return METHODS[self.method]

    def replaced(self, quasi: Iterable[str]) -> tuple[str, ...]:
        """The variables that are asked for. `quasi` are the released quasi-identifiers outside the design."""
        if self.high_risk:
            return self.high_risk.keys
        names = (*(quasi if self.variables is None else self.variables), *self.also_replace)
        return tuple(name for name in dict.fromkeys(names) if name not in self.keep)

    def adding(self, names: Collection[str]) -> Self:
        also = tuple(dict.fromkeys([*self.also_replace, *names]))
        keep = tuple(name for name in self.keep if name not in names)
        return self.model_copy(update={"also_replace": also, "keep": keep})

    def keeping(self, names: Collection[str]) -> Self:
        also = tuple(name for name in self.also_replace if name not in names)
        return self.model_copy(update={"also_replace": also, "keep": tuple(dict.fromkeys([*self.keep, *names]))})

    def replacing(self, names: Collection[str], quasi: Collection[str]) -> Self:
        """Settings that replace exactly `names`, expressed through `also_replace` and `keep`."""
        also = tuple(name for name in names if name not in quasi)
        keep = tuple(name for name in quasi if name not in names)
        return self.model_copy(update={"variables": None, "also_replace": also, "keep": keep})

    def unlisted(self, quasi: Collection[str]) -> Self:
        """The same choice of variables, expressed through `also_replace` and `keep` in place of `variables`."""
        return self if self.variables is None or self.high_risk else self.replacing(self.replaced(quasi), quasi)

    def mentions(self) -> tuple[str, ...]:
        high_risk = self.high_risk.mentions() if self.high_risk else ()
        return (*(self.variables or ()), *self.also_replace, *self.keep, *self.within, *self.forced, *high_risk)


STARTING_SYNTHESIS = Synthesis()
"""The portal's default."""
