"""The stream that JAX computes on.

After each program JAX has the host called back on another stream, which takes longer than many a
kernel. Events that span all streams would time that too.
"""

import contextlib
import importlib
import sys
from functools import cache
from typing import Any


def stream_of(value: Any) -> int | None:
    """`None` for any other value, and before JAX 0.6."""
    is_ours = isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))
    return _stream(next(iter(value.devices()))) if is_ours else None


@cache
def _stream(device: Any) -> int | None:
    jax, found = sys.modules["jax"], list[int]()
    with contextlib.suppress(ImportError, RuntimeError), jax.default_device(device):
        call = importlib.import_module("jax.experimental.buffer_callback").buffer_callback
        result = jax.ShapeDtypeStruct((1,), "float32")
        call(lambda context, _: found.append(int(context.stream)), result)().block_until_ready()
    return next(iter(found), None)
