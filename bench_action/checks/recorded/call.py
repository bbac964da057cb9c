"""A call into the project, as a value: its target, and its arguments as data."""

import ast
import contextlib
import dataclasses
import functools
import hashlib
import importlib
import inspect
import io
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench_action.checks.recorded.arrays import StoredArray

_DEEPEST = 8
_MOST_PARTS = 10_000
_MOST_BYTES = 1 << 22  # apart from the arrays


@dataclass(frozen=True)
class Function:
    module: str
    name: str
    """With its class, if it is a method."""

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"

    def find(self) -> Any:
        """A method takes its object, or its class, as its first argument."""
        found: Any = importlib.import_module(self.module)
        for part in self.name.removesuffix(".__init__").split("."):
            found = getattr(found, part)
        return found.__func__ if inspect.ismethod(found) and "." in self.name else found


@dataclass(frozen=True)
class Call:
    function: Function
    names: tuple[str, ...]
    """Of the positional arguments."""
    arguments: bytes
    """Pickled, with a place in `arrays` for each array. Only workers ever load them."""
    arrays: tuple["StoredArray", ...]
    scalars: dict[str, Any]
    """The numbers, flags and texts among the arguments and their defaults."""
    replaced: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Scalars that get another value."""
    added: dict[str, int] = dataclasses.field(default_factory=dict)
    """Those that become an array, each with its place."""

    optional: tuple[str, ...] = ()
    """The arguments that it passes, and that are `None` by default."""

    def load(self, arrays: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        class Loader(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return arrays[place]

        args, kwargs = Loader(io.BytesIO(self.arguments)).load()
        new = self.replaced | {name: arrays[place] for name, place in self.added.items()}
        args = [new.get(name, arg) for name, arg in zip(self.names, args, strict=True)]
        return args, kwargs | {k: v for k, v in new.items() if k not in self.names}


class Arguments(pickle.Pickler):
    """Pickles a call's arguments, and finds the arrays among them, however deep they lie."""

    def __init__(self, named: dict[str, Any], is_projects: Callable[[type], bool]) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer)
        self._is_projects = is_projects
        self.leaves = [leaf for name, value in named.items() for leaf in leaves(name, value)]
        found = {id(value): (name, value) for name, value in self.leaves if library_of(value)}
        self.names = [name for name, _ in found.values()]
        """Of the first of `arrays`. The rest lie inside objects."""
        self.arrays = [value for _, value in found.values()]
        self.has_objects = False
        """Of the project's classes, whose attributes another commit may not understand."""
        self._places = {key: place for place, key in enumerate(found)}

    def pickled(self, args: Sequence[Any], kwargs: dict[str, Any]) -> bytes:
        self.dump((args, kwargs))
        return self._buffer.getvalue()

    def persistent_id(self, value: Any) -> int | None:
        if self._buffer.tell() > _MOST_BYTES:
            raise pickle.PicklingError("its arguments are too large")
        if not library_of(value):
            self.has_objects = self.has_objects or self._is_projects(type(value))
            return None
        if self._places.setdefault(id(value), len(self.arrays)) == len(self.arrays):
            self.arrays.append(value)
        return self._places[id(value)]


def library_of(value: Any) -> str | None:
    """Of an array of numbers."""
    kind = type(value)
    package = str(kind.__module__).partition(".")[0]
    if package == "torch" and kind.__name__ in ("Tensor", "Parameter"):
        is_dense = value.layout == sys.modules["torch"].strided and not value.is_nested
        return package if is_dense and not (value.is_meta or value.is_quantized) else None
    if package in ("numpy", "cupy") and kind.__name__ == "ndarray":
        return package if value.dtype.kind in "biufc" or "float" in value.dtype.name else None
    if is_traced(value):  # under `jax.grad` it has values, and under `jax.jit` none
        return library_of(value.to_concrete_value())
    return "jax" if package in ("jax", "jaxlib") and kind.__name__ == "ArrayImpl" else None


def is_traced(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("jax.core"), "Tracer", ()))


def leaves(name: str, value: Any, depth: int = _DEEPEST) -> Iterator[tuple[str, Any]]:
    """What lies in containers and plain dataclasses, each with the way to it."""
    parts: list[tuple[str, Any]]
    if depth and isinstance(value, list | tuple):
        parts = [(f"[{place}]", part) for place, part in enumerate(value[:_MOST_PARTS])]
    elif depth and isinstance(value, dict):
        parts = [(f"[{key!r:.40}]", part) for key, part in list(value.items())[:_MOST_PARTS]]
    elif depth and dataclasses.is_dataclass(type(value)) and not hasattr(value, "__post_init__"):
        parts = [(f".{f.name}", getattr(value, f.name, None)) for f in dataclasses.fields(value)]
    else:
        yield name, value
        return
    for step, part in parts:
        yield from leaves(name + step, part, depth - 1)


def parameters(target: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(target).parameters.values())
    except (TypeError, ValueError):
        return _documented(str(getattr(target, "__doc__", "")))


@functools.cache
def _documented(text: str) -> list[inspect.Parameter]:
    """A compiled function's documentation often begins with its signature."""
    match = re.match(r"\s*[\w.]+(\(.*\))", text)
    try:
        given = ast.parse(f"def f{match and match[1]}: pass").body[0].args  # type: ignore[attr-defined]
    except SyntaxError:
        return []
    names, kind = [*given.posonlyargs, *given.args], inspect.Parameter.POSITIONAL_OR_KEYWORD
    found = {name.arg: inspect.Parameter(name.arg, kind) for name in names}
    for name, default in zip(list(found)[::-1], given.defaults[::-1], strict=False):
        with contextlib.suppress(ValueError, TypeError):
            found[name] = found[name].replace(default=ast.literal_eval(default))
    return list(found.values())


def positional_names(target: Any, count: int) -> tuple[str, ...]:
    known = [p.name for p in parameters(target) if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return (*known[:count], *(f"arg{place}" for place in range(len(known), count)))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]
