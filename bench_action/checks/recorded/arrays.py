"""An array of NumPy, torch, JAX or CuPy as data, from which any number of copies can be made."""

import hashlib
import importlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.checks.recorded.call import library_of
from bench_action.recipes.arrays import laid_out

_NARROW = {"bfloat16": 2.0**-7, "float8_e4m3": 2.0**-3, "float8_e5m2": 2.0**-2}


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

    @classmethod
    def of(cls, name: str, value: Any, lengths: dict[int, int]) -> "StoredArray":
        """Each axis whose length is in `lengths` is cut to the one that this gives."""
        library = library_of(value)
        assert library
        strides = value.stride() if library == "torch" else getattr(value, "strides", ())
        order = tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))
        cut = value[(*(slice(lengths.get(n, n)) for n in value.shape), ...)]
        stored = cls(name, library, dtype_of(value), np.array(on_host(cut), order="C"), order)
        if library != "torch":
            return stored
        wanted = value.requires_grad and importlib.import_module("torch").is_grad_enabled()
        is_parameter = type(value).__name__ == "Parameter"
        return replace(
            stored, device=str(value.device), requires_grad=wanted, is_parameter=is_parameter
        )

    @property
    def digest(self) -> str:
        return digest_of(self.values)

    def __str__(self) -> str:
        is_plain = list(self.order) == sorted(self.order) or 1 in self.values.shape
        return f"{self.dtype}{list(self.values.shape)}{'' if is_plain else ' transposed'}"

    def build(self, layout: str = "", repeats: int = 1) -> Any:
        """`repeats` lengthens a tensor's first axis, on its device."""
        order = self.order if len(self.order) == self.values.ndim and not layout else ()
        values = np.array(self.values.transpose(order) if order else self.values, order="C")
        values = values.transpose(np.argsort(order)) if order else values
        if self.library == "torch":
            torch = importlib.import_module("torch")
            tensor = torch.from_numpy(values).to(self.device, getattr(torch, self.dtype), copy=True)
            if repeats > 1:
                tensor = tensor.repeat(repeats, *(1 for _ in values.shape[1:]))
            tensor = laid_out(tensor, layout)
            if self.is_parameter:
                return torch.nn.Parameter(tensor, self.requires_grad)
            return tensor.requires_grad_(self.requires_grad)
        if self.library == "numpy":
            is_narrow = values.dtype.name != self.dtype
            return laid_out(values.astype(self.dtype) if is_narrow else values, layout)
        module = importlib.import_module("jax.numpy" if self.library == "jax" else "cupy")
        return module.array(values, dtype=self.dtype)


def dtype_of(value: Any) -> str:
    return str(getattr(value.dtype, "name", value.dtype)).removeprefix("torch.")


def epsilon(dtype: str) -> float:
    """The distance from 1 to the next number; 0 for whole numbers."""
    narrow = next((eps for name, eps in _NARROW.items() if dtype.startswith(name)), 0.0)
    return narrow or (float(np.finfo(dtype).eps) if dtype.startswith(("float", "complex")) else 0.0)


def on_host(value: Any) -> NDArray[Any]:
    is_narrow = dtype_of(value).startswith(tuple(_NARROW))
    if library_of(value) == "torch":
        value = value.detach().cpu()
        return np.asarray((value.float() if is_narrow else value).numpy(force=True))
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
