"""Unpenalised fits to full precision, for the analyses whose numbers people report."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from sdcportal.engine.arrays import BoolArray, FloatArray

ALIAS_TOLERANCE = 1e-11
MAX_ITERATIONS = 60


@dataclass(frozen=True)
class ExactFit:
    coefficients: FloatArray
    inverse_information: FloatArray
    runaway: FloatArray | None = None
    """Under separation, the direction in which the likelihood rises for ever."""


def whitening(x: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Which columns add to those before them, and a basis in which these are orthonormal.

    The first column is the intercept, and stays so. Fitting `x @ basis` makes units and origins irrelevant.
    """
    means = x.mean(axis=0)
    means[0] = 0
    centred = x - means
    gram = centred.T @ centred / len(x)
    kept, orthonormal = gram_schmidt(gram, ALIAS_TOLERANCE * np.diag(gram) + (ALIAS_TOLERANCE * means) ** 2)
    basis = np.zeros((len(gram), kept.sum()))
    basis[kept] = orthonormal
    basis[0] -= means @ basis
    return kept, basis


def gram_schmidt(gram: FloatArray, floor: FloatArray) -> tuple[BoolArray, FloatArray]:
    """The columns of which those before them leave more than `floor`, and the matrix that makes these orthonormal.

    A library's pivoted Cholesky factor would reorder the columns, and here their order says which to keep.
    """
    kept, root = np.zeros(len(gram), dtype=bool), np.zeros(gram.shape)
    for column in range(len(gram)):
        left = gram[column, column:] - root[:column, column] @ root[:column, column:]
        if left[0] > floor[column]:
            kept[column], root[column, column:] = True, left / np.sqrt(left[0])
    return kept, np.linalg.inv(root[np.ix_(kept, kept)])


def fit_linear(x: FloatArray, y: FloatArray, weights: FloatArray) -> ExactFit:
    weighted = x.T * weights
    inverse = np.linalg.inv(weighted @ x)
    coefficients = inverse @ (weighted @ y)
    # One refinement makes a constant outcome come out exactly.
    return ExactFit(coefficients + inverse @ (weighted @ (y - x @ coefficients)), inverse)


def fit_logistic(x: FloatArray, y: FloatArray, weights: FloatArray) -> ExactFit:
    """Newton's method with step halving. The first column is the intercept.

    Separation (Albert and Anderson 1984) shows as steps that stay long when the likelihood has stopped rising.
    """
    scale = weights.mean()
    weights, sign = weights / scale, 2 * y - 1
    coefficients = np.zeros(x.shape[1])
    coefficients[0] = logit(np.average(y, weights=weights))
    eta = x @ coefficients
    miss = expit(-sign * eta)

    def information() -> FloatArray:
        root = x * np.sqrt(weights * miss * (1 - miss))[:, None]
        return root.T @ root + 1e-13 * np.eye(x.shape[1])

    def loss(at: FloatArray) -> float:
        return float(weights @ np.logaddexp(0, -sign * at))

    for _ in range(MAX_ITERATIONS):
        score = (weights * sign * miss) @ x
        step = np.linalg.solve(information(), score)
        change = x @ step
        # A step that moves no record's log odds by more than 1 cannot overshoot, so it needs no check.
        while np.abs(change).max() > 1 and loss(eta + change) > loss(eta):
            step, change = step / 2, change / 2
        coefficients, eta = coefficients + step, eta + change
        miss = expit(-sign * eta)
        if score @ step < 1e-8:
            break
    return ExactFit(coefficients, np.linalg.inv(information()) / scale, step if np.abs(change).max() > 0.1 else None)
