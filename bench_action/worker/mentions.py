"""The part of a project's Python that one benchmark can come to, going by the names that it uses.

A name stands for whatever any module defines under it. A statement that defines nothing, or that
may register what it defines, counts for every benchmark.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench_action.suite.decorator import Definition

_LOOKS_UP = {
    "globals",
    "vars",
    "eval",
    "exec",
    "import_module",
    "__import__",
    "__dict__",
    "modules",
}
_HARMLESS = {"benchmark", "jit", "autotune", "heuristics", "cache", "lru_cache", "dataclass"}
_HARMLESS |= {"compile", "no_grad", "inference_mode", "contextmanager"}
"""Decorators that keep no register."""


@dataclass(frozen=True)
class _Statement:
    file: Path
    code: str
    defines: tuple[str, ...]
    mentions: frozenset[str]
    variables: frozenset[str]
    """Those of them that are no attributes, and so may be its own module's."""
    imports: frozenset[str]
    """The modules that it imports once it is called."""
    looks_up: bool
    """It may use a name that it computes."""


def digest(definition: Definition, file: Path, modules: Collection[Path], root: Path) -> str | None:
    """`modules` are the project's that are loaded. `None` where others may be, or any name used."""
    loaded = {file, *modules}
    if any(module.suffix != ".py" for module in loaded):
        return None
    statements = [statement for module in loaded for statement in _statements(module)]
    mentioned = set().union(*(statement.mentions for statement in statements))
    by_name: dict[str, list[_Statement]] = defaultdict(list)
    for statement in statements:
        for name in statement.defines:
            by_name[name].append(statement)
    words = [value for value in definition.params.values() if isinstance(value, str)]
    picked = [name for name in by_name if any(word in name for word in words)]
    todo = [s for s in statements if not s.defines or _is_for_effect(s, mentioned)]
    todo += by_name[getattr(definition.function, "__name__", "")] or _statements(file)
    reached: set[_Statement] = set()
    while todo:
        if (statement := todo.pop()) in reached:
            continue
        reached.add(statement)
        if statement.looks_up and not (statement.file == file and picked):
            return None
        names = (*statement.mentions, *(picked if statement.looks_up else ()))
        own = statement.variables.union(picked if statement.looks_up else ())
        todo += [
            other
            for name in names
            for other in by_name.get(name, ())
            if other.file != statement.file or name in own
        ]
    imported = set().union(*(statement.imports for statement in reached))
    if any(_module_name(other) in imported for other in _python_files(root) - loaded):
        return None
    code = sorted((statement.file.name, statement.code) for statement in reached)
    return hashlib.sha256(repr(code).encode()).hexdigest()


def _is_for_effect(statement: _Statement, mentioned: Collection[str]) -> bool:
    """As in `_ = register(kernel)`."""
    is_unused = not any(name in mentioned for name in statement.defines)
    return is_unused and statement.code.startswith("Assign") and "Call(" in statement.code


@cache
def _statements(file: Path) -> list[_Statement]:
    found = []
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                code = f"{getattr(node, 'module', '')} {ast.dump(alias)}"
                defines = (alias.asname or alias.name.partition(".")[0],) * (alias.name != "*")
                names = frozenset(alias.name.split("."))
                found.append(
                    _Statement(file, code, defines, names, frozenset(), frozenset(), False)
                )
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            parts = list(ast.walk(node))
            names, imports = frozenset(_names(parts)), frozenset(_imports(parts))
            looks_up = bool(names & _LOOKS_UP) or any(map(_is_computed_getattr, parts))
            variables = frozenset(part.id for part in parts if isinstance(part, ast.Name))
            terms = _defines(node), names | imports, variables, imports, looks_up
            found.append(_Statement(file, ast.dump(node), *terms))
    return found


def _defines(node: ast.stmt) -> tuple[str, ...]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        decorators = (getattr(decorator, "func", decorator) for decorator in node.decorator_list)
        last = {getattr(part, "attr", getattr(part, "id", "")) for part in decorators}
        return (node.name,) if last <= _HARMLESS and not node.name.startswith("__") else ()
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    is_plain = isinstance(node, ast.Assign | ast.AnnAssign)
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    return tuple(names) if is_plain and len(names) == len(targets) else ()


def _names(parts: list[ast.AST]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load):
            yield part.id
        elif isinstance(part, ast.Attribute):
            yield part.attr
        elif isinstance(part, ast.Call) and getattr(part.func, "id", "") == "getattr":
            yield from (str(a.value) for a in part.args[1:2] if isinstance(a, ast.Constant))


def _imports(parts: list[ast.AST]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, ast.Import | ast.ImportFrom):
            for name in (getattr(part, "module", None) or "", *(a.name for a in part.names)):
                yield from name.split(".")


def _is_computed_getattr(node: ast.AST) -> bool:
    is_getattr = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "getattr"
    return is_getattr and not all(isinstance(a, ast.Constant) for a in vars(node)["args"][1:2])


@cache
def _python_files(root: Path) -> frozenset[Path]:
    return frozenset(root.rglob("*.py"))


def _module_name(file: Path) -> str:
    return file.parent.name if file.stem == "__init__" else file.stem
