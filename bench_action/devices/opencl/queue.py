"""Choosing an OpenCL device and opening it."""

import contextlib
from typing import Any

import pyopencl as cl

from bench_action.devices import machine, variables
from bench_action.devices.backend import split_selector
from bench_action.devices.opencl.oclgrind import Reports
from bench_action.errors import UserError
from bench_action.suite.runtime import DeviceInfo

_NO_CPU = (
    "Install a CPU runtime: Debian's pocl-opencl-icd, conda-forge's pocl-cpu, or this package's "
    "[cpu] extra."
)
_NO_GPU = (
    "Install the GPU's OpenCL driver. In a container, pass the GPU in: --gpus all for NVIDIA, "
    "--device /dev/kfd --device /dev/dri for AMD, --device /dev/dri for Intel."
)


class Queue:
    """One device with one in-order, profiling queue."""

    def __init__(self, selector: str) -> None:
        self.variables = variables.in_doubt()
        """As the driver found them when it was loaded."""
        self.device = _choose(_devices(), selector)
        self.info = _info(self.device)
        self.identity = _identity(self.device)
        self.reports = Reports() if self.info.kind == "simulator" else None
        self.context = cl.Context([self.device])
        self.handle = cl.CommandQueue(
            self.context, properties=cl.command_queue_properties.PROFILING_ENABLE
        )
        self.built: dict[str, Any] = {}
        """Programs built from source in this process, by their digest and drivers' variables."""


def inventory() -> list[dict[str, Any]]:
    """Every device, with what `bench-action devices` shows of it."""
    return [
        {
            "device": _identity(device),
            "memory": device.global_mem_size,
            "features": [f for f in ("fp64", "fp16") if f"cl_khr_{f}" in device.extensions],
        }
        for device in _devices()
    ]


def _devices() -> list[Any]:
    found: dict[tuple[str, str], list[Any]] = {}
    with contextlib.suppress(cl.Error), machine.pinning_new_threads():
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                # NVIDIA's platform is listed twice where two .icd files name it.
                found.setdefault((platform.name, platform.version), platform.get_devices())
    return [device for devices in found.values() for device in devices]


def _choose(devices: list[Any], selector: str) -> Any:
    """`auto`, `cpu`, `gpu` or part of a name, with an optional `:index` among the matches."""
    wanted, index = split_selector(selector)
    if wanted == "auto":
        kinds = ("gpu", "accelerator", "cpu")
        matches = [d for kind in kinds for d in devices if _kind(d) == kind]
    elif wanted in ("cpu", "gpu"):
        matches = [d for d in devices if _kind(d) == wanted]
    else:
        matches = [d for d in devices if wanted in _names(d)]
    if index < len(matches):
        return matches[index]
    if not devices:
        remedy = _NO_GPU if wanted == "gpu" else f"{_NO_CPU} For a GPU: {_NO_GPU}"
        raise UserError(f"no OpenCL device was found. {remedy}")
    remedy = {"gpu": _NO_GPU, "cpu": _NO_CPU}.get(wanted, "See `bench-action devices`.")
    names = ", ".join(f"{_identity(d)['name']} ({_kind(d)})" for d in devices)
    raise UserError(f"no OpenCL device matches '{selector}'; there is only {names}. {remedy}")


def _names(device: Any) -> str:
    identity = _identity(device)
    return f"{device.name} {device.platform.name} {identity['name']} {identity['runtime']}".lower()


def _kind(device: Any) -> str:
    if "oclgrind" in device.platform.name.lower():  # it claims to be every type at once
        return "simulator"
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "accelerator"


def _identity(device: Any) -> dict[str, Any]:
    kind = _kind(device)
    # PoCL's name for a CPU changes from release to release; the processor's own does not.
    name, model = machine.processor() if kind == "cpu" else (device.name.strip(), None)
    return {
        "name": name,
        "model": model,
        "kind": kind,
        "runtime": device.platform.name.replace("Portable Computing Language", "PoCL"),
        "driver": device.driver_version,
        "compute_units": device.max_compute_units,
        "slot": _slot(device),
    }


def _slot(device: Any) -> str | None:
    """The PCI bus, which tells two GPUs of one model apart."""
    with contextlib.suppress(cl.Error, AttributeError):
        if "cl_nv_device_attribute_query" in device.extensions:
            return machine.pci_slot(_pci_domain(device), device.pci_bus_id_nv)
        if "cl_amd_device_attribute_query" in device.extensions:
            return machine.pci_slot(0, device.topology_amd.bus & 0xFF)
    return None


def _pci_domain(device: Any) -> int:
    with contextlib.suppress(cl.Error):  # an old driver does not tell
        return int(device.pci_domain_id_nv)
    return 0


def _info(device: Any) -> DeviceInfo:
    extensions = frozenset(device.extensions.split())
    capability = None
    if "cl_nv_device_attribute_query" in extensions:
        capability = (device.compute_capability_major_nv, device.compute_capability_minor_nv)
    return DeviceInfo(
        name=device.name.strip(),
        vendor=device.vendor,
        kind=_kind(device),
        compute_units=device.max_compute_units,
        max_work_group_size=device.max_work_group_size,
        local_memory=device.local_mem_size,
        vector_width=device.native_vector_width_float,
        extensions=extensions,
        compute_capability=capability,
    )
