"""What the parent may ask of a worker, and what it gets back.

A request travels pickled, and answers itself in the worker. A reply travels as JSON, since the
worker runs users' code, and the parent holds it to the type that `answer` declares.
"""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from bench_action.devices import machine, variables
from bench_action.devices.cuda import memory
from bench_action.outputs.finding import Finding
from bench_action.worker import forking
from bench_action.worker.protocol import (
    Declaration,
    Description,
    Ending,
    Fields,
    Target,
)
from bench_action.worker.session import Session
from bench_action.worker.usage import Tracer, Usage

if TYPE_CHECKING:
    from bench_action.outputs.tolerance import Tolerance

Answer = TypeVar("Answer")


class Message(Generic[Answer]):
    def answer(self, session: Session) -> Answer:
        raise NotImplementedError


class Ping(Message[None]):
    def answer(self, session: Session) -> None:
        return None


class EndRound(Message[None]):
    def answer(self, session: Session) -> None:
        session.child.end_round()


@dataclass(frozen=True)
class EndIfUsed(Message[bool | None]):
    """Ends a forked process that another file has used, or, if `is_alone`, another case."""

    file: Path
    is_alone: bool

    def answer(self, session: Session) -> bool | None:
        session.child.end_if_used(self.file, self.is_alone)
        return None


@dataclass(frozen=True)
class LoadFile(Message[bool]):
    """Follows `EndIfUsed`. Returns whether the case is the first in its process."""

    target: Target
    is_watched: bool

    def answer(self, session: Session) -> bool:
        with session.watched() if self.is_watched else contextlib.nullcontext():
            session.definition(self.target)
        return session.enter(self.target)


@dataclass(frozen=True)
class Identify(Message[Fields]):
    needs_opencl: bool = True

    def answer(self, session: Session) -> Fields:
        return session.host.identify(self.needs_opencl)


class HasSetVariables(Message[bool]):
    def answer(self, session: Session) -> bool:
        return bool(variables.edited())


class Room(Message[int]):
    def answer(self, session: Session) -> int:
        return session.host.room()


class Opened(Message[list[str]]):
    def answer(self, session: Session) -> list[str]:
        return session.host.opened()


@dataclass(frozen=True)
class OpenDevices(Message[None]):
    kinds: list[str]
    """As an earlier process answered `Opened`."""

    def answer(self, session: Session) -> None:
        session.host.open(self.kinds)


class WarmCompiler(Message[None]):
    def answer(self, session: Session) -> None:
        session.host.warm_compiler()


class Inventory(Message[list[Fields]]):
    def answer(self, session: Session) -> list[Fields]:
        if not (found := session.host.inventory()):
            session.host.device()  # says why there is none
        return found


class Traits(Message[Fields]):
    """What a benchmark chooses its kernel by, as far as a simulator can follow."""

    def answer(self, session: Session) -> Fields:
        device = session.host.device()
        return {name: getattr(device, name) for name in ("kind", "compute_units", "vector_width")}


class TimeControl(Message[float | None]):
    def answer(self, session: Session) -> float | None:
        return session.host.control()


class MeasurePeak(Message[Fields | None]):
    def answer(self, session: Session) -> Fields | None:
        session.host.identify()
        return session.host.peak()


@dataclass(frozen=True)
class ListFiles(Message[list[str] | None]):
    """Those that the suite's own tool would load, or `None` to go by `Suite.files`."""

    suite: Path
    kind: str

    def answer(self, session: Session) -> list[str] | None:
        with session.watched():
            files = session.harness(self.kind).files(self.suite)
        return None if files is None else list(map(str, files))


