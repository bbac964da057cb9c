"""Which allocation an address on the GPU lies in, and how much a run allocates."""

import bisect
import contextlib
import sys
from collections.abc import Iterator
from ctypes import byref, c_int, c_uint64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_action.devices.cuda import driver

_TYPE, _IS_MANAGED, _GPU = 2, 8, 9  # CUpointer_attribute
_ON_A_GPU = 2
_ADDRESSES = range(1 << 32, 1 << 57)


@dataclass(frozen=True)
class Allocation:
    start: int
    size: int
    is_live: bool = True


class Allocations:
    """As they are now. torch cuts its own from a few large ones."""

    def __init__(self) -> None:
        torch = _torch()
        self._blocks = sorted(_blocks(torch.cuda.memory_snapshot() if torch else []))

    def of_torch(self, address: int) -> Allocation | None:
        at = bisect.bisect(self._blocks, (address + 1,))
        start, size, asked, is_live = self._blocks[at - 1] if at else (0, 0, 0, False)
        return Allocation(start, asked, is_live) if address < start + size else None


def of_the_driver(address: int) -> Allocation | None:
    if address not in _ADDRESSES:
        return None
    start, size = c_uint64(), c_uint64()
    is_mapped = driver.succeeds(
        "cuMemGetAddressRange_v2", byref(start), byref(size), c_uint64(address)
    )
    return Allocation(start.value, size.value) if is_mapped else None


def is_elsewhere(address: int) -> bool:
    """On another GPU, on the host, or managed, and so wherever it was last used."""
    return gpu_at(address) != driver.number("cuCtxGetDevice") or bool(_ask(_IS_MANAGED, address))


def gpu_at(address: int) -> int | None:
    is_on_one = driver.is_started() and _ask(_TYPE, address) == _ON_A_GPU
    return _ask(_GPU, address) if is_on_one else None


def _ask(attribute: int, address: int) -> int:
    value = c_int()
    driver.succeeds("cuPointerGetAttribute", byref(value), attribute, c_uint64(address))
    return value.value


def is_opaque() -> bool:
    """JAX cuts its arrays from a few large allocations, and does not tell where."""
    return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {}).get("cuda"))


def give_back() -> None:
    """What torch keeps for reuse."""
    if torch := _torch():
        torch.cuda.empty_cache()


def has_run_out() -> bool:
    """Whether torch has been refused an allocation."""
    return bool((torch := _torch()) and torch.cuda.memory_stats().get("num_ooms"))


class Peak:
    """The most that was held at once, of what was allocated since it was made."""

    def __init__(self) -> None:
        self.bytes = 0
        self._held: dict[int, int] = {}

    def add(self, address: int, size: int) -> None:
        self._held[address] = size
        self.bytes = max(self.bytes, sum(self._held.values()))

    def remove(self, address: int) -> None:
        self._held.pop(address, None)


@contextlib.contextmanager
def peak_of_frameworks() -> Iterator[Peak]:
    """What torch and CuPy hand out from their pools, of which the driver learns nothing."""
    peak, torch, cupy = Peak(), _torch(), sys.modules.get("cupy")
    if torch:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_stats().get("requested_bytes.all.current", 0)
    with _hook(cupy, peak) if cupy else contextlib.nullcontext():
        yield peak
    if torch:
        peak.bytes += torch.cuda.memory_stats().get("requested_bytes.all.peak", 0) - before


def await_gradients() -> None:
    """Autograd's thread frees a run's gradients late, but before its next task."""
    if (torch := _torch()) and any(name.startswith("pt_autograd") for name in _thread_names()):
        with torch.inference_mode(False), torch.enable_grad():
            nothing = torch.empty(0, device="cuda", requires_grad=True)
            torch.autograd.grad(nothing.clone(), nothing, nothing.detach())


def _thread_names() -> Iterator[str]:
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            yield (thread / "comm").read_text()


def _hook(cupy: Any, peak: Peak) -> Any:
    methods = {
        "name": "bench-action",
        "malloc_postprocess": lambda _, **told: peak.add(told["mem_ptr"], told["mem_size"]),
        "free_postprocess": lambda _, **told: peak.remove(told["mem_ptr"]),
    }
    return type("Hook", (cupy.cuda.MemoryHook,), methods)()


def _torch() -> Any:
    torch = sys.modules.get("torch")
    is_used = torch and torch.cuda.is_initialized()
    return torch if torch and is_used and torch.cuda.get_allocator_backend() == "native" else None


def _blocks(segments: list[dict[str, Any]]) -> Iterator[tuple[int, int, int, bool]]:
    for segment in segments:
        start = segment["address"]
        for block in segment["blocks"]:
            yield start, block["size"], block["requested_size"], block["state"] != "inactive"
            start += block["size"]
