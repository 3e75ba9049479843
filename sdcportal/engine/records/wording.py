"""Conditions and codes in a steward's words. A labelled file's codes mean nothing to someone who sees its labels."""

import ast
import copy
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


def in_words(condition: str, variables: Mapping[str, Variable]) -> str:
    """`sex == 2 and age >= 20` reads as: sex is “Female” and age is at least 20."""
    return ast.unparse(_Wording(variables).visit(copy.deepcopy(parse(condition).tree)))


def labelled(code: str, variable: Variable | None) -> str:
    return variable.value_labels.get(code, code) if variable else code


class _Wording(ast.NodeTransformer):
    """A phrase stands in the tree as a name, so that `ast.unparse` still places the brackets."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self._variables = variables

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [node.left, *node.comparators]
        phrases: list[ast.expr] = [
            ast.Name(f"{self._side(left, right)} {_COMPARISONS[type(op)]} {self._side(right, left)}")
            for left, op, right in zip(sides, node.ops, sides[1:], strict=False)
        ]
        return phrases[0] if len(phrases) == 1 else ast.BoolOp(ast.And(), phrases)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if ast.unparse(node.func) == "answered":
            return ast.Name(f"{ast.unparse(node.args[0])} is answered")
        return self.generic_visit(node)

    def _side(self, node: ast.expr, other: ast.expr) -> str:
        if isinstance(node, ast.List | ast.Tuple):
            return ", ".join(self._side(each, other) for each in node.elts)
        quoted = isinstance(node, ast.Constant) and isinstance(node.value, str)
        written = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
        if isinstance(node, ast.Name):
            return written
        label = labelled(written, self._variables.get(other.id) if isinstance(other, ast.Name) else None)
        return f"“{label}”" if quoted or label != written else written
