"""`[policy]`: the intruders to assume and the limits to meet."""

from typing import Annotated, Literal

from pydantic import Field

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.names import Names

Share = Annotated[float, Field(ge=0, le=1)]


class Policy(Frozen):
    judge_by: Literal["match_risk", "weighted_n"] = "match_risk"
    max_expected_match_rate: Share = 0.05
    max_true_match_rate: Share = 0.02
    max_revealed_share: Share = 0.10
    max_high_risk_share: Share = 0.20
    min_ci_overlap: Share = 0.80
    min_undeclared_overlap: Share = 0.70
    approvals: int = Field(2, ge=2, le=10)
    intruders: dict[str, Names] = {}
    """Each intruder's key variables. With none, one intruder knows every released quasi-identifier."""

    def mentions(self) -> tuple[str, ...]:
        return tuple(key for keys in self.intruders.values() for key in keys)
