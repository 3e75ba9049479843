"""Conditions and formulas over whole columns.

Logic has three values, because a missing answer leaves a comparison open. A skipped answer does not: a
comparison with it is false, so the follow-ups of a question that was not asked are not asked either.
"""

import ast
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, InputError, did_you_mean
from sdcportal.engine.plan.codebook import Coarsening, Variable
from sdcportal.engine.plan.conditions import Expression
from sdcportal.engine.records.bands import band_labels, band_of, day_of
from sdcportal.engine.tables.table import as_levels, codes_in, level_numbers, recoded, spell_number, year_of


class ColumnSource(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, name: str) -> FloatArray: ...
    def variable(self, name: str) -> Variable: ...
    def skipped(self, name: str) -> BoolArray: ...


@dataclass(frozen=True)
class Values:
    numbers: FloatArray
    levels: tuple[str, ...] | None = None
    """Set when `numbers` are indexes into these answers."""
    skipped: BoolArray | np.bool_ = np.False_
    variable: Variable | None = None
    literal: str | float | None = None
    logical: bool = False

    @property
    def coarse(self) -> Variable | None:
        """The variable, if each of its values stands for a range of true values."""
        coarsening = self.variable and self.variable.coarsening
        return self.variable if coarsening and (coarsening.edges or self.levels is None) else None


_MIN_ROWS_TO_LOOK_UP = 1000
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "floor": np.floor,
    "log": np.log,
    "sqrt": np.sqrt,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    # Halves go up, as in the spreadsheets and packages that such columns come from.
    "round": lambda x, digits=0: np.sign(x) * np.floor(np.abs(x) * 10.0**digits + 0.5) / 10.0**digits,
    "year": year_of,
}


@dataclass(frozen=True)
class _EveryAnswer:
    """A category with a row for each of its levels, then one for a missing answer and one for a skip."""

    category: Variable

    def __len__(self) -> int:
        return len(self.category.levels) + 2

    def __getitem__(self, name: str) -> FloatArray:
        return np.array([*range(len(self) - 2), np.nan, np.nan])

    def variable(self, name: str) -> Variable:
        return self.category

    def skipped(self, name: str) -> BoolArray:
        return np.arange(len(self)) == len(self) - 1


def evaluate(expression: Expression, source: ColumnSource) -> Values:
    """An expression of one category, such as a recoding, is worked out once for each answer."""
    if len(source) > _MIN_ROWS_TO_LOOK_UP and len(expression.names) == 1:
        (name,) = expression.names
        if (variable := source.variable(name)).categorical and len(variable.levels) < len(source):
            answers = _EveryAnswer(variable)
            each = _evaluate_rows(expression, answers)
            row = np.fmin(source[name], len(variable.levels)).astype(np.intp) + source.skipped(name)
            skipped = np.broadcast_to(each.skipped, len(answers))[row] if each.skipped.any() else np.False_
            return Values(each.numbers[row], each.levels, skipped, logical=each.logical)
    return _evaluate_rows(expression, source)


def _evaluate_rows(expression: Expression, source: ColumnSource) -> Values:
    try:
        with np.errstate(all="ignore"):
            result = _evaluate(expression.tree, source)
    except InputError as error:
        raise InputError(f'In "{expression.text}": {error}') from None
    numbers = result.numbers if len(result.numbers) == len(source) else np.broadcast_to(result.numbers, len(source))
    return Values(numbers, result.levels, result.skipped, logical=result.logical)


def truth(condition: Expression, source: ColumnSource) -> FloatArray:
    result = evaluate(condition, source)
    if not result.logical:
        raise InputError(f'"{condition.text}" is not a condition. Compare it with something, as in Age >= 18.')
    return result.numbers


