"""Profiles the compiled code that a Python callable reaches."""

import contextlib
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from bench_action.errors import UserError
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault
from bench_action.profiles.native import callgrind, compare, perf
from bench_action.profiles.native.commands import NO_PROFILER
from bench_action.profiles.native.naming import Names
from bench_action.profiles.native.stacks import Samples
from bench_action.profiles.python.in_worker import Repeat
from bench_action.results.model import CallProfile
from bench_action.results.summary import typical
from bench_action.sources.functions import workers
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.subject import Subject
from bench_action.variants.diff import is_document
from bench_action.variants.variant import Variant
from bench_action.worker import messages

_ALL_S = 20.0  # after which no other benchmark is begun
_EXPLAINED = 0.75  # of the extra time
_SLACK = 0.15  # by which the shares of two profiles may add up to more than all
_SAMPLED_S = 0.5
_COUNTED_S = 0.01
_LONGEST_S = 60.0


def deepen(
    profiles: Mapping[str, CallProfile], slower: Sequence[tuple[Subject, float]], pool: Pool
) -> tuple[dict[str, CallProfile], list[str]]:
    """The Python profiles, with compiled functions where those end in a call; and warnings."""
    found, names, deadline = dict(profiles), cache(Names), time.monotonic() + _ALL_S
    for subject, change in slower:
        python, entries = found.get(subject.head.id), [subject.entries[s] for s in ("base", "head")]
        if python is None or subject.base is None or not _may_be_rebuilt(entries[1].variant):
            continue
        in_python = [gain for gain in python.gains if not gain.callee]
        if sum(gain.share for gain in in_python) > _EXPLAINED or time.monotonic() > deadline:
            continue
        if not (perf.is_available() or callgrind.is_available()):
            return found, [NO_PROFILER]
        with contextlib.suppress(Fault, UserError):
            times = [typical(record.runs) for record in (subject.base, subject.head)]
            own = _profile(entries, times, change, names(*(e.variant for e in entries)), pool)
            if own and own.gains:
                rest = 1 - sum(gain.share for gain in own.gains)
                others = [gain for gain in in_python if gain.share <= rest + _SLACK]
                found[subject.head.id] = own.but(gains=[*own.gains, *others])
    return found, []


def _may_be_rebuilt(head: Variant) -> bool:
    """Whether the change can have touched what the project compiles."""
    others = (name for name in head.diff if Path(name).suffix != ".py" or name.endswith("setup.py"))
    return head.isolation.is_built and not all(map(is_document, others))


def _profile(
    entries: Sequence[Entry], times: Sequence[float], change: float, names: Names, pool: Pool
) -> CallProfile | None:
    # perf stops reading a running process's libraries at the first path that is not ASCII.
    is_timed = perf.is_available() and str(entries[1].variant.project.root).isascii()
    if not is_timed and max(times) / 1e9 * callgrind.SLOWER > _LONGEST_S:
        return None
    sampled = [_sampled(*pair, is_timed, pool) for pair in zip(entries, times, strict=True)]
    if not all(sampled):
        return None
    factor = 1.0 if is_timed else times[0] / compare.total(sampled[0])
    sampled = [compare.scaled(samples, factor) for samples in sampled]
    return compare.profile(names, sampled, change, "time" if is_timed else "instructions")


def _sampled(entry: Entry, ns: float, is_timed: bool, pool: Pool) -> Samples:
    """Of one run, in a process of its own."""
    folder = Path(tempfile.mkdtemp(dir=pool.scratch))
    under = () if is_timed else callgrind.under(folder, is_waiting=True)
    runs = max(1, round((_SAMPLED_S if is_timed else _COUNTED_S) * 1e9 / max(ns, 50)))
    with contextlib.closing(pool.group(under=under)) as own:
        worker = workers.outside_rounds(own, entry)
        worker.call(messages.Prepare(entry.target, False, 0), entry.timeout)
        worker.call(messages.WarmUp(), entry.timeout)
        pid, _ = worker.call(Repeat(1, _LONGEST_S), entry.timeout)
        with (
            perf.attached(folder, _SAMPLED_S, pid) if is_timed else callgrind.attached(folder, pid)
        ):
            _, runs = worker.call(Repeat(runs, 2 * _SAMPLED_S), _LONGEST_S)
    return compare.scaled(perf.read(folder) if is_timed else callgrind.read(folder), 1 / runs)
