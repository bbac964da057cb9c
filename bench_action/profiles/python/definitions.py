"""The functions that a Python file defines, and which of the base's each of the head's is."""

import ast
import copy
import re
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

MODULE = "<module>"

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_ALIKE = 0.7
_MOST_COMPARED = 2_500  # pairs of functions, by their words


@dataclass(frozen=True, eq=False)
class Definition:
    file: str
    name: str
    """With its classes and enclosing functions."""
    node: _Function | ast.Module

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 1)

    @cached_property
    def span(self) -> range:
        if isinstance(self.node, ast.Module):
            return range(1 << 31)
        first = min(part.lineno for part in (self.node, *self.node.decorator_list))
        return range(first, (self.node.end_lineno or first) + 1)

    @cached_property
    def code(self) -> str:
        """Without its name, docstring, comments and layout."""
        node = copy.copy(self.node)
        node.body = node.body[ast.get_docstring(node) is not None :]
        if isinstance(node, ast.Module):
            node.body = [x for x in node.body if not isinstance(x, _Function | ast.ClassDef)]
        else:
            node.name = "_"
        return ast.unparse(node)

    @cached_property
    def words(self) -> list[str]:
        return re.findall(r"\w+", self.code)

    @cached_property
    def constants(self) -> dict[str, tuple[str, int]]:
        """The code and the line of each name that its body assigns."""
        return {
            target.id: (ast.unparse(statement.value), statement.lineno)
            for statement in self.node.body
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value
            for target in getattr(statement, "targets", None) or [statement.target]  # type: ignore[union-attr]
            if isinstance(target, ast.Name)
        }


def read(path: Path, name: str) -> list[Definition]:
    """The module first, and each function before those inside it. Nothing, if it is no Python."""

    def within(node: ast.AST, scope: str) -> Iterator[Definition]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, _Function):
                yield Definition(name, scope + child.name, child)
            if isinstance(child, _Function | ast.ClassDef):
                yield from within(child, f"{scope}{child.name}.")
            elif not isinstance(child, ast.expr):
                yield from within(child, scope)

    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    return [Definition(name, MODULE, module), *within(module, "")]


def paired(base: Sequence[Definition], head: Sequence[Definition]) -> dict[Definition, Definition]:
    """The base's function for each of the head's that is not new, even if renamed or moved."""
    found: dict[Definition, Definition] = {}
    olds, news = list(base), list(head)
    keys: list[Callable[[Definition], Hashable]] = [
        lambda d: (d.file, d.name, d.code),
        lambda d: (d.file, d.name),
        lambda d: (d.name, d.code),
        lambda d: (d.name.rpartition(".")[2], d.code),
        lambda d: d.code,
        lambda d: d if d.name == MODULE else d.name,
    ]
    for key in keys:
        waiting: dict[Hashable, list[Definition]] = {}
        for old in olds:
            waiting.setdefault(key(old), []).append(old)
        found |= {new: alike.pop(0) for new in news if (alike := waiting.get(key(new)))}
        olds = [old for alike in waiting.values() for old in alike]
        news = [new for new in news if new not in found]
    if len(olds) * len(news) <= _MOST_COMPARED:
        scores = {(a, b): _likeness(a, b) for a in olds for b in news}
        for old, new in sorted(scores, key=lambda pair: -scores[pair]):
            if scores[old, new] >= _ALIKE and new not in found and old not in found.values():
                found[new] = old
    return found


def _likeness(old: Definition, new: Definition) -> float:
    matcher = SequenceMatcher(None, old.words[:500], new.words[:500], autojunk=False)
    is_possible = MODULE not in (old.name, new.name) and matcher.quick_ratio() >= _ALIKE
    return matcher.ratio() if is_possible else 0.0
