"""What `Bench` asks of the process that it runs in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from bench_action.suite.arrays import Array


class Unavailable(Exception):
    """This benchmark cannot run here, through no fault of the code under test."""


class BenchmarkError(Exception):
    """A mistake in a benchmark that a message explains without a traceback."""

    def __init__(self, message: str, log: str = "", where: tuple[str, int] | None = None) -> None:
        super().__init__(message)
        self.log = log
        self.where = where


class WrongResult(BenchmarkError):
    """A benchmark's own assertion failed."""


@dataclass(frozen=True)
class DeviceInfo:
    """The OpenCL device, for choosing a kernel and its shape."""

    name: str
    vendor: str
    kind: str
    """`cpu`, `gpu`, `accelerator`, or `simulator` for Oclgrind."""
    compute_units: int
    max_work_group_size: int
    local_memory: int
    vector_width: int
    """Floats in one native vector register."""
    extensions: frozenset[str]
    compute_capability: tuple[int, int] | None
    """On NVIDIA's driver, which accepts inline PTX; otherwise `None`."""

    @property
    def is_gpu(self) -> bool:
        return self.kind == "gpu"


@dataclass(frozen=True)
class LocalMemory:
    """A `__local` kernel argument."""

    nbytes: int


class Runtime(Protocol):
    def device(self) -> DeviceInfo: ...

    def has_gpu(self) -> bool: ...

    def use_cuda(self) -> int:
        """Time this benchmark by CUDA events. Returns its GPU, or raises `Unavailable`."""

    def on_gpu(self, array: Array, framework: str) -> Any: ...

    def program(self, path: Path, options: Sequence[str]) -> Any: ...

    def remember(self, key: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """`make()`, or what it returned for this key earlier in the run."""
