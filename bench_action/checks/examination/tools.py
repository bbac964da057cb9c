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
from bench_action.measure.probe import Scene
from bench_action.measure.side import Side
from bench_action.processes.worker import Worker, end_rounds

# NVIDIA's own libraries order their accesses in ways that racecheck does not follow.
_LIBRARIES = "regex=cutlass|cublas|nvjet|xmma|cudnn|gemm|gemv|nccl|flash"


class Dismissed(Exception):
    """The run is ending."""


class Crew:
    """One thread uses and closes it; another may dismiss it."""

    def __init__(self, scene: Scene, tool: str, traits: Mapping[str, Any]) -> None:
        self._scene = scene
        self._tool = tool
        self._traits = dict(traits)
        self._workers: dict[tuple[str, Path, str], Worker] = {}
        self._is_dismissed = False

    @property
    def is_installed(self) -> bool:
        if self._tool in COMPUTE_SANITIZER:
            return _compute_sanitizer() is not None
        return self._tool != "oclgrind" or shutil.which("oclgrind") is not None

    def worker(self, name: str, subject: Subject) -> Worker:
        if self._is_dismissed:
            raise Dismissed
        side = home(self._scene, name, subject)
        key = _key(side, subject)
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
            for side in (home(self._scene, name, subject) for name in subject.entries):
                self._workers[_key(side, subject)] = side.worker(subject.device, forks=True)

    def dismiss(self) -> None:
        self._is_dismissed = True
        for worker in list(self._workers.values()):
            worker.interrupt()

    def close(self) -> None:
        """A template lives on."""
        end_rounds(self._workers.values())
        self._workers.clear()

    def _started(self, side: Side, device: str | None) -> Worker:
        if self._tool == "oclgrind":
            return side.new_worker("oclgrind", posing_as={} if device else self._traits)
        if self._tool not in COMPUTE_SANITIZER:
            return side.new_worker(device or side.device)
        log = side.scratch / f"{self._tool}-{secrets.token_hex(4)}.log"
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
        return side.new_worker(device or side.device, under)


def home(scene: Scene, name: str, subject: Subject) -> Side:
    return (scene.head if name == "head" else scene.base or scene.head).home(subject.id)


def _key(side: Side, subject: Subject) -> tuple[str, Path, str]:
    return side.name, side.project.root, subject.device or side.device


def _compute_sanitizer() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
