"""Where a run was measured."""

import re
from typing import Literal

from pydantic import FiniteFloat

from bench_action.results.model.base import Frozen


class Device(Frozen):
    name: str
    kind: Literal["cpu", "gpu", "accelerator", "simulator"]
    model: str | None = None
    """A CPU's family and model."""
    runtime: str | None = None
    """The OpenCL platform, or CUDA; `None` for work on the host."""
    driver: str | None = None
    compute_units: int | None = None
    slot: str | None = None
    """A GPU's PCI bus. It is no part of the identity, so cards may change places."""

    @property
    def key(self) -> str:
        """Equal where timings are comparable; safe in a file's name."""
        parts = (self.name, self.model, self.compute_units and f"{self.compute_units}cu")
        text = " ".join(str(part) for part in (*parts, self.runtime) if part)
        return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:120]

    def __str__(self) -> str:
        units = f"{self.compute_units} threads" if self.kind == "cpu" and self.compute_units else ""
        runtime = " ".join(filter(None, (self.runtime, self.driver)))
        details = ", ".join(filter(None, (self.model and f"model {self.model}", units, runtime)))
        return f"{self.name} ({details})" if details else self.name


class Peak(Frozen):
    """The device's measured limits."""

    gflops: FiniteFloat
    gflops_f64: FiniteFloat | None = None
    gbps: FiniteFloat
    gflops_tensor: FiniteFloat | None = None
    """Of an NVIDIA GPU's tensor cores at 16 bits, from its architecture and top clock."""


class GpuHealth(Frozen):
    """What NVML showed over a run."""

    clocks_mhz: list[int] = []
    """After each round."""
    throttling: list[str] = []
    foreign_processes: int = 0
