"""Match risk (Duncan and Lambert 1989; Reiter and Mitra 2009). Position i is the same person in every array."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.evidence.risk import Floor, MatchRisk
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Records
from sdcportal.engine.risk.keys import findable, quasi_identifiers, shared_cells, unsorted_groups

# More ties than this are counted as this many, which can only overstate the risk.
_MAX_TIES = 8

# Rows with a rarer pattern of blanks match only rows with that very pattern, which keeps the work linear.
MAX_PATTERNS = 32

# Beyond this many kept keys, only those with the most values are tried as the one to drop.
_MAX_KEYS_TRIED = 12


@dataclass(frozen=True)
class Matches:
    candidates: IntArray
    """For each target, how many rows match best."""
    found: BoolArray
    """Whether the target's own row is among them."""

    @property
    def chance(self) -> FloatArray:
        return self.found / np.maximum(self.candidates, 1)

    @property
    def singled_out(self) -> BoolArray:
        return self.found & (self.candidates == 1)


def match_risk(files: Sequence[Matches]) -> MatchRisk:
    """Averaged over the files."""
    return MatchRisk(
        expected_rate=float(np.mean([matches.chance.mean() for matches in files])),
        true_rate=float(np.mean([matches.singled_out.mean() for matches in files])),
    )


def exact_matches(true_cells: IntArray, released_cells: IntArray) -> Matches:
    sizes = np.bincount(released_cells, minlength=int(true_cells.max()) + 1)
    return Matches(sizes[true_cells], true_cells == released_cells)


def pooled_matches(true_cells: IntArray, copies: IntArray) -> Matches:
    """Each row's match probability is summed over the copies, and the intruder takes the top rows.

    People with the same true keys rank the rows alike, so the rows are scored once for each cell.
    """
    rows, cells = len(true_cells), int(max(true_cells.max(), copies.max())) + 1
    shares = np.stack([1 / np.bincount(copy)[copy] for copy in copies])
    # A row's score for a cell is held at the first copy that has it in that cell, and is 0 at the others.
    first = np.stack([np.argmax(copies[: at + 1] == copy, axis=0) for at, copy in enumerate(copies)])
    first *= rows
    first += np.arange(rows)
    score, cell, top = np.bincount(first.ravel(), shares.ravel(), copies.size), copies.ravel(), np.zeros(cells)
    np.maximum.at(top, cell, score * (1 - 1e-12))
    own = (shares * (copies == true_cells)).sum(axis=0)
    tied = np.bincount(cell[score >= top[cell]], minlength=cells)
    return Matches(tied[true_cells], (own > 0) & (own >= top[true_cells]))


def nearest_matches(true_cells: IntArray, released_cells: IntArray, truth: FloatArray, released: FloatArray) -> Matches:
    """Among the rows of the target's cell, those whose numbers (one column each) lie nearest to the true ones.

    Candidates are counted only for the targets that are found.
    """
    from scipy.spatial import KDTree

    candidates, found = np.zeros(len(truth), dtype=np.int64), np.zeros(len(truth), dtype=bool)
    targets = np.flatnonzero(true_cells == released_cells)
    if len(targets) == 0:
        return Matches(candidates, found)
    # An axis on which cells lie further apart than any two points lets one tree serve every cell.
    gap = 1 + np.ptp(np.concatenate([truth, released]), axis=0).sum()
    points, _, counts = _distinct(np.column_stack([released_cells * gap, released]))
    queries, query_of, _ = _distinct(np.column_stack([true_cells * gap, truth])[targets])
    tree = KDTree(points, balanced_tree=False)
    distance, neighbour = tree.query(queries, k=_MAX_TIES, distance_upper_bound=gap)
    radius = distance[:, 0] * (1 + 1e-9) + 1e-12
    tied = (np.append(counts, 0)[neighbour] * (distance <= radius[:, None])).sum(axis=1)
    found[targets] = np.linalg.norm(truth[targets] - released[targets], axis=1) <= radius[query_of]
    candidates[targets] = tied[query_of]
    return Matches(candidates * found, found)


