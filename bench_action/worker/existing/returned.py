"""Sums up what a case returned, so that two processes' values can be compared."""

import dataclasses
import hashlib
import itertools
import numbers
import re
import reprlib
from collections.abc import Iterator, Mapping
from collections.abc import Set as AbstractSet
from pathlib import Path
from typing import Any

import numpy as np

from bench_action.devices import tensors
from bench_action.outputs.accuracy import sketch
from bench_action.outputs.tolerance import Tolerance

_MOST_PARTS = 100_000
_MOST_ARRAYS = 16
_MOST_ELEMENTS = 1 << 20
_DEEPEST = 20
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def summary(value: object) -> dict[str, Any] | None:
    """Fields of a `CheckResult`. Floating-point numbers may differ by rounding alone."""
    exact, floats = hashlib.sha256(), []
    sketches: list[list[float]] = []
    try:
        for part in itertools.islice(_parts(value, _DEEPEST), _MOST_PARTS):
            if isinstance(part, str):
                exact.update(f"{part}\0".encode(errors="replace"))
            elif isinstance(part, float):
                floats.append(part)
            elif len(sketches) < _MOST_ARRAYS:
                sketches.append(sketch(*part, Tolerance()))
        shown = _WithoutText().repr(value)
    except Exception:  # it runs the value's own methods
        return None
    # A Python float may well have been computed in single precision.
    sketches.append(sketch(np.array(floats), "f32", Tolerance()))
    reference = [sums for sums in sketches if sums]
    return {"inputs": [exact.hexdigest()[:16]], "reference": reference, "given": shown[:120]}


class _WithoutText(reprlib.Repr):
    """Shows numbers and structure. Text is never stored: it may be a key that was read or made."""

    def repr_str(self, x: str, level: int) -> str:
        return "<text>"

    def repr_instance(self, x: Any, level: int) -> str:
        is_numeric = isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biufc"
        if x is None or is_numeric or type(x) in (bool, float, complex):
            return super().repr_instance(x, level)
        return f"<{type(x).__name__}>"


def _parts(value: Any, depth: int) -> Iterator[str | float | tuple[Any, str]]:
    if depth == 0:
        return
    if isinstance(value, np.ndarray) or tensors.is_torch(value) or tensors.is_cupy(value):
        yield from _of_array(value, depth)
    elif isinstance(value, numbers.Integral):
        yield hex(int(value))
    elif isinstance(value, float | np.floating) and np.isfinite(value):
        yield "float"
        yield float(value)
    elif isinstance(value, AbstractSet):
        yield str(sorted(map(_portable, map(repr, itertools.islice(value, _MOST_PARTS)))))
    elif isinstance(value, Mapping):
        for key in sorted(itertools.islice(value, _MOST_PARTS), key=repr):
            yield from _parts((key, value[key]), depth - 1)
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items"
        for item in value:
            yield from _parts(item, depth - 1)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        compared = (field.name for field in dataclasses.fields(value) if field.compare)
        yield from _parts([getattr(value, name) for name in compared], depth - 1)
    else:
        yield _portable(repr(value))


def _of_array(value: Any, depth: int) -> Iterator[str | float | tuple[Any, str]]:
    yield str(tuple(value.shape))
    flat = value.reshape(-1)
    values, dtype = tensors.to_numpy(flat[:: len(flat) // _MOST_ELEMENTS | 1])
    if values.dtype.hasobject:
        yield from _parts(values.tolist(), depth - 1)
    elif values.dtype.kind in "fc":
        yield f"{np.count_nonzero(~np.isfinite(values))} not finite"
        yield values, dtype
    else:
        plain = values.astype(np.int64) if values.dtype.kind in "biu" else values
        yield hashlib.sha256(plain.tobytes()).hexdigest()


def _portable(text: str) -> str:
    """Without what tells one process or checkout from another."""
    return _ADDRESS.sub("", text).replace(str(Path.cwd().parent), "")
