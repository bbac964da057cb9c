"""A Python file's top-level names, each with its code and the names that this uses."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DOTTED = re.compile(r"[\w.:]+")


@dataclass
class Definition:
    nodes: list[ast.AST] = field(default_factory=list)
    uses: set[str] = field(default_factory=set)
    """A dot precedes a name that is not looked up in this file."""
    is_import: bool = True

    @property
    def code(self) -> list[str]:
        return list(map(ast.dump, self.nodes))


def definitions(text: str) -> dict[str, Definition]:
    """A statement that binds no name, such as `register(f)`, belongs to the first that it uses."""
    found: dict[str, Definition] = {}
    errors = SyntaxError, ValueError, RecursionError
    with contextlib.suppress(*errors), warnings.catch_warnings(action="ignore"):
        for statement in ast.parse(text).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                source = ast.Constant(getattr(statement, "module", None))
                for alias in statement.names:
                    definition = found.setdefault(alias.asname or alias.name, Definition())
                    definition.nodes += [source, alias]
                    definition.uses |= {f".{alias.name}"} if alias.asname else set()
                continue
            uses = list(_used(statement))
            for name in set(_bound(statement)) or [name.lstrip(".") for name in uses[:1]]:
                definition = found.setdefault(name, Definition())
                definition.nodes.append(statement)
                definition.uses.update(uses)
                definition.is_import &= isinstance(statement, ast.If | ast.Try)
    return found


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _FUNCTIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        yield from (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)


def _used(node: ast.AST) -> Iterator[str]:
    """With parameters, which may be fixtures, and with texts that may be looked up."""
    for part in ast.walk(node):
        match part:
            case ast.Name(name) | ast.arg(name):
                yield name
            case ast.Attribute(_, name) | ast.alias(name):
                yield f".{name}"
            case ast.Constant(str(text)) if _DOTTED.fullmatch(text):
                yield from (f".{word}" for word in re.findall(r"\w+", text))
