"""What a call gave, as named numbers, arrays and digests that another process can compare."""

import dataclasses
import enum
import itertools
import numbers
import os
import re
import sys
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_action.checks.recorded.call import digest, library_of

_DEEPEST = 8
_MOST_OUTPUTS = 2000
_MOST_ELEMENTS = 1 << 18
_DECIMAL = re.compile(r"(?<![\w.])-?\d+\.\d{6,}(?:e[+-]?\d+)?")
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}")


@dataclass(frozen=True)
class Output:
    """Text travels only as a digest: it may be a secret."""

    kind: str
    """`numbers`, or what else it is, in words."""
    digest: str = ""
    dtype: str = ""
    """Empty for Python's own numbers."""
    shape: tuple[int, ...] = ()
    numbers: list[int | float] | None = None
    """Python's own. An array's are in the file, under the output's place."""


class Outputs:
    """Of an object, only what is public counts: a refactoring may change the rest."""

    def __init__(self, private_paths: tuple[str, ...] = ()) -> None:
        """A text with one of `private_paths` in it differs between the sides, and is left out."""
        self.found: dict[str, Output] = {}
        self._arrays: dict[str, Any] = {}
        self._private_paths = private_paths
        self._room = 0

    @property
    def digest(self) -> str:
        return digest(self.found)

    def add(self, name: str, value: Any) -> None:
        self._room = len(self.found) + _MOST_OUTPUTS
        self._add(name, value, _DEEPEST)

    def save(self, file: Path) -> None:
        if self._arrays:
            places = enumerate(self.found)
            arrays = {str(i): self._arrays[name] for i, name in places if name in self._arrays}
            sys.modules["numpy"].savez(file, **arrays)

    def _add(self, name: str, value: Any, depth: int) -> None:
        if not depth or len(self.found) >= self._room:
            return
        if library_of(value):
            self._add_array(name, value)
        elif isinstance(value, enum.Enum):
            self._add(name, value.value if isinstance(value, int | str) else value.name, depth)
        elif _is_number(value):
            self.found[name] = Output("numbers", numbers=[_number(value)])
        elif isinstance(value, list | tuple) and value and all(map(_is_number, value)):
            listed = list(map(_number, value[:_MOST_ELEMENTS]))
            self.found[name] = Output("numbers", shape=(len(value),), numbers=listed)
        elif isinstance(value, str | os.PathLike | numbers.Number):
            self._add_text(name, hex(value) if isinstance(value, int) else str(value))
        elif isinstance(value, bytes | bytearray):
            self.found[name] = Output("bytes", digest(bytes(value)))
        elif value is None:
            self.found[name] = Output("None")
        else:
            for step, part in itertools.islice(self._parts(name, value), _MOST_OUTPUTS):
                self._add(name + step, part, depth - 1)

    def _parts(self, name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            self.found[name] = Output("a sequence", shape=(len(value),))
            return ((f"[{place}]", part) for place, part in enumerate(value))
        if isinstance(value, Mapping | AbstractSet):
            keys = {key for key in value if isinstance(key, str | int | bytes)}
            kind = "a mapping" if isinstance(value, Mapping) else "a set"
            self.found[name] = Output(kind, shape=(len(value),))
            self._add_text(f"{name}.keys()", str(sorted(map(repr, keys))))
            items = value.items() if isinstance(value, Mapping) else ()
            return ((_step(key), part) for key, part in items if key in keys)
        if isinstance(value, type) or (callable(value) and hasattr(value, "__name__")):
            return ()
        package = type(value).__module__.partition(".")[0]
        if package in ("numpy", "pandas", "xarray") and hasattr(value, "__array__"):
            values = value.filled(0) if hasattr(value, "filled") else value.__array__()
            return [("", values if library_of(values) else values.tolist())]
        if package == "scipy" and hasattr(value, "toarray"):
            is_small = value.shape[0] * value.shape[-1] < 16 * _MOST_ELEMENTS
            return [("", value.toarray())] if is_small else ()
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.compare]
        public = [(f".{n}", getattr(value, n)) for n in names if n[0] != "_" and hasattr(value, n)]
        has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
        return [(".__str__()", str(value))] if has_text and not public else public

    def _add_array(self, name: str, value: Any) -> None:
        from bench_action.checks.recorded import arrays  # a project need not have NumPy

        values = self._arrays[name] = arrays.part_of(value, _MOST_ELEMENTS)
        shape = tuple(value.shape)
        self.found[name] = Output(
            "numbers", arrays.digest_of(values), arrays.dtype_of(value), shape
        )

    def _add_text(self, name: str, text: str) -> None:
        """Long decimals in it may differ by rounding."""
        if not any(path in text for path in self._private_paths):
            self.found[name] = Output("text", digest(_DECIMAL.sub("", _ADDRESS.sub("", text))))


def _is_number(value: object) -> bool:
    is_float = isinstance(value, numbers.Real) and not isinstance(value, numbers.Rational)
    return is_float or (isinstance(value, numbers.Integral) and abs(int(value)) < 1 << 62)


def _number(value: Any) -> int | float:
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _step(key: object) -> str:
    is_plain = isinstance(key, int) or (isinstance(key, str) and re.fullmatch(r"[a-z_]{1,20}", key))
    return f"[{key!r}]" if is_plain else f"[key {digest(key)[:6]}]"
