"""The intruder who fits models and knows the keys of a person's relatives too. The files show who belongs together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.risk.modelling.linkage import PairScores

_MIN_ODDS = 1e-12


@dataclass(frozen=True)
class FamilyScores:
    """A person's own score for a record, plus each relative's log chance of having another record of that family.

    That is exact for couples. In larger families it lets two relatives claim one record.
    """

    scores: PairScores
    family: IntArray
    blocks: IntArray
    """They number the kept keys, which must agree."""

    def __call__(self, rows: IntArray) -> Callable[[IntArray], FloatArray]:
        records, record_starts, record_family, wanted_records = self._whole(rows)
        score = self.scores(records)

        def with_relatives(people: IntArray) -> FloatArray:
            members, starts, family, wanted = self._whole(people)
            own = score(members).astype(float)
            # One scale for each person, whatever the batch, or scores from two batches could not be compared.
            odds = np.exp(own.clip(-600, 600)) * (self.blocks[members, None] == self.blocks[records])
            in_family = np.add.reduceat(odds, record_starts, axis=1)[:, record_family]
            elsewhere = np.log(np.maximum(in_family - odds, _MIN_ODDS * in_family) + 1e-270)
            of_relatives = np.add.reduceat(elsewhere, starts, axis=0)[family] - elsewhere
            return (own + of_relatives)[np.ix_(wanted, wanted_records)].astype(np.float32)

        return with_relatives

    @cached_property
    def _by_family(self) -> tuple[IntArray, IntArray, IntArray]:
        """The rows family by family, each family's size, and each row's place within its family."""
        order, sizes = np.argsort(self.family, kind="stable"), np.bincount(self.family)
        return order, sizes, np.argsort(order) - (sizes.cumsum() - sizes)[self.family]

    def _whole(self, rows: IntArray) -> tuple[IntArray, IntArray, IntArray, IntArray]:
        """The members of these rows' families, where each family starts, each member's family, and the rows' places."""
        order, sizes, ranks = self._by_family
        families, which = np.unique(self.family[rows], return_inverse=True)
        starts, family = (
            sizes[families].cumsum() - sizes[families],
            np.repeat(np.arange(len(families)), sizes[families]),
        )
        members = order[(sizes.cumsum() - sizes)[families][family] + np.arange(len(family)) - starts[family]]
        return members, starts, family, starts[which] + ranks[rows]
