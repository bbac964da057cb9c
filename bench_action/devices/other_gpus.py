"""GPUs that torch or CuPy drives without CUDA, such as AMD's. The wall clock times their work."""

import sys
from pathlib import Path
from typing import Any

from bench_action.devices.backend import Backend

_FLUSHED = 1 << 29  # bytes: twice the largest cache
_KINDS = ("xpu", "mtia", "npu", "hpu")
_AMD = Path("/dev/kfd")


class OtherGpu(Backend):
    def __init__(self, torch: Any, kind: str) -> None:
        self._torch = torch
        self._kind = kind
        self._module = getattr(torch, kind)
        self._flush_buffer: Any = None

    def synchronize(self) -> None:
        self._module.synchronize()

    def flush_cache(self) -> None:
        if self._flush_buffer is None:
            self._flush_buffer = self._torch.zeros(_FLUSHED // 4, device=self._kind)
        self._flush_buffer.sum()

    def identity(self) -> dict[str, Any]:
        name = getattr(self._module, "get_device_name", self._kind.upper)()
        runtime = "ROCm" if self._kind == "cuda" else self._kind.upper()
        return {"name": name, "kind": "gpu", "runtime": runtime}


class CupyOnRocm(Backend):
    def synchronize(self) -> None:
        sys.modules["cupy"].cuda.runtime.deviceSynchronize()


def is_rocm(framework: Any) -> bool:
    """Its ROCm build calls the GPU `cuda` all the same."""
    runtime = getattr(getattr(framework, "cuda", None), "runtime", None)
    version = getattr(framework, "version", None)
    return bool(getattr(version, "hip", None) or getattr(runtime, "is_hip", False))


def in_use() -> list[Backend]:
    """Those that this process has opened."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    kinds = ("cuda", *_KINDS) if is_rocm(torch) else _KINDS
    found: list[Backend] = [
        OtherGpu(torch, kind)
        for kind in kinds
        if getattr(vars(torch).get(kind) if torch else None, "is_initialized", bool)()
    ]
    return [*found, CupyOnRocm()] if is_rocm(cupy) else found


def open_rocm() -> bool:
    """Whether torch has an AMD GPU, which then stands in for a CUDA one."""
    if "torch" not in sys.modules and not _AMD.exists():
        return False
    try:
        import torch
    except ImportError:
        return False
    if is_there := is_rocm(torch) and bool(torch.cuda.is_available()):
        torch.cuda.synchronize()
    return is_there
