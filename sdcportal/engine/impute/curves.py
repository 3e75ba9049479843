"""The strong curves and interactions that no analysis declares, which main effects would flatten in imputed values."""

from collections.abc import Sequence
from itertools import combinations, compress
from math import prod

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.fitting.cross_products import gram
from sdcportal.engine.fitting.predictors import MIN_ROWS_PER_COLUMN, PredictorScreen, Term
from sdcportal.engine.fitting.ridge import prior_precision, solve_with_ridge

MAX_SEARCHED_ROWS = 4000
MIN_SEARCHED_ROWS = 50
MAX_SEARCHED_COLUMNS = 80
MAX_RESPONSES = 3
MAX_PRODUCTS = 4
MAX_PRODUCT_COLUMNS = 20
MAX_DEGREE = 3
MAX_DEVIATIONS = 4
MIN_SHARE = 0.01
"""What is strong: the share of the unexplained variance that a product accounts for."""
MIN_BEND_SHARE = 0.03
"""Higher, as any skewed variable bends others a little, and matching on its square takes a second fit."""
MIN_SQUARE_SPREAD = 0.1
"""Below this the square follows from the variable, as it does where there are two values."""
EXTRA_EVIDENCE = 6
"""Added to the risk inflation criterion, so that about one variable in a hundred gets a product by chance."""


def find_curves(screen: PredictorScreen, target: str, names: Sequence[str]) -> tuple[list[Term], bool]:
    """The products that the target depends on, and whether a predictor depends on the target's square.

    `names` are the predictors to search, the likeliest first. The tests are score tests on the residuals of main
    effects, with sandwich variances, which outliers cannot fool.
    """
    rows = min(MIN_ROWS_PER_COLUMN * screen.max_columns(target), MAX_SEARCHED_ROWS)
    fitting = np.cumsum([screen.width(name) for name in names]) <= min(MAX_SEARCHED_COLUMNS, rows / 4)
    names = list(compress(names, fitting))
    if not names or not screen.width(target):
        return [], False
    columns = screen.sample(target, [*names, target], MAX_SEARCHED_ROWS).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    terms: list[Term] = [(), *((name,) for name in names for _ in range(screen.width(name)))]
    x, y = columns[: len(terms)], columns[len(terms) :][:MAX_RESPONSES]
    if x.shape[1] < MIN_SEARCHED_ROWS:
        return [], False
    room = min(MAX_PRODUCT_COLUMNS, screen.max_columns(target) // 2)
    return _products(screen, x, y, terms, room), screen.is_number(target) and _bends_another(x, y)


def _products(screen: PredictorScreen, x: FloatArray, y: FloatArray, terms: list[Term], room: int) -> list[Term]:
    """By forward selection, up to `room` columns. `terms` has each row's of `x`. A product comes with its parts."""
    found: list[Term] = []
    for _ in range(MAX_PRODUCTS):
        threshold = _threshold(len(x) ** 2 / 2 * len(y), x, MIN_SHARE)
        evidence = np.max([_product_tests(x, residual, threshold) for residual in _residuals(x, y)], axis=0)
        strong = np.argwhere(np.triu(evidence > threshold))
        for one, other in sorted(strong.tolist(), key=lambda pair: -evidence[pair[0], pair[1]]):
            term = tuple(sorted((*terms[one], *terms[other])))
            powers = all(screen.is_number(name) for name in term if term.count(name) > 1)
            if term not in terms and powers and len(term) <= MAX_DEGREE and prod(map(screen.width, term)) <= room:
                break
        else:
            break
        first, second = (x[[each == terms[at] for each in terms]] for at in (one, other))
        columns = (first[:, None] * second).reshape(-1, x.shape[1])
        x = np.vstack([x, columns - columns.mean(axis=1, keepdims=True)])
        terms, room = [*terms, *[term] * len(columns)], room - len(columns)
        found += [part for size in range(len(term)) for part in combinations(term, size + 1)]
    return found


def _bends_another(x: FloatArray, y: FloatArray) -> bool:
    """No model of the target's mean can keep that: both of its ends go with the same values of the other."""
    left = _residuals(np.vstack([x[:1], y]), np.vstack([y**2, x[1:]]))
    scores = left[1:] * left[0]
    evidence = scores.sum(axis=1) ** 2 / np.maximum((scores**2).sum(axis=1), 1e-9)
    return bool(left[0].std() > MIN_SQUARE_SPREAD and evidence.max() > _threshold(len(evidence), x, MIN_BEND_SHARE))


def _residuals(x: FloatArray, responses: FloatArray) -> FloatArray:
    coefficients = solve_with_ridge(gram(x, np.ones(x.shape[1])), prior_precision(len(x) - 1), x @ responses.T)
    return responses - coefficients.T.astype(np.float32) @ x


def _product_tests(x: FloatArray, residual: FloatArray, threshold: float) -> FloatArray:
    """A chi-square for each pair of columns, by the sandwich variance. Those below the threshold are not exact."""
    scores = ((x * residual) @ x.T) ** 2

    def variances(columns: FloatArray, rows: slice) -> FloatArray:
        squares = columns[:, rows] ** 2 * np.abs(residual[rows])
        return np.maximum(squares @ squares.T, 1e-6)

    # Some of the rows give too small a variance, and even so few pairs pass.
    evidence = scores / variances(x, slice(len(residual) // 3))
    doubtful = np.flatnonzero((evidence > threshold).any(axis=0) | (evidence > threshold).any(axis=1))
    pairs = np.ix_(doubtful, doubtful)
    evidence[pairs] = scores[pairs] / variances(x[doubtful], slice(None))
    return evidence


def _threshold(tests: float, x: FloatArray, share: float) -> float:
    return float(max(2 * np.log(tests) + EXTRA_EVIDENCE, share * x.shape[1]))
