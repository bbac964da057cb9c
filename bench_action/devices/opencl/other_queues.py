"""The pyopencl queues that a project's own code has opened."""

import gc
import sys
import warnings
from typing import Any

from bench_action.devices.backend import Backend


class Queues(Backend):
    """A launch returns before it is done, so a timing has to wait for them."""

    def __init__(self, queues: list[Any]) -> None:
        self._queues = queues

    def synchronize(self) -> None:
        for queue in self._queues:
            queue.finish()


class OtherQueues:
    """pyopencl keeps no list of its queues, and its constructor cannot be hooked."""

    def __init__(self) -> None:
        self.ours: Any = None
        self._frozen: list[Any] = []

    def find(self) -> Queues | None:
        found = [*self._frozen, *self._collectable()]
        return Queues(found) if found else None

    def before_freezing(self) -> None:
        """`gc.freeze` hides them from `find`."""
        self._frozen += self._collectable()

    def _collectable(self) -> list[Any]:
        kind = getattr(sys.modules.get("pyopencl"), "CommandQueue", None)
        if kind is None:
            return []
        found = [value for value in gc.get_objects() if issubclass(type(value), kind)]
        # Through handles of our own: theirs warn of each use after their `with` block.
        with warnings.catch_warnings(action="ignore"):
            addresses = {queue.int_ptr for queue in found} - {self.ours and self.ours.int_ptr}
        return [kind.from_int_ptr(address) for address in sorted(addresses)]
