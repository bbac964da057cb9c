"""A Python file as its definitions, each with the names that it uses."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ONLY_WRAPS = re.compile(
    r"(.*\.)?(n?jit|kernel|autotune|heuristics|Config|constexpr|compile|(gu)?vectorize"
    r"|custom_(fwd|bwd)"
    r"|(lru_)?cache|cached_property|wraps|partial|contextmanager|dataclass|no_grad|inference_mode"
    r"|staticmethod|classmethod|property|setter|benchmark|mark\.\w+|fixture|dict|list|set|tuple)"
)
"""Calls and decorators that keep what they are given nowhere but in their result."""
_CALLED_UNNAMED = re.compile(r"__\w+__|forward")

Import = tuple[int, str]
"""The count of its leading dots, and the module's name."""


@dataclass(eq=False)
class Definition:
    """A function, a class, or any other statement at a module's top level."""

    lines: range
    defines: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    """The variables that it reads."""
    words: set[str] = field(default_factory=set)
    """Its attributes, imported names and strings, which may stand for anything in any file."""
    imports: set[Import] = field(default_factory=set)
    escapes: bool = False
    """Importing its module may hand what it names to other code, such as a registry."""
    runs_on_import: bool = False


@dataclass
class Module:
    definitions: list[Definition]
    has_star_import: bool

    @classmethod
    def read(cls, file: Path) -> "Module":
        """Raises OSError, SyntaxError, ValueError or RecursionError."""
        found = list(_definitions(_parse(file).body))
        return cls(found, any("*" in definition.words for definition in found))

    def at(self, line: int) -> Definition | None:
        around = (definition for definition in self.definitions if line in definition.lines)
        return min(around, key=lambda definition: len(definition.lines), default=None)


def edited_bodies(old: Path, new: Path) -> dict[int, str] | None:
    """The names of the functions that differ, by their lines in `old`. `None` if more does."""
    try:
        trees = _parse(old), _parse(new)
        with warnings.catch_warnings(action="ignore"):
            compile(trees[1], new, "exec", dont_inherit=True)
        bodies = [[(f, ast.dump(f)) for f in _functions(tree)] for tree in trees]
        for function, _ in (*bodies[0], *bodies[1]):
            function.body = []
        if ast.dump(trees[0]) != ast.dump(trees[1]):
            return None
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None
    pairs = zip(*bodies, strict=True)
    return {function.lineno: function.name for (function, was), (_, now) in pairs if was != now}


def methods_of(name: str) -> str:
    """The word that stands for all methods of that class."""
    return f"{name}.*"


def _parse(file: Path) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(file.read_bytes())


