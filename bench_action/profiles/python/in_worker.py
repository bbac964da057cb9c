"""Samples the call stacks of the benchmark in hand, in two ways that cover each other's gaps.

pyinstrument's hook sees every call and return, so it knows whose time is whose, and names functions
in C. But it slows each call by enough to hide, or invent, a change in a small function. A timer's
signal slows nothing, but Python takes no signal as it returns, so a function's last operations
count as its caller's.
"""

import dis
import gc
import os
import random
import resource
import signal
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from bench_action.devices import machine
from bench_action.worker.messages import Message
from bench_action.worker.runner import Runner
from bench_action.worker.session import Session

Frame = tuple[str, str, int]
"""A name, a file and the first line. A function in C has only the name."""
Stack = tuple[Frame, ...]
"""Outermost first."""

_INTERVAL_S = 1e-4
_LONGEST_TURN_S = 0.1
_OF_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)


@dataclass(frozen=True)
class SampleStacks(Message[list[tuple[Stack, float]]]):
    runs: int
    is_hooked: bool
    cpu: int

    def answer(self, session: Session) -> list[tuple[Stack, float]]:
        """Nanoseconds that one run spends in each stack."""
        machine.move_to(self.cpu)
        sampler = _Hook() if self.is_hooked else _Timer()
        return list(sampler.over(session.runner, self.runs).items())


@dataclass(frozen=True)
class Repeat(Message[tuple[int, int]]):
    """For a profiler outside the process."""

    runs: int
    seconds: float

    def answer(self, session: Session) -> tuple[int, int]:
        """This process's id, and how many runs there was time for."""
        return os.getpid(), _repeat(session.runner, self.runs, self.seconds)


class _Sampler:
    """Waits are random: at a fixed interval, short work between two long calls is never seen."""

    def __init__(self) -> None:
        self._random = random.Random()
        self._frames: dict[int, tuple[Frame, CodeType]] = {}
        self._samples: list[tuple[Stack | None, float, float]] = []
        self._is_on = True

    def sample_in(self, seconds: float) -> None:
        """Have `_note` called once. 0 calls that off."""
        raise NotImplementedError

    def over(self, runner: Runner, runs: int) -> dict[Stack, float]:
        collecting = gc.isenabled()
        gc.disable()  # as when it is timed
        try:
            self._arm()
            runs = _repeat(runner, runs)
        finally:
            self._is_on = False
            self.sample_in(0)
            if collecting:
                gc.enable()
        # The time past a sample's deadline is its own. Of the rest, each stands for an equal part.
        part = sum(wait for _, wait, _ in self._samples) / max(len(self._samples), 1)
        found: dict[Stack, float] = defaultdict(float)
        for stack, _, overshoot in self._samples:
            if stack is not None:
                found[stack] += 1e9 * (part + overshoot) / runs
        return found

    def _arm(self) -> None:
        self._wait = 1e-6 + self._random.expovariate(1 / _INTERVAL_S)
        self._usage, self._cpu = resource.getrusage(_OF_THIS_THREAD), time.thread_time()
        self._armed = time.perf_counter()
        self.sample_in(self._wait)

    def _note(self, frame: FrameType | None, callee: Stack = ()) -> None:
        elapsed = time.perf_counter() - self._armed
        usage, before = resource.getrusage(_OF_THIS_THREAD), self._usage
        if usage.ru_nivcsw > before.ru_nivcsw and usage.ru_nvcsw == before.ru_nvcsw:
            elapsed = min(elapsed, time.thread_time() - self._cpu)  # another process had the rest
        stack = self._stack(frame)
        whole = None if stack is None else stack + callee
        self._samples.append((whole, self._wait, elapsed - self._wait))
        if self._is_on:
            self._arm()

    def _stack(self, frame: FrameType | None) -> Stack | None:
        """`None` outside the timed work. A recursive function keeps only its innermost call."""
        found: dict[int, Frame] = {}
        while frame is not None and frame.f_globals is not globals():
            if id(code := frame.f_code) not in self._frames:
                name = f"{frame.f_globals.get('__name__')}.{code.co_qualname}"
                self._frames[id(code)] = (name, code.co_filename, code.co_firstlineno), code
            found.setdefault(id(code), self._frames[id(code)][0])
            frame = frame.f_back
        is_timed = frame is not None and frame.f_code is _repeat.__code__
        return tuple(reversed(found.values())) if is_timed else None


class _Hook(_Sampler):
    def __init__(self) -> None:
        from pyinstrument.low_level.stat_profile import setstatprofile

        super().__init__()
        self._set_hook = setstatprofile

    def sample_in(self, seconds: float) -> None:
        self._running = sys.getprofile()  # it must outlive the call that replaces it
        self._set_hook(self._on_event if seconds else None, seconds)

    def _on_event(self, frame: FrameType, event: str, called: Any) -> None:
        if event in ("c_return", "c_exception"):
            module, name = getattr(called, "__module__", None), called.__qualname__
            name = name if module in (None, "builtins") else f"{module}.{name}"
            self._note(frame, ((name, "", 0),))
        else:
            self._note(frame.f_back if event == "call" else frame)


class _Timer(_Sampler):
    def __init__(self) -> None:
        super().__init__()
        signal.signal(signal.SIGALRM, self._on_signal)  # for good: a last one may be under way
        signal.siginterrupt(signal.SIGALRM, False)

    def sample_in(self, seconds: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        is_entering = frame and frame.f_code.co_code[frame.f_lasti] == dis.opmap["RESUME"]
        self._note(frame.f_back if frame and is_entering else frame)


def _repeat(runner: Runner, runs: int, seconds: float = _LONGEST_TURN_S) -> int:
    """Returns how many there was time for: a reset may take far longer than its run."""
    run, is_plain = runner._run, not runner._reset and len(runner._backends) == 1
    deadline = time.perf_counter() + seconds
    for done in range(runs):
        if not is_plain and _untimed(runner) > deadline and done:
            return done
        run()
    return runs


def _untimed(runner: Runner) -> float:
    if runner._reset:
        runner._reset()
    runner._synchronize()
    return time.perf_counter()
