"""One small run under a tool that sees every access."""

import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from bench_action.checks.check import Check, NotApplicable, Outcome
from bench_action.checks.specimen import Specimen
from bench_action.devices.opencl import oclgrind
from bench_action.worker.session import Session

_REPORT = re.compile(
    r"^=+ (Invalid __\w+__ .*|Error: Race reported between .*)\n((?:=+ {2,}.*\n){0,3})",
    re.MULTILINE,
)
_FLUSH_S = 0.05
LOG_VARIABLE = "BENCH_SANITIZER_LOG"


@dataclass(frozen=True)
class UnderOclgrind(Check):
    """For a worker on Oclgrind that has done nothing else."""

    is_large: bool = False
    """Then only the first and the last work-group run."""

    def examine(self, session: Session) -> list[Outcome]:
        os.environ.update(OCLGRIND_DATA_RACES="1", OCLGRIND_QUICK=str(int(self.is_large)))
        try:
            backend = Specimen(session, self, replace(self.variation, guard=None)).trial.backend
        except Exception:  # it lacks much that a device has, so that is no refusal
            raise NotApplicable("it does not run on Oclgrind") from None
        found = backend.complaints()
        unseen = Outcome(self.name, "unavailable" if oclgrind.CUT_SHORT in found else "passed")
        return [replace(unseen, spoils=bool(found))] + [
            Outcome(f"{self.name}: {kind}", "failed", found[kind])
            if kind in found
            else replace(unseen, name=f"{self.name}: {kind}")
            for kind in oclgrind.KINDS
        ]


@dataclass(frozen=True)
class UnderComputeSanitizer(Check):
    """For a worker that compute-sanitizer started, with its log in `LOG_VARIABLE`."""

    def examine(self, session: Session) -> list[Outcome]:
        log = Path(os.environ[LOG_VARIABLE])
        start, has_run = log.stat().st_size if log.exists() else 0, True
        try:
            Specimen(session, self, replace(self.variation, guard=None))
        except Exception:
            has_run = False
        time.sleep(_FLUSH_S)  # another process writes it
        text = log.read_bytes()[start:].decode(errors="replace") if log.exists() else ""
        if report := summarised(text):
            return [Outcome(self.name, "failed", report, spoils=not has_run)]
        return [Outcome(self.name, "passed" if has_run else "unavailable", spoils=not has_run)]


def summarised(text: str) -> str | None:
    """compute-sanitizer's first report, in a sentence."""
    if not (report := _REPORT.search(text)):
        return None
    lines = [line.lstrip("= ") for line in (report[1], *report[2].splitlines()[:1])]
    return (
        "compute-sanitizer reports: "
        + re.sub(r"\+0x\w+", "", " ".join(lines).removeprefix("Error: "))[:400]
    )
