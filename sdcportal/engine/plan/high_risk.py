"""`[synthesize.high_risk]`: protect only the records that stand for few people."""

from pydantic import Field

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.names import Names


class HighRisk(Frozen):
    core: Names = Field(min_length=1)
    keys: Names = Field(min_length=1)
    min_weighted_n: float = Field(100, gt=0)
    at_most: float = Field(0.05, gt=0, le=1)

    def mentions(self) -> tuple[str, ...]:
        return (*self.core, *self.keys)
