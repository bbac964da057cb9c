"""Workers beside the round's own: plain ones, on Oclgrind, or under compute-sanitizer."""

import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bench_action.checks.examination.examiner import Subject
from bench_action.checks.examination.menu import COMPUTE_SANITIZER
from bench_action.checks.sanitizers import LOG_VARIABLE
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Worker
from bench_action.variants.variant import Variant

# NVIDIA's own libraries order their accesses in ways that racecheck does not follow.
_LIBRARIES = "regex=cutlass|cublas|nvjet|xmma|cudnn|gemm|gemv|nccl|flash"


class Dismissed(Exception):
    """The run is ending."""


class Crew:
    """One thread uses and closes it; another may dismiss it."""

    def __init__(self, pool: Pool, tool: str, traits: Mapping[str, Any]) -> None:
        self._pool, self._own = pool, pool.group()
        self._tool = tool
        self._traits = dict(traits)
        self._workers: dict[tuple[Variant, str | None], Worker] = {}
        self._is_dismissed = False

    @property
    def is_installed(self) -> bool:
        if self._tool in COMPUTE_SANITIZER:
            return _compute_sanitizer() is not None
        return self._tool != "oclgrind" or shutil.which("oclgrind") is not None

    def worker(self, name: str, subject: Subject) -> Worker:
        if self._is_dismissed:
            raise Dismissed
        side = subject.entries[name].variant
        key = side, subject.device
        if key not in self._workers or not self._workers[key].is_alive:
            self._workers[key] = self._started(side, subject.device)
        return self._workers[key]

    def borrow_templates(self, subjects: Iterable[Subject]) -> None:
        """Those of the later rounds, which spare it seconds of imports for each new process.

        For the main thread to call: a worker dies with the thread that started it.
        """
        if self._tool in ("oclgrind", *COMPUTE_SANITIZER):  # whose processes start under the tool
            return
        for subject in subjects:
            for side in (subject.entries[name].variant for name in subject.entries):
                self._workers[side, subject.device] = self._pool.lease(
                    side, subject.device, forks=True
                )

    def dismiss(self) -> None:
        self._is_dismissed = True
        for worker in list(self._workers.values()):
            worker.interrupt()

    def close(self) -> None:
        """A template lives on."""
        for wait in [worker.ending() for worker in self._workers.values()]:
            wait()
        self._workers.clear()

    def _started(self, side: Variant, device: str | None) -> Worker:
        if self._tool == "oclgrind":
            return self._own.lease(side, "oclgrind", traits={} if device else self._traits)
        if self._tool not in COMPUTE_SANITIZER:
            return self._own.lease(side, device)
        log = self._pool.scratch / f"{self._tool}-{secrets.token_hex(4)}.log"
        under = [
            # Or torch would cut every array from a few large blocks, with no ends to pass.
            *("env", f"{LOG_VARIABLE}={log}", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"),
            *(_compute_sanitizer() or "", "--tool", self._tool, "--log-file", str(log)),
            *(
                "--target-processes",
                "application-only",
                "--print-limit",
                "0",
                "--show-backtrace",
                "no",
            ),
            *("--launch-timeout", "0", "--kernel-name-exclude", _LIBRARIES),
            *(
                ("--report-api-errors", "no", "--padding", "256")
                if self._tool == "memcheck"
                else ()
            ),
        ]
        return self._own.lease(side, device, under=under)


def _compute_sanitizer() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
