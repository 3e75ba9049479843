"""Conditions and codes in a steward's words. A labelled file's codes mean nothing to someone who sees its labels."""

import ast
from collections.abc import Mapping

from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.records.codebook import Variable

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
# How tightly each kind of phrase holds together. A looser one inside a tighter one needs brackets.
_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _WORD = range(10)
_ARITHMETIC: dict[type[ast.operator], tuple[str, int]] = {
    ast.Add: ("+", _SUM),
    ast.Sub: ("−", _SUM),
    ast.Mult: ("×", _PRODUCT),
    ast.Div: ("/", _PRODUCT),
    ast.Mod: ("modulo", _PRODUCT),
}
_POWERS = {"2": "squared", "3": "cubed"}


def in_words(condition: str, variables: Mapping[str, Variable]) -> str:
    """`sex == 2 and age >= 20` reads as: sex is “Female” and age is at least 20."""
    return _Wording(variables).words(parse(condition).tree)


def labelled(code: str, variable: Variable | None) -> str:
    return variable.value_labels.get(code, code) if variable else code


class _Wording:
    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self._variables = variables

    def words(self, node: ast.expr, inside: int = _CHOICE) -> str:
        text, tightness = self._phrase(node)
        return f"({text})" if tightness < inside else text

    def _phrase(self, node: ast.expr) -> tuple[str, int]:
        words = self.words
        match node:
            case ast.IfExp():
                return f"{words(node.body, _OR)} if {words(node.test, _OR)}, otherwise {words(node.orelse)}", _CHOICE
            case ast.BoolOp():
                word, tightness = (" and ", _AND) if isinstance(node.op, ast.And) else (" or ", _OR)
                return word.join(words(part, _NOT) for part in node.values), tightness
            case ast.UnaryOp(op=ast.Not()):
                return f"not {words(node.operand, _SUM)}", _NOT
            case ast.UnaryOp():
                return f"-{words(node.operand, _SIGN)}", _SIGN
            case ast.Compare():
                sides = [node.left, *node.comparators]
                parts = [
                    f"{self._side(left, right)} {_COMPARISONS[type(op)]} {self._side(right, left)}"
                    for left, op, right in zip(sides, node.ops, sides[1:], strict=False)
                ]
                return " and ".join(parts), _COMPARISON if len(parts) == 1 else _AND
            case ast.BinOp(op=ast.Pow()):
                power = words(node.right, _SIGN)
                return f"{words(node.left, _WORD)} {_POWERS.get(power, f'to the power {power}')}", _POWER
            case ast.BinOp(op=ast.FloorDiv()):
                return f"floor({words(ast.BinOp(node.left, ast.Div(), node.right))})", _WORD
            case ast.BinOp():
                sign, tightness = _ARITHMETIC[type(node.op)]
                return f"{words(node.left, tightness)} {sign} {words(node.right, tightness + 1)}", tightness
            case ast.Call(func=ast.Name(id="answered"), args=[answer]):
                return f"{words(answer, _SUM)} is answered", _COMPARISON
            case ast.Call(func=ast.Name(id="bands"), args=[number, *edges]):
                return f"{words(number, _SUM)} in bands that start at {', '.join(map(words, edges))}", _CHOICE
            case ast.Call(func=ast.Name(id=function)):
                return f"{function}({', '.join(map(words, node.args))})", _WORD
            case ast.Constant(value=str(text)):
                return f"“{text}”", _WORD
        return ast.unparse(node), _WORD

    def _side(self, node: ast.expr, other: ast.expr) -> str:
        """A code that is compared with a variable goes by its label."""
        if isinstance(node, ast.List | ast.Tuple):
            return ", ".join(self._side(each, other) for each in node.elts)
        text = self.words(node, _SUM)
        if isinstance(other, ast.Name) and not isinstance(node, ast.Name):
            code = text.strip("“”")
            if (label := labelled(code, self._variables.get(other.id))) != code:
                return f"“{label}”"
        return text