@dataclass(frozen=True)
class Discover(Message[list[Declaration]]):
    file: Path
    suite: Path
    kind: str = ""
    is_alone: bool = False
    """No other process of the run is using the device."""
    marker: Path | None = None
    """With this, a script may leave out kernels that are slow to compile."""

    def answer(self, session: Session) -> list[Declaration]:
        if self.marker:
            from bench_action.worker.existing import slow_kernels  # slow to import

            slow_kernels.leave_out(self.marker)
        try:
            with session.watched():
                return session.discover(self.file, self.suite, self.kind)
        finally:
            # A script that catches the error may leave out timings, or fail in another way.
            if self.kind == "script" and not self.is_alone and memory.has_run_out():
                raise MemoryError("the GPU was out of memory")


@dataclass(frozen=True)
class ImportLibraries(Message[None]):
    def answer(self, session: Session) -> None:
        session.import_libraries()


@dataclass(frozen=True)
class TraceUsage(Message[None]):
    """Precedes the loading of a file. The process is then of no use for timing."""

    is_script: bool

    def answer(self, session: Session) -> None:
        session.tracer = session.tracer or Tracer(session.homes)
        session.tracer.is_loading = not self.is_script


@dataclass(frozen=True)
class TakeUsage(Message[Usage]):
    is_repeat: bool

    def answer(self, session: Session) -> Usage:
        assert session.tracer
        session.tracer.is_loading = False
        return session.tracer.take(self.is_repeat)


@dataclass(frozen=True)
class Prepare(Message[Description | None]):
    """Sets a benchmark up and runs it once, for the requests below."""

    target: Target
    describe: bool
    seed: int | None = None
    """In place of the one that the worker started with."""
    tuning: dict[str, str] = field(default_factory=dict)
    """What a stored baseline's autotuners chose."""

    def answer(self, session: Session) -> Description | None:
        session.seed = session.seed if self.seed is None else self.seed
        session.host.tuners.stored = self.tuning
        if kind := self.target.kind:
            session.harness(kind).is_later_round = self.seed is not None and not self.describe
        if not self.describe:
            session.prepare(self.target)
            return None
        with session.watched():
            return session.prepare(self.target, is_first=True).describe()


@dataclass(frozen=True)
class CheckFirstRun(Message[Finding]):
    also: "Tolerance | None"
    known_good: str | None

    def answer(self, session: Session) -> Finding:
        return session.runner.check(self.also, self.known_good)


@dataclass(frozen=True)
class CheckRepeats(Message[list[float] | None]):
    """The host's times, if later runs launch what the first did. If not, prepare it again."""

    runs: int
    cpu: int | None = None

    def answer(self, session: Session) -> list[float] | None:
        if self.cpu is not None:
            machine.move_to(self.cpu)
        if not session.runner.repeats(self.runs):
            return None
        times = session.runner.host_times()
        session.host.keep_for_later_runs()
        return times


class WarmUp(Message[float]):
    def answer(self, session: Session) -> float:
        return session.runner.warm_up()


@dataclass(frozen=True)
class Sample(Message[list[float]]):
    count: int
    batch: int
    lead_in: bool
    cpu: int

    def answer(self, session: Session) -> list[float]:
        machine.move_to(self.cpu)
        runner = session.runner
        return forking.on_shifted_stack(lambda: runner.sample(self.count, self.batch, self.lead_in))


class RunProfiled(Message[None]):
    """One run of CUDA work, for a profiler that the worker was started under."""

    def answer(self, session: Session) -> None:
        session.runner.run_profiled()


class Exit(Message[None]):
    def answer(self, session: Session) -> None:
        session.close()
        os._exit(0)


class TimeReference(Message[float | None]):
    def answer(self, session: Session) -> float | None:
        return session.runner.time_reference()


@dataclass(frozen=True)
class Finish(Message[Ending]):
    rounds_follow: bool

    def answer(self, session: Session) -> Ending:
        runner = session.runner
        times, finding = runner.backend.launch_times(), runner.recheck()
        ending = Ending(finding, times, runner.host_times(), runner.memory)
        if self.rounds_follow:
            session.host.keep_for_later_rounds()
        session.release()
        return ending
