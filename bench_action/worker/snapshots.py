"""Restores the inputs that a callable overwrites, and poisons its outputs."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bench_action.devices import tensors

if TYPE_CHECKING:
    from bench_action.suite.arrays import Role

_STALE_BLOCKS = 3


@dataclass
class _Snapshot:
    live: Any
    role: Role | None
    """`None` for an output that the benchmark made itself: it may be an input too."""
    original: Any = None


class Snapshots:
    """For NumPy, torch and CuPy arrays; OpenCL has its `Buffers`."""

    def __init__(self) -> None:
        self._snapshots: list[_Snapshot] = []
        self._overwritten: list[_Snapshot] = []

    @property
    def restores(self) -> bool:
        return bool(self._overwritten)

    def add(self, value: Any, role: Role | None = None) -> None:
        if tensors.is_writable(value) and not any(
            snapshot.live is value for snapshot in self._snapshots
        ):
            self._snapshots.append(_Snapshot(value, role))

    def before_first_run(self) -> None:
        for snapshot in self._snapshots:
            if snapshot.role == "output":
                _poison(snapshot.live)  # the set-up may have run the kernel, to compile or tune it
            else:
                snapshot.original = tensors.copy(snapshot.live)

    def after_first_run(self) -> None:
        for snapshot in self._snapshots:
            if snapshot.original is not None and tensors.same_bits(
                snapshot.live, snapshot.original
            ):
                snapshot.original = None
        self._overwritten = [
            k for k in self._snapshots if k.role == "input" and k.original is not None
        ]

    def adopt(self, live: Any) -> None:
        """This array was given new contents, which are the ones to restore from now on."""
        for snapshot in self._snapshots:
            if snapshot.live is live and snapshot.original is not None:
                tensors.assign(snapshot.original, live)

    def restore(self) -> None:
        for snapshot in self._overwritten:
            tensors.assign(snapshot.live, snapshot.original)

    def poison_outputs(self) -> None:
        for snapshot in self._snapshots:
            if snapshot.role == "output":
                _poison(snapshot.live)

    def poison(self) -> None:
        """Put everything back as the first run found it, and poison the outputs.

        A benchmark's own output is poisoned only where the first run left it as it was: then it
        was right already, as memory from `empty` can be, and the check proved nothing.
        """
        for snapshot in self._snapshots:
            if snapshot.original is not None:
                tensors.assign(snapshot.live, snapshot.original)
            elif snapshot.role in ("output", None):
                _poison(snapshot.live)


def poison_free_memory(results: list[Any]) -> None:
    """Allocators hand a run the memory of earlier runs' results, which hides a skipped write."""
    blocks = []
    with contextlib.suppress(MemoryError, RuntimeError):  # as many as fit; torch raises the latter
        for value in filter(tensors.is_writable, results * _STALE_BLOCKS):
            blocks.append(tensors.poisoned_like(value))
    blocks.clear()


def _poison(value: Any) -> None:
    tensors.assign(value, tensors.poisoned_like(value))
