"""What a function holds on to. A `Case` names no inputs, but its functions' closures do."""

import functools
from collections.abc import Iterator, Mapping
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from bench_action.devices import tensors
from bench_action.suite import Array

_DEPTH = 5
_WIDTH = 200
_NOT_THE_USERS = ("bench_action.", "triton", "numba", "cupy", "pyopencl", "jax", "builtins")


def holdings(*functions: object) -> dict[str, Any]:
    """Arrays and whole numbers, each under the name of the variable that leads to it."""
    found: dict[str, Any] = {}
    seen: set[int] = set()
    level: list[tuple[str, Any]] = [("", function) for function in functions]
    for _ in range(_DEPTH + 1):
        fresh = [(name, v) for name, v in level if id(v) not in seen and not seen.add(id(v))]  # type: ignore[func-returns-value]
        level = []
        for name, value in fresh:
            if is_array(value) or isinstance(value, int):
                found[name if name not in found else f"{name} ({len(found)})"] = value
            else:
                level += list(_parts(name, value))[:_WIDTH]
    return found


def is_array(value: object) -> bool:
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
    return isinstance(value, Array) or is_numbers or tensors.is_writable(value)


def overlap(one: Any, other: Any) -> bool:
    """Whether two arrays are, or view, the same data."""
    if one is other:
        return True
    spans = [[tensors.span(view) for view in _views(array)] for array in (one, other)]
    return any(a < d and c < b for a, b in spans[0] for c, d in spans[1])


def _views(array: Any) -> list[Any]:
    views = (array._stored, array._tensor) if isinstance(array, Array) else (array,)
    return [view for view in views if view is not None]


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, FunctionType):
        code = value.__code__
        for variable, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            try:
                yield variable, cell.cell_contents
            except ValueError:  # not assigned yet
                continue
        yield from ((name, part) for part in (*(value.__defaults__ or ()), *code.co_consts))
        named = ((key, value.__globals__.get(key)) for key in code.co_names)
        yield from ((key, part) for key, part in named if is_array(part) or isinstance(part, int))
    elif isinstance(value, functools.partial):
        yield from ((name, part) for part in (value.func, *value.args, *value.keywords.values()))
    elif isinstance(value, MethodType) or is_array(getattr(value, "__self__", None)):
        yield name or "self", value.__self__
    elif isinstance(value, list | tuple):
        yield from ((f"{name}[{place}]", part) for place, part in enumerate(value[:_WIDTH]))
    elif isinstance(value, Mapping):
        yield from (
            (f"{name}[{key!r}]", value[key]) for key, _ in zip(value, range(_WIDTH), strict=False)
        )
    elif not type(value).__module__.startswith(_NOT_THE_USERS):
        yield from ((f"{name}.{key}", part) for key, part in getattr(value, "__dict__", {}).items())
