"""A `Bench` that draws a recipe's inputs, and puts guard bands around every array."""

import contextlib
import math
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.devices import tensors
from bench_action.hooks.imports import is_installed
from bench_action.recipes.arrays import Range, laid_out, varied
from bench_action.recipes.recipe import Recipe
from bench_action.recipes.sizes import PERIOD
from bench_action.suite.arrays import Array, Role
from bench_action.suite.bench import SEED, Bench, Shape, uniform, whole_numbers
from bench_action.suite.dtypes import DType
from bench_action.suite.guards import Guarded
from bench_action.worker.host import Host

NARROW = ("f16", "bf16")

_UNSTATED = ("random", "standard_normal", "rand", "randn", "rand_like", "randn_like")
_STATED = ("uniform", "normal", "integers", "randint")
"""NumPy's and torch's generators. The caller of these has chosen a range."""


class VariedBench(Bench):
    def __init__(
        self, host: Host, folder: Path, recipe: Recipe, lengths: Mapping[int, int], widens: bool
    ) -> None:
        """`lengths` are new ones for the axes of a benchmark that has no name for its sizes.

        With `widens`, its 16-bit floats become singles.
        """
        super().__init__(host, folder)
        self._host, self._recipe, self._lengths, self._widens = host, recipe, lengths, widens
        self.ranges: list[tuple[str, float, float, bool]] = []
        """Of each draw so far: its dtype, its own range, and whether the benchmark states that."""
        self.longest = 0
        """Past 2³¹ elements, the length of the axis that takes it there."""
        self.digests: list[str] = []
        """Of the draws that did not come from `random`."""

    @cached_property
    def rng(self) -> np.random.Generator:
        seed = SEED if self._recipe.seed is None else self._recipe.seed
        return self._generator(np.random.default_rng(seed))

    @contextlib.contextmanager
    def own_generators(self, scope: dict[str, Any]) -> Iterator[None]:
        """Varies what the benchmark draws by itself, so that all it derives from that follows."""
        make = np.random.default_rng

        def default_rng(*arguments: Any, **options: Any) -> np.random.Generator:
            return self._generator(make(*arguments, **options))

        patches: list[tuple[dict[str, Any], str, Any]] = []
        for names in (scope, vars(np.random)):
            for name, value in names.items():
                if value is make or type(value) is np.random.Generator:
                    patches.append(
                        (names, name, default_rng if value is make else self._generator(value))
                    )
        for names in (vars(np.random), getattr(sys.modules.get("torch"), "__dict__", {})):
            drawing = (name for name in (*_UNSTATED, *_STATED) if callable(names.get(name)))
            patches += [(names, name, self._varying(name, names[name])) for name in drawing]
        with contextlib.ExitStack() as undo:
            for names, name, value in patches:
                undo.callback(names.__setitem__, name, names[name])
                names[name] = value
            yield

    def torch(self, array: Array) -> Any:
        return self._laid_out(array, super().torch)

    def cupy(self, array: Array) -> Any:
        return self._laid_out(array, super().cupy)

    def vary(
        self, values: Any, own: Range | None = None, is_stated: bool = False, dtype: str = ""
    ) -> Any:
        low, high = own or (float(values.min()), float(values.max()))
        self.ranges.append((dtype or DType.name_of(values.dtype), low, high, is_stated))
        return varied(values, self._recipe, len(self.ranges), own, is_stated)

    def _varying(self, name: str, draw: Callable[..., Any]) -> Callable[..., Any]:
        def varying(*arguments: Any, **options: Any) -> Any:
            values = draw(*arguments, **options)
            # One number is more likely a choice than data.
            is_data = tensors.is_writable(values) and math.prod(values.shape) > 1
            caller = sys._getframe(1)
            is_ours = caller.f_globals.get("__name__", "").startswith("bench_action.")
            if (
                not is_data
                or "out" in options
                or is_ours
                or is_installed(caller.f_code.co_filename)
            ):
                return values
            values = self.vary(values, is_stated=name in _STATED)
            self.digests.append(digest(values))
            return laid_out(values, self._layout(len(self.ranges)))

        return varying

    def _generator(self, plain: Any) -> np.random.Generator:
        names = (name for name in (*_UNSTATED, *_STATED) if hasattr(plain, name))
        methods = {name: staticmethod(self._varying(name, getattr(plain, name))) for name in names}
        return type("Generator", (np.random.Generator,), methods)(plain.bit_generator)  # type: ignore[no-any-return]

    def _element(self, dtype: Any) -> DType:
        element = super()._element(dtype)
        return DType.of("f32") if self._widens and element.name in NARROW else element

    def _dims(self, shape: Shape) -> tuple[int, ...]:
        dims = tuple(self._lengths.get(length, length) for length in whole_numbers(shape))
        if self._recipe.sizes == "past-2g" and self.longest in dims[1:]:
            self.skip("only a first axis can be made that long")
        return dims if self._recipe.sizes.startswith("empty") else super()._dims(dims)

    def _draw(
        self, dims: tuple[int, ...], element: DType, span: Range, is_stated: bool
    ) -> tuple[NDArray[Any], str]:
        if self._recipe.seed is None:
            self.ranges.append((element.name, *span, is_stated))
            return super()._draw(dims, element, span, is_stated)
        if self._recipe.sizes == "past-2g" and dims[0] == self.longest:
            dims = (PERIOD, *dims[1:])  # the GPU repeats it
        is_complex, place = element.storage.kind == "c", len(self._draws) + 1
        real = (
            element
            if element.is_integer
            else DType.of("f64" if element.name in ("f64", "c128") else "f32")
        )
        parts = (*dims[:-1], 2 * dims[-1]) if is_complex else dims
        values = uniform([self._recipe.seed, place], parts, real, span)
        values = self.vary(values, span, is_stated, element.name)
        return element.encode(
            values.view(element.storage) if is_complex else values
        ), f"{place} {span}"

    def _computed(self, make: Callable[[], Any]) -> NDArray[Any]:
        return super()._computed(make) if self._recipe.seed is None else np.asarray(make())

    def _keep(
        self,
        dims: tuple[int, ...],
        element: DType,
        role: Role,
        stored: NDArray[Any] | None = None,
        origin: str | None = None,
    ) -> Array:
        recipe, guarded = self._recipe, None
        if stored is not None and origin not in (None, "zeros") and self._layout(len(self.ranges)):
            stored = laid_out(stored, recipe.layout)
        elif not (recipe.tool or recipe.sizes == "past-2g" or element.storage.hasobject):
            contents = np.broadcast_to(element.poison()[0], dims) if stored is None else stored
            filling = zlib.crc32(f"{recipe.values}{recipe.structure}".encode())
            guarded = Guarded(contents, filling, len(self._arrays))
            stored = guarded.inside.view()
        array = super()._keep(dims, element, role, stored, origin)
        array._guarded = guarded
        return array

    def _layout(self, place: int) -> str:
        return self._recipe.layout if self._recipe.reaches(place) else ""

    def _laid_out(self, array: Array, upload: Callable[[Array], Any]) -> Any:
        if getattr(array, "_tensor", None) is None:
            tensor = upload(array)
            if self._recipe.layout and array._role == "input" and array._guarded is None:
                view = array._tensor = laid_out(tensor, self._recipe.layout)
                array._download = lambda: array._dtype.encode(tensors.to_numpy(view)[0])
                self._host.snapshots.add(view, "input")
        return array._tensor


def digest(values: Any) -> str:
    """Of an array's first elements."""
    return f"{zlib.crc32(tensors.to_numpy(values.reshape(-1)[:1024])[0].tobytes()):x}"
