"""How far an interval from the released files lies from the confidential one."""

from statistics import NormalDist

_NORMAL = NormalDist()


def interval_overlap(low: float, high: float, other_low: float, other_high: float) -> float:
    """The shared length over each interval's length, averaged; negative when they are apart (Karr et al. 2006)."""
    if high == low or other_high == other_low:
        return float(low == other_low and high == other_high)
    shared = min(high, other_high) - max(low, other_low)
    return (shared / (high - low) + shared / (other_high - other_low)) / 2


def coverage_error(standardized_bias: float, level: float = 0.95) -> float:
    """Chance that a nominal interval misses the truth when its centre is biased (Cochran 1977)."""
    z = _NORMAL.inv_cdf((1 + level) / 2)
    return _NORMAL.cdf(-z - standardized_bias) + _NORMAL.cdf(standardized_bias - z)
