"""`Bench`: what a benchmark function sets its work up with."""

import inspect
import math
import operator
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench_action.suite.arrays import Array, Role
from bench_action.suite.dtypes import DType
from bench_action.suite.runtime import DeviceInfo, LocalMemory, Runtime, Unavailable

Shape = int | Sequence[int]

SEED = 20_240_601
_PIECE = 1 << 19  # elements
_FEATURES = {"fp64": "cl_khr_fp64", "fp16": "cl_khr_fp16"}


class _Unstated(int):
    """A default that can be told from the same number written out."""


_ZERO = _Unstated(0)


class Draw(NamedTuple):
    """One call of `Bench.random`."""

    array: Array
    low: float
    high: float
    is_stated: bool


class Bench:
    """Makes inputs, outputs and programs. Nothing that it does is timed."""

    def __init__(self, runtime: Runtime, folder: Path) -> None:
        self._runtime = runtime
        self._folder = folder
        self._arrays: list[Array] = []
        self._draws: list[Draw] = []
        self._warnings: list[str] = []

    @property
    def device(self) -> DeviceInfo:
        """The OpenCL device that kernels run on."""
        return self._runtime.device()

    @cached_property
    def rng(self) -> "np.random.Generator":
        """A seeded generator, for inputs that `random` cannot make."""
        return np.random.default_rng(SEED)

    def random(
        self, shape: Shape, dtype: Any = np.float32, low: float = _ZERO, high: float | None = None
    ) -> Array:
        """A seeded input, uniform in [low, high). `high` is 1 by default, or 100 for integers.

        With neither given, the result is checked on values of other signs and sizes too.
        """
        dims, element = self._dims(shape), self._element(dtype)
        top = (100 if element.is_integer else 1) if high is None else high
        is_stated = low is not _ZERO or high is not None
        array = self._keep(
            dims, element, "input", *self._draw(dims, element, (low, top), is_stated)
        )
        self._draws.append(Draw(array, low, top, is_stated))
        return array

    def array(self, values: ArrayLike | Callable[[], ArrayLike], dtype: Any = None) -> Array:
        """An input with these values, rounded to nearest even where `dtype` is narrower.

        For values that are slow to compute, pass a function: it is called once, not every round.
        """
        given = self._computed(values) if callable(values) else np.array(values)
        element = self._element(given.dtype if dtype is None else dtype)
        return self._keep(Bench._dims(self, given.shape), element, "input", element.encode(given))

    def zeros(self, shape: Shape, dtype: Any = np.float32) -> Array:
        """An input of zeros, such as an accumulator. Every run finds it zeroed again."""
        dims, element = self._dims(shape), self._element(dtype)
        return self._keep(dims, element, "input", np.zeros(dims, element.storage), "zeros")

    def output(self, shape: Shape, dtype: Any = np.float32) -> Array:
        """Room for a result. It is poisoned, so that a skipped write shows."""
        return self._keep(self._dims(shape), self._element(dtype), "output")

    def scratch(self, shape: Shape, dtype: Any = np.float32) -> Array:
        """Room for what passes between launches. Poisoned like an output."""
        return self._keep(self._dims(shape), self._element(dtype), "scratch")

    def local(self, shape: Shape, dtype: Any = np.float32) -> LocalMemory:
        """The argument for a `__local` pointer."""
        return LocalMemory(
            int(np.prod(Bench._dims(self, shape))) * DType.of(dtype).storage.itemsize
        )

    def opencl(
        self,
        path: str | Path,
        defines: Mapping[str, object] | None = None,
        options: str | Sequence[str] = (),
    ) -> Any:
        """Build an OpenCL C file, named relative to the calling file.

        Launch its kernels as `program.name[global_size, local_size](*arguments)`.
        """
        frame = inspect.currentframe()
        caller = frame and frame.f_back and frame.f_back.f_globals.get("__file__")
        folder = Path(caller).parent if caller else self._folder
        flags = options.split() if isinstance(options, str) else list(options)
        flags += [_define(name, value) for name, value in (defines or {}).items()]
        return self._runtime.program((folder / path).resolve(), flags)

    def torch(self, array: Array) -> Any:
        """`array` as a torch tensor on the GPU: restored if an input, poisoned if an output."""
        return self._runtime.on_gpu(array, "torch")

    def cupy(self, array: Array) -> Any:
        """`array` as a CuPy array, like `torch`. CuPy gets bf16 and fp8 as their bits."""
        return self._runtime.on_gpu(array, "cupy")

    def require(self, *features: str) -> None:
        """Be `unavailable` without each: `gpu`, `cuda`, `fp64`, `fp16` or an OpenCL extension."""
        for feature in features:
            if feature == "gpu":
                if not self._runtime.has_gpu():
                    self.skip("needs a GPU")
            elif feature == "cuda":
                self._runtime.use_cuda()
            elif not re.fullmatch(r"cl_\w+", extension := _FEATURES.get(feature, feature)):
                raise ValueError(f"{feature!r} is not gpu, cuda, fp64, fp16 or an OpenCL extension")
            elif extension not in self.device.extensions:
                self.skip(f"needs {extension}, which {self.device.name} lacks")

    def skip(self, reason: str) -> NoReturn:
        """Be `unavailable`, for this reason."""
        raise Unavailable(reason)

    def _element(self, dtype: Any) -> DType:
        self._warnings += filter(None, [DType.ambiguity(dtype)])
        return DType.of(dtype)

    def _dims(self, shape: Shape) -> tuple[int, ...]:
        dims = whole_numbers(shape)
        if any(size < 1 for size in dims):
            raise ValueError(f"an array needs at least one element along each axis, not {dims}")
        return dims

    def _computed(self, make: Callable[[], ArrayLike]) -> NDArray[Any]:
        return self._runtime.remember(f"own-{len(self._arrays)}", lambda: np.asarray(make()))

    def _draw(
        self, dims: tuple[int, ...], element: DType, span: tuple[float, float], is_stated: bool
    ) -> tuple[NDArray[Any], str]:
        """The values, and a text that they follow from."""
        place = len(self._draws) + 1
        origin = f"random-{place}-{element.name}-{dims}-{span[0]}-{span[1]}-{np.__version__}"
        return self._runtime.remember(
            origin, lambda: uniform([SEED, place], dims, element, span)
        ), origin

    def _keep(
        self,
        dims: tuple[int, ...],
        element: DType,
        role: Role,
        stored: NDArray[Any] | None = None,
        origin: str | None = None,
    ) -> Array:
        if stored is not None and role == "input":
            stored.flags.writeable = False
        self._arrays.append(Array(dims, element, role, stored, origin))
        return self._arrays[-1]


