"""Checks and converts a launch's arguments by the kernel's own signature."""

import contextlib
import operator
import re
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyopencl as cl

from bench_action.suite import Array
from bench_action.suite.runtime import LocalMemory

_SCALARS = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "ulong": "uint64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
# The arrays that a pointer to each type may be given. Integer vectors and bytes are raw memory.
_POINTEES = {
    "float": {"f32", "c64"},
    "double": {"f64", "c128"},
    "half": {"f16", "u16"},
    **dict.fromkeys(("short", "ushort"), frozenset({"i16", "u16", "f16", "bf16"})),
    **dict.fromkeys(("int", "uint"), frozenset({"i32", "u32"})),
    **dict.fromkeys(("long", "ulong"), frozenset({"i64", "u64"})),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    """Without the `*`, and with typedefs resolved where they are plain."""
    space: str
    """`global`, `local`, or `private` for a value."""
    read_only: bool

    @cached_property
    def _element(self) -> tuple[str, int]:
        """The scalar type, and how many of it make one."""
        found = re.fullmatch(r"(\D+)(\d*)", self.type)
        return (found[1], int(found[2] or 1)) if found else (self.type, 1)

    def convert(self, value: Any) -> Array | LocalMemory | bytes | None:
        """Raises TypeError or ValueError with the rest of a sentence about this parameter."""
        base, width = self._element
        if self.space == "local":
            if not isinstance(value, LocalMemory):
                raise TypeError("is __local memory: pass b.local(count, dtype)")
            return value
        if self.space == "global":
            if value is None:  # a null pointer
                return None
            if not isinstance(value, Array):
                raise TypeError(f"is a pointer: pass an array from b, not {type(value).__name__}")
            is_raw = width > 1 and base not in ("float", "double", "half")
            if not is_raw and base in _POINTEES and value.dtype not in _POINTEES[base]:
                raise TypeError(f"points to {self.type}, but the array holds {value.dtype}")
            return value
        if isinstance(value, Array | LocalMemory):
            raise TypeError(f"is one {self.type}, not an array")
        if base not in _SCALARS:
            if not isinstance(value, np.generic | np.ndarray):
                raise TypeError(f"is a {self.type}: pass a NumPy value with that layout")
            return bytes(value.tobytes())
        # A launch is repeated thousands of times. 0.0 and -0.0 are equal, and differ in bytes.
        is_plain = type(value) is int or (type(value) is float and value != 0)
        return (_pack_cached if is_plain else _pack)(value, _SCALARS[base], width, self.type)

    def shown(self, value: bytes) -> str:
        """A converted value. A structure is shown by a checksum."""
        base, width = self._element
        if base not in _SCALARS:
            return f"#{zlib.crc32(value):08x}"
        text = ", ".join(map(str, np.frombuffer(value, _SCALARS[base])[:width]))
        return text if width == 1 else f"({text})"


def parameters(kernel: Any, source: str) -> list[Parameter]:
    """Only for a kernel built from source with `-cl-kernel-arg-info`."""
    info, spaces = cl.kernel_arg_info, cl.kernel_arg_address_qualifier
    found = []
    for index in range(kernel.num_args):
        address = kernel.get_arg_info(index, info.ADDRESS_QUALIFIER)
        qualifiers = kernel.get_arg_info(index, info.TYPE_QUALIFIER)
        found.append(
            Parameter(
                name=kernel.get_arg_info(index, info.NAME),
                type=_plain(kernel.get_arg_info(index, info.TYPE_NAME), source),
                space={spaces.LOCAL: "local", spaces.PRIVATE: "private"}.get(address, "global"),
                read_only=address == spaces.CONSTANT
                or bool(qualifiers & cl.kernel_arg_type_qualifier.CONST),
            )
        )
    return found


@lru_cache(maxsize=256)
def _plain(type_name: str, source: str) -> str:
    name = type_name.strip("* \0")
    meanings = set(re.findall(rf"\btypedef\s+([\w ]+?)\s+{re.escape(name)}\s*;", source))
    return (meanings.pop() if len(meanings) == 1 else name).replace("unsigned ", "u")


def _pack(value: Any, scalar: str, width: int, type_name: str) -> bytes:
    dtype = np.dtype(scalar)
    if isinstance(value, complex) and width == 2:
        value = (value.real, value.imag)
    values = [value] if width == 1 else list(np.ravel(value))
    if len(values) != width:
        raise ValueError(f"is a {type_name}: pass {width} numbers")
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        numbers = [float(v) if dtype.kind == "f" else operator.index(v) for v in values]
        if dtype.kind == "f" or all(
            np.iinfo(dtype).min <= n <= np.iinfo(dtype).max for n in numbers
        ):
            return np.array([*numbers, 0] if width == 3 else numbers, dtype).tobytes()
    raise ValueError(f"has type {type_name}, which cannot hold {value!r}")


_pack_cached = lru_cache(maxsize=1024, typed=True)(_pack)
