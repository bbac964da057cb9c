"""The parent's handle on one worker process."""

import contextlib
import json
import os
import random
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import bench_action
from bench_action.errors import UserError
from bench_action.measure import shell
from bench_action.measure.environment import cpu_allowance
from bench_action.measure.isolation import Isolation
from bench_action.results.model import Location, Status

# The worker must run this very package, installed or not, without exposing its neighbours.
_BOOT = (
    "import gc, sys; gc.disable(); sys.path.insert(0, sys.argv.pop(1)); import bench_action; "
    "del sys.path[0]; import bench_action.worker.__main__"
)
# A template's seed lasts for all its rounds, so a seed of its own could favour one side.
_SHARED_SEED = {"PYTHONHASHSEED": str(random.getrandbits(32))}


class Fault(Exception):
    """One benchmark cannot go on; the others can."""

    def __init__(
        self, status: Status, message: str, log: str | None = None, where: Location | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.log = log or None
        self.where = where


class Worker:
    """Replies come on a private pipe, so nothing that a kernel prints can corrupt them."""

    def __init__(
        self, isolation: Isolation, device: str, scratch: Path, side: str, forks: bool = False
    ) -> None:
        project = isolation.project
        self._forks = forks and sys.platform == "linux"
        self.timeout = project.config.timeout
        self._log = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 - closed by `close`
        self._log_start = 0
        self._unread = b""
        child_in, self._requests = os.pipe()
        self._replies, child_out = os.pipe()
        package_home = str(Path(bench_action.__file__).resolve().parent.parent)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, package_home, str(child_in), str(child_out)],
            cwd=project.root,
            env=(_SHARED_SEED if self._forks else {}) | isolation.variables(),
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=(child_in, child_out),
            start_new_session=True,
        )
        os.close(child_in)
        os.close(child_out)
        with contextlib.suppress(AttributeError, OSError):
            os.sched_setaffinity(self._process.pid, cpu_allowance())
        self.is_alive = True
        self.send(
            "start",
            device=device,
            scratch=str(scratch),
            side=side,
            checkout=isolation.imports(),
            forks=self._forks,
        )
        self._is_starting = True

    def call(self, request: str, **arguments: Any) -> Any:
        self.send(request, **arguments)
        return self.receive()

    def send(self, request: str, **arguments: Any) -> None:
        if request in ("prepare", "discover") and self.is_alive:
            self._log_start = os.fstat(self._log.fileno()).st_size
        if self.is_alive:
            with contextlib.suppress(BrokenPipeError):  # `receive` reports the death
                os.write(
                    self._requests, json.dumps({"request": request, **arguments}).encode() + b"\n"
                )

    def receive(self) -> Any:
        """The next reply. Raises Fault for one benchmark's trouble, UserError for the run's."""
        if self._is_starting:
            self._is_starting = False
            try:
                self.receive()
            except Fault:
                self.close()  # or the next reply would answer the wrong request
                raise
        reply = json.loads(self._read_line())
        if "fatal" in reply:
            raise UserError(reply["fatal"])
        if "unavailable" in reply:
            raise Fault("unavailable", reply["unavailable"])
        if error := reply.get("error"):
            file, line = error["where"] or (None, None)
            where = Location(file=file, line=line or 1) if file else None
            raise Fault("error", error["message"][:1_000], error["log"][:20_000], where)
        return reply["result"]

    def end_round(self) -> None:
        """End its process. One that forks stays alive, with a new process that has done nothing."""
        with contextlib.suppress(Fault):
            if self._forks:
                self.call("renew")
                return
        self.close()

    def close(self) -> None:
        if self.is_alive:
            self.is_alive = False
            shell.kill_group(self._process)
            os.close(self._requests)
            os.close(self._replies)
            self._log.close()

    def _read_line(self) -> bytes:
        if not self.is_alive:
            raise Fault("error", "its process had already ended")
        deadline = time.monotonic() + self.timeout
        poll = select.poll()
        poll.register(self._replies, select.POLLIN)
        while b"\n" not in self._unread:
            if not poll.poll(max(0.0, deadline - time.monotonic()) * 1000):
                raise self._died(
                    f"it hung: no answer in {self.timeout:g} s. If it is only slow, raise "
                    "`timeout` in bench.toml"
                )
            data = os.read(self._replies, 1 << 20)
            if not data:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(5)
                raise self._died(
                    f"it crashed: its process {shell.describe_exit(self._process.returncode or 0)}"
                )
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    def _died(self, message: str) -> Fault:
        fault = Fault("error", message, shell.tail(self._log, self._log_start))
        self.close()
        return fault
