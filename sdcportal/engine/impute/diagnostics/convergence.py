"""Whether the chains have forgotten where they started."""

import numpy as np
from scipy.special import fdtrc

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.evidence.imputation import Convergence

SETTLED = 1.1
# Short chains give a large R-hat by chance, and a study has hundreds of variables.
FALSE_ALARMS = 0.001


def convergence(traces: FloatArray) -> tuple[float | None, Convergence]:
    """Split R-hat of chains × iterations, on the later half but at least four iterations."""
    length = max(traces.shape[1] // 4, 2)
    if traces.shape[1] < 2 * length or np.isnan(traces).any():
        return None, "unmeasured"
    halves = traces[:, -2 * length :].reshape(-1, length)
    within, between = halves.var(axis=1, ddof=1).mean(), length * halves.mean(axis=1).var(ddof=1)
    if not np.ptp(halves, axis=1).any():
        return (None, "unsettled") if np.ptp(halves) else (1.0, "settled")
    r_hat = float(np.sqrt((length - 1 + between / within) / length))
    if r_hat <= SETTLED:
        return r_hat, "settled"
    by_chance = fdtrc(len(halves) - 1, len(halves) * (length - 1), between / within)
    return r_hat, "within_chance" if by_chance > FALSE_ALARMS else "unsettled"
