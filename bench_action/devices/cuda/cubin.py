"""What a kernel's binary does, apart from the paths and line numbers that it holds."""

import hashlib
import re
import struct
from functools import cached_property
from typing import NamedTuple

_ELF64 = b"\x7fELF\x02"
_SYMBOLS, _NO_BITS = 2, 8  # kinds of section
_OBJECT, _ENTRY = 1, 0x10  # a symbol's type, and its flag for a kernel
_VARIABLES = (".nv.global", ".nv.global.init", ".nv.constant3")
_STRINGS = ("$str", "__unnamed_", "assertFile_", "assertFunc_")
_SOURCE_FILE = re.compile(rb"\.(cuh?|h|hpp|cc|cpp|py)\0$")
_OF_A_KERNEL = (".text.", ".nv.constant2.")


class _Section(NamedTuple):
    kind: int
    start: int
    size: int
    link: int


class _Symbol(NamedTuple):
    name: str
    kind: int
    flags: int
    section: int
    offset: int
    size: int


class Cubin:
    """An ELF file. Only its tables are read: a library's holds thousands of kernels."""

    def __init__(self, image: bytes) -> None:
        self._image = image

    def has(self, kernel: str) -> bool:
        return f".text.{kernel}" in self._sections

    def digest(self, kernel: str) -> str:
        """Of its machine code and constants, and of the functions that it could call."""
        own = [prefix + kernel for prefix in _OF_A_KERNEL]
        is_linked = any(self._bytes(f".{how}.text.{kernel}") for how in ("rel", "rela"))
        kernels = {f".text.{name}" for name, _, flags, *_ in self._symbols if flags & _ENTRY}
        called = [
            name
            for name in self._sections
            if name.startswith(_OF_A_KERNEL) and (is_linked or name not in kernels)
            if name.startswith(".text.") or is_linked
        ]
        parts = [hashlib.sha256(self._bytes(name)).digest() for name in own]
        parts += sorted(hashlib.sha256(self._bytes(name)).digest() for name in called)
        parts += [self._bytes(".nv.constant3"), *self._literals]
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]

    @cached_property
    def variables(self) -> list[str]:
        """Its `__device__` and `__constant__` variables, but for the compiler's own strings."""
        return [symbol.name for symbol in self._data if not symbol.name.startswith(_STRINGS)]

    @cached_property
    def _literals(self) -> list[bytes]:
        """A kernel may use a string as a table. One that names a source file is an assertion's."""
        strings = (
            self._bytes(self._names[symbol.section])[symbol.offset :][: symbol.size]
            for symbol in self._data
            if symbol.name.startswith("$str")
        )
        return [text for text in strings if not _SOURCE_FILE.search(text)]

    @property
    def _data(self) -> list[_Symbol]:
        places = {i for i, name in enumerate(self._names) if name in _VARIABLES}
        return [s for s in self._symbols if s.kind == _OBJECT and s.section in places and s.size]

    @cached_property
    def _table(self) -> list[tuple[int, _Section]]:
        if not self._image.startswith(_ELF64):
            return []
        start, size, count = struct.unpack_from("<Q10xHH", self._image, 0x28)
        rows = (
            struct.unpack_from("<II16xQQI", self._image, start + i * size) for i in range(count)
        )
        return [(name, _Section(*rest)) for name, *rest in rows]

    @cached_property
    def _names(self) -> list[str]:
        if not self._table:
            return []
        strings = self._table[struct.unpack_from("<H", self._image, 0x3E)[0]][1]
        return [self._text(strings, name) for name, _ in self._table]

    @cached_property
    def _sections(self) -> dict[str, _Section]:
        return {name: row[1] for name, row in zip(self._names, self._table, strict=True)}

    @cached_property
    def _symbols(self) -> list[_Symbol]:
        return [
            _Symbol(self._text(self._table[table.link][1], name), info & 0xF, *rest)
            for _, table in self._table
            if table.kind == _SYMBOLS
            for name, info, *rest in struct.iter_unpack(
                "<IBBHQQ", self._image[table.start : table.start + table.size]
            )
        ]

    def _text(self, strings: _Section, offset: int) -> str:
        start = strings.start + offset
        return self._image[start : self._image.index(0, start)].decode(errors="replace")

    def _bytes(self, name: str) -> bytes:
        section = self._sections.get(name)
        if section is None or section.kind == _NO_BITS:
            return b""
        return self._image[section.start : section.start + section.size]
