"""One small run under a tool that sees every access."""

import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bench_action.devices.opencl import oclgrind
from bench_action.outputs.finding import Finding

if TYPE_CHECKING:
    from bench_action.checks.varied import VariedRun

_REPORT = re.compile(
    r"^=+ (Invalid __\w+__ .*|Error: Race reported between .*)\n((?:=+ {2,}.*\n){0,3})",
    re.MULTILINE,
)
_FLUSH_S = 0.05
_LOG_VARIABLE = "BENCH_SANITIZER_LOG"
# NVIDIA's own libraries order their accesses in ways that racecheck does not follow.
_LIBRARIES = "regex=cutlass|cublas|nvjet|xmma|cudnn|gemm|gemv|nccl|flash"


def program(tool: str) -> str | None:
    if tool == "oclgrind":
        return shutil.which(tool)
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)


def command(tool: str, log: Path, processes: str = "application-only") -> list[str]:
    """What starts a program under compute-sanitizer."""
    options = f"--target-processes {processes} --print-limit 0 --show-backtrace no"
    options += " --report-api-errors no --padding 256" if tool == "memcheck" else ""
    return [
        # Or torch would cut every array from a few large blocks, with no ends to pass.
        *("env", f"{_LOG_VARIABLE}={log}", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"),
        *(program(tool) or "", "--tool", tool, "--log-file", str(log), *options.split()),
        *("--launch-timeout", "0", "--kernel-name-exclude", _LIBRARIES),
    ]


def under_oclgrind(start: Callable[[], "VariedRun"], is_large: bool) -> list[Finding]:
    """If `is_large`, only the first and the last work-group run."""
    os.environ.update(OCLGRIND_DATA_RACES="1", OCLGRIND_QUICK=str(int(is_large)))
    try:
        found = start().runner.backend.complaints()
    except Exception:  # it lacks much that a device has, so that is no refusal
        return [Finding("unavailable", "it does not run on Oclgrind")]
    unseen = Finding("unavailable" if oclgrind.CUT_SHORT in found else "passed")
    kinds = {
        kind: Finding("failed", found[kind]) if kind in found else unseen for kind in oclgrind.KINDS
    }
    return [
        replace(unseen, spoils=bool(found)),
        *(replace(f, name=f": {k}") for k, f in kinds.items()),
    ]


def under_compute_sanitizer(start: Callable[[], "VariedRun"]) -> list[Finding]:
    log = Path(os.environ[_LOG_VARIABLE])
    offset, has_run = log.stat().st_size if log.exists() else 0, True
    try:
        start()
    except Exception:
        has_run = False
    time.sleep(_FLUSH_S)  # another process writes it
    report = summarised(log.read_bytes()[offset:].decode(errors="replace") if log.exists() else "")
    if report:
        return [Finding("failed", report, spoils=not has_run)]
    return [Finding("passed" if has_run else "unavailable", spoils=not has_run)]


def summarised(text: str) -> str | None:
    """compute-sanitizer's first report, in a sentence."""
    if not (report := _REPORT.search(text)):
        return None
    lines = [line.lstrip("= ") for line in (report[1], *report[2].splitlines()[:1])]
    sentence = re.sub(r"\+0x\w+", "", " ".join(lines).removeprefix("Error: "))
    return f"compute-sanitizer reports: {sentence[:400]}"
