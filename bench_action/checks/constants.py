"""Turns the constants of a benchmark's body, such as `n = 2048`, into parameters."""

import ast
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from bench_action.suite.decorator import Definition

_ARITHMETIC = ast.Constant | ast.BinOp | ast.UnaryOp | ast.Tuple | ast.operator | ast.unaryop


def as_parameters(definition: Definition) -> Definition:
    function, found = _rewritten(definition.function)
    return replace(definition, function=function, params=found | definition.params)


@cache
def _rewritten(function: Callable[..., Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    if not isinstance(function, FunctionType) or function.__closure__:
        return function, {}
    code = function.__code__
    try:
        body = ast.parse(Path(code.co_filename).read_bytes()).body
    except (OSError, SyntaxError):
        return function, {}
    nodes = [n for n in body if isinstance(n, ast.FunctionDef) and n.name == code.co_name]
    if len(nodes) != 1 or code.co_qualname != code.co_name:
        return function, {}
    node = nodes[0]
    stores = Counter(name.id for name in _names(node) if isinstance(name.ctx, ast.Store))
    stores.update(argument.arg for argument in ast.walk(node) if isinstance(argument, ast.arg))
    found: dict[str, Any] = {}
    for statement in list(node.body):
        if (values := _assigned(statement)) and all(stores[name] == 1 for name in values):
            node.body.remove(statement)
            found |= values
    # A module's constant, if nothing else would go on using its old value.
    used = {name.id for name in _names(node)} - stores.keys()
    others = (other for other in body if other is not node and not _assigned(other))
    used -= {name.id for other in others for name in _names(other)}
    found |= {
        name: function.__globals__[name] for s in body for name in _assigned(s) if name in used
    }
    node.args.kwonlyargs += [ast.arg(name) for name in found]
    node.args.kw_defaults += [None for _ in found]
    module = compile(ast.fix_missing_locations(ast.Module([node], [])), code.co_filename, "exec")
    own = [c for c in module.co_consts if isinstance(c, CodeType) and c.co_name == code.co_name]
    return (FunctionType(own[0], function.__globals__), found) if found else (function, {})


def _assigned(statement: ast.stmt) -> dict[str, Any]:
    """The names that it sets to numbers that are written out."""
    if not (isinstance(statement, ast.Assign) and len(statement.targets) == 1):
        return {}
    target, parts = statement.targets[0], list(ast.walk(statement.value))
    is_plain = all(isinstance(part, _ARITHMETIC | ast.Load) for part in parts)
    is_numbers = all(isinstance(p.value, int | float) for p in parts if isinstance(p, ast.Constant))
    names = target.elts if isinstance(target, ast.Tuple) else [target]
    if not (is_plain and is_numbers and all(isinstance(name, ast.Name) for name in names)):
        return {}
    values: dict[str, Any] = {}
    exec(compile(ast.Module([statement], []), "<constants>", "exec"), {}, values)
    return values


def _names(node: ast.AST) -> list[ast.Name]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Name)]
