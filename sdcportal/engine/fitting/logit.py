"""Binary, multinomial and ordinal logit under a weak ridge prior. `x` and the weights are as for `fit_ridge`.

scikit-learn has no ordinal logit, and its others take several times as long to refit (benchmark `fitting.logit`).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.fitting.cross_products import gram
from sdcportal.engine.fitting.logit_gradient import MAX_LOG_ODDS, logit_gradient
from sdcportal.engine.fitting.ridge import inverse_with_ridge, prior_precision
from sdcportal.engine.fitting.submatrix import Submatrix

MAX_CLASSES = 60
_MIN_STEPS_PER_CURVATURE = 12
_MAX_CURVATURES = 8
_MAX_HALVINGS = 30
# Iteration stops when the mean squared distance from the mode, in standard errors, is expected to be below this.
TOLERANCE = 1.5e-3
_MAX_UNCHECKED = 0.25
"""The largest last step, in the same units."""
_UNCHECKED_TOLERANCES = 30


@dataclass(frozen=True)
class LogitFit:
    classes: int
    ordered: bool
    parameters: FloatArray
    """Binary: one row. Multinomial: a row for each class. Ordinal: one row, of cut points and then slopes."""
    inverse_curvature: FloatArray

    def probabilities(self, x: FloatArray) -> FloatArray:
        """As (classes, records)."""
        if self.ordered:
            cuts, slopes = np.split(self.parameters[0], [self.classes - 1])
            below = _logistic(cuts[:, None] - slopes.astype(np.float32) @ x[1:])
            return np.diff(below, axis=0, prepend=0, append=1)
        scores = self.parameters.astype(np.float32) @ x
        return _logistic(np.vstack([-scores, scores])) if self.classes == 2 else _softmax(scores)


def fit_logit(
    x: FloatArray | Submatrix,
    y: IntArray,
    weights: FloatArray,
    ordered: bool = False,
    start: LogitFit | None = None,
    tolerance: float = TOLERANCE,
) -> LogitFit:
    """`y` numbers the classes from 0, and each occurs. `start` is an earlier fit of the same columns and classes."""
    # Every other type or layout would be compiled apart.
    y, weights = np.require(y, np.int64, ["C", "W"]), np.require(weights, np.float32, ["C", "W"])
    classes = int(y.max()) + 1
    ordered = ordered and classes > 2
    if isinstance(x, Submatrix) and x.has_nearly_all_rows and not ordered:
        # Passing over the other records too, with no weight, is quicker than copying these.
        all_y, all_weights = np.zeros(x.matrix.shape[1], np.int64), np.zeros(x.matrix.shape[1], np.float32)
        all_y[x.rows], all_weights[x.rows] = y, weights
        y, weights = all_y, all_weights
        matrix, columns = x.matrix, x.columns
    else:
        matrix = x.values if isinstance(x, Submatrix) else x
        columns = np.arange(len(matrix))
    kind = _Ordinal if ordered else _Binary if classes == 2 else _Multinomial
    model = kind(np.require(matrix, np.float32, ["C", "W"]), columns, y, weights)
    if start is None:
        totals = np.bincount(y, weights).astype(float)
        return LogitFit(classes, ordered, *_find_mode(model, model.intercept_only(totals), None, tolerance))
    return LogitFit(classes, ordered, *_find_mode(model, start.parameters, start.inverse_curvature, tolerance))


def draw_classes(probabilities: FloatArray, rng: np.random.Generator) -> IntArray:
    """One class for each record. A record's probabilities need not sum to 1."""
    cumulative = probabilities.cumsum(axis=0)
    return (cumulative[:-1] <= rng.random(cumulative.shape[1]) * cumulative[-1]).sum(axis=0)


def _logistic(scores: FloatArray) -> FloatArray:
    return 1 / (1 + np.exp(np.minimum(np.maximum(-scores, -MAX_LOG_ODDS), MAX_LOG_ODDS)))


def _softmax(scores: FloatArray) -> FloatArray:
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -MAX_LOG_ODDS))
    odds /= odds.sum(axis=0)
    return odds


