"""The groups that `within` imputes apart."""

from dataclasses import dataclass

import numpy as np

from sdcportal.engine.arrays import IntArray
from sdcportal.engine.errors import InputError, listed
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import spell_number

MAX_GROUPS = 60
MIN_GROUP_ROWS = 20


@dataclass(frozen=True)
class Group:
    label: str
    rows: IntArray
    pooled: bool = False
    """Whether its models are fitted on the whole table."""


def groups_of(records: Records, within: tuple[str, ...]) -> list[Group]:
    """Records whose group is unknown, or too small to model, come last and borrow from all the others."""
    if not within:
        return [Group("", np.arange(len(records)), pooled=True)]
    found = list(records.groups(within))
    if len(found) > MAX_GROUPS:
        raise InputError(
            f"Imputing within {listed(within)} would make {len(found):,} groups, and the most is {MAX_GROUPS}. "
            "Choose variables with fewer values."
        )
    unknown = np.any([records.missing(name) for name in within], axis=0)
    groups, rest = [], np.ones(len(records), dtype=bool)
    for rows in (rows[~unknown[rows]] for rows in found):
        if len(rows) >= MIN_GROUP_ROWS:
            groups.append(Group(", ".join(_describe(records, name, rows[0]) for name in within), rows))
            rest[rows] = False
    return [*groups, Group("small or unknown groups", np.flatnonzero(rest), pooled=True)] if rest.any() else groups


def _describe(records: Records, name: str, row: int) -> str:
    variable, value = records.variable(name), records[name][row]
    if np.isnan(value):
        return f"{name} not asked"
    return f"{name} = {variable.answer(int(value)) if variable.categorical else spell_number(value)}"


def basis_of(records: Records, group: Group) -> Records:
    """The records that the group's models are fitted on."""
    return records if group.pooled else records.take(group.rows)
