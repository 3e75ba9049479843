"""One small tree of a boosted model, grown on the loss's gradient and curvature.

A row's two derivatives are rounded and packed into one integer (Shi et al. 2022). One addition then sums both, a
node's histogram is exactly its parent's less its sibling's, and all the cuts of all columns are scored in one
vectorised loop. Indexes are unsigned, which spares the test for negative ones.
"""

import numpy as np
from numba.extending import register_jitable
from numpy import float32, uint64

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.fitting.binning import CUT_WORDS, Codes

RIDGE = 5.0
MIN_CURVATURE = 1.0
# What the best cut of a nominal predictor gains by chance for each level: 2 / π, in units of chi-square.
LEVEL_COST = 0.64
UNIT = 2.0**16
"""A derivative of 1 when packed. So a tree may see up to 2¹⁵ rows."""
_ONE, _WORDS = uint64(1), uint64(CUT_WORDS)

_kernel = register_jitable(fastmath=True, error_model="numpy")


@_kernel
def packed(gradient: float, curvature: float) -> np.int64:
    return (np.int64(np.rint(gradient * UNIT)) << 32) + np.int64(curvature * UNIT + 0.5)


@_kernel
def _gradient(sums: int) -> float32:
    return float32(np.int32(sums >> 32)) * float32(1 / UNIT)


@_kernel
def _curvature(sums: int) -> float32:
    return float32(np.int32(sums & 0x7FFFFFFF)) * float32(1 / UNIT)


@_kernel
def newton_step(sums: int) -> float32:
    return _gradient(sums) / (_curvature(sums) + float32(RIDGE))


@_kernel
def child(codes: Codes, row: int, columns: IntArray, cuts: IntArray, tree: int, node: int) -> int:
    """`tree` is where its nodes start. Node i has the children 2i and 2i + 1."""
    code = uint64(codes[row, columns[tree + node]])
    return node + node + ((cuts[(tree + node) * _WORDS + (code >> uint64(6))] >> (code & uint64(63))) & _ONE)


@_kernel
def add_histograms(
    codes: Codes,
    members: IntArray,
    count: int,
    derivatives: IntArray,
    nodes: IntArray,
    active: IntArray,
    starts: IntArray,
    sums: IntArray,
) -> None:
    """Add the first `count` members to their nodes' bins. Each active column's bins begin at its place in `starts`."""
    width = starts[len(active)]
    # Two rows at a time share the look-ups of the column.
    for member in range(0, count, 2):
        one, other = members[member], members[min(member + 1, count - 1)]
        first, second = derivatives[one], derivatives[other] * (member + 1 < count)
        own, others = (nodes[one] - _ONE) * width, (nodes[other] - _ONE) * width
        for place in range(len(active)):
            column, start = active[place], starts[place]
            sums[own + start + codes[one, column]] += first
            sums[others + start + codes[other, column]] += second


@_kernel
def score_cuts(
    sums: IntArray,
    base: int,
    total: int,
    active: IntArray,
    starts: IntArray,
    nominal: BoolArray,
    ends: IntArray,
    lefts: IntArray,
    levels: IntArray,
    gains: FloatArray,
) -> None:
    """List every cut of the node whose bins begin at `base`: the sums on its left, and its gain or 0.

    Column i's cuts lie from `ends[i]` to `ends[i + 1]`. An ordered one has a cut after each bin and, if some rows have
    no value, as many again with those rows on the right. A nominal one has a cut after each of its `levels`, which are
    in the order of their means (Breiman 1984).
    """
    at = uint64(0)
    for place in range(len(active)):
        first, last, begin, left = base + starts[place], base + starts[place + 1], at, 0
        if nominal[active[place]]:
            for cell in range(first, last):
                if sums[cell]:
                    mean, slot = newton_step(sums[cell]), at
                    while slot > begin and gains[slot - _ONE] > mean:
                        gains[slot], levels[slot] = gains[slot - _ONE], levels[slot - _ONE]
                        slot -= _ONE
                    gains[slot], levels[slot] = mean, cell - first
                    at += _ONE
            for cut in range(begin, at):
                left += sums[first + levels[cut]]
                lefts[cut], gains[cut] = left, float32(-LEVEL_COST) * (float32(at - begin) - float32(2))
        else:
            for turn in range(2 if sums[first] else 1):
                left = -sums[first] * turn
                for cell in range(first, last):
                    left += sums[cell]
                    lefts[at], gains[at] = left, 0
                    at += _ONE
        ends[place + 1] = at
    gradient, curvature, ridge = _gradient(total), _curvature(total), float32(RIDGE)
    uncut = gradient * newton_step(total)
    for cut in range(at):
        on_left, weight = _gradient(lefts[cut]), _curvature(lefts[cut])
        on_right, rest = gradient - on_left, curvature - weight
        both = on_left * on_left * (rest + ridge) + on_right * on_right * (weight + ridge)
        gain = gains[cut] + both / ((weight + ridge) * (rest + ridge)) - uncut
        enough = (weight >= float32(MIN_CURVATURE)) & (rest >= float32(MIN_CURVATURE))
        gains[cut] = gain if enough & (gain > 0) else float32(0)


@_kernel
def highest(ranks: IntArray, start: int, end: int) -> np.int32:
    """The maximum of some gains, read as integers. Those rank alike, and only their maximum is vectorised."""
    best = np.int32(0)
    for cut in range(start, end):
        best = max(best, ranks[cut])
    return best


@_kernel
def write_cut(
    cuts: IntArray,
    node: int,
    chosen: int,
    begin: int,
    end: int,
    bins: int,
    nominal: bool,
    total: int,
    lefts: IntArray,
    levels: IntArray,
) -> None:
    """Set the bits of the bins that go right. The cuts of the chosen one's column lie from `begin` to `end`.

    A bin that held no record follows its neighbours if it has any, and otherwise the heavier side.
    """
    first, heavier_right = node * _WORDS, 2 * _curvature(lefts[chosen]) < _curvature(total)
    if nominal:
        for word in range(_WORDS):
            cuts[first + word] = ~uint64(0) if heavier_right else uint64(0)
        for slot in range(begin, end):
            if (slot > chosen) != heavier_right:
                cuts[first + (uint64(levels[slot]) >> uint64(6))] ^= _ONE << (levels[slot] & uint64(63))
        return
    second_turn, ties = chosen >= begin + bins, _ONE
    while chosen + ties < end and lefts[chosen + ties] == lefts[chosen]:
        ties += _ONE
    below = np.int64(chosen - begin) - np.int64(bins) * second_turn
    # The cut between no value and any value leaves no bin in doubt.
    with_value = 1 if below == 0 else 256 if chosen + ties == end else below + np.int64(ties) // 2 + 1
    for word in range(_WORDS):
        skipped = with_value - 64 * np.int64(word)
        cuts[first + word] = ~uint64(0) << uint64(skipped if skipped > 0 else 0) if skipped < 64 else uint64(0)
    cuts[first] |= uint64(second_turn or (heavier_right and not lefts[begin]))
