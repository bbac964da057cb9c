"""Finds the runner's GPUs, and says what a container needs in order to use each."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from launcher import log

PROBE = (
    "from bench_action.devices.opencl import drivers; drivers.register('auto'); "
    "from bench_action.devices.opencl.queue import inventory; "
    "print(*(found['device']['kind'] for found in inventory()))"
)
"""Python code that prints the kind of each OpenCL device."""

_AMD, _INTEL = "0x1002", "0x8086"


@dataclass(frozen=True)
class Gpu:
    vendor: str
    flags: list[str]
    """For `docker run`."""
    remedy: str
    packages: list[str] = field(default_factory=list)
    """Debian's, for the image."""


def detect(root: Path = Path("/"), has_own_image: bool = False) -> list[Gpu]:
    found = []
    is_wsl = (root / "dev/dxg").exists() and shutil.which("nvidia-smi")
    if (root / "dev/nvidiactl").exists() or (root / "proc/driver/nvidia/gpus").exists() or is_wsl:
        found.append(_nvidia())
    amd, intel = _render_nodes(root, _AMD), _render_nodes(root, _INTEL)
    if amd and (root / "dev/kfd").exists():
        found.append(_amd([root / "dev/kfd", *amd], None if has_own_image else root / "opt/rocm"))
    if intel:
        remedy = "For a GPU newer than Debian's intel-opencl-icd, name an `image` with its runtime."
        found.append(Gpu("Intel", _device_flags(intel), remedy, ["intel-opencl-icd"]))
    return found


def warn_if_unseen(gpus: list[Gpu], kinds: str, in_container: bool) -> None:
    """A job that would have chosen a GPU never lands on the CPU without saying so."""
    if "gpu" not in kinds.split():
        for gpu in gpus:
            remedy = gpu.remedy if in_container else "Install its OpenCL driver."
            log.annotate(
                "warning",
                f"This runner has an {gpu.vendor} GPU that OpenCL cannot see. {remedy} "
                "To measure on the CPU, set `device: cpu`.",
            )


def _nvidia() -> Gpu:
    # Runners that share a machine are each given their GPUs by this variable.
    chosen = os.environ.get("NVIDIA_VISIBLE_DEVICES") or "all"
    request = "all" if chosen == "all" else f'"device={chosen}"'
    return Gpu(
        "NVIDIA",
        ["--gpus", request, "--env", "NVIDIA_DRIVER_CAPABILITIES=compute,utility"],
        "Install the NVIDIA Container Toolkit and the driver's OpenCL library, run "
        "`nvidia-ctk runtime configure --runtime=docker`, and restart Docker.",
    )


def _amd(nodes: list[Path], rocm: Path | None) -> Gpu:
    """ROCm must match the kernel's driver, so the default image borrows the runner's own."""
    flags = _device_flags(nodes)
    if rocm and rocm.is_dir():
        flags += ["--volume", f"{rocm.resolve()}:/opt/rocm:ro"]
    return Gpu(
        "AMD",
        flags,
        "Install ROCm's OpenCL runtime in /opt/rocm, or name an `image` that has it.",
        ["libdrm-amdgpu1", "libelf1", "libnuma1"],
    )


def _render_nodes(root: Path, vendor: str) -> list[Path]:
    files = sorted(root.glob("sys/class/drm/renderD*/device/vendor"))
    nodes = [root / "dev/dri" / f.parents[1].name for f in files if f.read_text().strip() == vendor]
    return [node for node in nodes if node.exists()]


def _device_flags(nodes: list[Path]) -> list[str]:
    """Groups go by number: `render` and `video` have other numbers in the image, or none."""
    flags = [word for node in nodes for word in ("--device", str(node))]
    for group in sorted({node.stat().st_gid for node in nodes}):
        flags += ["--group-add", str(group)]
    return flags
