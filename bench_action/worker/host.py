"""A worker's backends, opened when a benchmark first needs them."""

import contextlib
import gc
import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bench_action.errors import UserError
from bench_action.suite.runtime import DeviceInfo
from bench_action.worker import machine
from bench_action.worker.backend import Backend, Python

if TYPE_CHECKING:
    from bench_action.worker.opencl.backend import OpenCL
    from bench_action.worker.opencl.context import Context

_WORTH_COLLECTING = 32 << 20  # bytes of arrays; a collection costs milliseconds


class Host:
    """Implements `suite.runtime.Runtime`."""

    def __init__(self, selector: str, root: Path, scratch: Path, side: str) -> None:
        self.root = root
        self.opencl: OpenCL | None = None
        self.posing_as: dict[str, Any] = {}
        """Traits that Oclgrind shows in place of its own, so that it gets the measured kernel."""
        self._selector = selector
        self._scratch = scratch
        self._side = side
        self._benchmark = ""
        self._context: Context | None = None
        self._python = Python(machine.identity())
        self._held = 0

    def begin_benchmark(self, id: str) -> None:
        self._benchmark = f"{self._side}/{id}"

    def end_benchmark(self) -> None:
        if self.opencl is not None:
            self._held += self.opencl.close()
            self.opencl = None
        if self._held > _WORTH_COLLECTING:
            gc.collect()
            self._held = 0

    def backends(self) -> list[Backend]:
        """Those that the benchmark in hand uses. The first one's clock times it."""
        return [self.opencl or self._python]

    def device(self) -> DeviceInfo:
        return replace(self._open().info, **self.posing_as)

    def has_gpu(self) -> bool:
        return bool((self.posing_as or self.identify())["kind"] == "gpu")

    def program(self, path: Path, options: Sequence[str]) -> Any:
        if self.opencl is None:
            context = self._open()
            from bench_action.worker.opencl.backend import OpenCL

            self.opencl = OpenCL(context, self.root, self._path(self._benchmark))
        return self.opencl.program(path, options)

    def remember(self, key: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        # Random inputs follow from their key alone, so benchmarks and sides share them.
        path = self._path(key if key.startswith("random") else f"{self._benchmark}/{key}")
        try:
            values: NDArray[Any] = np.asarray(np.load(path, mmap_mode="r"))
        except (OSError, ValueError):
            values = make()
            _store(path, values)
        self._held += values.nbytes
        return values

    def identify(self) -> dict[str, Any]:
        """The device that the selector picks; the host, where OpenCL has none and none is named."""
        try:
            return self._open().identity
        except UserError:
            if self._selector not in ("auto", "cpu"):
                raise
            return self._python.identity()

    def inventory(self) -> list[dict[str, Any]]:
        from bench_action.worker.opencl import drivers

        drivers.register(self._selector)
        from bench_action.worker.opencl.context import inventory

        return inventory()

    def control(self) -> float | None:
        if self._context is None:
            return None
        from bench_action.worker.opencl import probes

        return probes.control(self._context, self._path("control"))

    def peak(self) -> dict[str, float | None] | None:
        if self._context is None:
            return None
        from bench_action.worker.opencl import probes

        return probes.peak(self._context)

    def _open(self) -> "Context":
        if self._context is None:
            from bench_action.worker.opencl import drivers

            drivers.register(self._selector)
            from bench_action.worker.opencl.context import Context

            self._context = Context(self._selector)
        return self._context

    def _path(self, key: str) -> Path:
        return self._scratch / hashlib.sha256(key.encode()).hexdigest()[:32]


def _store(path: Path, values: NDArray[Any]) -> None:
    """Keep an array for later rounds, where the disk has room; they can make it again."""
    draft = path.with_suffix(f".{os.getpid()}")
    with contextlib.suppress(OSError, ValueError):
        try:
            with draft.open("wb") as file:
                np.save(file, values, allow_pickle=False)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
