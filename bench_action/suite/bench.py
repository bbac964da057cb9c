"""`Bench`: what a benchmark function sets its work up with."""

import inspect
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench_action.suite.arrays import Array, Role
from bench_action.suite.dtypes import DType
from bench_action.suite.runtime import DeviceInfo, LocalMemory, Runtime, Unavailable

Shape = int | Sequence[int]

_SEED = 20_240_601
_FEATURES = {"fp64": "cl_khr_fp64", "fp16": "cl_khr_fp16"}


class Bench:
    """Makes inputs, outputs and programs. Nothing that it does is timed."""

    def __init__(self, runtime: Runtime, folder: Path) -> None:
        self._runtime = runtime
        self._folder = folder
        self._arrays: list[Array] = []
        self._draws = 0

    @property
    def device(self) -> DeviceInfo:
        """The OpenCL device that kernels run on."""
        return self._runtime.device()

    @cached_property
    def rng(self) -> "np.random.Generator":
        """A seeded generator, for inputs that `random` cannot make."""
        return np.random.default_rng(_SEED)

    def random(
        self, shape: Shape, dtype: Any = np.float32, low: float = 0, high: float | None = None
    ) -> Array:
        """A seeded input, uniform in [low, high). `high` is 1 by default, or 100 for integers."""
        dims, element = _dims(shape), DType.of(dtype)
        top = (100 if element.is_integer else 1) if high is None else high
        self._draws += 1
        draw = self._draws
        recipe = f"random-{draw}-{element.name}-{dims}-{low}-{top}-{np.__version__}"
        stored = self._runtime.remember(recipe, lambda: _uniform(draw, dims, element, low, top))
        return self._keep(dims, element, "input", stored, recipe)

    def array(self, values: ArrayLike | Callable[[], ArrayLike], dtype: Any = None) -> Array:
        """An input with these values, rounded to nearest even where `dtype` is narrower.

        For values that are slow to compute, pass a function: it is called once, not every round.
        """
        source = values
        if callable(source):
            given = self._runtime.remember(f"own-{len(self._arrays)}", lambda: np.asarray(source()))
        else:
            given = np.array(source)
        element = DType.of(given.dtype if dtype is None else dtype)
        return self._keep(_dims(given.shape), element, "input", element.encode(given))

    def zeros(self, shape: Shape, dtype: Any = np.float32) -> Array:
        """An input of zeros, such as an accumulator. Every run finds it zeroed again."""
        dims, element = _dims(shape), DType.of(dtype)
        return self._keep(dims, element, "input", np.zeros(dims, element.storage), "zeros")

    def output(self, shape: Shape, dtype: Any = np.float32) -> Array:
        """Room for a result. It is poisoned, so that a skipped write shows."""
        return self._keep(_dims(shape), DType.of(dtype), "output")

    def scratch(self, shape: Shape, dtype: Any = np.float32) -> Array:
        """Room for what passes between launches. Poisoned like an output."""
        return self._keep(_dims(shape), DType.of(dtype), "scratch")

    def local(self, shape: Shape, dtype: Any = np.float32) -> LocalMemory:
        """The argument for a `__local` pointer."""
        return LocalMemory(int(np.prod(_dims(shape))) * DType.of(dtype).storage.itemsize)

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
        """`array` as a CuPy array, like `torch`. CuPy gets bf16 as its bits, in uint16."""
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

    def _keep(
        self,
        dims: tuple[int, ...],
        element: DType,
        role: Role,
        stored: NDArray[Any] | None = None,
        recipe: str | None = None,
    ) -> Array:
        if stored is not None:
            stored.flags.writeable = False
        self._arrays.append(Array(dims, element, role, stored, recipe))
        return self._arrays[-1]


def _dims(shape: Shape) -> tuple[int, ...]:
    try:
        dims = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    except TypeError:
        raise TypeError(f"a shape is whole numbers, not {shape!r}") from None
    if any(size < 1 for size in dims):
        raise ValueError(f"an array needs at least one element along each axis, not {dims}")
    return dims


def _define(name: str, value: object) -> str:
    return f"-D{name}={int(value) if isinstance(value, bool) else value}"


def _uniform(
    draw: int, dims: tuple[int, ...], element: DType, low: float, high: float
) -> NDArray[Any]:
    rng = np.random.default_rng([_SEED, draw])
    if element.is_integer:
        return np.asarray(rng.integers(int(low), int(high), dims, dtype=element.storage))
    is_complex = element.storage.kind == "c"
    real = np.float64 if element.name in ("f64", "c128") else np.float32
    values = rng.random((*dims, 2) if is_complex else dims, dtype=real)
    if (low, high) != (0, 1):
        values *= high - low
        values += low
    return values.view(element.storage).reshape(dims) if is_complex else element.encode(values)
