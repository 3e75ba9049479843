"""One limit of the policy, set against what was measured."""

from typing import Literal

from sdcportal.engine.frozen import Frozen


class Check(Frozen):
    key: str
    """Stable across runs, so that exceptions, comments and resubmissions can refer to it."""
    question: Literal["risk", "utility"]
    title: str
    status: Literal["passed", "failed", "unmeasured"]
    figure: str
    limit: str
    sentence: str
    """What the figure means and, unless it passed, the cause and the remedy."""

    @property
    def passed(self) -> bool:
        return self.status == "passed"