def whole_numbers(shape: Shape) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    except TypeError:
        raise TypeError(f"a shape is whole numbers, not {shape!r}") from None


def _define(name: str, value: object) -> str:
    return f"-D{name}={int(value) if isinstance(value, bool) else value}"


def uniform(
    seed: Sequence[int], dims: tuple[int, ...], element: DType, span: tuple[float, float]
) -> NDArray[Any]:
    rng, (low, high) = np.random.default_rng(seed), span
    if element.is_integer:
        return np.asarray(rng.integers(int(low), int(high), dims, dtype=element.storage))
    is_complex = element.storage.kind == "c"
    real = np.float64 if element.name in ("f64", "c128") else np.float32
    if not is_complex and real is np.float32 and math.prod(dims) > 4 * _PIECE:
        return _in_pieces(seed, math.prod(dims), element, span).reshape(dims)
    values = rng.random((*dims, 2) if is_complex else dims, dtype=real)
    if (low, high) != (0, 1):
        values *= high - low
        values += low
    return values.view(element.storage).reshape(dims) if is_complex else element.encode(values)


def _in_pieces(
    seed: Sequence[int], count: int, element: DType, span: tuple[float, float]
) -> NDArray[Any]:
    """What one draw would give, made on all cores and without a wide copy of the whole."""
    from concurrent.futures import ThreadPoolExecutor

    stored, (low, high) = np.empty(count, element.storage), span

    def fill(start: int) -> None:
        bits = np.random.PCG64(seed).advance(start // 2)  # each step makes two singles
        values = np.random.Generator(bits).random(min(_PIECE, count - start), np.float32)
        if (low, high) != (0, 1):
            values *= high - low
            values += low
        stored[start : start + _PIECE] = element.encode(values)

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        list(pool.map(fill, range(0, count, _PIECE)))
    return stored
