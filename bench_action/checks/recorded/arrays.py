"""An array of NumPy, torch, JAX or CuPy as data, from which any number of copies can be made."""

import hashlib
import importlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.checks.recorded.call import is_traced, library_of
from bench_action.recipes.arrays import laid_out, with_strides

_NARROW = {"bfloat16": 2.0**-7, "float8_e4m3": 2.0**-3, "float8_e5m2": 2.0**-2}
_MOST_GAPS = 8  # times an array's size


@dataclass(frozen=True)
class StoredArray:
    name: str
    """Empty for one that lies inside an object."""
    library: str
    dtype: str
    values: NDArray[Any]
    """In float32, where NumPy lacks the dtype."""
    order: tuple[int, ...]
    """Its axes, from the longest stride to the shortest."""
    device: str = ""
    requires_grad: bool = False
    is_parameter: bool = False
    contract: str = ""
    """What its recorded values have that no random draw would give."""
    view: tuple[tuple[int, int], ...] = ()
    """Each axis's length and stride in elements, where `order` does not give those."""

    @classmethod
    def of(cls, name: str, value: Any, lengths: dict[int, int]) -> "StoredArray":
        """Each axis whose length is in `lengths` is cut to the one that this gives."""
        library = library_of(value)
        assert library
        strides = strides_of(value)
        order = tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))
        whole: Any = on_host(value) if library == "jax" else value  # which may be tracing
        cut = whole[(*(slice(lengths.get(n, n)) for n in value.shape), ...)]
        as_array: Any = np.asarray if getattr(value, "is_cuda", False) else np.array
        stored = cls(name, library, dtype_of(value), as_array(on_host(cut), order="C"), order)
        if library != "cupy" and layout_of(value) == "a view" and _is_compact(value):
            stored = replace(stored, view=tuple(zip(value.shape, strides, strict=True)))
        if library != "torch":
            return replace(stored, requires_grad=is_traced(value))
        wanted = value.requires_grad and importlib.import_module("torch").is_grad_enabled()
        is_parameter = type(value).__name__ == "Parameter"
        return replace(
            stored, device=str(value.device), requires_grad=wanted, is_parameter=is_parameter
        )

    @property
    def is_on_a_gpu(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def digest(self) -> str:
        return digest_of(self.values)

    def __str__(self) -> str:
        is_plain = list(self.order) == sorted(self.order) or 1 in self.values.shape
        layout = "" if is_plain else " transposed"
        layout = f" with strides {self._strides}" if self._strides else layout
        return f"{self.dtype}{list(self.values.shape)}{layout}"

    @property
    def _strides(self) -> list[int]:
        """None at another shape."""
        is_kept = tuple(length for length, _ in self.view) == self.values.shape
        return [stride for _, stride in self.view] if is_kept else []

    def build(self, layout: str = "", repeats: int = 1) -> Any:
        """`repeats` lengthens a tensor's first axis, on its device."""
        order = self.order if len(self.order) == self.values.ndim and not layout else ()
        values = self.values
        is_plain = values.flags.carray and list(order) == sorted(order) and 1 not in values.shape
        if not (is_plain and self.library == "torch"):  # which makes its own copy
            values = np.array(values.transpose(order) if order else values, order="C")
            values = values.transpose(np.argsort(order)) if order else values
        if self.library == "torch":
            torch = importlib.import_module("torch")
            tensor = torch.from_numpy(values).to(self.device, copy=True)
            tensor = tensor.to(getattr(torch, self.dtype))
            if repeats > 1:
                tensor = tensor.repeat(repeats, *(1 for _ in values.shape[1:]))
            tensor = self._laid_out(tensor, layout) if repeats == 1 else laid_out(tensor, layout)
            if self.is_parameter:
                return torch.nn.Parameter(tensor, self.requires_grad)
            return tensor.requires_grad_(self.requires_grad)
        if self.library == "numpy":
            is_narrow = values.dtype.name != self.dtype
            return self._laid_out(values.astype(self.dtype) if is_narrow else values, layout)
        module = importlib.import_module("jax.numpy" if self.library == "jax" else "cupy")
        return module.array(values, dtype=self.dtype)

    def _laid_out(self, array: Any, layout: str) -> Any:
        is_kept = self._strides and not layout
        return with_strides(array, self._strides) if is_kept else laid_out(array, layout)


def strides_of(value: Any) -> tuple[int, ...]:
    """In elements."""
    if library_of(value) == "torch":
        return tuple(value.stride())
    return tuple(stride // value.itemsize for stride in getattr(value, "strides", ()))


def layout_of(value: Any) -> str:
    """`a view` has gaps, runs backwards, or has an odd stride for an axis of length 1."""
    axes, step = list(zip(strides_of(value), value.shape, strict=False)), 1
    for stride, length in sorted(axes):
        if stride != step and 0 not in value.shape:
            return "a view"
        step *= length
    return "plain" if axes == sorted(axes, reverse=True) else "transposed"


def _is_compact(value: Any) -> bool:
    """Whether no two elements share memory, and the gaps between them are not vast."""
    span = 1
    for stride, length in sorted(zip(map(abs, strides_of(value)), value.shape, strict=True)):
        if length > 1 and stride < span:
            return False
        span += stride * (length - 1)
    return span <= _MOST_GAPS * math.prod(value.shape)


def dtype_of(value: Any) -> str:
    return str(getattr(value.dtype, "name", value.dtype)).removeprefix("torch.")


def epsilon(dtype: str) -> float:
    """The distance from 1 to the next number; 0 for whole numbers."""
    narrow = next((eps for name, eps in _NARROW.items() if dtype.startswith(name)), 0.0)
    return narrow or (float(np.finfo(dtype).eps) if dtype.startswith(("float", "complex")) else 0.0)


def largest_finite(values: NDArray[Any]) -> float:
    """Of their magnitudes, or 0."""
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


def on_host(value: Any) -> NDArray[Any]:
    is_narrow = dtype_of(value).startswith(tuple(_NARROW))
    if library_of(value) == "torch":
        value = value.detach().cpu()
        return np.asarray((value.float() if is_narrow else value).numpy(force=True))
    value = value.to_concrete_value() if is_traced(value) else value
    values = np.asarray(value.get() if library_of(value) == "cupy" else value)
    return values.astype(np.float32) if is_narrow else values


def part_of(value: Any, most: int) -> NDArray[Any]:
    """All of it; or, flat, about `most` elements from its start, its end and all between."""
    if (size := math.prod(value.shape)) <= most:
        return np.array(on_host(value))
    flat, third = value.reshape(-1), most // 3
    parts = flat[:third], flat[:: size // third | 1], flat[-third:]
    return np.concatenate([on_host(part) for part in parts])


def digest_of(values: NDArray[Any]) -> str:
    return hashlib.sha1(np.ascontiguousarray(values).ravel().view(np.uint8).data).hexdigest()[:16]