def _evaluate(node: ast.expr, source: ColumnSource) -> Values:
    match node:
        case ast.Constant(value=str(text)):
            return Values(np.zeros(1), (text,), literal=text)
        case ast.Constant(value=int(number) | float(number)):
            return Values(np.full(1, float(number)), literal=float(number))
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return _evaluate(ast.Constant(-number), source)
        case ast.Name(id=name):
            variable = source.variable(name)
            levels = variable.levels if variable.categorical else None
            return Values(source[name], levels, source.skipped(name), variable)
        case ast.UnaryOp(op=ast.USub()):
            return _computed(np.negative, [_evaluate(node.operand, source)])
        case ast.UnaryOp():
            return Values(1 - _logical(node.operand, source), logical=True)
        case ast.BinOp():
            return _computed(_ARITHMETIC[type(node.op)], [_evaluate(node.left, source), _evaluate(node.right, source)])
        case ast.BoolOp():
            return _joined([_logical(value, source) for value in node.values], decisive=isinstance(node.op, ast.Or))
        case ast.Compare(
            ops=[ast.In() | ast.NotIn() as op], comparators=[ast.List(elts=items) | ast.Tuple(elts=items)]
        ):
            left, inside = _evaluate(node.left, source), isinstance(op, ast.In)
            tests = [_compared(left, ast.Eq() if inside else ast.NotEq(), _evaluate(item, source)) for item in items]
            return _joined(tests, decisive=inside)
        case ast.Compare():
            sides = pairwise(_evaluate(side, source) for side in [node.left, *node.comparators])
            return _joined([_compared(a, op, b) for op, (a, b) in zip(node.ops, sides, strict=True)], decisive=False)
        case ast.Call(func=ast.Name(id="missing")):
            # With no levels, it can stand beside words and numbers alike.
            return Values(np.full(1, np.nan), ())
        case ast.IfExp(test=ast.Compare(left=ast.Name(id=name)), orelse=ast.Call(func=ast.Name(id="missing"))):
            uncovered = Values(np.full(1, np.nan), (), source.skipped(name))
            return _chosen(_logical(node.test, source), _evaluate(node.body, source), uncovered)
        case ast.IfExp():
            return _chosen(_logical(node.test, source), _evaluate(node.body, source), _evaluate(node.orelse, source))
        case ast.Call(func=ast.Name(id=function)):
            return _called(function, [_evaluate(argument, source) for argument in node.args])
    raise AssertionError("The parser allows no other node.")


def _logical(node: ast.expr, source: ColumnSource) -> FloatArray:
    result = _evaluate(node, source)
    if not result.logical:
        raise InputError('each part joined by "and", "or", "not" or "if" must be a comparison.')
    return result.numbers


def _joined(tests: list[FloatArray], decisive: bool) -> Values:
    """Kleene's "or" when true is decisive, and his "and" when false is."""
    result, *others = tests or [np.full(1, float(not decisive))]
    for test in others:
        result = np.where((result == decisive) | (test == decisive), float(decisive), result + 0 * test)
    return Values(result, logical=True)


def _computed(function: Callable[..., Any], arguments: list[Values]) -> Values:
    result = function(*map(_numbers, arguments))
    skipped = reduce(operator.or_, (argument.skipped for argument in arguments))
    return Values(np.where(np.isfinite(result), result, np.nan), skipped=skipped)


def _called(function: str, arguments: list[Values]) -> Values:
    first, *others = arguments
    if function == "answered":
        return Values((~np.isnan(first.numbers)).astype(float), logical=True)
    if function == "ticked":
        return _ticked(first, others[0].literal)
    if function == "bands":
        edges = [edge.literal for edge in others if isinstance(edge.literal, float)]
        if len(edges) < len(others) or edges != sorted(set(edges)):
            raise InputError("bands() takes a variable and then rising numbers, as in bands(Age, 18, 45, 65).")
        if first.coarse:
            band = np.sum([_at_least(first.coarse, first.numbers, edge) for edge in edges], axis=0)
            return Values(np.where(np.isnan(first.numbers), np.nan, band), band_labels(edges), first.skipped)
        return Values(band_of(_numbers(first), edges), band_labels(edges), first.skipped)
    if function == "year" and (variable := first.variable) and variable.coarsening and variable.coarsening.years:
        if variable.coarsening.edges:
            raise InputError(f'"{variable.name}" is released in bands, so it has no single year.')
        return Values(first.numbers, skipped=first.skipped)
    return _computed(_FUNCTIONS[function], arguments)