class _Model:
    """A log posterior. Parameters are (blocks, size), and each block's inverse Hessian is (size, size)."""

    def __init__(self, matrix: FloatArray, columns: IntArray, y: IntArray, weights: FloatArray) -> None:
        self.matrix, self.columns, self.y, self.weights = matrix, columns, y, weights
        self.precision = prior_precision(len(columns) - 1)

    @cached_property
    def x(self) -> FloatArray:
        is_whole = np.array_equal(self.columns, np.arange(len(self.matrix)))
        return self.matrix if is_whole else self.matrix[self.columns]

    def allows(self, parameters: FloatArray) -> bool:
        return True

    def _prior(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        gradient = -self.precision * parameters
        return float(np.vdot(gradient, parameters)) / 2, gradient

    def _inverse(self, information: FloatArray) -> FloatArray:
        return inverse_with_ridge(information, self.precision)


class _Unordered(_Model):
    def value_and_gradient(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        value, of_prior = self._prior(parameters)
        likelihood, gradient = logit_gradient(self.matrix, self.columns, self.y, self.weights, parameters)
        logs = np.log(likelihood, out=likelihood)
        logs *= self.weights
        return value + float(logs.sum()), gradient + of_prior


class _Binary(_Unordered):
    def intercept_only(self, totals: FloatArray) -> FloatArray:
        return np.log(totals[1] / totals[0]) * np.eye(1, len(self.x))

    def inverse_curvature(self, parameters: FloatArray) -> FloatArray:
        probability = _logistic(parameters[0].astype(np.float32) @ self.x)
        return self._inverse(gram(self.x, self.weights * probability * (1 - probability)))[None]


class _Multinomial(_Unordered):
    """No class is the reference, so the prior treats all alike and the Hessian's diagonal blocks are a good guide."""

    def intercept_only(self, totals: FloatArray) -> FloatArray:
        return (np.log(totals) - np.log(totals).mean())[:, None] * np.eye(1, len(self.x))

    def inverse_curvature(self, parameters: FloatArray) -> FloatArray:
        # At the first step every record has the same probabilities, so one product serves all the classes.
        alike = not parameters[:, 1:].any()
        probabilities = _softmax(parameters[:, :1] if alike else parameters.astype(np.float32) @ self.x)
        # The plain p (1 - p) would overshoot twofold where two classes compete, because both of them move.
        spread = probabilities * (1 - probabilities**2)
        shared = gram(self.x, self.weights) if alike else None
        blocks = (gram(self.x, self.weights * each) if shared is None else shared * each for each in spread)
        return np.array([self._inverse(block) for block in blocks])


class _Ordinal(_Model):
    """Proportional odds: P(y <= k) = logistic(cut k - slopes x)."""

    def __init__(self, matrix: FloatArray, columns: IntArray, y: IntArray, weights: FloatArray) -> None:
        super().__init__(matrix, columns, y, weights)
        self.x, self.cuts, self._inner = self.x[1:], int(y.max()), self._by_class(weights)[1:-1]
        self.precision = prior_precision(len(self.x), self.cuts)

    def intercept_only(self, totals: FloatArray) -> FloatArray:
        below = totals.cumsum()[:-1]
        return np.concatenate([np.log(below / (totals.sum() - below)), np.zeros(len(self.x))])[None]

    def allows(self, parameters: FloatArray) -> bool:
        return bool((np.diff(parameters[0, : self.cuts]) > 0).all())

    def value_and_gradient(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        if not self.allows(parameters):
            return -np.inf, np.zeros_like(parameters)
        gaps = np.diff(parameters[0, : self.cuts])
        value, gradient = self._prior(parameters)
        # F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b)), which loses no digits in the tails.
        upper, lower = self._tails(parameters)
        inner = self._inner
        value += float(np.log(upper * lower) @ self.weights.astype(float) + inner @ np.log(-np.expm1(-gaps)))
        up, down = (1 - upper) * self.weights, (1 - lower) * self.weights
        apart = inner * np.exp(-gaps) / -np.expm1(-gaps)
        gradient[0, : self.cuts] += self._by_class(up)[:-1] - self._by_class(down)[1:]
        gradient[0, : self.cuts] -= np.diff(apart, prepend=0, append=0)
        gradient[0, self.cuts :] += self.x @ (down - up)
        return value, gradient

    def inverse_curvature(self, parameters: FloatArray) -> FloatArray:
        upper, lower = (tail * (1 - tail) * self.weights for tail in self._tails(parameters))
        gaps = np.diff(parameters[0, : self.cuts])
        differences = np.diff(np.eye(self.cuts), axis=0)
        apart = self._inner * np.exp(-gaps) / np.expm1(-gaps) ** 2
        cuts = np.diag(self._by_class(upper)[:-1] + self._by_class(lower)[1:]) + differences.T * apart @ differences
        cross = -np.array([self.x @ (upper * (self.y == k) + lower * (self.y == k + 1)) for k in range(self.cuts)])
        return self._inverse(np.block([[cuts, cross], [cross.T, gram(self.x, upper + lower)]]))[None]

    def _tails(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each record in class k, P(y <= k) and P(y >= k)."""
        cuts, slopes = np.split(parameters[0].astype(np.float32), [self.cuts])
        edges = np.concatenate([[-np.inf], cuts, [np.inf]], dtype=np.float32)
        scores = slopes @ self.x
        return _logistic(edges[1:].take(self.y) - scores), _logistic(scores - edges.take(self.y))

    def _by_class(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.y, values).astype(float)


def _find_mode(
    posterior: _Binary | _Multinomial | _Ordinal, parameters: FloatArray, inverse: FloatArray | None, tolerance: float
) -> tuple[FloatArray, FloatArray]:
    """The mode, and the inverse curvature for the next fit to reuse.

    Newton steps with a curvature that may be stale, corrected by L-BFGS. The gradient is always exact, so a stale
    curvature costs steps but does not move the answer. SciPy's L-BFGS cannot start from the last sweep's curvature,
    which is what makes imputation fast.
    """
    value, gradient = posterior.value_and_gradient(parameters)
    enough = tolerance * parameters.size
    unchecked = min(_UNCHECKED_TOLERANCES * tolerance, _MAX_UNCHECKED) * parameters.size
    # A new curvature costs about one gradient for every four columns, and discards what L-BFGS has learnt.
    steps = max(_MIN_STEPS_PER_CURVATURE, parameters.shape[1] // 4)
    for _ in range(_MAX_CURVATURES):
        current = posterior.inverse_curvature(parameters) if inverse is None else inverse
        history: list[tuple[FloatArray, FloatArray, float]] = []
        last = np.inf
        for _ in range(steps):
            step = _lbfgs_direction(gradient, current, history)
            size = float(np.vdot(step, gradient))
            # The steps shrink steadily, so the last two tell what would remain after this one. It needs no check.
            if size * min(size / last if history else 1, 1) < enough and size < unchecked:
                return parameters + step * posterior.allows(parameters + step), current
            for _ in range(_MAX_HALVINGS):
                new_value, new_gradient = posterior.value_and_gradient(parameters + step)
                # A slope that still rises proves a gain even where float32 cannot show it in the value.
                if new_value > value or np.vdot(new_gradient, step) > 0:
                    break
                step = step / 2
            else:
                break
            change = gradient - new_gradient
            if (bend := float(np.vdot(step, change))) > 0:
                history.append((step, change, bend))
            parameters, value, gradient, last = parameters + step, new_value, new_gradient, size
        inverse = None
    return parameters, current


def _lbfgs_direction(
    gradient: FloatArray, inverse: FloatArray, history: list[tuple[FloatArray, FloatArray, float]]
) -> FloatArray:
    direction, alphas = gradient, []
    for step, change, bend in reversed(history):
        alphas.append(np.vdot(step, direction) / bend)
        direction = direction - alphas[-1] * change
    direction = (inverse @ direction[..., None])[..., 0]
    for step, change, bend in history:
        direction += (alphas.pop() - np.vdot(change, direction) / bend) * step
    return direction
