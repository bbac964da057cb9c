"""Finishes the work of a callable that returns before it is done, so that the work is timed.

A coroutine is awaited, an iterator is run to its end, a future is waited for, and an array that is
computed on demand is read; also inside a tuple, list or dict. The first run shows whether a
callable needs any of that, so others are timed with nothing around them.
"""

import collections
import contextlib
import functools
import inspect
import io
import itertools
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from numbers import Number
from types import CoroutineType
from typing import Any

from bench_action.devices.backend import Repeatable, Work
from bench_action.suite.runtime import Unavailable

_DEEPEST, _MOST_PARTS = 3, 1000  # of the containers that are searched
_ENDLESS_S = 20.0
_ITEMS_AT_ONCE = 16
_COMPUTED = {"numpy", "torch", "cupy", "pandas", "polars", "pyarrow", "scipy", "PIL", "sympy"}
_COMPUTED |= {"bench_action"}
"""Their values are there already, and converting one can cost far more than the work did."""
_CONVERSIONS = ("__array__", "__array_interface__", "__float__")
_WAITS = {
    ("concurrent", "Future"): "result",
    ("multiprocessing", "ApplyResult"): "get",
    ("pyopencl", "Event"): "wait",
    ("pyopencl", "Array"): "finish",
}
"""By a class's package and name, the method that waits for it."""


class FirstRun:
    """Call it once. `later_runs` is then what to time."""

    def __init__(self, run: Work, keeps_items: bool = False) -> None:
        """Without `keeps_items`, an iterator's are dropped as they come."""
        self.later_runs = self._run = run
        self._keeps_items = keeps_items
        self.only_launches = False
        """All that is left to finish is JAX's work, which a GPU's clock would see by itself."""

    def __call__(self) -> object:
        value = self._run()
        if not is_lazy(value):
            return value
        reader = _Reader(self._keeps_items)
        self.only_launches = not is_lazy(value, but="block_until_ready")
        if inspect.isawaitable(value):
            self.later_runs = _Awaited(self._run, reader)
        else:
            self.later_runs = lambda: reader.read(self._run())
        return _Reader(self._keeps_items, time.monotonic() + _ENDLESS_S).read(value)


def read(value: object) -> Any:
    """What `value` comes to, with an iterator's items as a list."""
    return _Reader(True, time.monotonic() + _ENDLESS_S).read(value) if is_lazy(value) else value


def followed_by(run: Work, wait: Work) -> Work:
    def both() -> object:
        value = run()
        wait()
        return value

    return both


class _Reader:
    def __init__(self, keeps_items: bool, deadline: float | None = None) -> None:
        """An iterator that outlasts `deadline` is taken for an endless one."""
        self._keeps_items, self._deadline = keeps_items, deadline

    def read(self, value: Any, depth: int = _DEEPEST) -> Any:
        match way := _way(value.__class__):
            case None:
                return value
            case "parts":
                return self._parts(value, depth - 1) if is_lazy(value, depth) else value
            case "await":
                return self.read(_complete(_awaited(value)), depth)
            case "iterate":
                return self._items(value, depth)
            case "iterate_async":
                return _complete(self._async_items(value))
            case "result" | "get":
                return self.read(getattr(value, way)(), depth)
            case _ if way in _CONVERSIONS:
                with contextlib.suppress(TypeError, ValueError, RuntimeError):  # it refuses
                    found = getattr(value, way)
                    converted = found() if callable(found) else found
                    return converted if way == "__array__" else value
            case _:
                getattr(value, way)()
        return value

    def _parts(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict):
            return {key: self.read(part, depth) for key, part in value.items()}
        parts = [self.read(part, depth) for part in value]
        return tuple(parts) if isinstance(value, tuple) else parts

    def _items(self, iterator: Iterator[Any], depth: int) -> list[Any] | None:
        items: list[Any] = []
        while some := list(itertools.islice(iterator, _ITEMS_AT_ONCE)):
            if is_lazy(some[0], depth - 1):
                some = self._parts(some, depth - 1)
            elif self._deadline is None:  # the rest at full speed
                if self._keeps_items:
                    return [*items, *some, *iterator]
                collections.deque(iterator, maxlen=0)
            self._take(some, items)
        return items if self._keeps_items else None

    async def _async_items(self, iterator: AsyncIterator[Any]) -> list[Any] | None:
        items: list[Any] = []
        async for item in iterator:
            self._take([item], items)
        return items if self._keeps_items else None

    def _take(self, some: list[Any], items: list[Any]) -> None:
        if self._keeps_items:
            items += some
        if self._deadline and time.monotonic() > self._deadline:
            raise Unavailable(
                f"it returns an iterator that has not ended after {_ENDLESS_S:g} s. Time a part "
                "of it, with itertools.islice"
            )


class _Awaited(Repeatable):
    """A batch shares one start of the event loop, which takes longer than many coroutines do."""

    def __init__(self, run: Callable[[], Any], reader: _Reader) -> None:
        self._run, self._reader = run, reader

    def repeat(self, count: int) -> object:
        async def until_lazy() -> object:
            nonlocal count
            value: Any = None
            while count and not (_way(value.__class__) and is_lazy(value)):
                count -= 1
                value = self._run()
                if type(value) is CoroutineType or inspect.isawaitable(value):
                    value = await value
            return value

        value = None
        while count:
            value = self._reader.read(_complete(until_lazy()))
        return value


def is_lazy(value: object, depth: int = _DEEPEST, but: str | None = None) -> bool:
    level: list[Any] = [value]
    for _ in range(depth + 1):
        if (ways := {_way(part.__class__) for part in level}) - {None, "parts", but}:
            return True
        if "parts" not in ways:
            break
        containers = (part for part in level if isinstance(part, tuple | list | dict))
        parts = (part.values() if isinstance(part, dict) else part for part in containers)
        level = list(itertools.islice(itertools.chain.from_iterable(parts), _MOST_PARTS))
    return False


@functools.cache
def _way(kind: type) -> str | None:
    """How to read a value of this class: one of `_Reader`'s own ways, or the method to call."""
    names = [(str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__]
    if issubclass(kind, tuple | list | dict):
        return "parts"
    if issubclass(kind, Awaitable):
        return "await"
    if method := next((_WAITS[name] for name in names if name in _WAITS), None):
        return method
    if hasattr(kind, "block_until_ready"):
        return "block_until_ready"
    if issubclass(kind, AsyncIterator):
        return "iterate_async"
    if issubclass(kind, Iterator) and not issubclass(kind, io.IOBase):
        return "iterate"
    is_computed = issubclass(kind, Number) or any(package in _COMPUTED for package, _ in names)
    if is_computed or hasattr(kind, "__cuda_array_interface__"):
        return None
    return next((name for name in _CONVERSIONS if hasattr(kind, name)), None)


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


def _complete(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """An async test's loop counts as running while it waits for us, and forbids a second."""
    events, loop = sys.modules.get("asyncio.events"), _loop()
    outer = events and events._get_running_loop()
    if not outer:
        return loop.run_until_complete(coroutine)
    assert events
    events._set_running_loop(None)
    try:
        return loop.run_until_complete(coroutine)
    finally:
        events._set_running_loop(outer)


def _loop() -> Any:
    """The thread's own, to which the set-up may have bound a task or a connection."""
    import asyncio
    import warnings

    with warnings.catch_warnings(action="ignore"), contextlib.suppress(RuntimeError):
        if not ((loop := asyncio.get_event_loop()).is_closed() or loop.is_running()):
            return loop
    return _spare_loop()


@functools.cache
def _spare_loop() -> Any:
    import asyncio

    return asyncio.new_event_loop()