def _ticked(values: Values, literal: str | float | None) -> Values:
    """Whether a cell such as 1,3 holds the code."""
    variable = values.variable
    if variable is None or literal is None:
        raise InputError("ticked() takes a variable and one of its codes, as in ticked(Race, 3).")
    if variable.coarsening:
        raise InputError(f'"{variable.name}" no longer tells every ticked answer. {variable.coarsening.sentence}')
    code = literal if isinstance(literal, str) else spell_number(literal)
    indexes, answers = as_levels(values.numbers, values.levels)
    # A column of codes need not be known for one: an outline does not say, and nobody may have ticked two boxes.
    by_separator = ([code in codes_in(answer, each) for answer in answers] for each in variable.separator or ";|, ")
    holds = next(filter(any, sorted(by_separator, key=sum, reverse=True)), None)
    if holds is None:
        raise InputError(f"\"{variable.name}\" has no answer '{code}'.")
    return Values(np.where(values.skipped, 0.0, recoded(indexes, holds)), logical=True)


def _chosen(test: FloatArray, yes: Values, no: Values) -> Values:
    levels = None
    if yes.levels is None or no.levels is None:
        first, second = _numbers(yes), _numbers(no)
    else:
        levels = tuple(dict.fromkeys(yes.levels + no.levels))
        first, second = yes.numbers, recoded(no.numbers, [levels.index(level) for level in no.levels])
    numbers = np.where(np.isnan(test), np.nan, np.where(test == 1, first, second))
    return Values(numbers, levels, np.where(test == 1, yes.skipped, no.skipped) & ~np.isnan(test))


def _compared(left: Values, op: ast.cmpop, right: Values) -> FloatArray:
    if left.literal is not None and right.literal is None:
        return _compared(right, _MIRRORED.get(type(op), type(op))(), left)
    if left.coarse and right.literal is not None and right.literal not in (left.levels or ()):
        a, b = left.numbers, right.numbers
        holds = _coarse_comparison(left.coarse, a, op, right.literal)
    else:
        a, b = _on_one_scale(left, right, ordering=not isinstance(op, ast.Eq | ast.NotEq))
        holds = _COMPARISONS[type(op)](a, b)
    blank, skipped = np.isnan(a) | np.isnan(b), left.skipped | right.skipped
    result = (holds & ~(blank | skipped)).astype(float)
    result[blank & ~skipped] = np.nan
    return result


def _on_one_scale(values: Values, other: Values, ordering: bool) -> tuple[FloatArray, FloatArray]:
    variable = values.variable
    if variable and variable.type == "date" and isinstance(other.literal, str):
        return np.floor(values.numbers), np.full(1, day_of(other.literal))
    if variable and variable.type == "date" and other.literal is not None:
        raise InputError(f"\"{variable.name}\" is a date. Compare it with one like '2024-01-31', or use year().")
    if values.levels is None and variable and isinstance(other.literal, str):
        return values.numbers, np.full(1, _labelled_number(variable, other.literal))
    unordered = ordering and variable and variable.type != "ordinal"
    if values.levels is None or unordered or (other.levels is None and (ordering or other.literal is None)):
        return _numbers(values), _numbers(other)
    if other.literal is not None:
        return values.numbers, np.full(1, float(_level_index(values, other.literal)))
    assert other.levels is not None
    if any(side.coarse for side in (values, other)) or (ordering and values.levels != other.levels):
        return _numbers(values), _numbers(other)
    position = {level: index for index, level in enumerate(values.levels)}
    return values.numbers, recoded(other.numbers, [position.get(level, -1) for level in other.levels])


