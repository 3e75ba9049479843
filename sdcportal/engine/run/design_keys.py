"""Quasi-identifiers that the survey design reveals, as PSUs do a region, or weights the number of adults at home.

Synthetic values would hide nothing, and would contradict the design. So a run leaves the true ones, and the policy
judges an intruder who can match on them.
"""

from collections.abc import Collection

import numpy as np

from sdcportal.engine.core import MIN_CELL
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.recognize.column import recognize
from sdcportal.engine.records.dependencies import drawn_variables, recomputed_variables
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.relatives import singles_out_groups
from sdcportal.engine.risk.prescreen import MIN_FUTILE_SHARE, revealed_by_design
from sdcportal.engine.tables.table import Column


def design_keys(records: Records, plan: Plan) -> tuple[str, ...]:
    """Not one that the plan asks for by name, or a place that would undo the random labels of the PSUs."""
    settings, design = plan.synthesize, records.codebook.design
    if settings is None or not settings.replace_giveaways or settings.variables is not None:
        return ()
    units = [records[name] for name in (design.strata, design.psu) if name]
    keys = tuple(
        name
        for name, share in revealed_by_design(records, plan).items()
        if share > MIN_FUTILE_SHARE and name not in settings.also_replace
        if not (units and _is_place(records, name) and singles_out_groups(records[name], units))
    )
    left = drawn_variables(records.codebook, leaving_unchanged(plan, records, keys))
    return keys if left and set(keys).isdisjoint(left) else ()


def leaving_unchanged(plan: Plan, records: Records, keys: Collection[str]) -> Plan:
    """The design tells no rare value from its neighbours, so those are still hidden."""
    if plan.synthesize is None or not keys:
        return plan
    codebook, entries = records.codebook, dict(plan.variables)
    others = set(drawn_variables(codebook, plan)) - set(keys)
    groupings = set(recomputed_variables(codebook, keys)) - set(recomputed_variables(codebook, others))
    for name in (name for name in keys if name in entries and not entries[name].protected):
        entries[name] = entries[name].model_copy(update=_hiding_rare(records, name))
    kept = [*keys, *sorted(groupings.intersection(codebook.quasi))]
    return plan.model_copy(update={"variables": entries, "synthesize": plan.synthesize.keeping(kept)})


def _is_place(records: Records, name: str) -> bool:
    variable = records.variable(name)
    column = Column("category" if variable.categorical else "number", records[name], variable.levels, variable.label)
    return recognize(name, column).kind in ("region", "place")


def _hiding_rare(records: Records, name: str) -> dict[str, float]:
    values, counts = records.people.value_counts(records[name])
    if records.variable(name).categorical:
        return {"merge_below": MIN_CELL} if counts.min() < MIN_CELL else {}
    ranked = np.repeat(values, counts)
    ends = {"bottom_code": ranked[MIN_CELL - 1], "top_code": ranked[-MIN_CELL]}
    return {key: float(end) for key, end in ends.items() if values[0] < end < values[-1]}
