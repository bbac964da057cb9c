"""Element types, including bfloat16 and fp8, which NumPy lacks."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FP8 = {
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
}
NARROW = {"bf16": "bfloat16", **FP8}
"""Stored as their bits."""

_SHORT_NAMES = {
    **NARROW,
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
_ALIASES = {"fp8": "f8e4m3", "e4m3": "f8e4m3", "e5m2": "f8e5m2", "fp16": "f16", "fp32": "f32"}
_IN_BYTES = re.compile("[iu][124]|f[248]")


@dataclass(frozen=True)
class DType:
    """`name` is the short spelling, such as `f32`; `storage` is the layout in memory."""

    name: str
    storage: np.dtype[Any]

    @classmethod
    def of(cls, dtype: Any) -> "DType":
        """From NumPy's, torch's or ml_dtypes' dtype, or a short name: `f32`, `bf16`, `u8`."""
        if isinstance(dtype, DType):
            return dtype
        if isinstance(dtype, str) and dtype in _C_NAMES:
            raise ValueError(f"write the dtype {dtype} as {_C_NAMES[dtype]}, or in NumPy's words")
        if (name := cls.name_of(dtype)) in NARROW:
            return cls(name, np.dtype(np.uint8 if name in FP8 else np.uint16))
        is_named = isinstance(dtype, str) or str(dtype).startswith("torch.")
        try:
            storage = np.dtype(_SHORT_NAMES.get(name, name) if is_named else dtype)
        except TypeError:
            raise ValueError(
                f"{dtype!r} is no dtype for an array. Use one of {', '.join(_SHORT_NAMES)}"
            ) from None
        return cls(_BY_LONG_NAME.get(storage.name, storage.name), storage)

    @staticmethod
    def name_of(dtype: Any) -> str:
        """The short name, where there is one."""
        name = dtype.name if isinstance(dtype, np.dtype) else getattr(dtype, "__name__", dtype)
        name = str(name).removeprefix("torch.")
        return _ALIASES.get(name) or _BY_LONG_NAME.get(name, name)

    @classmethod
    def ambiguity(cls, dtype: Any) -> str | None:
        """NumPy's short names count bytes, where ours and most kernels' count bits."""
        if not (isinstance(dtype, str) and _IN_BYTES.fullmatch(dtype)):
            return None
        meant = cls.of(dtype)
        return (
            f"The dtype {dtype} means {meant.storage.name}, since NumPy counts bytes. If that is "
            f"what you want, write {meant.name}."
        )

    @property
    def long_name(self) -> str:
        """As torch and ml_dtypes spell it."""
        return NARROW.get(self.name, self.storage.name)

    @property
    def is_integer(self) -> bool:
        return self.storage.kind in "iub" and self.name not in NARROW

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        """`values` in storage layout, rounded to nearest even."""
        if self.name in FP8:
            return np.asarray(values, dtype=self._fp8(), order="C").view(np.uint8)
        if self.name != "bf16":
            return np.asarray(values, dtype=self.storage, order="C")
        single = np.asarray(values, dtype=np.float32, order="C")
        bits = single.view(np.uint32)
        rounded = (bits + (0x7FFF + ((bits >> 16) & 1))) >> 16
        return np.where(np.isnan(single), 0x7FC0, rounded).astype(np.uint16)

    def decode(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Stored elements as NumPy numbers; the narrow floats become float32, without loss."""
        if self.name in FP8:
            return np.asarray(stored.view(self._fp8()), np.float32)
        if self.name != "bf16":
            return stored
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)

    def poison(self) -> NDArray[Any]:
        """One stored element that a right result is unlikely to hold: NaN, or 0xA5 bytes."""
        byte = 0xA5 if self.is_integer else 0x80 if self.name.endswith("fnuz") else 0xFF
        return np.full(self.storage.itemsize, byte, np.uint8).view(self.storage)

    def _fp8(self) -> Any:
        import ml_dtypes

        return getattr(ml_dtypes, self.long_name)
