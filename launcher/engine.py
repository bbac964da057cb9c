"""What kind of Docker the runner has."""

from __future__ import annotations

import json
import platform
from dataclasses import dataclass

from launcher import log
from launcher.log import LaunchError

_AS_IMAGES_SAY = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Engine:
    is_rootless: bool
    """It runs as the runner's user."""
    architecture: str


def find() -> Engine:
    """Raises LaunchError if Docker cannot be used at all."""
    info = json.loads(log.output_of(["docker", "info", "--format", "{{json .}}"], timeout=30))
    if info.get("ServerErrors"):
        raise LaunchError("; ".join(info["ServerErrors"]))
    if info.get("OSType", "linux") != "linux":
        raise LaunchError("it does not run Linux containers")
    podman = info.get("host", {})
    options = info.get("SecurityOptions") or ()
    machine = info.get("Architecture") or podman.get("arch") or platform.machine()
    return Engine(
        bool(podman.get("security", {}).get("rootless")) or "name=rootless" in options,
        _AS_IMAGES_SAY.get(machine, machine),
    )
