"""Keeps one call of each kind that a benchmark or a test makes into the project."""

import contextlib
import functools
import math
import pickle
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from bench_action.checks.recorded import call as calls
from bench_action.checks.recorded.call import Arguments, Call, Function, digest, library_of
from bench_action.checks.recorded.intercept import Interceptor
from bench_action.checks.recorded.outputs import Outputs
from bench_action.checks.recorded.protocol import Recorded, Recording
from bench_action.hooks import imports

_SCALARS = (bool, int, float, str, type(None))
_SMALL, _HANDWRITTEN = 4096, 32  # elements
_ROOM, _LEAST_ROOM = 1 << 25, 1 << 16  # elements: of a function in one file, and of a call
_ROOM_ON_A_GPU = _ROOM // 12  # of a call, for which kernels may have to be compiled
_FROM_A_BENCHMARK = 8  # calls of a function
_FROM_A_TEST = 16  # calls of a function, after which only new combinations of traits are kept
_MOST_MODES = 200
_MOST_HELD = 1 << 25  # elements
_SECONDS_FOR_A_FUNCTION = 1.0  # in one test


class Recorder:
    """Only calls with arrays are kept. What a benchmark's other calls return is noted instead."""

    def __init__(
        self, interceptor: Interceptor, folder: Path, observed: Outputs | None, shift: int = 0
    ) -> None:
        """`observed` is given for a benchmark. `shift` is added to every seed that is passed."""
        self.recording = Recording()
        self.after_call: Callable[[], None] = lambda: None
        """Once one with arrays has been heard, and before it runs."""
        self._interceptor, self._folder = interceptor, folder
        self._observed, self._shift = observed, shift
        self._origin = ""
        self._kinds: set[object] = set()
        self._traits: set[str] = set()
        self._kept = Counter[Function]()
        self._counts = Counter[Function]()
        self._seconds: dict[Function, float] = {}
        self._modes = functools.cache(functools.partial(_listed_with, interceptor))

    @contextlib.contextmanager
    def listening(self, origin: str) -> Iterator[None]:
        self._origin, self._counts, self._seconds = origin, Counter(), {}
        self._interceptor.listener = self._hear
        try:
            yield
        finally:
            self._interceptor.listener = None
            for function in self._counts:
                self.recording.callers.setdefault(str(function), []).append(origin)

    def _hear(
        self, function: Function, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        self._counts[function] += 1
        count, spent = self._counts[function], self._seconds.get(function, 0.0)
        is_enough = count > _FROM_A_BENCHMARK if self._observed else spent > _SECONDS_FOR_A_FUNCTION
        if is_enough or _is_being_compiled():
            return original(*args, **kwargs)
        made = args[:1] if function.name.endswith(".__init__") else ()
        names = calls.positional_names(original, len(args))[len(made) :]
        given, started = args[len(made) :], time.monotonic()
        try:
            has_arrays = self._record(function, original, names, given, kwargs)
        except Exception as error:  # pickling runs the arguments' own code
            has_arrays = False
            if any(library_of(leaf) for _, leaf in calls.leaves("", (given, kwargs))):
                why = f"its arguments cannot be stored ({type(error).__name__})"
                self.recording.missed[str(function)] = why
        self._seconds[function] = spent + time.monotonic() - started
        if has_arrays:
            self.after_call()
        if has_arrays or not self._observed:
            return original(*args, **kwargs)
        passed = Outputs()
        with contextlib.suppress(Exception):
            passed.add("", (given, kwargs))
        others, kwargs = reseed(names, given, kwargs, self._shift)
        result = original(*made, *others, **kwargs)
        with contextlib.suppress(Exception):
            written = [arg for arg in others if type(arg) in (list, dict, set, bytearray)]
            value = made[0] if made else (written or None) if result is None else result
            if value is not None:
                self._observed.add(f"{function} {digest(count, passed.digest)} result", value)
                self.recording.missed.pop(str(function), None)
        return result

    def _record(
        self,
        function: Function,
        original: Any,
        names: tuple[str, ...],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> bool:
        """Returns whether it has arrays."""
        if "numpy" not in sys.modules:
            return False
        named = dict(zip(names, args, strict=True)) | kwargs
        found = Arguments(named, self._interceptor.is_projects)
        if any(calls.is_traced(leaf) and not library_of(leaf) for _, leaf in found.leaves):
            self.recording.missed[str(function)] = "JAX traces it, so its arguments have no values"
            return False
        pickled = found.pickled(args, kwargs)
        if not found.arrays:
            return False
        from bench_action.checks.recorded import arrays, contracts, own_choices, vary

        shapes, free = [tuple(array.shape) for array in found.arrays], len(found.names)
        combination = (function, *_traits(found))
        if combination in self._kinds and self._counts[function] > _FROM_A_TEST:
            return True
        kind = digest(function, pickled, list(map(_kind, found.arrays)))
        traits = {digest(function, trait) for trait in combination[1:]}
        room = _ROOM if traits <= self._traits else 3 * _ROOM
        if kind in self._kinds or self._kept[function] >= room:
            return True
        if sum(map(math.prod, shapes[free:])) > _MOST_HELD:
            raise MemoryError
        self._kinds |= {kind, combination}
        self._traits |= traits
        most = 1 << 24 if self._observed else 1 << 21
        lengths = vary.cut_lengths(shapes[:free], shapes[free:], most)
        labels = [*found.names, *("" for _ in shapes[free:])]
        stored = tuple(
            arrays.StoredArray.of(label, array, lengths)
            for label, array in zip(labels, found.arrays, strict=True)
        )
        keywords = (p for p in calls.parameters(original) if p.kind != p.POSITIONAL_ONLY)
        defaults = {parameter.name: parameter.default for parameter in keywords}
        scalars = {n: value for n, value in (defaults | named).items() if _is_scalar(value)}
        optional = (n for n in named if defaults.get(n, 0) is None and named[n] is not None)
        call = Call(function, names, pickled, stored, scalars, optional=tuple(optional))
        call = vary.following(call, lengths, [n for shape in shapes for n in shape], call)
        call = contracts.with_contracts(call)
        plain = [leaf for _, leaf in found.leaves if type(leaf) in _SCALARS]
        digests = [array.digest for array in call.arrays]
        key = digest(self._origin, function, self._counts[function], plain, digests[:free])
        with (self._folder / key).open("wb") as file:
            pickle.dump(call, file, protocol=5)  # which copies no array
        source = self._interceptor.name_of(sys.modules[function.module].__file__)
        recorded = Recorded(
            str(function),
            self._origin,
            key,
            digest(pickled, digests) if found.has_objects else None,
            digests[free:],
            [array.values.shape for array in stored[:free]],
            [array.dtype for array in stored[:free]],
            own_choices.of(call, _source(function.module)),
            sorted(traits),
            source or "",
            any(array.is_on_a_gpu for array in stored[:free]),
            [f"{n}={m}" for n, v in scalars.items() if type(v) is str for m in self._modes(v)],
        )
        self.recording.calls.append(recorded)
        size = max(sum(array.values.size for array in stored), _LEAST_ROOM)
        self._kept[function] += _ROOM_ON_A_GPU if recorded.is_on_a_gpu else min(size, _ROOM // 16)
        return True


def reseed(
    names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any], shift: int
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments, with other seeds and generators where `shift` is not 0."""

    def other(name: str, value: Any) -> Any:
        if type(value) is int and name.endswith(("seed", "random_state", "rng")):
            return value + shift
        package, kind = type(value).__module__.partition(".")[0], type(value).__name__
        if (package, kind) == ("numpy", "Generator"):
            return sys.modules["numpy.random"].default_rng(shift)
        if (package, kind) == ("torch", "Generator"):
            return type(value)(value.device).manual_seed(shift)
        if package in ("jax", "jaxlib") and name.endswith(("key", "rng")):
            return sys.modules["jax.random"].fold_in(value, shift)
        return (
            type(value)(shift) if kind == "RandomState" or type(value) is random.Random else value
        )

    if not shift:
        return list(args), kwargs
    return list(map(other, names, args)), {name: other(name, v) for name, v in kwargs.items()}


def _kind(array: Any) -> object:
    """What may take an array down another path. The values of a tiny one were chosen by hand."""
    from bench_action.checks.recorded.arrays import layout_of, on_host

    size = math.prod(array.shape)
    lengths = [n if n < 2 else "odd" if n & (n - 1) else "round" for n in array.shape]
    found = [str(array.dtype), lengths, size.bit_length() // 4, _wants_gradient(array)]
    if size > _SMALL or library_of(array) != "numpy":
        return found
    values = on_host(array)
    gaps = values != values
    contents = values.tobytes() if size <= _HANDWRITTEN else (gaps.any(), gaps.all())
    return found, layout_of(array), contents


def _wants_gradient(array: Any) -> bool:
    return calls.is_traced(array) or getattr(array, "requires_grad", False)


def _is_scalar(value: object) -> bool:
    """A pair or a triple of small whole numbers counts as one."""
    if type(value) is tuple and len(value) in (2, 3):
        return all(type(n) is int and 0 <= n < 16 for n in value)
    return type(value) in _SCALARS


def _traits(arguments: Arguments) -> Iterator[object]:
    """Of the arguments, and of the attributes of those that are objects."""
    from bench_action.checks.recorded.arrays import layout_of

    for name, leaf in arguments.leaves:
        attributes = {} if library_of(leaf) else getattr(leaf, "__dict__", {})
        for key, value in [("", leaf), *attributes.items()]:
            if library_of(value):
                yield name, key, value.dtype, value.ndim, _wants_gradient(value)
                yield name, key, layout_of(value), 0 in value.shape, 1 in value.shape
            elif type(value) in (int, float):
                yield name, key, value < 0, value == 0, value == 0.5, value == 1
            else:
                yield name, key, value if type(value) in (bool, str) else type(value).__name__


def _listed_with(interceptor: Interceptor, text: str) -> list[str]:
    """The other names in the project's tables that have it. Data that was loaded is no table."""
    found: dict[str, None] = {}
    for name, space in imports.namespaces().items():
        if not interceptor.name_of(space.get("__file__")):
            continue
        for table in [value for key, value in space.items() if key[:2] != "__"]:
            if type(table) in (dict, list, tuple, set, frozenset) and len(table) <= _MOST_MODES:
                words = [word for word in table if type(word) is str and word.isidentifier()]
                is_code = type(table) is dict and all(map(callable, table.values()))
                if text in words:
                    found |= {word: None for word in words if is_code or word in _source(name)}
    return sorted(found.keys() - {text})[:_MOST_MODES]


@functools.cache
def _source(module: str) -> str:
    file = Path(str(sys.modules[module].__file__))
    return file.read_text("utf-8", "replace") if file.suffix == ".py" else ""


def _is_being_compiled() -> bool:
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_compiling()
