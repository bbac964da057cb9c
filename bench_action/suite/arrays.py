"""Arrays that live on the host until a kernel needs them."""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from bench_action.suite.dtypes import DType
from bench_action.suite.guards import Guarded

Role = Literal["input", "output", "scratch"]


class Array:
    """Data for a benchmark. Made by `Bench`; pass it to a kernel as it is."""

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DType,
        role: Role,
        stored: NDArray[Any] | None = None,
        origin: str | None = None,
    ) -> None:
        self.shape = shape
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.storage.itemsize
        self._dtype = dtype
        self._role = role
        self._stored = stored
        self._origin = origin
        self._guarded: Guarded | None = None
        # Set by the backend that copies it to a device.
        self._download: Callable[[], NDArray[Any]] | None = None
        self._upload: Callable[[NDArray[Any]], object] | None = None
        self._tensor: Any = None

    @property
    def dtype(self) -> str:
        """The element type's short name: `f32`, `bf16`, `u8`, `c128` and so on."""
        return self._dtype.name

    @property
    def host(self) -> NDArray[Any]:
        """The first contents, with bf16 and fp8 as float32. Read-only for an input."""
        if self._stored is None:
            self._stored = np.full(self.shape, self._dtype.poison()[0])
        return self._dtype.decode(self._stored)

    @cached_property
    def exact(self) -> NDArray[Any]:
        """The first contents in float64, complex128 or int64, for computing a reference."""
        if self._role == "output":
            raise TypeError(
                "an output starts as poison. Give the Case the array itself, or .read()"
            )
        if self._dtype.is_integer:
            return self.host.astype(np.uint64 if self.dtype == "u64" else np.int64)
        return self.host.astype(np.result_type(self.host.dtype, np.float64))

    def read(self) -> NDArray[Any]:
        """The present contents, fetched from the device if a kernel has used the array."""
        return self._dtype.decode(self._download()) if self._download else self.host

    def _identity(self) -> str:
        """Equal for two arrays that start with the same contents."""
        contents = self._origin or self._role
        if self._role == "input" and self._origin is None:
            contents = hashlib.sha256(np.ascontiguousarray(self._stored).data).hexdigest()
        return f"{self.dtype}{self.shape}:{contents}"

    def __len__(self) -> int:
        return self.shape[0] if self.shape else 1

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "an Array goes to a kernel whole. To compute with its values, use .exact; to give a "
            "kernel a part, pass an offset"
        )

    __array__ = __getitem__ = __setitem__ = __neg__ = __pow__ = __matmul__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse

    def __repr__(self) -> str:
        return f"Array({'x'.join(map(str, self.shape))}, {self.dtype}, {self._role})"
