"""Passes over the calls in which a script sets up and takes timings that are already decided.

A function that has taken a timing is followed from then on. A later call of it stands alone if all
that it is given and names is plain data, which it leaves as it was: no array outlasts it, so no
other timing needs it. The script's first run keeps what such calls return, for the later rounds.
"""

import contextlib
import dataclasses
import enum
import functools
import gc
import inspect
import numbers
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from bench_action.devices.digests import digest
from bench_action.worker.existing import naming

_PLAIN = (str, bytes, numbers.Number, type(None), enum.Enum, PurePath, range)
_PAUSES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MOST_PARTS = 10_000
_FORWARD = """\
def outer({0}):
    def call(*args, **kwargs):
        handler, _ = "HANDLER", [{0}]
        return handler(args, kwargs)
    return call
"""


class _Section(NamedTuple):
    timings: int
    result: bytes


class Sections:
    """For one run of a script. `count` says how many timings it has come to."""

    def __init__(self, file: Path, count: Callable[[], int], skip: Callable[[int], bool]) -> None:
        """`skip` is offered a call's number of timings, and says whether to pass over it."""
        self._file, self._count, self._skip = file, count, skip
        self._known: dict[str, _Section] = pickle.loads(file.read_bytes()) if file.exists() else {}
        self._is_learning = not file.exists()
        self._seen: set[CodeType] = set()
        self._originals: dict[FunctionType, FunctionType] = {}

    def follow_callers(self) -> None:
        for code in (frame.f_code for frame in naming.frames()):
            is_plain = code.co_flags & inspect.CO_OPTIMIZED and not code.co_flags & _PAUSES
            if code not in self._seen and is_plain and naming.is_the_projects(code.co_filename):
                self._seen.add(code)
                for found in gc.get_referrers(code):
                    if isinstance(found, FunctionType) and found.__code__ is code:
                        self._follow(found)

    def save(self) -> None:
        self._file.write_bytes(pickle.dumps(self._known))

    def close(self) -> None:
        for function, original in self._originals.items():
            function.__code__ = original.__code__
            del function.__signature__  # type: ignore[attr-defined]
        self._originals = {}

    def _follow(self, function: FunctionType) -> None:
        """In place, since its callers hold it already."""
        code, made = function.__code__, dict[str, Any]()
        original = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        original.__kwdefaults__ = function.__kwdefaults__
        if self._state(original) is None:
            return
        exec(compile(_FORWARD.format(", ".join(code.co_freevars)), __file__, "exec"), made)
        forward = made["outer"](*code.co_freevars).__code__
        handler = functools.partial(self._call, original)
        constants = tuple(handler if c == "HANDLER" else c for c in forward.co_consts)
        function.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        function.__code__ = forward.replace(co_consts=constants)
        self._originals[function] = original

    def _call(self, function: FunctionType, args: Any, kwargs: dict[str, Any]) -> object:
        first, before = self._count(), self._state(function, args, kwargs)
        key = f"{first} {before}"
        if not self._is_learning and (known := self._known.get(key)) and self._skip(known.timings):
            return pickle.loads(known.result)
        result = function(*args, **kwargs)
        is_alone = self._is_learning and before and before == self._state(function, args, kwargs)
        if is_alone and self._count() > first and self._state(result):
            with contextlib.suppress(Exception):
                self._known[key] = _Section(self._count() - first, pickle.dumps(result))
        return result

    def _state(self, *values: object) -> str | None:
        """A digest of all that they hold or name. `None` where that is not plain data."""
        found, waiting, seen = list[object](), list(values), set[FunctionType]()
        while waiting and len(found) < _MOST_PARTS:
            value: Any = waiting.pop()
            home = type(value).__module__.partition(".")[0]
            if isinstance(value, FunctionType) and naming.is_the_projects(
                (value := self._originals.get(value, value)).__code__.co_filename
            ):
                found.append(value.__qualname__)
                waiting += () if value in seen else _named_by(value)
                seen.add(value)
            elif isinstance(value, _PLAIN) or type(value).__name__ in ("dtype", "device"):
                found.append(repr(value))
            elif isinstance(value, tuple | list | dict | set | frozenset):
                found.append(len(value))
                waiting += value.items() if isinstance(value, dict) else value
            elif isinstance(value, functools.partial):
                waiting += (value.func, value.args, value.keywords)
            elif inspect.isclass(value) or inspect.ismodule(value) or home == "triton":
                found.append(getattr(value, "__name__", ""))
            elif dataclasses.is_dataclass(value):
                waiting += (getattr(value, part.name) for part in dataclasses.fields(value))
            elif inspect.isfunction(value) or inspect.isbuiltin(value):
                found.append(value.__name__)
            else:
                return None
        return None if waiting else digest(found)


def _named_by(function: FunctionType) -> Iterator[object]:
    codes = [function.__code__]
    for code in codes:
        codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
        yield from (function.__globals__[n] for n in code.co_names if n in function.__globals__)
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is yet to be set
            yield cell.cell_contents
    yield function.__defaults__, function.__kwdefaults__
