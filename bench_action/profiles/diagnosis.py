"""Finds a runner's devices, tries each, and says what would spoil its timings."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench_action.config import Config
from bench_action.devices.machine import allowed_cpus
from bench_action.devices.opencl import drivers
from bench_action.processes import lock
from bench_action.processes.worker import Fault, Worker
from bench_action.profiles import health
from bench_action.results.model import Device, Model
from bench_action.scratch import scratch_folder
from bench_action.variants.environment import cpu_allowance
from bench_action.variants.isolation import Isolation
from bench_action.variants.project import Project
from bench_action.worker import messages, protocol

_GPU_DRIVERS = {
    "dev/nvidiactl": "NVIDIA's libnvidia-opencl, or start the container with --gpus all",
    "dev/kfd": "ROCm's OpenCL runtime",
    "dev/dri/renderD128": "intel-opencl-icd or mesa-opencl-icd",
}
_GOVERNOR = "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"


class Diagnosed(Device):
    selector: str
    """What `--device` calls it."""
    is_chosen: bool
    memory: int
    features: list[str]
    fault: str | None = None
    """Why it cannot build and run a kernel."""


class Diagnosis(Model):
    devices: list[Diagnosed]
    warnings: list[str]


def diagnose(selector: str) -> Diagnosis:
    """Raises UserError, with the remedy, where `selector` finds no device."""
    with _worker(selector) as worker:
        chosen, inventory = worker.call(messages.Identify()), worker.call(messages.Inventory())
        crashing = drivers.crashing()
    devices, seen = [], Counter[str]()
    for entry in inventory:
        device = entry.pop("device")
        kind = device["kind"] if device["kind"] in ("cpu", "gpu") else device["name"]
        own = f"{kind}:{seen[kind]}" if seen[kind] else kind
        seen[kind] += 1
        fields = {"selector": own, "is_chosen": device == chosen, "fault": _try(own)}
        devices.append(Diagnosed(**device, **entry, **fields))
    left_out = [f"The driver {name} crashes, and is left out. Reinstall it." for name in crashing]
    return Diagnosis(devices=devices, warnings=[*left_out, *warnings(devices)])


def warnings(devices: list[Diagnosed], system: Path = Path("/")) -> Iterator[str]:
    for device in devices:
        if device.fault:
            yield f"{device.name} cannot run a kernel: {device.fault}. Reinstall its driver."
        watch = health.GpuWatch(device)
        watch.while_busy()
        watch.while_idle()
        yield from health.warnings(watch.health)
    if not any(device.kind == "gpu" for device in devices):
        for node, driver in _GPU_DRIVERS.items():
            if (system / node).exists():
                is_open = os.access(system / node, os.R_OK | os.W_OK)
                remedy = f"Install {driver}" if is_open else "Add this user to that file's group"
                yield f"/{node} shows a GPU that OpenCL does not. {remedy}."
                break
    if len(usable := cpu_allowance()) < len(allowed_cpus()):
        yield (
            f"A quota allows {len(usable)} of the {len(allowed_cpus())} CPUs, so workers keep to "
            "that many. Raise the container's --cpus to use more."
        )
    with contextlib.suppress(OSError):
        if (governor := (system / _GOVERNOR).read_text().strip()) != "performance":
            yield (
                f"The CPU's governor is '{governor}', so its clock varies. Fix it with "
                "`cpupower frequency-set -g performance`."
            )
    if not os.access(lock.lock_dir(), os.W_OK):
        yield (
            f"{lock.lock_dir()} is not writable, so jobs cannot take turns. Set "
            f"{lock.LOCK_DIR_VARIABLE} to a folder that every job can write to."
        )


def _try(selector: str) -> str | None:
    with _worker(selector) as worker:
        try:
            device = Device(**worker.call(messages.Identify()))
            with lock.device_lock(device, lambda message: None):
                worker.call(messages.TimeControl())
        except Fault as fault:
            return str(fault)
    return None


@contextlib.contextmanager
def _worker(selector: str) -> Iterator[Worker]:
    with scratch_folder() as folder:
        isolation = Isolation(Project(folder, folder, Config(), "", []), folder)
        with contextlib.closing(
            Worker(isolation, protocol.Start(selector, folder, "head"))
        ) as worker:
            yield worker
