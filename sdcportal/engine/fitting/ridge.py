"""Linear regression under a weak ridge prior, and the pieces that the logit models share with it.

Every fit takes `x` as (columns, records) in float32, with the intercept first. Given `posterior_weights`, a fit is
a draw from the posterior by the weighted Bayesian bootstrap (Newton and Raftery 1994).
Unlike a normal approximation, such a draw stays sensible under separation and for rare levels.

Imputation and synthesis make thousands of these fits, each to slightly changed data. They are ours because
scikit-learn's take several times as long on that work (benchmark `fitting.ridge`).
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from sdcportal.engine.core import FloatArray
from sdcportal.engine.fitting.binary_search import count_below
from sdcportal.engine.fitting.cross_products import gram

SLOPE_PRECISION = 1 / 2.5**2
INTERCEPT_PRECISION = 1e-3
# This share of the diagonal is added to it, so that float32 rounding cannot make collinear columns singular.
_JITTER = 1e-5
MAX_DONORS = 10
MIN_DONORS = 3
# Predictions are counted in these fractions of a standard deviation, so that rounding error splits no tie.
_RESOLUTION = 1e-4
MAX_SQUARE_CLASSES = 40
# Classes lie this far apart, so that the nearest donors are in a record's own.
_CLASS_GAP = 1e6


def posterior_weights(records: int, rng: np.random.Generator) -> FloatArray:
    """Dirichlet weights with a mean of 1."""
    weights = rng.standard_exponential(records, dtype=np.float32) + np.float32(1e-6)
    return weights / weights.mean()


def prior_precision(slopes: int, intercepts: int = 1) -> FloatArray:
    precision = np.full(intercepts + slopes, SLOPE_PRECISION)
    precision[:intercepts] = INTERCEPT_PRECISION
    return precision


def solve_with_ridge(information: FloatArray, precision: FloatArray, right: FloatArray) -> FloatArray:
    return dpotrs(_cholesky(information, precision), right, lower=True)[0]


def inverse_with_ridge(information: FloatArray, precision: FloatArray) -> FloatArray:
    root = dtrtri(_cholesky(information, precision), lower=True, overwrite_c=True)[0]
    return root.T @ root


def _cholesky(information: FloatArray, precision: FloatArray) -> FloatArray:
    """Straight from LAPACK, as SciPy's checks take longer than a small factorisation."""
    guarded = np.array(information, dtype=float, order="F")
    guarded.flat[:: len(guarded) + 1] += precision + _JITTER * information.diagonal()
    root, failed_at = dpotrf(guarded, lower=True, overwrite_a=True)
    if failed_at:
        raise np.linalg.LinAlgError("The information is not positive definite.")
    return root


def fit_ridge(x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """The coefficients; `coefficients @ x` predicts."""
    centre, scale = y.mean(), y.std() or 1.0
    moments = x @ ((y - centre) / scale * weights).astype(np.float32)
    coefficients = solve_with_ridge(gram(x, weights), prior_precision(len(x) - 1), moments) * scale
    coefficients[0] += centre
    return coefficients


class PredictiveMeanMatcher:
    """A record takes the value of a donor whose prediction is close to its own (Little 1988).

    Donors are picked in proportion to their weights, so draws stay proper even when every prediction is the same.
    """

    def __init__(self, x: FloatArray, y: FloatArray, weights: FloatArray, by_square: bool = False) -> None:
        """`by_square` first sorts the records into classes by their predicted square, which keeps a U-shaped effect."""
        standardised = (y - y.mean()) / (y.std() or 1.0)
        self._classes: tuple[FloatArray, FloatArray] | None = None
        if by_square:
            squares = standardised.clip(-4, 4) ** 2
            slopes = fit_ridge(x, squares - standardised * np.mean(squares * standardised), weights).astype(np.float32)
            count = min(int(np.sqrt(len(y) / MAX_DONORS)) + 1, MAX_SQUARE_CLASSES)
            edges = np.unique(np.quantile(slopes @ x, np.arange(1, count) / count))
            # Ties can leave a class too few donors.
            enough = np.bincount(count_below(edges, slopes @ x), minlength=len(edges) + 1) >= MAX_DONORS
            self._classes = slopes, edges[enough[:-1] & enough[1:]]
        self._coefficients = (fit_ridge(x, standardised, weights) / _RESOLUTION).astype(np.float32)
        predictions = self.predict(x)
        # The same as a stable argsort, and several times as fast.
        order = np.sort((predictions.astype(np.int64) << 32) + np.arange(len(predictions))) & 0xFFFFFFFF
        self._predictions, self._values = predictions[order], y[order]
        self._weight_before = np.concatenate([[0], weights[order].cumsum(dtype=float)])
        self._donors = min(max(len(y) // 20, MIN_DONORS), MAX_DONORS)

    def predict(self, x: FloatArray) -> FloatArray:
        """In units of `_RESOLUTION`, for `draw`."""
        predictions = np.rint(self._coefficients @ x)
        if self._classes is None:
            return predictions
        slopes, edges = self._classes
        return predictions.clip(-_CLASS_GAP / 4, _CLASS_GAP / 4) + _CLASS_GAP * count_below(edges, slopes @ x)

    def draw(self, predictions: FloatArray, rng: np.random.Generator, widen: int = 1) -> FloatArray:
        """A donor's value for each prediction. `widen` multiplies the donor pool, for redraws after a violation."""
        known = self._predictions
        pool = min(self._donors * widen, len(known))
        first = count_below((known[:-pool] + known[pool:]) / 2, predictions)
        start = np.searchsorted(known, known[first], side="left")
        stop = np.searchsorted(known, known[first + pool - 1], side="right")
        low, high = self._weight_before[start], self._weight_before[stop]
        donors = np.searchsorted(self._weight_before, low + rng.random(len(low)) * (high - low), side="right") - 1
        return self._values[donors.clip(start, stop - 1)]
