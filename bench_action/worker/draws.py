"""Gives both sides the same values where a benchmark draws them with no seed of its own."""

import contextlib
import filecmp
import functools
import random
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMPY = "numpy.random"


class Generators:
    """Python's and NumPy's global generators, and the entropy of NumPy's unseeded ones."""

    def __init__(self) -> None:
        self._seed = 0
        self._entropy = random.Random()
        sys.meta_path.insert(0, self)

    def seed(self, seed: int) -> None:
        self._seed = seed
        random.seed(seed)
        self._entropy.seed(f"entropy {seed}")
        self._seed_numpy()

    def mark(self) -> Callable[[], None]:
        """Returns what brings them back to where they are now."""
        seed, states = self._seed, (random.getstate(), self._entropy.getstate())
        numpy_state = np.random.get_state() if _NUMPY in sys.modules else None

        def rewind() -> None:
            self.seed(seed)
            random.setstate(states[0])
            self._entropy.setstate(states[1])
            if numpy_state is not None:
                np.random.set_state(numpy_state)

        return rewind

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Seeds NumPy's as they are imported: importing them here would slow every worker."""
        spec = PathFinder.find_spec(name, path) if name == _NUMPY else None
        if spec is not None:
            loader: Any = spec.loader
            loader.exec_module = functools.partial(self._import, loader.exec_module)
        return spec

    def _import(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        self._seed_numpy()

    def _seed_numpy(self) -> None:
        if module := sys.modules.get(_NUMPY):
            module.seed(self._seed)
            module.bit_generator.randbits = self._entropy.getrandbits


def fairly(
    kept: NDArray[Any], make: Callable[[], NDArray[Any]], own: Path, twin: Path
) -> NDArray[Any]:
    """A later round's values for an input that this side kept in `own`, and the other in `twin`.

    Where the two differ by chance, each would favour its side in every round, so they are drawn
    again. Where the change makes them differ, neither side could use the other's.
    """
    settled = own.with_suffix(".settled")
    if settled.exists() or not twin.exists():
        return kept
    if not filecmp.cmp(own, twin, shallow=False) and (fresh := make()).tobytes() != kept.tobytes():
        return fresh
    with contextlib.suppress(OSError):
        settled.touch()
    return kept
