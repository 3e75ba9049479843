"""A key that a family shares changes for all of its members. Otherwise the others would show the true value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import BoolArray, IntArray, group_numbers
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.relatives import families_of, shared_variables


@dataclass(frozen=True)
class Sharers:
    groups: IntArray
    """The same for records that change together."""

    @classmethod
    def of(cls, original: Records, key: str, completed: Sequence[Records]) -> "Sharers":
        """A member whose own answer differs keeps it. One whose answer is imputed goes with the first who gave one."""
        family, values = families_of(original), original[key]
        if family is None or not shared_variables(original, [key], family):
            return cls(np.arange(len(original)))
        given, usual = np.flatnonzero(~np.isnan(values))[::-1], np.full(family.max() + 1, np.nan)
        usual[family[given]] = values[given]
        imputed = np.isnan(values) & np.any([~np.isnan(table[key]) for table in completed], axis=0)
        return cls(group_numbers([family, np.where(imputed, usual[family], values)], len(values)))

    def leading(self, picks: IntArray, required: BoolArray) -> IntArray:
        """One pick for each group, and no more groups than hold as many records as were picked, but at least one."""
        firsts = picks[np.sort(np.unique(self.groups[picks], return_index=True)[1])]
        within = self.sizes(firsts).cumsum() <= len(picks)
        return firsts[within | required[firsts] | (np.arange(len(firsts)) == 0)]

    def sizes(self, rows: IntArray) -> IntArray:
        return np.bincount(self.groups)[self.groups[rows]]

    def members(self, rows: IntArray) -> tuple[IntArray, IntArray]:
        """The records that change with these rows, and for each the place of its row among them."""
        order, sizes = np.argsort(self.groups, kind="stable"), self.sizes(rows)
        place = np.repeat(np.arange(len(rows)), sizes)
        starts = np.searchsorted(self.groups[order], self.groups[rows]) - (sizes.cumsum() - sizes)
        return order[starts[place] + np.arange(len(place))], place
