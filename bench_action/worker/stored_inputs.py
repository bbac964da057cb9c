"""Keeps a benchmark's input arrays on disk, so that later rounds need not make them again."""

from __future__ import annotations

import contextlib
import filecmp
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench_action.devices.digests import digest
from bench_action.paths import written_whole

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SPARE = 64 << 20  # bytes of disk that arrays leave to compilers


class StoredInputs:
    def __init__(self, folder: Path, side: str) -> None:
        self._folder, self._side = folder, side
        self._unstored: dict[Path, NDArray[Any]] = {}

    def get(self, benchmark: str, key: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        if not key.startswith("random"):
            return self._computed(f"{benchmark}/{key}", make)
        # Random inputs follow from their key alone, so benchmarks and sides share them.
        if (values := _load(path := self._path(key))) is None:
            values = self._unstored[path] = make()
            # Storing costs as much as drawing, and a run of unchanged work has one round.
            if was_marked(path.with_suffix(f".{self._side}")):
                _store(path, self._unstored.pop(path))
        return values

    def store_all(self) -> None:
        for path, values in self._unstored.items():
            _store(path, values)

    def forget(self) -> None:
        self._unstored = {}

    def _computed(self, key: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Values that differ between the sides by chance would favour one side in every round.

        So they are made again each time. Where the change makes them differ, they are kept.
        """
        other_side = "base" if self._side == "head" else "head"
        own, other = self._path(f"{self._side}/{key}"), self._path(f"{other_side}/{key}")
        if (kept := _load(own)) is None:
            _store(own, values := make())
            return values
        if (is_fair := own.with_suffix(".fair")).exists() or not other.exists():
            return kept
        differ = not filecmp.cmp(own, other, shallow=False)
        if differ and (fresh := make()).tobytes() != kept.tobytes():
            return fresh
        was_marked(is_fair)
        return kept

    def _path(self, key: str) -> Path:
        return self._folder / digest(key)


def was_marked(mark: Path) -> bool:
    """Makes the file, and tells whether it was there already."""
    with contextlib.suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch(exist_ok=False)
        return False
    return True


def _load(path: Path) -> NDArray[Any] | None:
    import numpy as np

    with contextlib.suppress(OSError, ValueError):
        return np.asarray(np.load(path, mmap_mode="r"))
    return None


def _store(path: Path, values: NDArray[Any]) -> None:
    """Where the disk has room: a later round can make them again."""
    import numpy as np

    with contextlib.suppress(OSError, ValueError):
        if shutil.disk_usage(path.parent).free >= values.nbytes + _SPARE:
            with written_whole(path) as file:
                np.save(file, values, allow_pickle=False)
