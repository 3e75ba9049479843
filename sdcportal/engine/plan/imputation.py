"""`[impute]`: how missing answers are filled."""

from pydantic import Field

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.names import Names


class Imputation(Frozen):
    m: int = Field(5, ge=1, le=100)
    iterations: int = Field(5, ge=1, le=200)
    within: Names = ()

    def mentions(self) -> tuple[str, ...]:
        return self.within
