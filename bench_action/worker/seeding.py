"""Gives both sides the same values where a benchmark draws them with no seed of its own."""

import random
import sys
from collections.abc import Callable
from typing import Any

from bench_action.hooks.after_import import after_import

_NUMPY, _TORCH = "numpy.random", "torch"


class Generators:
    """The global generators of Python, NumPy and torch, and the entropy of NumPy's others."""

    def __init__(self) -> None:
        self._seed = 0
        self._entropy = random.Random()
        self._seeders = {_NUMPY: self._seed_numpy, _TORCH: self._seed_torch}
        after_import(self._seeders)

    def seed(self, seed: int) -> None:
        self._seed = seed
        random.seed(seed)
        self._entropy.seed(f"entropy {seed}")
        for name in self._seeders.keys() & sys.modules.keys():
            self._seeders[name](sys.modules[name])

    def mark(self) -> Callable[[], None]:
        """Returns what brings them back to where they are now."""
        seed, states = self._seed, (random.getstate(), self._entropy.getstate())
        numpy, torch = sys.modules.get(_NUMPY), sys.modules.get(_TORCH)
        numpy_state = numpy and numpy.get_state()
        torch_state = torch and torch.get_rng_state()

        def rewind() -> None:
            self.seed(seed)
            random.setstate(states[0])
            self._entropy.setstate(states[1])
            if numpy:
                numpy.set_state(numpy_state)
            if torch:
                torch.set_rng_state(torch_state)

        return rewind

    def _seed_numpy(self, module: Any) -> None:
        module.seed(self._seed)
        module.bit_generator.randbits = self._entropy.getrandbits

    def _seed_torch(self, module: Any) -> None:
        module.manual_seed(self._seed)  # it opens no GPU for that
