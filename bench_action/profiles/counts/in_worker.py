"""Reads the instruction counts that Oclgrind prints after each launch."""

import ctypes
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from bench_action.suite.runtime import BenchmarkError
from bench_action.worker.messages import Message
from bench_action.worker.protocol import Fields, Target
from bench_action.worker.session import Session

# Digits are grouped as the locale asks.
_ROW = re.compile(r"^ *(\d[^-\n]*) - (.+)$", re.MULTILINE)
_ACCESS = re.compile(r"(load|store) (global|local|private|constant) \((.+) bytes\)")
_VECTOR = re.compile(r"call _Z\d+v(load|store)a?(?:_half)?\d*(?:_rt[eznp])?.*?P(?:U3AS(\d))?")
_SPACES = {None: "private", "1": "global", "2": "constant", "3": "local"}


@dataclass(frozen=True)
class Count(Message[Fields]):
    """For a worker that has opened no device yet, or only for this."""

    target: Target

    def answer(self, session: Session) -> Fields:
        """The fields of `results.model.Counts`, for one run with a right result."""
        os.environ["OCLGRIND_INST_COUNTS"] = "1"
        os.environ.pop("OCLGRIND_QUICK", None)  # it would run two work-groups only
        runner = session.prepare(self.target)
        if (finding := runner.check(None, None)).status == "failed":
            raise BenchmarkError(finding.message or "")
        launches = runner.backend.trace(cold=False)[0].get("launches", ())
        if not (values := during(runner.run_again)):
            raise BenchmarkError("Oclgrind printed no counts")
        return {"kernels": list({launch["kernel"]: 0 for launch in launches}), "values": values}


def during(work: Callable[[], object]) -> dict[str, int]:
    """The totals over every launch that `work` makes."""
    with tempfile.TemporaryFile() as log:
        _flush()
        output = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            work()
        finally:
            _flush()
            os.dup2(output, 1)
            os.close(output)
        log.seek(0)
        return totals(log.read().decode(errors="replace"))


def totals(text: str) -> dict[str, int]:
    found: Counter[str] = Counter()
    for table in text.split("Instructions executed for kernel")[1:]:
        for digits, name in _ROW.findall(table.partition("\n\n")[0]):
            count = int(re.sub(r"\D", "", digits))
            found["instructions"] += count
            if access := _ACCESS.match(name):
                found[f"{access[2]} {access[1]}s"] += count
            elif vector := _VECTOR.match(name):
                found[f"{_SPACES.get(vector[2], 'global')} {vector[1]}s"] += count
            elif re.match(r"call _Z\d+(work_group_)?barrier", name):
                found["barriers"] += count
            elif re.match(r"call _Z\d+atom(ic)?_", name):
                found["atomics"] += count
    return dict(found)


def _flush() -> None:
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)
