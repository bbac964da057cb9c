"""Reads the tables of a 64-bit, little-endian ELF file."""

import struct
from collections.abc import Iterator

_MAGIC = b"\x7fELF\2\1"
_SECTION = struct.Struct("<IIQQQQ")  # name, type, flags, address, offset, size
_SEGMENT = struct.Struct("<IIQQQQ")  # type, flags, offset, address, physical address, size
_LOAD = 1
_DESCRIPTIONS = (b".debug_", b".zdebug_", b".note.gnu.build-id", b".note.go.buildid")


def behaviour(data: bytes) -> list[bytes]:
    """The file without its debugging information, its build's id, and where those lie."""
    try:
        if not data.startswith(_MAGIC):
            return [data]
        table, size, count, names = struct.unpack_from("<Q10xHHH", data, 0x28)
        sections = [_SECTION.unpack_from(data, table + index * size) for index in range(count)]
        cuts = [(0x28, 8), (table, size * count)]
        cuts += (
            s[4:] for s in sections if data.startswith(_DESCRIPTIONS, sections[names][4] + s[0])
        )
    except (struct.error, IndexError, OverflowError):
        return [data]
    loaded = max((offset + length for offset, _, length in segments(data)), default=0)
    pieces, start = [], 0
    for offset, length in [*sorted(cuts), (len(data), 0)]:
        # What is not loaded is padded to where it happens to start.
        pieces.append(data[start:offset].strip(b"\0") if start >= loaded else data[start:offset])
        start = offset + length
    return list(filter(None, pieces))


def segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The offset, address and size of each that is loaded. The file's first pages are enough."""
    if data.startswith(_MAGIC) and len(data) >= 0x40:
        table, size, count = struct.unpack_from("<Q14xHH", data, 0x20)
        for start in range(table, min(table + size * count, len(data) - _SEGMENT.size), size or 1):
            kind, _, offset, address, _, length = _SEGMENT.unpack_from(data, start)
            if kind == _LOAD:
                yield offset, address, length