def _functions(node: ast.AST) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    """The outermost ones."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _FUNCTIONS):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _functions(child)


def _definitions(statements: Iterable[ast.stmt]) -> Iterator[Definition]:
    for node in statements:
        match node:
            case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                yield from _definitions(node.orelse)
            case ast.If():
                yield replace(_definition(node.test, [node.test]), runs_on_import=True)
                yield from _definitions([*node.body, *node.orelse])
            case ast.With():
                yield replace(_definition(node, node.items), runs_on_import=True)
                yield from _definitions(node.body)
            case ast.Try():
                handlers = (statement for handler in node.handlers for statement in handler.body)
                yield from _definitions([*node.body, *handlers, *node.orelse, *node.finalbody])
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    name = alias.asname or alias.name
                    yield Definition(range(0), {name}, words={alias.name})
                imports = set(_imports(node))
                words = {alias.name for alias in node.names} & {"*"}
                yield Definition(range(0), words=words, imports=imports, runs_on_import=True)
            case ast.ClassDef():
                yield from _of_class(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                names = {node.name, *_keys(node.decorator_list)}
                yield _definition(node, [node], names, _registers(node.decorator_list))
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Expr():
                if not ast.unparse(node).startswith("__all__"):
                    yield from _of_statement(node)
            case _:
                yield replace(_definition(node, [node]), runs_on_import=True)


def _of_class(node: ast.ClassDef) -> Iterator[Definition]:
    """A base class may call any method by itself, so only a class with none is taken apart."""
    escapes = _registers(node.decorator_list) or bool(node.keywords)
    methods = [
        part
        for part in node.body
        if isinstance(part, _FUNCTIONS) and not (node.bases or escapes)
        if not (_CALLED_UNNAMED.fullmatch(part.name) or _registers(part.decorator_list))
    ]
    rest = (part for part in ast.iter_child_nodes(node) if part not in methods)
    names = {node.name, *_keys(node.decorator_list), *(["__subclasses__"] if node.bases else ())}
    yield _definition(node, rest, names, escapes)
    for method in methods:
        yield (found := _definition(method, [method], {method.name, methods_of(node.name)}))
        found.names.add(node.name)


def _of_statement(node: ast.stmt) -> Iterator[Definition]:
    """One that escapes is also found by what it stores into, and by its keys."""
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", node)]
    is_plain = isinstance(node, ast.Assign | ast.AnnAssign)
    names = {target.id for target in targets if isinstance(target, ast.Name)}
    calls = [part for part in ast.walk(node) if isinstance(part, ast.Call)]
    escapes = not is_plain or len(names) < len(targets) or _registers(calls)
    yield (whole := _definition(node, [node], names, escapes))
    if escapes:
        whole.defines.update(_stored_under(node))
        # A compiled function that it calls leaves no trace, nor does asking whether a file exists.
        callees = [call.func for call in calls]
        words = {callee.attr for callee in callees if isinstance(callee, ast.Attribute)}
        yield Definition(
            range(0),
            names={callee.id for callee in callees if isinstance(callee, ast.Name)},
            words=words | {word for word in whole.words if "." in word},
            runs_on_import=True,
        )


def _stored_under(node: ast.stmt) -> Iterator[str]:
    for part in ast.walk(node):
        match part:
            case ast.Constant() | ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                yield from _last_name(part)
            case ast.Subscript(ctx=ast.Store()):
                yield from (*_last_name(part.value), *_last_name(part.slice))
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=receiver))):
                yield from _last_name(receiver)


def _keys(decorators: Sequence[ast.expr]) -> Iterator[str]:
    """As in `@custom_op("ops::add")` and `@overload(clip)`."""
    for decorator in decorators:
        if isinstance(decorator, ast.Call) and _registers([decorator]):
            texts = (part for part in ast.walk(decorator) if isinstance(part, ast.Constant))
            yield from (name for key in (*decorator.args, *texts) for name in _last_name(key))


def _last_name(node: ast.expr) -> Iterator[str]:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            yield name
        case ast.Constant(value=str(text)):
            yield from _words(text.rpartition("::")[2])


def _registers(calls: Sequence[ast.expr]) -> bool:
    def callee(call: ast.expr) -> str:
        return callee(call.func) if isinstance(call, ast.Call) else ast.unparse(call)

    return not all(_ONLY_WRAPS.fullmatch(callee(call)) for call in calls)


def _definition(
    node: ast.stmt | ast.expr,
    parts: Iterable[ast.AST],
    defines: Iterable[str] = (),
    escapes: bool = False,
) -> Definition:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    found = Definition(range(first, (node.end_lineno or first) + 1), {*defines}, escapes=escapes)
    waiting = list(parts)
    while waiting:
        match part := waiting.pop():
            case ast.Expr(value=ast.Constant()):  # a docstring
                continue
            case ast.Name(id=name, ctx=ast.Load()) | ast.AugAssign(target=ast.Name(id=name)):
                found.names.add(name)
            case ast.Attribute():
                found.words.add(part.attr)
            case ast.Constant(value=str(text)):
                found.words.update(_words(text))
            case ast.Import() | ast.ImportFrom():
                found.imports.update(_imports(part))
                found.words.update(alias.name for alias in part.names)
        waiting += ast.iter_child_nodes(part)
    return found


def _words(text: str) -> Iterator[str]:
    """The files that a string may name, and the code, if it is no more than a dotted name."""
    yield from re.findall(r"[\w+-]+(?:\.\w+)+", text)
    if re.fullmatch(r"[\w.:]+", text):
        yield from re.findall(r"\w+", text)


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[Import]:
    """With the packages on the way."""
    level, start = (node.level, node.module) if isinstance(node, ast.ImportFrom) else (0, None)
    for alias in node.names:
        parts = [*(start.split(".") if start else ()), *alias.name.split(".")]
        yield from ((level, ".".join(parts[: end + 1])) for end in range(len(parts)))
