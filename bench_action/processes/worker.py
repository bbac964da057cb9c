"""The parent's handle on one worker process."""

import base64
import contextlib
import copyreg
import json
import os
import pickle
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter

import bench_action
from bench_action import paths, scratch, shell
from bench_action.errors import UserError
from bench_action.processes.deadline import Deadline
from bench_action.results.model import Location, RunStatus, Status
from bench_action.variants.environment import cpu_allowance
from bench_action.variants.isolation import Isolation
from bench_action.worker.messages import Answer, Discover, EndRound, LoadFile, Message, Prepare
from bench_action.worker.protocol import Failure, Start

# The worker must run this very package, installed or not, without exposing its neighbours.
_BOOT = (
    "import gc, sys; gc.disable(); sys.path.insert(0, sys.argv.pop(1)); import bench_action; "
    "del sys.path[0]; import bench_action.worker.__main__"
)
# Its class has moved between modules, and a worker may be another version of Python.
copyreg.pickle(type(Path()), lambda path: (paths.of, (str(path),)))


class Fault(Exception):
    """One benchmark cannot go on; the others can."""

    def __init__(
        self, status: Status, message: str, log: str | None = None, where: Location | None = None
    ) -> None:
        super().__init__(message)
        self.finding = RunStatus(status=status, message=message, log=log or None, error_at=where)


class Hang(Fault):
    """No answer came in time."""


class Killed(Fault):
    """Something else ended its process, as the system does when it is short of memory."""


class Crash(Fault):
    """Its process ended by a signal of its own making."""


def kind_of_exit(status: int) -> type[Fault]:
    if shell.was_killed(status):
        return Killed
    return Crash if status < 0 else Fault


class Worker:
    """Replies come on a private pipe, so nothing that a kernel prints can corrupt them."""

    def __init__(self, isolation: Isolation, start: Start, under: Sequence[str] = ()) -> None:
        """`under` is a command to start it by, such as a sanitizer."""
        project = isolation.project
        self._forks = start.forks and sys.platform == "linux"
        self._timeout = project.config.timeout
        self._log = tempfile.TemporaryFile(dir=start.scratch)  # noqa: SIM115 - closed by `close`
        self._scratch = start.scratch
        self._log_start = 0
        self._unread = b""
        self.used_by: set[str] = set()
        """The benchmarks and files that its present process has run."""
        child_in, self._requests = os.pipe()
        self._replies, child_out = os.pipe()
        package_home = str(Path(bench_action.__file__).resolve().parent.parent)
        self._process = shell.Group(
            [
                *under,
                str(isolation.python),
                "-P",
                "-c",
                _BOOT,
                package_home,
                str(child_in),
                str(child_out),
            ],
            cwd=project.root,
            env={"PYTHONHASHSEED": str(start.seed)} | isolation.worker_variables(),
            stdout=self._log,
            stderr=self._log,
            pass_fds=(child_in, child_out),
        )
        os.close(child_in)
        os.close(child_out)
        with contextlib.suppress(AttributeError, OSError):
            os.sched_setaffinity(self._process.pid, cpu_allowance())
        self.is_alive = self._is_starting = True
        self._write(replace(start, checkout=isolation.imports(), forks=self._forks))

    def call(self, request: Message[Answer], timeout: float | None = None) -> Answer:
        return self.send(request, timeout)()

    def send(self, request: Message[Answer], timeout: float | None = None) -> Callable[[], Answer]:
        """Returns what waits for the answer.

        That raises Fault for one benchmark's trouble, and UserError for the run's.
        """
        if isinstance(request, Prepare | Discover | LoadFile) and self.is_alive:
            self._log_start = os.fstat(self._log.fileno()).st_size
        self._write(request)
        kind = type(request).answer.__annotations__["return"]
        return lambda: cast(Answer, self._receive(kind, timeout or self._timeout))

    def end_round(self) -> None:
        self.ending()()

    def ending(self) -> Callable[[], None]:
        """End its process, and return what waits for that: a device can take long to let go.

        One that forks stays alive, with a new process that has done nothing.
        """
        self.used_by.clear()
        if not self._forks:
            self.interrupt()
            return self.close
        renewed = self.send(EndRound())

        def wait() -> None:
            try:
                renewed()
            except Fault:
                self.close()

        return wait

    def interrupt(self) -> None:
        """From another thread: its user sees a crash."""
        if self.is_alive:
            self._process.kill()

    def close(self) -> None:
        if self.is_alive:
            self.is_alive = False
            self._process.close()
            os.close(self._requests)
            os.close(self._replies)
            self._log.close()

    def _write(self, message: object) -> None:
        if self.is_alive:
            with contextlib.suppress(BrokenPipeError):  # the wait for the answer reports the death
                os.write(self._requests, base64.b64encode(pickle.dumps(message)) + b"\n")

    def _receive(self, kind: Any, timeout: float) -> Any:
        if self._is_starting:
            self._is_starting = False
            self._read_line(timeout)
        reply = json.loads(self._read_line(timeout))
        if "answer" in reply:
            return _validator(kind).validate_python(reply["answer"])
        failure: Failure = _validator(Failure).validate_python(reply["failure"])
        if failure.kind != "unavailable":
            scratch.require_room()
        if failure.kind == "fatal":
            raise UserError(failure.message)
        file, line = failure.where or (None, None)
        where = Location(file=file, line=line or 1) if file else None
        raise Fault(failure.kind, failure.message[:1_000], failure.log[:20_000], where)

    def _read_line(self, timeout: float) -> bytes:
        if not self.is_alive:
            raise Fault("error", "its process had already ended")
        deadline = Deadline(timeout, self._scratch, self._process.pid)
        poll = select.poll()
        poll.register(self._replies, select.POLLIN)
        while b"\n" not in self._unread:
            if not poll.poll(deadline.next_look() * 1000):
                if not deadline.has_passed():
                    continue
                raise self._died(
                    Hang,
                    f"it hung: no answer in {timeout:g} s. If it is only slow, raise "
                    "`timeout` in bench.toml",
                )
            data = os.read(self._replies, 1 << 20)
            if not data:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(5)
                status = self._process.returncode or 0
                raise self._died(
                    kind_of_exit(status), f"it crashed: its process {shell.describe_exit(status)}"
                )
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    def _died(self, kind: type[Fault], message: str) -> Fault:
        fault = kind("error", message, shell.tail(self._log, self._log_start))
        self.close()
        scratch.require_room()
        return fault


@cache
def _validator(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
