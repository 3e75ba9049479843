"""Conditions and codes in a steward's words. A labelled file's codes mean nothing to someone who sees its labels."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.conditions import parse

HIDDEN = "[hidden]"
_COMPARISONS: dict[type[ast.cmpop], str] = {
    ast.Eq: "is",
    ast.NotEq: "is not",
    ast.Lt: "is below",
    ast.LtE: "is at most",
    ast.Gt: "is above",
    ast.GtE: "is at least",
    ast.In: "is one of",
    ast.NotIn: "is none of",
}
_DATE_COMPARISONS = _COMPARISONS | {
    ast.Lt: "is before",
    ast.LtE: "is on or before",
    ast.Gt: "is after",
    ast.GtE: "is on or after",
}
# Operator precedence, lowest first. A lower one inside a higher one needs brackets.
_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _WORD = range(10)
_ARITHMETIC: dict[type[ast.operator], tuple[str, int]] = {
    ast.Add: ("+", _SUM),
    ast.Sub: ("−", _SUM),
    ast.Mult: ("×", _PRODUCT),
    ast.Div: ("÷", _PRODUCT),
    ast.Mod: ("modulo", _PRODUCT),
}
_POWERS = {"2": "²", "3": "³"}


def in_words(
    condition: str, variables: Mapping[str, Variable], is_shown: Callable[[ast.Constant], bool] = lambda _: True
) -> str:
    """`sex == 2 and age >= 20` reads as: sex is “Female” and age is at least 20."""
    return _ConditionWording(variables, is_shown).words(parse(condition).tree)


def in_team_words(condition: str, variables: Mapping[str, Variable]) -> str:
    """For notes and errors, which reviewers read too. A condition on a withheld variable may quote its cells."""
    released = all(variables[name].released for name in parse(condition).names)
    return in_words(condition, variables, is_shown=lambda _: released)


def labelled(code: str, variable: Variable | None) -> str:
    return variable.value_labels.get(code, code) if variable else code


def _with_ranges(parts: list[ast.expr]) -> list[ast.expr]:
    """`age >= 2 and age <= 19` as `2 <= age <= 19`."""
    joined: list[ast.expr] = []
    for part in parts:
        match [*joined[-1:], part]:
            case [
                ast.Compare(left=ast.Name() as first, ops=[ast.GtE()], comparators=[low]),
                ast.Compare(left=ast.Name() as second, ops=[ast.LtE()], comparators=[high]),
            ] if first.id == second.id:
                joined[-1] = ast.Compare(low, [ast.LtE(), ast.LtE()], [first, high])
            case _:
                joined.append(part)
    return joined


@dataclass(frozen=True)
class _ConditionWording:
    variables: Mapping[str, Variable]
    is_shown: Callable[[ast.Constant], bool]

    def words(self, node: ast.expr, inside: int = _CHOICE) -> str:
        text, precedence = self._phrase(node)
        return f"({text})" if precedence < inside else text

    def _phrase(self, node: ast.expr) -> tuple[str, int]:
        words = self.words
        match node:
            case ast.IfExp(orelse=ast.IfExp()) if recoding := self._recoding(node):
                return recoding, _CHOICE
            case ast.IfExp():
                return f"{words(node.body, _OR)} if {words(node.test, _OR)}, otherwise {words(node.orelse)}", _CHOICE
            case ast.BoolOp():
                word, precedence = (" and ", _AND) if isinstance(node.op, ast.And) else (" or ", _OR)
                parts = _with_ranges(node.values) if precedence == _AND else node.values
                return word.join(words(part, _NOT) for part in parts), precedence
            case ast.UnaryOp(op=ast.Not()):
                return f"not {words(node.operand, _SUM)}", _NOT
            case ast.UnaryOp():
                return f"-{words(node.operand, _SIGN)}", _SIGN
            case ast.Compare(left=low, ops=[ast.LtE(), ast.LtE()], comparators=[middle, high]):
                span = f"from {self._side(low, middle)} to {self._side(high, middle)}"
                return f"{words(middle, _SUM)} is {span}", _COMPARISON
            case ast.Compare():
                sides = [node.left, *node.comparators]
                tests = [
                    f"{self._side(left, right)} {self._comparison(left, op)} {self._side(right, left)}"
                    for left, op, right in zip(sides, node.ops, sides[1:], strict=False)
                ]
                return " and ".join(tests), _COMPARISON if len(tests) == 1 else _AND
            case ast.BinOp(op=ast.Pow()):
                power = words(node.right, _SIGN)
                return f"{words(node.left, _WORD)}{_POWERS.get(power, f' to the power {power}')}", _POWER
            case ast.BinOp(op=ast.FloorDiv()):
                return f"floor({words(ast.BinOp(node.left, ast.Div(), node.right))})", _WORD
            case ast.BinOp():
                sign, precedence = _ARITHMETIC[type(node.op)]
                return f"{words(node.left, precedence)} {sign} {words(node.right, precedence + 1)}", precedence
            case ast.Call(func=ast.Name(id="answered"), args=[answer]):
                return f"{words(answer, _SUM)} is answered", _COMPARISON
            case ast.Call(func=ast.Name(id="missing")):
                return "no value", _WORD
            case ast.Call(func=ast.Name(id="ticked"), args=[answers, code]):
                return f"{words(answers, _SUM)} includes {self._side(code, answers)}", _COMPARISON
            case ast.Call(func=ast.Name(id="bands"), args=[number, *edges]):
                return f"{words(number, _SUM)} in bands that start at {', '.join(map(words, edges))}", _CHOICE
            case ast.Call(func=ast.Name(id=function)):
                return f"{function}({', '.join(map(words, node.args))})", _WORD
            case ast.Constant() if not self.is_shown(node):
                return HIDDEN, _WORD
            case ast.Constant(value=str(text)):
                return f"“{text}”", _WORD
        return ast.unparse(node), _WORD

    def _comparison(self, left: ast.expr, operator: ast.cmpop) -> str:
        variable = self.variables.get(left.id) if isinstance(left, ast.Name) else None
        return (_DATE_COMPARISONS if variable and variable.type == "date" else _COMPARISONS)[type(operator)]

    def _recoding(self, node: ast.expr) -> str | None:
        """A chain of choices by one variable's answers, as a list."""
        subjects, entries = set(), []
        while isinstance(node, ast.IfExp):
            match node.test:
                case ast.Compare(left=ast.Name() as subject, ops=[ast.Eq() | ast.In()], comparators=[answers]):
                    subjects.add(subject.id)
                    entries.append(f"{self._side(answers, subject)} → {self.words(node.body, _OR)}")
                case _:
                    return None
            node = node.orelse
        if len(subjects) != 1:
            return None
        return f"a recoding of {subjects.pop()}: {'; '.join(entries)}; otherwise {self.words(node)}"

    def _side(self, node: ast.expr, other: ast.expr) -> str:
        """A code that is compared with a variable goes by its label."""
        if isinstance(node, ast.List | ast.Tuple):
            return ", ".join(self._side(each, other) for each in node.elts)
        text = self.words(node, _SUM)
        if isinstance(other, ast.Name) and not isinstance(node, ast.Name):
            code = text.strip("“”")
            if (label := labelled(code, self.variables.get(other.id))) != code:
                return f"“{label}”"
        return text
