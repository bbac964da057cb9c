"""Compiled programs, kept for later rounds and runs.

Even where a driver has a cache, a build from source takes several times as long as a load. Each
benchmark, side and program has one file, which the next version of the program replaces.
"""

import contextlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_action.paths import written_whole


@dataclass(frozen=True)
class Store:
    """Where one benchmark of one side keeps its programs."""

    file: Path
    """Each program's has a suffix of its own."""
    run: str
    """Tells this run from others."""


@dataclass(frozen=True)
class Binary:
    key: str
    """Of all that went into it."""
    launches: list[str]
    """PoCL compiles a kernel for each launch shape, and a binary holds only those seen so far."""
    signatures: dict[str, list[Any]]
    log: str
    code: bytes


def read(file: Path, key: str) -> Binary | None:
    """`None` for another version, and for a damaged file, on which a driver might crash."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        checksum, _, rest = file.read_bytes().partition(b"\n")
        facts, _, code = rest.partition(b"\n")
        if int(checksum) == zlib.crc32(rest):
            binary = Binary(**json.loads(facts), code=code)
            return binary if binary.key == key else None
    return None


def write(file: Path, binary: Binary) -> None:
    facts = {name: value for name, value in vars(binary).items() if name != "code"}
    rest = json.dumps(facts).encode() + b"\n" + binary.code
    with contextlib.suppress(OSError), written_whole(file) as stream:
        stream.write(b"%d\n" % zlib.crc32(rest) + rest)
