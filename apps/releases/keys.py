"""What a coordinator vouches for when confirming the intruders."""

from collections.abc import Iterable
from typing import Any

from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.plan import Plan


class KeyScope(Frozen):
    released: tuple[str, ...]
    high_risk: dict[str, Any] | None
    """The steward's definition of a high-risk record, which does the intruders' job on that route."""

    @classmethod
    def of(cls, plan: Plan, released: Iterable[str]) -> "KeyScope":
        route = plan.synthesize.high_risk if plan.synthesize else None
        definition = route and {
            "core": sorted(route.core),
            "keys": sorted(route.keys),
            "min_weighted_n": route.min_weighted_n,
        }
        return cls(released=tuple(released), high_risk=definition)
