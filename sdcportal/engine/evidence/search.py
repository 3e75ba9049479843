"""The recipes that a search tried, and what it makes of them."""

from typing import Literal

from sdcportal.engine.core import Frozen
from sdcportal.engine.evidence.check import Check
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import Synthesis
from sdcportal.engine.plan.variables import VariablePlan

MAX_TRIALS = 20
DEFAULT_MINUTES = 8


class Variation(Frozen):
    """A recipe, as a change to the plan that the search began with."""

    title: str
    synthesis: Synthesis
    coarsened: dict[str, VariablePlan] = {}
    screen_first: bool = False
    """Whether it gets a full trial only if a screen shows that it could be recommended."""

    def applied_to(self, plan: Plan) -> Plan:
        return plan.model_copy(update={"synthesize": self.synthesis, "variables": plan.variables | self.coarsened})


class Trial(Frozen):
    variation: Variation
    checks: tuple[Check, ...] = ()
    risk: float | None = None
    """The figure that the policy's first limit judges, for the strongest intruder or the worst key."""
    utility: float | None = None
    """Overlap on the automatic battery, which is the same for every recipe."""
    screened_utility: float | None = None
    """The same on the first imputation alone. It can be compared only with other recipes' screens."""
    giving_away: tuple[str, ...] = ()
    """The kept variables that give a key away, or stand in for one, beyond what the policy allows."""
    unfinished: str = ""
    """Why it has no result."""

    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(check.passed for check in self.checks)

    @property
    def only_screened(self) -> bool:
        return not self.checks and not self.unfinished

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]


class SearchResult(Frozen):
    version: Literal[1]
    trials: tuple[Trial, ...]

    @property
    def recommended(self) -> int | None:
        """The most useful recipe that passes. Overlap cannot see what coarsening loses, so that is a last resort."""
        passing = [at for at, trial in enumerate(self.trials) if trial.passed]
        return max(passing, key=self._rank, default=None)

    @property
    def nearest(self) -> Trial | None:
        """The recipe that came closest to passing."""
        finished = (trial for trial in self.trials if trial.checks)
        return min(finished, key=lambda trial: (len(trial.failed_checks), trial.risk or 0), default=None)

    @property
    def frontier(self) -> list[int]:
        """From safest to most useful, the recipes that no other beats on both."""
        points = [
            (t.risk, -t.utility, at) for at, t in enumerate(self.trials) if t.risk is not None and t.utility is not None
        ]
        kept: list[tuple[float, float, int]] = []
        for point in sorted(points):
            if not kept or point[1] < kept[-1][1]:
                kept.append(point)
        return [at for *_, at in kept]

    @property
    def conclusion(self) -> str:
        if self.recommended is not None:
            title = self.trials[self.recommended].variation.title
            return f"The most useful recipe that passes the policy is number {self.recommended + 1}: {title}."
        if self.nearest is None:
            return f"No recipe could be measured. {self.trials[0].unfinished}"
        obstacles = " ".join(f"{check.title}: {check.sentence}" for check in self.nearest.failed_checks[:3])
        return f"No recipe passes the policy. The nearest is “{self.nearest.variation.title}”. {obstacles}"

    def _rank(self, at: int) -> tuple[bool, float, float]:
        trial = self.trials[at]
        # A difference in the third digit is sampling noise, so the lower risk breaks such ties.
        return not trial.variation.coarsened, round(trial.utility or 0, 2), -(trial.risk or 0)
