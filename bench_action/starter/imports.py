"""What a benchmark's file cannot do without, read from its source and the project's."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from bench_action.starter.tree import text_of

_ASKS_FOR_METADATA = ("version", "metadata", "distribution")
_IS_UNSET = re.compile(r"not \w+\.(\w+)|\w+\.(\w+) is None")


@dataclass
class Imports:
    files: set[Path] = field(default_factory=set)
    """The project's own."""
    modules: set[str] = field(default_factory=set)
    """The top-level names that neither the project nor the standard library has."""
    looked_up: set[str] = field(default_factory=set)
    """The names of the packages whose metadata is asked for."""


def of(start: Path, roots: Sequence[Path]) -> Imports:
    found, waiting = Imports({start}), [start]
    while waiting:
        file = waiting.pop()
        direct = _direct(file, file == start, tuple(roots))
        waiting += direct.files - found.files
        found.files |= direct.files
        found.modules |= direct.modules
        found.looked_up |= direct.looked_up
    return found


def needs_arguments(script: Path) -> bool:
    """Whether its own argument parser would refuse an empty command line."""
    module = parsed(text_of(script))
    demanded = {f"--{name.replace('_', '-')}" for name in _demanded(module.body)}
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
            given = {word.arg: getattr(word.value, "value", None) for word in node.keywords}
            name = str(getattr(node.args[0], "value", "-")) if node.args else "-"
            is_placed = not name.startswith("-") and given.get("nargs") not in ("?", "*")
            is_demanded = name in demanded and given.keys().isdisjoint(("default", "action"))
            if is_placed or is_demanded or given.get("required") is True:
                return True
    return False


def parsed(text: str) -> ast.Module:
    """Empty where it is not Python. The trial has the better message for that."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _demanded(statements: Sequence[ast.stmt]) -> Iterator[str]:
    """As in `if not args.op: parser.error(...)`, where that stands under no other condition."""
    for node in statements:
        match node:
            case ast.FunctionDef() | ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
                yield from _demanded(node.body)
            case ast.If(body=[ast.Expr(value=ast.Call(func=ast.Attribute(attr="error")))]):
                if found := _IS_UNSET.fullmatch(ast.unparse(node.test)):
                    yield found[1] or found[2]


@cache
def _direct(file: Path, is_start: bool, roots: tuple[Path, ...]) -> Imports:
    """Kept, since each of a library's tests may import all of it."""
    found = Imports()
    for node in _certain(file, is_start):
        if isinstance(node, ast.Call):
            found.looked_up.update(_looked_up(node, file))
            continue
        level = node.level if isinstance(node, ast.ImportFrom) else 0
        for parts in _names(node):
            own = _files(parts, file.parents[level - 1 : level] if level else roots)
            if own is None and not level and parts[0] not in sys.stdlib_module_names:
                found.modules.add(parts[0])
            found.files.update(own or ())
    return found


@cache
def _certain(file: Path, is_start: bool) -> list[ast.Import | ast.ImportFrom | ast.Call]:
    """Outside any `try`. Of a module that is only imported, what every import of it runs."""
    found = []
    waiting: list[ast.AST] = [parsed(text_of(file))]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Call):
            found.append(node)
        is_for_types = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
        is_later = isinstance(node, ast.If | ast.FunctionDef | ast.AsyncFunctionDef | ast.With)
        if not (isinstance(node, ast.Try) or is_for_types or (is_later and not is_start)):
            waiting += ast.iter_child_nodes(node)
    return found


def _names(node: ast.Import | ast.ImportFrom) -> Iterator[list[str]]:
    start = node.module if isinstance(node, ast.ImportFrom) else None
    return (".".join(filter(None, (start, alias.name))).split(".") for alias in node.names)


def _files(parts: list[str], roots: Sequence[Path]) -> list[Path] | None:
    """Those that an import runs. `None` where the project has nothing of that name."""
    for root in roots:
        places = [root.joinpath(*parts[: count + 1]) for count in range(len(parts))]
        files = (f for p in places for f in (p / "__init__.py", p.with_name(f"{p.name}.py")))
        if found := [file for file in files if file.is_file()]:
            return found
    return None


def _looked_up(call: ast.Call, file: Path) -> Iterator[str]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if name.lstrip("_").removeprefix("get_") in _ASKS_FOR_METADATA and len(call.args) == 1:
        if isinstance(text := getattr(call.args[0], "value", None), str):
            yield text
        elif getattr(call.args[0], "id", "") in ("__name__", "__package__"):
            yield file.parent.name
