"""The language of verify expressions: arithmetic, comparisons and a few functions.

Python's parser reads the text. Nothing is compiled or executed: the tree is checked, then walked.
"""

import ast
import itertools
import math
import operator
import statistics
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from bench_action import limits
from bench_action.errors import did_you_mean
from bench_action.units import NANOSECONDS


class ExpressionError(Exception):
    """An expression that cannot be read or has no value."""


@dataclass(frozen=True)
class Name:
    """`id_p95`, `base.id`, `bench("any id").p95`, or `each("glob").gbps`."""

    text: str
    target: str
    form: str = "bare"
    statistic: str | None = None
    on_base: bool = False


Lookup = Callable[[Name], list[float]]

_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
_COMPARISONS: dict[type, Callable[[float, float], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_OF_MANY: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "sum": math.fsum,
    "mean": statistics.fmean,
    "geomean": statistics.geometric_mean,
}
_OF_ONE: dict[str, Callable[[float], float]] = {"abs": abs, "sqrt": math.sqrt, "log2": math.log2}


class Expression:
    def __init__(self, text: str, is_condition: bool) -> None:
        if len(text) > limits.EXPRESSION_LENGTH:
            raise ExpressionError(f"it is over {limits.EXPRESSION_LENGTH:,} characters; split it")
        try:
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(" ".join(text.strip().splitlines()), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ExpressionError(
                f"it cannot be read ({getattr(error, 'msg', error)}). Write a unit as `50 * ms`, "
                'and an id with other characters as `bench("the id")`'
            ) from None
        self._names: dict[ast.AST, Name] = {}
        self._check(self._tree, is_condition, depth=0)

    @property
    def names(self) -> list[Name]:
        return list(dict.fromkeys(self._names.values()))

    def value(self, lookup: Lookup) -> float:
        return self._number(self._tree, lookup)

    @property
    def clauses(self) -> list[str]:
        """The conditions that `and` joins at the top, all of which must hold."""
        tree = self._tree
        if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
            return [ast.unparse(part) for part in tree.values]
        return [ast.unparse(tree)]

    def holds(self, lookup: Lookup) -> tuple[bool, float]:
        """Whether it is true, and its margin: how far from the limit, as a share of the limit."""
        return self._condition(self._tree, lookup)

    def _check(self, node: ast.expr, is_condition: bool, depth: int, many: bool = False) -> None:
        if depth > limits.EXPRESSION_DEPTH:
            raise ExpressionError(f"it nests over {limits.EXPRESSION_DEPTH} deep; use [derived]")
        if not is_condition and (name := _name(node)):
            if name.form == "each" and not many:
                raise ExpressionError(
                    f"`{name.text}` is many values: put it in max(), min() or mean()"
                )
            self._names[node] = name
            return
        for child, child_is_condition, may_be_many in _parts(node, is_condition):
            self._check(child, child_is_condition, depth + 1, may_be_many)

    def _condition(self, node: Any, lookup: Lookup) -> tuple[bool, float]:
        if isinstance(node, ast.UnaryOp):
            holds, margin = self._condition(node.operand, lookup)
            return not holds, -margin
        if isinstance(node, ast.BoolOp):
            parts = [self._condition(part, lookup) for part in node.values]
            return min(parts) if isinstance(node.op, ast.And) else max(parts)
        values = [self._number(side, lookup) for side in (node.left, *node.comparators)]
        pairs = zip(node.ops, itertools.pairwise(values), strict=True)
        return min((_COMPARISONS[type(op)](a, b), _margin(op, a, b)) for op, (a, b) in pairs)

    def _number(self, node: Any, lookup: Lookup) -> float:
        try:
            value = self._compute(node, lookup)
        except (ArithmeticError, ValueError) as error:
            raise ExpressionError(f"`{ast.unparse(node)}` has no value ({error})") from None
        if not math.isfinite(value):
            raise ExpressionError(f"`{ast.unparse(node)}` is not a finite number")
        return value

    def _compute(self, node: Any, lookup: Lookup) -> float:
        if node in self._names:
            return lookup(self._names[node])[0]
        if isinstance(node, ast.Constant):
            return float(node.value)  # type: ignore[arg-type]
        if isinstance(node, ast.Name):
            return NANOSECONDS[node.id]
        if isinstance(node, ast.UnaryOp):
            return self._number(node.operand, lookup) * (-1 if isinstance(node.op, ast.USub) else 1)
        if isinstance(node, ast.BinOp):
            sides = self._number(node.left, lookup), self._number(node.right, lookup)
            return _ARITHMETIC[type(node.op)](*sides)
        values: list[float] = []
        for argument in node.args:
            is_name = argument in self._names
            values += lookup(self._names[argument]) if is_name else [self._number(argument, lookup)]
        function = node.func.id
        return _OF_ONE[function](values[0]) if function in _OF_ONE else _OF_MANY[function](values)


@lru_cache(maxsize=8192)
def parse(text: str, is_condition: bool = True) -> Expression:
    return Expression(text, is_condition)


def _parts(node: ast.expr, is_condition: bool) -> Iterator[tuple[ast.expr, bool, bool]]:
    """A node's children, each with whether it is a condition and whether it may be many values."""
    match node, is_condition:
        case ast.BoolOp(values=values), True:
            yield from ((value, True, False) for value in values)
        case ast.UnaryOp(op=ast.Not(), operand=operand), True:
            yield operand, True, False
        case ast.Compare(left=left, ops=ops, comparators=rest), True if all(
            type(op) in _COMPARISONS for op in ops
        ):
            yield from ((side, False, False) for side in (left, *rest))
        case _, True:
            raise ExpressionError(f"`{_short(node)}` is not a comparison, such as `id < 5 * ms`")
        case ast.Constant(value=value), _ if type(value) in (int, float):
            pass
        case ast.Name(id=unit), _ if unit in NANOSECONDS:
            pass
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand), _:
            yield operand, False, False
        case ast.BinOp(left=left, op=op, right=right), _ if type(op) in _ARITHMETIC:
            yield from ((left, False, False), (right, False, False))
        case ast.Call(func=ast.Name(id=function), args=arguments, keywords=[]), _:
            if not (arguments and function in _OF_MANY) and not (
                len(arguments) == 1 and function in _OF_ONE
            ):
                known = [*_OF_MANY, *_OF_ONE, "bench", "each"]
                raise ExpressionError(
                    f"`{_short(node)}` is not a valid call of {', '.join(known)}."
                    + ("" if function in known else did_you_mean(function, known))
                )
            yield from ((argument, False, function in _OF_MANY) for argument in arguments)
        case _:
            raise ExpressionError(f"`{_short(node)}` is not allowed: use numbers, ids, + - * / **")


def _name(node: ast.expr) -> Name | None:
    match node:
        case ast.Name(id=target) if target not in NANOSECONDS:
            return Name(target, target)
        case ast.Attribute(value=ast.Name(id="base"), attr=target):
            return Name(f"base.{target}", target, on_base=True)
        case ast.Attribute(value=ast.Call() as call, attr=statistic) if inner := _name(call):
            return Name(ast.unparse(node), inner.target, inner.form, statistic, inner.on_base)
        case ast.Call(func=function, args=[ast.Constant(value=str(target))], keywords=[]):
            match function:
                case ast.Name(id="bench" | "each" as form):
                    return Name(ast.unparse(node), target, form)
                case ast.Attribute(value=ast.Name(id="base"), attr="bench" | "each" as form):
                    return Name(ast.unparse(node), target, form, on_base=True)
    return None


def _margin(op: ast.cmpop, left: float, right: float) -> float:
    gap = max(-1e300, min(1e300, (right - left) / (abs(right) or abs(left) or 1)))
    if isinstance(op, ast.Eq | ast.NotEq):
        return abs(gap) if isinstance(op, ast.NotEq) else -abs(gap)
    return gap if isinstance(op, ast.Lt | ast.LtE) else -gap


def _short(node: ast.expr) -> str:
    try:
        return ast.unparse(node)[:80]
    except (RecursionError, ValueError):
        return "..."
