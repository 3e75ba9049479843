"""The people found by someone who knows two of their events, and which came first.

The two are any of the person's own, as in the unicity of de Montjoye and others (2013). Hiding rare sequences cannot
reach every pair in a rich table, so this measures what is left in the files.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.records.sequences import event_columns

SEARCHES = 10_000
ENOUGH_HOLDERS, FIRST_LOOK = 100, 2_000


@dataclass(frozen=True)
class PairRisk:
    expected_rate: float
    """Beyond what a blind guess finds."""
    true_rate: float


def pair_risks(comparison: Comparison) -> Iterator[tuple[str, PairRisk]]:
    """For each column of events, under the name that the whole study knows it by."""
    for table, child in comparison.original.children.items():
        for kind in event_columns(child, table == MAIN):
            true, released = (each[0].children[table] for each in (comparison.observed, comparison.files))
            yield qualified(table, kind), pair_risk(true, released, kind, len(comparison.original))


def pair_risk(true: ChildTable, released: ChildTable, kind: str, people: int) -> PairRisk:
    """Someone with fewer than two kinds of event is not found in this way."""
    known, shown = _spans(true, kind), _spans(released, kind)
    counts = np.bincount(known["person"], minlength=people)
    able = np.flatnonzero(counts > 1)
    if not len(able):
        return PairRisk(0, 0)
    # A fixed stream, since the evidence is a function of the files alone.
    rng = np.random.default_rng(0)
    person = np.resize(rng.permutation(able), SEARCHES)
    one = rng.integers(counts[person])
    other = (one + rng.integers(1, counts[person])) % counts[person]
    starts = (counts.cumsum() - counts)[person]
    pairs = known["kind"].to_numpy()[starts[:, None] + np.sort([one, other], axis=0).T]
    by_kind = {each: rows[["person", "first", "last"]].to_numpy().T for each, rows in shown.groupby("kind")}
    chance = np.zeros(SEARCHES)
    for (first, second), searches in pd.DataFrame(pairs).groupby([0, 1]).indices.items():
        if first in by_kind and second in by_kind:
            chance[searches] = _chances(by_kind[first], by_kind[second], person[searches])
    share = len(able) / people
    return PairRisk(max(share * (chance.mean() - 1 / people), 0), share * float(np.mean(chance == 1)))


def _spans(child: ChildTable, kind: str) -> pd.DataFrame:
    """When each person first and last had each kind of event, sorted by person and then by the first."""
    times = np.unique(child.times, return_inverse=True)[1]
    rows = pd.DataFrame({"person": child.person, "kind": child.records[kind], "time": times})
    return rows.groupby(["person", "kind"], sort=False)["time"].agg(first="min", last="max").reset_index()


def _chances(first: IntArray, second: IntArray, targets: IntArray) -> FloatArray:
    """Of picking each target from those who had the first event and, then or later, the second."""
    pool = min(first[0], second[0], key=len)
    holders = int(_have_both(first, second, pool[:FIRST_LOOK]).sum())
    # A common pair finds next to nobody, so a part of a large file counts it well enough.
    if len(pool) > FIRST_LOOK:
        is_common = holders >= ENOUGH_HOLDERS
        holders = holders * len(pool) // FIRST_LOOK if is_common else int(_have_both(first, second, pool).sum())
    return _have_both(first, second, targets) / max(holders, 1)


def _have_both(first: IntArray, second: IntArray, people: IntArray) -> BoolArray:
    """Each kind comes as three rows: its people in order, and their first and last times."""
    one, other = (each[:, each[0].searchsorted(people).clip(max=len(each[0]) - 1)] for each in (first, second))
    return (one[0] == people) & (other[0] == people) & (one[1] <= other[2])
