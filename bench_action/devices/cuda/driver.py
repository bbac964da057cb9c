"""The CUDA driver's library, and the GPUs that it offers."""

import ctypes
import os
import re
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from bench_action.devices.backend import split_selector
from bench_action.devices.machine import pci_slot
from bench_action.errors import UserError
from bench_action.suite.runtime import BenchmarkError

_NO_GPU = (100, 34)  # cuInit finds no device, or is only the toolkit's stub
_LIBRARY = "libcuda.so.1"
_NOT_STARTED = 3
# CUdevice_attribute
_MULTIPROCESSORS, _PCI_BUS, _L2_BYTES, _THREADS, _PCI_DOMAIN = 16, 33, 38, 39, 50


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(_LIBRARY)


def has(function: str) -> bool:
    return hasattr(_library(), function)


def call(function: str, *arguments: object) -> None:
    """A plain `int` is passed as a C int; anything wider must be a ctypes value."""
    if status := getattr(_library(), function)(*arguments):
        raise BenchmarkError(f"CUDA: {_explain(function, status)}")


def succeeds(function: str, *arguments: object) -> bool:
    return not getattr(_library(), function)(*arguments)


def _explain(function: str, status: int) -> str:
    text = ctypes.c_char_p()
    _library().cuGetErrorString(status, byref(text))
    return f"{(text.value or b'error').decode()} ({function}: {status})"


def make(function: str, *arguments: object) -> c_void_p:
    """Call a function whose first argument receives a handle or an address."""
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


@cache
def _start() -> int:
    try:
        return int(_library().cuInit(0))
    except OSError:
        return _NO_GPU[0]


def count() -> int:
    """The GPUs here; 0 where there is no driver, or it does not start."""
    return 0 if _start() else number("cuDeviceGetCount")


def refuse_broken() -> None:
    """A driver that does not start must not pass for a machine without a GPU."""
    if (status := _start()) and status not in _NO_GPU:
        raise UserError(
            f"the CUDA driver does not start: {_explain('cuInit', status)}. Check it with "
            "nvidia-smi, or leave the GPU out with --device cpu."
        )


def is_installed() -> bool:
    try:
        return bool(_library())
    except OSError:
        return False


def is_started() -> bool:
    """Whether anything in this process has started the driver, which no fork could then use."""
    try:
        ctypes.CDLL(_LIBRARY, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(_library().cuCtxGetDevice(byref(c_int())) != _NOT_STARTED)


def in_use() -> int | None:
    """The GPU that this process works on, if any. Never loads or starts the driver."""
    if not is_started():
        return None
    gpu, is_active = c_int(), c_int()
    if _library().cuCtxGetDevice(byref(gpu)):
        return None
    # NVIDIA's OpenCL driver loads this library too, and keeps to a context of its own.
    call("cuDevicePrimaryCtxGetState", gpu, byref(c_uint()), byref(is_active))
    return gpu.value if is_active else None


def choose(selector: str) -> int | None:
    """The GPU that `--device` picks: `auto`, `gpu` or part of a name, with an optional `:index`."""
    wanted, index = split_selector(selector)
    if wanted == "cpu":
        return None
    matches = [
        gpu
        for gpu in range(count())
        if wanted in ("auto", "gpu", "cuda") or wanted in identity(gpu)["name"].lower()
    ]
    return matches[index] if index < len(matches) else None


def identity(gpu: int) -> dict[str, Any]:
    """Spelt as NVIDIA's OpenCL driver does, so that one baseline holds both kinds of work."""
    name = ctypes.create_string_buffer(256)
    call("cuDeviceGetName", name, len(name), gpu)
    return {
        "name": name.value.decode().strip(),
        "kind": "gpu",
        "runtime": "NVIDIA CUDA",
        "driver": _version(),
        "compute_units": _attribute(_MULTIPROCESSORS, gpu),
        "slot": pci_slot(_attribute(_PCI_DOMAIN, gpu), _attribute(_PCI_BUS, gpu)),
    }


def memory(gpu: int) -> int:
    size = c_size_t()
    call("cuDeviceTotalMem_v2", byref(size), gpu)
    return size.value


def l2_cache(gpu: int) -> int:
    return _attribute(_L2_BYTES, gpu)


def most_threads() -> int:
    """On one multiprocessor of the GPU in use."""
    return _attribute(_THREADS, number("cuCtxGetDevice"))


def _attribute(which: int, gpu: int) -> int:
    return number("cuDeviceGetAttribute", which, gpu)


def _version() -> str:
    """The driver's release is in its library's file name; the API tells only CUDA's version."""
    if release := re.search(r"libcuda\.so\.(\d+\.[\d.]+)", Path("/proc/self/maps").read_text()):
        return release[1]
    version = number("cuDriverGetVersion")
    return f"{version // 1000}.{version % 1000 // 10}"


def number(function: str, *arguments: object, before: tuple[object, ...] = ()) -> int:
    """Call a function that stores a number through the argument that follows `before`."""
    value = c_int()
    call(function, *before, byref(value), *arguments)
    return value.value