def _distinct(points: FloatArray) -> tuple[FloatArray, IntArray, IntArray]:
    which = unsorted_groups(points.T, len(points))
    counts = np.bincount(which)
    distinct = np.empty((len(counts), points.shape[1]))
    distinct[which] = points
    return distinct, which, counts


def totals_matching(
    targets: Sequence[FloatArray], rows: Sequence[FloatArray], weights: FloatArray
) -> tuple[IntArray, FloatArray]:
    """For each target, the number and the total weight of the rows that agree wherever both have a value."""
    size = len(weights)
    cells = shared_cells(zip(targets, rows, strict=True), 2, size)
    counts, totals = _totals(cells[0], cells[1], weights)
    blanks = [np.isnan(np.concatenate(key)) for key in zip(targets, rows, strict=True)]
    incomplete = [index for index, blank in enumerate(blanks) if blank.any()]
    whole = shared_cells(((targets[i], rows[i]) for i in range(len(rows)) if i not in incomplete), 2, size)
    pattern = unsorted_groups((blanks[index] for index in incomplete), 2 * size)
    example = np.empty(pattern.max() + 1, dtype=int)
    example[pattern] = np.arange(2 * size)
    blank_in = np.array([blanks[index][example] for index in incomplete], dtype=bool).reshape(-1, len(example))
    common = np.lexsort([*blank_in, -np.bincount(pattern)])[:MAX_PATTERNS]
    members = [[np.flatnonzero(side == number) for number in common] for side in pattern.reshape(2, size)]
    for first, in_first in zip(common, members[0], strict=True):
        for second, in_second in zip(common, members[1], strict=True):
            if first == second or len(in_first) == 0 or len(in_second) == 0:
                continue
            both = np.array(incomplete)[~blank_in[:, first] & ~blank_in[:, second]]
            keys = [(whole[0], whole[1]), *((targets[index], rows[index]) for index in both)]
            stacked = (np.append(a[in_first], b[in_second]) for a, b in keys)
            joint = unsorted_groups(stacked, len(in_first) + len(in_second))
            more, more_weight = _totals(joint[: len(in_first)], joint[len(in_first) :], weights[in_second])
            counts[in_first] += more
            totals[in_first] += more_weight
    return counts, totals


def _totals(targets: IntArray, rows: IntArray, weights: FloatArray) -> tuple[IntArray, FloatArray]:
    cells = int(targets.max()) + 1
    totals = np.bincount(rows, weights, minlength=cells).astype(float)
    return np.bincount(rows, minlength=cells)[targets], totals[targets]


def floors(records: Records, plan: Plan, synthesized: Collection[str]) -> dict[str, Floor]:
    """For each of the policy's intruders, from the classified records under the plan's protections."""
    (coarse,) = protect([records], records, plan)
    released = findable(coarse.codebook.released, plan)
    intruders = plan.policy.intruder_keys(quasi_identifiers(coarse.codebook, plan))
    # A run blurs the times as far as the policy needs, so they set no floor unless the plan turns the blur off.
    blurs = not (plan.dates and plan.dates.blur == 0)
    times = [name for name, each in coarse.codebook.variables.items() if blurs and each.time and each.time.to_the_day]
    changed = {*synthesized, *times}
    return {name: floor_of(coarse, released.given(keys), changed) for name, keys in intruders.items()}


def floor_of(records: Records, keys: tuple[str, ...], synthesized: Collection[str]) -> Floor:
    kept = tuple(key for key in keys if key not in synthesized)
    codes = {key: unsorted_groups([records[key]], len(records)) for key in kept}
    cells = unsorted_groups(codes.values(), len(records))
    finest_first = sorted(kept, key=lambda key: (-codes[key].max(), key))[:_MAX_KEYS_TRIED]
    left = [unsorted_groups((codes[key] for key in kept if key != out), len(records)).max() for out in finest_first]
    return Floor(
        kept_keys=kept,
        finest_key=finest_first[int(np.argmin(left))] if kept else None,
        **match_risk([exact_matches(cells, cells)]).model_dump(),
    )
