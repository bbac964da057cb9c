"""Watches the runner, and says what to do when it is unfit for timing."""

import contextlib
from collections.abc import Iterator
from typing import Any

from bench_action.results.model import Device, GpuHealth, Results

# NVML's reasons for lowering the clock, without the harmless ones such as idling.
_THROTTLING = {0x4: "power cap", 0x8: "hardware slowdown", 0x60: "heat", 0x80: "power brake"}
_CLOCK_SWING = 0.05
_CONTROL_SWING = 0.25
_FEWEST_ROUNDS = 5


class GpuWatch:
    """Reads NVML where there is one. No sample is discarded: pairing cancels what it sees."""

    def __init__(self, device: Device) -> None:
        self.health: GpuHealth | None = None
        self._nvml: Any = None
        if device.kind == "gpu" and "nvidia" in device.name.lower():
            import pynvml

            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                self._handle = _handle(pynvml, device.slot)
                self._nvml, self.health = pynvml, GpuHealth()

    def while_busy(self) -> None:
        if nvml := self._nvml:
            assert self.health is not None
            with contextlib.suppress(nvml.NVMLError):
                self.health.clocks_mhz.append(
                    nvml.nvmlDeviceGetClockInfo(self._handle, nvml.NVML_CLOCK_SM)
                )
                flags = nvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._handle)
                seen = (name for flag, name in _THROTTLING.items() if flags & flag)
                self.health.throttling = sorted({*self.health.throttling, *seen})

    def while_idle(self) -> None:
        """With our workers gone, every process is foreign. In a container, pids could not tell."""
        if nvml := self._nvml:
            assert self.health is not None
            with contextlib.suppress(nvml.NVMLError):
                count = len(nvml.nvmlDeviceGetComputeRunningProcesses(self._handle))
                self.health.foreign_processes = max(self.health.foreign_processes, count)


def warnings(results: Results) -> Iterator[str]:
    if gpu := results.gpu:
        if gpu.throttling:
            yield (
                f"The GPU was throttled ({', '.join(gpu.throttling)}). Improve its cooling, or "
                "lock its clock lower with `nvidia-smi --lock-gpu-clocks`."
            )
        elif gpu.clocks_mhz and max(gpu.clocks_mhz) > (1 + _CLOCK_SWING) * min(gpu.clocks_mhz):
            yield (
                f"The GPU's clock went from {min(gpu.clocks_mhz)} to {max(gpu.clocks_mhz)} MHz. "
                "Lock it with `nvidia-smi --lock-gpu-clocks`."
            )
        if gpu.foreign_processes:
            yield (
                f"Other processes ({gpu.foreign_processes}) were using the GPU. Stop them, or give "
                "the runner a GPU of its own."
            )
    if len(results.control) >= _FEWEST_ROUNDS:
        ordered = sorted(results.control)
        margin = max(1, len(ordered) // 10)
        swing = ordered[-1 - margin] / ordered[margin] - 1
        if swing > _CONTROL_SWING:
            yield (
                f"The control kernel, which never changes, moved by {swing:.0%} between rounds: "
                "the machine is busy. Stop other work on it, or raise `time_budget`."
            )


def _handle(nvml: Any, slot: str | None) -> Any:
    handles = [nvml.nvmlDeviceGetHandleByIndex(i) for i in range(nvml.nvmlDeviceGetCount())]
    on_bus = (h for h in handles if f"{nvml.nvmlDeviceGetPciInfo(h).bus:02x}" == slot)
    return next(on_bus, None) or nvml.nvmlDeviceGetHandleByIndex(0)
