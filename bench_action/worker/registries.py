"""Finds the project's functions that each of its global variables holds, as a registry does.

It follows the collector's references, so it runs none of the project's code.
"""
# ruff: noqa: PTH100

import gc
import os
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from inspect import CO_OPTIMIZED
from types import CodeType, FunctionType, ModuleType
from typing import Any

from bench_action.hooks import imports

_MOST_OBJECTS, _MOST_STEPS = 500_000, 2_000_000  # a few seconds each
_PYTHONS_OWN = ("__builtins__", "__loader__", "__spec__")
_id: Callable[[object], int] = object.__hash__
"""As unique as `id`, whose every call the tracer's audit hook would hear."""
_name_of_class = vars(type)["__name__"].__get__

Lines = dict[str, list[int]]
"""The first lines of functions, by their files."""


class _TooManyObjects(Exception):
    pass


@dataclass
class Held:
    code: Lines = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)
    """Those whose values it holds. What they hold in turn is not repeated."""


@dataclass
class Found:
    """As in a `Reach`."""

    held: dict[str, Held] = field(default_factory=dict)
    lost: Lines = field(default_factory=dict)
    holds_more: bool = False


def search(
    own: Iterable[Mapping[str, object]],
    modules: Iterable[CodeType],
    is_wanted: Callable[[CodeType], bool],
) -> Found:
    """A variable is not said to hold what a `def` or a `class` of its name has defined."""
    values, places = [], defaultdict[int, set[tuple[object, str]]](set)
    for space in own:
        for name, value in list(space.items()):
            if type(name) is str and name not in _PYTHONS_OWN:
                values.append(value)
                places[_id(value)].add((space["__file__"], name))
    names = {key: {name for _, name in found} for key, found in places.items()}
    try:
        objects, holders = _walk(values)
        codes = {key: o for key, o in objects.items() if type(o) is CodeType and is_wanted(o)}
        pairs = list(_nearest_holders(codes, holders, names))
    except _TooManyObjects:
        return Found(holds_more=True)
    found = Found()
    for outer, inner in pairs:
        for name in names[outer]:
            if not (code := codes.get(inner)):
                found.held.setdefault(name, Held()).variables.extend(names[inner])
            elif (code.co_filename, name) not in places[outer] or _top_name(code) != name:
                _add(found.held.setdefault(name, Held()).code, code)
    for each in (constant for module in modules for constant in module.co_consts):
        is_function = type(each) is CodeType and each.co_flags & CO_OPTIMIZED
        if is_function and _id(each) not in codes and each.co_name[0] != "<" and is_wanted(each):
            _add(found.lost, each)
    return found


def _add(lines: Lines, code: CodeType) -> None:
    lines.setdefault(os.path.abspath(code.co_filename), []).append(code.co_firstlineno)


def _top_name(code: CodeType) -> str:
    return code.co_qualname.partition(".")[0]


def _nearest_holders(
    starts: Iterable[int], holders: Mapping[int, list[int]], named: Mapping[int, object]
) -> Iterator[tuple[int, int]]:
    """Each named object that holds a start, with that start. It is then a start itself."""
    done, steps = set(due := list(starts)), 0
    for start in due:  # grows
        seen, waiting = {start}, [start]
        while waiting:
            outer = holders[waiting.pop()]
            if (steps := steps + len(outer)) > _MOST_STEPS:
                raise _TooManyObjects
            for key in set(outer) - seen:
                seen.add(key)
                if key not in named:
                    waiting.append(key)
                    continue
                yield key, start
                if key not in done:
                    done.add(key)
                    due.append(key)


def _walk(starts: Iterable[object]) -> tuple[dict[int, object], dict[int, list[int]]]:
    """By id: all that they lead to short of a module, and what holds each."""
    ends = set(map(_id, imports.namespaces().values()))
    objects = {_id(start): start for start in starts if _id(start) not in ends}
    holders, waiting = defaultdict[int, list[int]](list), list(objects)
    while waiting:
        outer = waiting.pop()
        for each in _inside(objects[outer]):
            if (key := _id(each)) not in ends:
                holders[key].append(outer)
                if key not in objects:
                    objects[key] = each
                    waiting.append(key)
                    if len(objects) > _MOST_OBJECTS:
                        raise _TooManyObjects
    return objects, holders


def _inside(holder: Any) -> Iterable[object]:
    kind = type(holder)
    # An abstract class remembers every class that it was asked about.
    if issubclass(kind, ModuleType) or _name_of_class(kind) == "_abc_data":
        return ()
    inner = gc.get_referents(holder)
    if issubclass(kind, weakref.ref):
        inner.append(weakref.ref.__call__(holder))
    return inner if kind is FunctionType else filter(gc.is_tracked, inner)
