"""The records that pass between the parent and a worker, inside the requests of `messages`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bench_action.outputs.finding import Finding

Fields = dict[str, Any]
"""Of a class in `results.model`, which workers do without: it would slow their start."""


@dataclass(frozen=True)
class Failure:
    """`fatal` ends the run; the others end one benchmark."""

    kind: Literal["fatal", "unavailable", "failed", "error"]
    message: str
    log: str = ""
    where: tuple[str, int | None] | None = None


@dataclass(frozen=True)
class Start:
    """The first message. The worker answers it, and each `EndRound`, with nothing."""

    device: str
    scratch: Path
    side: str
    checkout: dict[str, Any] = field(default_factory=dict)
    forks: bool = False
    preloaded: tuple[str, ...] | None = None
    """What a worker that forks imports first, in place of OpenCL."""
    seed: int = 0
    traits: dict[str, Any] = field(default_factory=dict)
    """Traits that a simulator shows in place of its own, so that it gets the measured kernel."""
    early: Literal["host", "device"] | None = None
    """Set before its run has begun, to where the last run's work was. It imports that run's
    libraries meanwhile, but none for work on the host, whose rounds each import them anew."""


@dataclass(frozen=True)
class Target:
    """One benchmark."""

    file: Path
    suite: Path
    id: str
    overrides: dict[str, str] = field(default_factory=dict)
    kind: str = ""
    """Its suite's prefix, where that was written for another tool."""
    key: str = ""


@dataclass(frozen=True)
class Declaration:
    spec: Fields
    line: int
    samples: int | None
    params: list[str]
    timeout: float | None = None
    is_alone: bool = False
    """It measures its whole process."""
    key: str = ""
    frameworks: tuple[str, ...] = ()
    """Slow imports that it needs, and that a fork leaves usable."""


@dataclass(frozen=True)
class Description:
    device: Fields
    setup: Fields
    trace: Fields
    programs: dict[str, dict[str, Fields]]
    may_fork: bool
    unit: str | None = None
    """Set where its samples are values that it reports itself."""
    is_whole: bool = False
    memory: int | None = None
    """Bytes on the device."""
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Memory:
    """Resident bytes on the host, at the peak of one call."""

    of_call: int
    """Beyond what the process held before it."""
    of_process: int


@dataclass(frozen=True)
class Ending:
    finding: Finding
    launch_times: list[float]
    host_times: list[float]
    memory: Memory | None = None