def _labelled_number(variable: Variable, text: str) -> float:
    """A number in quotes, or the one number that has this label."""
    codes = [code for code, label in variable.value_labels.items() if label.casefold() == text.casefold()] or [text]
    number = float(level_numbers(codes)[0])
    if len(codes) > 1 or np.isnan(number):
        raise InputError(f"\"{variable.name}\" holds numbers, so it cannot be compared with '{text}'.")
    return number


def _level_index(values: Values, literal: str | float) -> int:
    """A literal may be the answer, its label or, where that leaves no doubt, either in another letter case."""
    assert values.levels is not None
    text = literal if isinstance(literal, str) else spell_number(literal)
    if text in values.levels:
        return values.levels.index(text)
    variable = values.variable
    labels = variable.value_labels if variable else {}
    numbers = level_numbers(values.levels)
    found = [
        index
        for index, level in enumerate(values.levels)
        if text.casefold() in (level.casefold(), labels.get(level, level).casefold()) or numbers[index] == literal
    ]
    if len(found) == 1:
        return found[0]
    name = f'"{variable.name}"' if variable else "that"
    shown = values.levels if variable and variable.released and variable.type != "text" else ()
    hint = f" {variable.coarsening.sentence}" if variable and variable.coarsening else did_you_mean(text, shown)
    raise InputError(f"{name} has {'more than one' if found else 'no'} answer '{text}'.{hint}")


def _numbers(values: Values) -> FloatArray:
    variable = values.variable
    if variable and variable.coarsening and (variable.coarsening.edges or variable.coarsening.years):
        raise InputError(f'"{variable.name}" cannot be used in a calculation. {variable.coarsening.sentence}')
    if values.levels is None:
        return values.numbers
    numbers = level_numbers(values.levels)
    if np.isnan(numbers).any():
        subject = f'"{variable.name}"' if variable else f"'{values.levels[0]}'"
        raise InputError(f"{subject} is not a number, so it cannot be used as one.")
    return recoded(values.numbers, numbers)


def _coarse_comparison(variable: Variable, values: FloatArray, op: ast.cmpop, literal: str | float) -> BoolArray:
    coarsening = _coarsening(variable)
    if coarsening.years and isinstance(literal, str):
        start = day_of(literal)
        end = start + 1
    else:
        start = float(level_numbers([str(literal)])[0])
        if not math.isfinite(start):
            raise _too_coarse(variable)
        end = math.floor(start) + 1.0 if coarsening.whole else math.nextafter(start, math.inf)

    def reaches(threshold: float) -> BoolArray:
        if coarsening.years and isinstance(literal, str):
            before, threshold = year_of(np.array([threshold - 1, threshold]))
            if before == threshold:
                raise _too_coarse(variable)
        return _at_least(variable, values, threshold)

    match op:
        case ast.GtE():
            return reaches(start)
        case ast.Gt():
            return reaches(end)
        case ast.Lt():
            return ~reaches(start)
        case ast.LtE():
            return ~reaches(end)
    return (reaches(start) & ~reaches(end)) == isinstance(op, ast.Eq)


def _at_least(variable: Variable, values: FloatArray, threshold: float) -> BoolArray:
    """The rows whose true value is at or above the threshold."""
    coarsening = _coarsening(variable)
    threshold = math.ceil(threshold) if coarsening.whole else threshold
    if coarsening.edges:
        if threshold not in coarsening.edges:
            raise _too_coarse(variable)
        return values > coarsening.edges.index(threshold)
    above_top = coarsening.top is not None and threshold > coarsening.top
    if above_top or (coarsening.bottom is not None and threshold <= coarsening.bottom):
        raise _too_coarse(variable)
    return values >= threshold


def _coarsening(variable: Variable) -> Coarsening:
    assert variable.coarsening is not None
    return variable.coarsening


def _too_coarse(variable: Variable) -> InputError:
    coarsening = _coarsening(variable)
    example = f", as in {variable.name} >= {spell_number(coarsening.edges[0])}" if coarsening.edges else ""
    return InputError(
        f'the released values of "{variable.name}" are too coarse to tell. {coarsening.sentence} '
        f"Compare it at an edge{example}, or change its protection."
    )
