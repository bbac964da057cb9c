"""Which GPU is watched. A stand-in plays NVML, which needs NVIDIA's driver."""

import sys
from types import SimpleNamespace

import pytest

from bench_action.profiles.health import GpuWatch, warnings
from bench_action.results.model import Device

NVML = SimpleNamespace(
    NVMLError=OSError,
    nvmlInit=lambda: None,
    nvmlDeviceGetCount=lambda: 3,
    nvmlDeviceGetHandleByIndex=lambda index: index,
    nvmlDeviceGetPciInfo=lambda handle: SimpleNamespace(domain=handle // 2, bus=0x10 + handle % 2),
    nvmlDeviceGetComputeRunningProcesses=lambda handle: [None] * (handle + 1),
)


@pytest.mark.parametrize(
    ("name", "runtime", "slot", "processes"),
    [
        ("Tesla T4", "NVIDIA CUDA", "11", 2),
        ("Tesla T4", "NVIDIA CUDA", "0001-10", 3),
        ("GRID A100D-40C", "NVIDIA CUDA", None, 1),
        ("gfx942", "AMD Accelerated Parallel Processing", "2f", None),
    ],
)
def test_a_card_is_found_whatever_it_is_called(monkeypatch, name, runtime, slot, processes):
    monkeypatch.setitem(sys.modules, "pynvml", NVML)
    watch = GpuWatch(Device(name=name, kind="gpu", runtime=runtime, slot=slot))
    watch.while_idle()
    assert (watch.health and watch.health.foreign_processes) == processes
    assert len(list(warnings(watch.health))) == bool(processes)
