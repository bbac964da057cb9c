"""Finds the project's functions that each of its global variables holds, as a registry does.

It follows the collector's references, so it runs none of the project's code.
"""

import gc
import re
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

_MOST_OBJECTS = 2_000_000  # some seconds, and some hundred MB
_id: Callable[[object], int] = object.__hash__
"""As unique as `id`, whose every call the tracer's audit hook would hear."""


class TooManyObjects(Exception):
    pass


def namespaces() -> list[dict[str, Any]]:
    """Of all modules. Asking a lazy one in the usual way would load it."""
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType)]
    return [object.__getattribute__(module, "__dict__") for module in modules]


def held(
    own: Iterable[Mapping[str, object]], is_wanted: Callable[[CodeType], bool]
) -> set[tuple[str, CodeType]]:
    """With the variables' names, except where a variable is just what its `def` or `class` made."""
    variables = [
        (space["__file__"], name, value)
        for space in own
        for name, value in list(space.items())
        if type(name) is str and not name.startswith("__")
    ]
    objects, holders = _walk(value for _, _, value in variables)
    codes = [each for each in objects.values() if type(each) is CodeType and is_wanted(each)]
    bits = _bits(codes, holders)
    places = {(file, name, _id(value)) for file, name, value in variables}
    return {
        (name, code)
        for name, key in {(name, key) for _, name, key in places}
        for code in (codes[one.start()] for one in re.finditer("1", f"{bits[key]:b}"[::-1]))
        if code.co_qualname.partition(".")[0] != name or (code.co_filename, name, key) not in places
    }


def _bits(targets: Iterable[object], holders: Mapping[int, list[int]]) -> dict[int, int]:
    """By each object's id, one bit for each target that it leads to."""
    bits = defaultdict(int, {_id(target): 1 << bit for bit, target in enumerate(targets)})
    changed = set(bits)
    while changed:
        keys, changed = changed, set()
        for key in keys:
            for holder in holders[key]:
                if bits[key] & ~bits[holder]:
                    bits[holder] |= bits[key]
                    changed.add(holder)
    return bits


def _walk(starts: Iterable[object]) -> tuple[dict[int, object], dict[int, list[int]]]:
    """By id: all that they lead to short of a module, and what holds each."""
    ends = set(map(_id, namespaces()))
    objects = {_id(start): start for start in starts if _id(start) not in ends}
    holders, waiting = defaultdict[int, list[int]](list), list(objects)
    while waiting:
        if len(objects) > _MOST_OBJECTS:
            raise TooManyObjects
        outer = waiting.pop()
        for each in _inside(objects[outer]):
            if (key := _id(each)) not in ends:
                holders[key].append(outer)
                if key not in objects:
                    objects[key] = each
                    waiting.append(key)
    return objects, holders


def _inside(holder: Any) -> Iterable[object]:
    if issubclass(kind := type(holder), ModuleType):
        return ()
    if kind is weakref.KeyedRef:  # an entry of a WeakValueDictionary
        return [holder()]
    inner = gc.get_referents(holder)
    return inner if kind is FunctionType else filter(gc.is_tracked, inner)
