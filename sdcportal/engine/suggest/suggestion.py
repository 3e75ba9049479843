"""A proposed change to the codebook. It can quote cell values, so it is for stewards only."""

from typing import Any, Literal

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.variables import VariablePlan

Kind = Literal["role", "missing", "protection", "skip", "derived", "rule"]
DesignPart = Literal["weight", "strata", "psu"]


class Suggestion(Frozen):
    variable: str
    kind: Kind
    change: VariablePlan
    """Only the keys that differ from their defaults are proposed."""
    rule: str | None = None
    """For the kind "rule", which changes no variable: the condition to add to the plan's rules."""
    reason: str
    violations: int = 0
    """The records that contradict it."""
    overwrites: bool = False
    """A formula that would change some of the file's values, if only in their last digit."""
    design: DesignPart | None = None
    """Set, in place of a role, for a column that seems to describe the sample."""

    @property
    def key(self) -> str:
        """Changes with what is proposed, so that a steward accepts only what the page showed."""
        return self.digest()[:16]

    @property
    def needs_thought(self) -> bool:
        """It would release more or overwrite the file's values, or records contradict it. So it is no default.

        A rule binds only what is drawn, so the few records that break it lose nothing.
        """
        return bool(self.overwrites or self.change.year_only or (self.violations and not self.rule))

    @property
    def keys(self) -> dict[str, Any]:
        return self.change.model_dump(mode="json", exclude_defaults=True)


class Suggestions(Frozen):
    items: tuple[Suggestion, ...] = ()
