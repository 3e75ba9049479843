"""`[synthesize]`: which values are replaced, and how."""

from typing import Literal

from pydantic import Field

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.high_risk import HighRisk
from sdcportal.engine.plan.names import Names

Method = Literal["calibrated", "logit", "cart", "dpmpm", "suppress"]


class Synthesis(Frozen):
    method: Method = "calibrated"
    variables: Names | None = None
    """Unset means every released quasi-identifier."""
    replace_giveaways: bool = False
    """Also replace the kept columns that the data shows would give these variables away."""
    copies: int | None = Field(None, ge=1, le=50)
    within: Names = ()
    strength: float = Field(0.5, ge=0, le=1)
    """For `calibrated`: 0 matches only the declared analyses and the margins, and 1 all that the leak limits allow."""
    forced: Names = ()
    """For `logit`: predictors that every model keeps, whatever the stepwise selection says."""
    min_leaf: int = Field(10, ge=5, le=10_000)
    """For `cart`: the fewest records that a value may be drawn from."""
    high_risk: HighRisk | None = None

    def mentions(self) -> tuple[str, ...]:
        high_risk = self.high_risk.mentions() if self.high_risk else ()
        return (*(self.variables or ()), *self.within, *self.forced, *high_risk)


STARTING_SYNTHESIS = Synthesis(replace_giveaways=True)
"""What a steward who has chosen nothing gets. A plan file's bare `[synthesize]` replaces only the quasi-identifiers."""
