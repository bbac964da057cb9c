"""What the parent may ask of a worker, and what it gets back.

A request travels pickled, and answers itself in the worker. A reply travels as JSON, since the
worker runs users' code, and the parent holds it to the type that `answer` declares.
"""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from bench_action.devices import machine
from bench_action.outputs.tolerance import Finding, Tolerance
from bench_action.worker import forking

if TYPE_CHECKING:
    from bench_action.worker.session import Session

Answer = TypeVar("Answer")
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
    """The first message. The worker answers it, and each `Renew`, with nothing."""

    device: str
    scratch: Path
    side: str
    checkout: dict[str, Any] = field(default_factory=dict)
    python_path: str = ""
    """PYTHONPATH for the processes that benchmarks start."""
    forks: bool = False
    preloaded: tuple[str, ...] | None = None
    """What a worker that forks imports first, in place of OpenCL."""
    seed: int = 0
    posing_as: dict[str, Any] = field(default_factory=dict)
    """Traits that a simulator shows in place of its own, so that it gets the measured kernel."""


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
class Ending:
    finding: Finding
    launch_times: list[float]
    host_times: list[float]


class Call(Generic[Answer]):
    def answer(self, session: "Session") -> Answer:
        raise NotImplementedError


class Renew(Call[None]):
    def answer(self, session: "Session") -> None:
        session.close()
        forking.end_round()


@dataclass(frozen=True)
class Vacate(Call[bool | None]):
    """Ends a forked process that another file has used, or, if `is_alone`, another case."""

    file: Path
    is_alone: bool

    def answer(self, session: "Session") -> bool | None:
        session.vacate(self.file, self.is_alone)
        return None


@dataclass(frozen=True)
class Enter(Call[bool]):
    """Follows `Vacate`. Returns whether the case is the first in its process."""

    target: Target
    is_watched: bool

    def answer(self, session: "Session") -> bool:
        with session.watched() if self.is_watched else contextlib.nullcontext():
            session.definition(self.target)
        return session.enter(self.target)


class Identify(Call[Fields]):
    def answer(self, session: "Session") -> Fields:
        return session.host.identify()


class Inventory(Call[list[Fields]]):
    def answer(self, session: "Session") -> list[Fields]:
        if not (found := session.host.inventory()):
            session.host.device()  # says why there is none
        return found


class Traits(Call[Fields]):
    """What a benchmark chooses its kernel by, as far as a simulator can follow."""

    def answer(self, session: "Session") -> Fields:
        device = session.host.device()
        return {name: getattr(device, name) for name in ("kind", "compute_units", "vector_width")}


class Control(Call[float | None]):
    def answer(self, session: "Session") -> float | None:
        return session.host.control()


class Limits(Call[Fields | None]):
    def answer(self, session: "Session") -> Fields | None:
        session.host.identify()
        return session.host.peak()


@dataclass(frozen=True)
class Discover(Call[list[Declaration]]):
    file: Path
    suite: Path
    kind: str = ""

    def answer(self, session: "Session") -> list[Declaration]:
        with session.watched():
            return session.discover(self.file, self.suite, self.kind)


@dataclass(frozen=True)
class Prepare(Call[Description | None]):
    """Takes a benchmark in hand, for the requests below."""

    target: Target
    describe: bool
    seed: int | None = None
    """In place of the one that the worker started with."""
    tuning: dict[str, str] = field(default_factory=dict)
    """What a stored baseline's autotuners chose."""

    def answer(self, session: "Session") -> Description | None:
        session.seed = session.seed if self.seed is None else self.seed
        session.host.tuners.stored = self.tuning
        if not self.describe:
            session.prepare(self.target)
            return None
        with session.watched():
            return session.prepare(self.target, is_first=True).describe()


@dataclass(frozen=True)
class CheckFirstRun(Call[Finding]):
    also: Tolerance | None
    known_good: str | None

    def answer(self, session: "Session") -> Finding:
        return session.trial.check(self.also, self.known_good)


class Returned(Call[Fields | None]):
    def answer(self, session: "Session") -> Fields | None:
        return session.trial.returned()


@dataclass(frozen=True)
class Rehearse(Call[list[float] | None]):
    """The host's times, if later runs launch what the first did. If not, prepare it again."""

    runs: int
    cpu: int | None = None

    def answer(self, session: "Session") -> list[float] | None:
        if self.cpu is not None:
            machine.move_to(self.cpu)
        if not session.trial.repeats_itself(self.runs):
            return None
        times = session.trial.host_times()
        session.host.keep_for_later_runs()
        return times


class WarmUp(Call[float]):
    def answer(self, session: "Session") -> float:
        return session.trial.warm_up()


@dataclass(frozen=True)
class Sample(Call[list[float]]):
    count: int
    batch: int
    lead_in: bool
    cpu: int

    def answer(self, session: "Session") -> list[float]:
        machine.move_to(self.cpu)
        trial = session.trial
        return forking.on_shifted_stack(lambda: trial.sample(self.count, self.batch, self.lead_in))


class TimeReference(Call[float | None]):
    def answer(self, session: "Session") -> float | None:
        return session.trial.time_reference()


@dataclass(frozen=True)
class Finish(Call[Ending]):
    rounds_follow: bool

    def answer(self, session: "Session") -> Ending:
        trial = session.trial
        times, finding = trial.backend.launch_times(), trial.recheck()
        ending = Ending(finding, times, trial.host_times())
        if self.rounds_follow:
            session.host.keep_for_later_rounds()
        session.release()
        return ending
