"""Short names for values, the same in every process."""

import hashlib
import zlib
from collections.abc import Iterable


def digest(value: object, length: int = 32) -> str:
    """Of its `repr`."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:length]


def of_lines(lines: Iterable[str]) -> str:
    """For `results.model.Outline`. Spaces do not count, and an empty line has no digest."""
    dense = ("".join(line.split()) for line in lines)
    return ",".join(line and f"{zlib.crc32(line.encode()):x}" for line in dense)
