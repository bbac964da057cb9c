"""Element types, including bfloat16, which NumPy lacks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SHORT_NAMES = {
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
# NumPy reads these otherwise than OpenCL C does, or not at all: its "float" has 64 bits.
_C_NAMES = {"float": "f32", "int": "i32", "uint": "u32", "char": "i8", "uchar": "u8"}
_BY_LONG_NAME = {long: short for short, long in _SHORT_NAMES.items()}


@dataclass(frozen=True)
class DType:
    """`name` is the short spelling, such as `f32`; `storage` is the layout in memory."""

    name: str
    storage: np.dtype[Any]

    @classmethod
    def of(cls, dtype: Any) -> "DType":
        """From a NumPy dtype, or a short name: `f32`, `bf16`, `u8`, `c128` and so on."""
        if isinstance(dtype, DType):
            return dtype
        if str(getattr(dtype, "__name__", dtype)) in ("bf16", "bfloat16"):
            return cls("bf16", np.dtype(np.uint16))
        if isinstance(dtype, str) and dtype in _C_NAMES:
            raise ValueError(f"write the dtype {dtype} as {_C_NAMES[dtype]}, or in NumPy's words")
        storage = np.dtype(_SHORT_NAMES.get(dtype, dtype) if isinstance(dtype, str) else dtype)
        return cls(_BY_LONG_NAME.get(storage.name, storage.name), storage)

    @property
    def is_integer(self) -> bool:
        return self.storage.kind in "iub" and self.name != "bf16"

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        """`values` in storage layout, rounded to nearest even."""
        if self.name != "bf16":
            return np.asarray(values, dtype=self.storage, order="C")
        single = np.asarray(values, dtype=np.float32, order="C")
        bits = single.view(np.uint32)
        rounded = (bits + (0x7FFF + ((bits >> 16) & 1))) >> 16
        return np.where(np.isnan(single), 0x7FC0, rounded).astype(np.uint16)

    def decode(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Stored elements as NumPy numbers; bfloat16 becomes float32, without loss."""
        if self.name != "bf16":
            return stored
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)

    def poison(self) -> NDArray[Any]:
        """One stored element that a right result is unlikely to hold: NaN, or 0xA5 bytes."""
        byte = 0xA5 if self.is_integer else 0xFF
        return np.full(self.storage.itemsize, byte, np.uint8).view(self.storage)
