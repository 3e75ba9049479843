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
    copies: int | None = Field(None, ge=1, le=50)
    within: Names = ()
    high_risk: HighRisk | None = None

    def mentions(self) -> tuple[str, ...]:
        return (*(self.variables or ()), *self.within, *(self.high_risk.mentions() if self.high_risk else ()))
