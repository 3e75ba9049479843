"""An analysis's design matrix: treatment coding with the intercept first, and an orthonormal basis of its columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
from scipy.linalg.lapack import dtrtri

from sdcportal.engine.core import BoolArray, FloatArray, InputError, IntArray
from sdcportal.engine.families.newton import ROWS_AT_ONCE
from sdcportal.engine.fitting.transforms import Transform
from sdcportal.engine.plan.codebook import Codebook, Variable
from sdcportal.engine.records.records import Records

MAX_TERMS = 500
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")

Factor = tuple[str, str | Transform | None]
"""A number by its name, a function of it, or the indicator of one level of a category."""
ALIAS_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Term:
    """One column: the product of its factors."""

    name: str
    predictor: str
    """The predictor that it helps to code."""
    factors: tuple[Factor, ...]


INTERCEPT = Term("(Intercept)", "(Intercept)", ())


def code_terms(
    predictors: Sequence[tuple[str, ...]],
    levels: Mapping[str, Sequence[str]],
    codebook: Codebook,
    transforms: Mapping[str, Sequence[Transform]],
) -> tuple[Term, ...]:
    """`levels` holds each category's levels, the reference first.

    As in R, a category keeps its reference inside an interaction whose other part is not itself in the model.
    """
    distinct: dict[tuple[str, ...], list[str]] = {}
    for predictor in predictors:
        names = [name for at, name in enumerate(predictor) if name not in levels or name not in predictor[:at]]
        distinct.setdefault(tuple(sorted(names)), names)
    terms = [INTERCEPT]
    for names in distinct.values():
        label = _joined([(name, None) for name in names], codebook)
        choices: list[list[Factor]] = []
        for name in names:
            rest = tuple(sorted(other for other in names if other != name))
            has_reference = not rest or rest in distinct
            coded = levels[name][has_reference:] if name in levels else transforms.get(name, [None])
            choices.append([(name, level) for level in coded])
        if not all(choices):
            raise InputError(f'"{label}" does not vary among the records analysed. Remove it from the predictors.')
        if len(terms) + prod(map(len, choices)) > MAX_TERMS:
            raise InputError(f'With "{label}" the model has over {MAX_TERMS} terms. Remove it or merge its levels.')
        # The first variable's levels change fastest, as in R.
        combinations = (factors[::-1] for factors in product(*reversed(choices)))
        terms += [Term(_joined(factors, codebook), label, factors) for factors in combinations]
    return tuple(terms)


def design_matrix(records: Records, terms: Sequence[Term], rows: IntArray) -> FloatArray:
    """Levels are matched by their spelling, so the terms apply to any file with these variables."""
    values = {name: records[name][rows] for name in {name for term in terms for name, _ in term.factors}}
    matrix = np.ones((len(rows), len(terms)), order="F")
    for column, term in zip(matrix.T, terms, strict=True):
        for name, level in term.factors:
            if isinstance(level, str):
                column *= values[name] == level_index(records.variable(name), level)
            else:
                column *= level(values[name]) if level else values[name]
    return matrix


def level_index(variable: Variable, level: str) -> int:
    return variable.levels.index(level) if level in variable.levels else -1


def level_name(variable: Variable, level: str) -> str:
    """As in "Race: Black". Codes that share a label are told apart."""
    label = variable.value_labels.get(level, level)
    shared = sum(variable.value_labels.get(other, other) == label for other in variable.levels) > 1
    return f"{variable.name}: {label} ({level})" if shared else f"{variable.name}: {label}"


def _joined(factors: Sequence[Factor], codebook: Codebook) -> str:
    return " × ".join(
        (level_name(codebook[name], level) if isinstance(level, str) else level.label(name) if level else name)
        + (str(power).translate(_SUPERSCRIPTS) if power > 1 else "")
        for (name, level), power in Counter(factors).items()
    )


def whitening(x: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Which columns add to those before them, and a basis in which these are orthonormal.

    The first column is the intercept, and stays so. Fitting `x @ basis` makes units and origins irrelevant.
    """
    means = x.mean(axis=0)
    means[0] = 0
    gram = np.zeros((len(means), len(means)))
    for start in range(0, len(x), ROWS_AT_ONCE):
        centred = x[start : start + ROWS_AT_ONCE] - means
        gram += centred.T @ centred / len(x)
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
    return kept, dtrtri(root[np.ix_(kept, kept)])[0] if kept.any() else np.empty((0, 0))
