"""Counts the instructions of commands on Callgrind."""

import math
import re
import time
from collections.abc import Sequence

from bench_action import scratch
from bench_action.profiles.native import callgrind
from bench_action.progress import Progress
from bench_action.results.model import Counts
from bench_action.results.summary import typical
from bench_action.sources.commands import harnesses, untimed
from bench_action.sources.commands.subject import Side, Subject
from bench_action.units import plural, some_of

_TIMEOUT_S = 60
_ALL_S = 120  # after which no other benchmark is begun
_COUNTED_NS = 5e6  # of iterations, beside which the printing of other figures is as nothing


class _NotCounted(Exception):
    """With the reason, and the remedy."""


def count_commands(
    subjects: Sequence[Subject], progress: Progress
) -> tuple[dict[tuple[str, str], Counts], list[str]]:
    """By side and id. What cannot be counted is a warning."""
    if not subjects:
        return {}, []
    progress.stage(f"Counting instructions of {plural(len(subjects), 'benchmark')}", len(subjects))
    found: dict[tuple[str, str], Counts] = {}
    failures: dict[str, list[str]] = {}
    deadline = time.monotonic() + _ALL_S
    for subject in subjects:
        try:
            if time.monotonic() > deadline:
                raise _NotCounted(f"{_ALL_S} s had passed. Choose fewer with --filter")
            found |= {(name, subject.id): _count(side) for name, side in subject.sides.items()}
        except _NotCounted as error:
            failures.setdefault(str(error), []).append(subject.id)
        progress.advance(subject.id)
    return found, [
        f"Instructions were not counted for {some_of(ids)}: {why}." for why, ids in failures.items()
    ]


def _count(side: Side) -> Counts:
    if not callgrind.is_available():
        raise _NotCounted("Callgrind is missing. Install valgrind")
    if side.is_whole:
        count = _instructions(side, side.entry.command.run)[0]
    elif isinstance(side.harness, harnesses.Google) and side.name:
        # The difference of two runs leaves out the start, and an iteration that is cold.
        more = math.ceil(_COUNTED_NS / max(typical(side.record.runs), 1))
        totals = []
        for iterations in (1, 1 + more):
            total, output = _instructions(side, side.harness.repeating(side.name, iterations))
            if re.findall(r'"iterations": (\d+)', output) != [str(iterations)]:
                raise _NotCounted(
                    "the number of iterations could not be set. That needs Google Benchmark 1.8, "
                    "and a benchmark with one thread that does not set its own"
                )
            totals.append(total)
        count = max(0, round((totals[1] - totals[0]) / more))
    else:
        raise _NotCounted(
            "their harness decides how often they run. A command that does a fixed amount of "
            "work, with timed = true, can be counted"
        )
    return Counts(tool="Callgrind", values={"instructions": count})


def _instructions(side: Side, text: str) -> tuple[int, str]:
    """With what it prints."""
    with scratch.temporary() as folder:
        # Python's hashes and the size of the environment would move the count.
        fixed = {"PYTHONHASHSEED": "0", "BENCH_PADDING": ""}
        under = callgrind.under(folder)
        if (output := untimed.output_of(side.entry, text, _TIMEOUT_S, under, fixed)) is None:
            raise _NotCounted(f"it failed under Callgrind, or took over {_TIMEOUT_S} s")
        return callgrind.total(folder), output
