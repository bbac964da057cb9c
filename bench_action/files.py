"""Reading and writing files, with errors that users can act on."""

import gzip
import io
import itertools
import json
import os
import secrets
import zlib
from pathlib import Path

from pydantic import ValidationError

from bench_action import limits
from bench_action.errors import UserError

_PIECE = 1 << 20


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    """A text file as people save it: maybe gzipped, with a byte-order mark, in UTF-16, CRLF."""
    try:
        with path.open("rb") as file:
            # `read` reserves all that it is asked for, and a pipe has no size to go by.
            pieces = iter(lambda: file.read(_PIECE), b"")
            data = b"".join(itertools.islice(pieces, limit // _PIECE + 1))
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    return unpack(data, str(path), limit)


def unpack(data: bytes, name: str, limit: int = limits.FILE_BYTES) -> str:
    """The text in a file's bytes. `name` is what an error calls it."""
    if data.startswith(b"\x1f\x8b") and len(data) <= limit:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UserError(
                f"{name}: the gzip data is truncated or damaged ({error}). Make it again."
            ) from None
    if len(data) > limit:
        raise UserError(f"{name}: is over the limit of {limit >> 20} MiB. Split it.")
    return decode(data)


def decode(data: bytes) -> str:
    """Unicode in any of its encodings, with any line ends. A stray byte spoils only itself.

    Detectors that go by statistics take a UTF-8 log with one such byte for a code page.
    """
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


def write_text(path: Path, text: str) -> None:
    """All or nothing: a kill at any moment leaves either the old file or the new."""
    data = text.encode(errors="replace")
    try:
        if path.exists() and not path.is_file():  # /dev/stdout, a pipe
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"{path}: cannot be written ({error.strerror}). Check the path and the free space."
        ) from None


def check_writable(path: Path) -> None:
    """Refuse now what `write_text` would refuse after a long run."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    place = path if path.exists() and not path.is_file() else folder
    if path.is_dir() or not folder.is_dir() or not os.access(place, os.W_OK):
        raise UserError(
            f"{path}: cannot be written. Name a file in a folder that you can write to."
        )


def json_excess(text: str) -> str | None:
    """Which limit some JSON passes. Parsed, it takes many times its size, so count beforehand."""
    counted = {
        "objects": ("{", limits.JSON_OBJECTS),
        "lists": ("[", limits.JSON_LISTS),
        "values": (",", limits.JSON_VALUES),
    }
    for things, (sign, most) in counted.items():
        if len(text) > most and text.count(sign) > most:
            return f"is over the limit of {most:,} JSON {things}"
    return None


def explain(error: ValidationError) -> str:
    """The first thing wrong with a file, as `where: what`."""
    first = error.errors(include_url=False, include_input=False)[0]
    where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"]).lstrip(".")
    what = first["msg"].removeprefix("Value error, ")
    if first["type"] == "too_long" and first["ctx"]["field_type"] == "List":
        what = f"is over the limit of {first['ctx']['max_length']:,} items"
    return f"{where}: {what}" if where else what
