"""The scope of a coordinator's confirmation of the intruders."""

from collections.abc import Iterable
from typing import Any

from apps.codebooks.selectors import quasi_names
from sdcportal.engine.core import Frozen
from sdcportal.engine.plan import AGE_AT_INDEX, FIRST_DATE, YEARS_FOLLOWED, Plan


class KeyScope(Frozen):
    released: tuple[str, ...]
    high_risk: dict[str, Any] | None
    """The steward's definition of a high-risk record, which takes the place of the intruders on that route."""

    quasi: tuple[str, ...] | None = None
    """None in a confirmation from before these were recorded."""

    @classmethod
    def of(cls, plan: Plan, released: Iterable[str]) -> "KeyScope":
        route = plan.synthesize.high_risk if plan.synthesize else None
        definition = route and {
            "core": sorted(route.core),
            "keys": sorted(route.keys),
            "min_weighted_n": route.min_weighted_n,
        }
        quasi = sorted(quasi_names(plan))
        released = (name for name in released if not _follows_dates(name, plan))
        return cls(released=tuple(released), high_risk=definition, quasi=tuple(quasi))

    def changed_keys(self, confirmed: "KeyScope", named: Iterable[str]) -> list[str]:
        """What became or ceased to be a quasi-identifier. `named` are the keys of the confirmed intruders."""
        quasi = set(self.quasi or ())
        if confirmed.quasi is None:
            return sorted(quasi.intersection(self.released).difference(named))
        return sorted(quasi.symmetric_difference(confirmed.quasi))


def _follows_dates(name: str, plan: Plan) -> bool:
    """Only a run can tell whether it adds these. They say nothing that the confirmed dates and ages do not."""
    if name.startswith(FIRST_DATE):
        return name not in plan.variables
    for prefix, own in {
        "": plan.variables,
        **{f"{table}.": each.variables for table, each in plan.tables.items()},
    }.items():
        if name.startswith(prefix + YEARS_FOLLOWED):
            return name.removeprefix(prefix) not in own
    return any(
        name == f"{table}.{AGE_AT_INDEX}" and AGE_AT_INDEX not in own.variables for table, own in plan.tables.items()
    )
