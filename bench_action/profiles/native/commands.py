"""Profiles both sides of each command's benchmarks that got slower."""

import math
import shlex
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from bench_action import scratch
from bench_action.profiles.native import callgrind, compare, perf, pprof
from bench_action.profiles.native.compare import scaled, total
from bench_action.profiles.native.naming import Names
from bench_action.profiles.native.stacks import Samples
from bench_action.progress import Progress
from bench_action.results.model import CallProfile, Gain
from bench_action.results.summary import typical
from bench_action.sources.commands import harnesses, untimed
from bench_action.sources.commands.subject import Side, Subject
from bench_action.units import plural

NO_PROFILER = (
    "Compiled code got slower, and was not profiled. To have its function named, install "
    "valgrind, or perf with kernel.perf_event_paranoid at 2 or less."
)

_MOST_BENCHMARKS = 10
_ALL_S = 30.0  # after which no other benchmark is begun
_LONGEST_S = 60.0  # of one run under a profiler
_SAMPLED_S, _BRIEF_S = 1.0, 1e-6
_GO_SAMPLED_S = 2.0  # it takes only 100 samples a second
_BUSY = 0.3  # of its time, below which a program mostly waits
_LARGER_SHARE = 1.05


def profile_commands(
    slower: Sequence[tuple[Subject, float]], progress: Progress
) -> tuple[dict[str, CallProfile], list[str]]:
    """The worst first, while there is time; and warnings."""
    wanted = slower[:_MOST_BENCHMARKS]
    possible = [
        (subject, change)
        for subject, change in wanted
        if _is_go(subject.sides["head"]) or perf.is_available() or callgrind.is_available()
    ]
    if possible:
        progress.stage(f"Profiling {plural(len(possible), 'benchmark')}", len(possible))
    deadline, profiles, names = time.monotonic() + _ALL_S, {}, cache(Names)
    for subject, change in (item for item in possible if time.monotonic() < deadline):
        sides = subject.sides["base"], subject.sides["head"]
        if found := _profile(names(*(side.entry.variant for side in sides)), sides, change):
            profiles[subject.id] = found
        progress.advance(subject.id)
    return profiles, [NO_PROFILER] if len(possible) < len(wanted) else []


def _profile(names: Names, sides: Sequence[Side], change: float) -> CallProfile | None:
    is_timed = _is_go(sides[1]) or perf.is_available()
    times = [typical(side.record.runs) for side in sides]
    if max(times) / 1e9 * (2 if is_timed else callgrind.SLOWER) > _LONGEST_S:
        return None
    is_whole = not all(side.name for side in sides)
    sampled = [(_of_whole if is_whole else _of_one)(side, is_timed) for side in sides]
    if min(totals := list(map(total, sampled))) <= 0:
        return None
    # A harness runs for as long on both sides, so only the measured times say how much is more.
    factors = [ns / whole for ns, whole in zip(times, totals, strict=True)]
    if is_whole and not is_timed:
        factors[1] = factors[0]
    elif is_whole and max(factors) > 1 / _BUSY:
        factors = [1.0, 1.0]
    sampled = [scaled(*pair) for pair in zip(sampled, factors, strict=True)]
    found = compare.profile(names, sampled, change, "time" if is_timed else "instructions")
    if is_timed or is_whole:
        return found

    def stands_out(gain: Gain) -> bool:
        """The instructions may be the same, and only slower. All would then seem to gain alike."""
        own = [flame for flame in found.flames if flame.function == gain.function]
        old, new = sum(flame.base for flame in own), sum(flame.head for flame in own)
        is_edited = gain.function.is_touched or gain.calls is not None
        return is_edited or new / times[1] > _LARGER_SHARE * old / times[0]

    return found.but(gains=list(filter(stands_out, found.gains)))


def _of_whole(side: Side, is_timed: bool) -> Samples:
    """Of one run. A short one is repeated, for enough samples."""
    seconds = max(typical(side.record.runs) / 1e9, 1e-3)
    runs = math.ceil(_SAMPLED_S / 2 / seconds) if is_timed else 1
    text = f"for _ in {'. ' * runs}; do (\n{side.entry.command.run}\n); done"
    return scaled(_sampled(side, text, runs * seconds, is_timed), 1 / runs)


def _of_one(side: Side, is_timed: bool) -> Samples:
    """Of one of a harness's benchmarks, less a run so brief that it is all start-up."""
    assert side.harness and side.name
    if isinstance(side.harness, harnesses.Go):
        with scratch.temporary() as folder:
            file = Path(folder, "profile")
            flag = f"cpuprofile={shlex.quote(str(file))}"
            text = side.harness.only([side.name], _GO_SAMPLED_S, flag)
            untimed.output_of(side.entry, text, _LONGEST_S)
            samples = pprof.read(file)
        return samples if total(samples) > _BUSY * _GO_SAMPLED_S * 1e9 else []
    long, brief = (
        _sampled(side, side.harness.only([side.name], seconds), 2 * _SAMPLED_S, is_timed)
        for seconds in (_SAMPLED_S, _BRIEF_S)
    )
    samples = long + scaled(brief, -1)
    # Too little is left of one that mostly waits, or that sets its own duration.
    least = _BUSY * _SAMPLED_S * 1e9 if is_timed else total(long) / 20
    return samples if total(samples) > least else []


def _sampled(side: Side, text: str, seconds: float, is_timed: bool) -> Samples:
    with scratch.temporary() as folder:
        under = perf.under(folder, seconds) if is_timed else callgrind.under(folder)
        if side.harness and not is_timed and (own := side.harness.under(text, under)):
            text, under = own, []
        if untimed.output_of(side.entry, text, _LONGEST_S, under) is None:
            return []
        return perf.read(folder) if is_timed else callgrind.read(folder)


def _is_go(side: Side) -> bool:
    return isinstance(side.harness, harnesses.Go)
