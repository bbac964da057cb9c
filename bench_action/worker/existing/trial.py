"""A trial of a case that checks itself, and that may report a value in place of a time."""

import math
import numbers
import time
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from bench_action.outputs.finding import Finding
from bench_action.suite.decorator import Definition
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker.existing.harness import ExistingCase
from bench_action.worker.host import Host
from bench_action.worker.protocol import Description
from bench_action.worker.runner import Runner

_UNCHECKED = "it has no reference, and is checked by its own assertions"


class ExistingTrial(Runner):
    def __init__(self, host: Host, definition: Definition, case: ExistingCase) -> None:
        self._existing = case
        try:
            super().__init__(host, definition, case)
        except NotImplementedError as reason:
            if type(reason).__name__ == "SkipNotImplemented":
                raise Unavailable(f"it asks asv to skip it: {reason}") from None
            raise
        self._first = self._returned
        self._left_ns: float | None = None
        """Of calls, until the next reset. `None` where each call has one."""
        self._stop_resetting_if_quick(self.first_run_ns)
        self._value = 0.0 if self._existing.unit is None else _number(self._first)

    def describe(self) -> Description:
        setup: dict[str, Any] = {"clock": self._clock, "cache": self._definition.cache}
        found = Description(self.backend.identity(), setup, {}, {}, False)
        if self._clock == "device":
            found = self._traced()
        setup = found.setup | {"varies": False, "check_waived": True}
        return replace(
            found, setup=setup, unit=self._existing.unit, is_whole=type(self._value) is int
        )

    def returned(self) -> dict[str, Any] | None:
        self._synchronize()
        if self._existing.unit is not None or self._first is None or not find_spec("numpy"):
            return None
        from bench_action.worker.existing import returned

        return returned.summary(self._first)

    def recheck(self) -> Finding:
        if self._existing.unit is None:
            assert self._existing.run
            self._before()
            unread = self._existing.run()  # the test awaits or reads a lazy result itself
            self._synchronize()
            self._existing.accept(unread)
        return self._check()

    def warm_up(self) -> float:
        """With its reset, which may well be the larger part of a sample's cost."""
        if self._existing.unit is not None:
            return 0.0
        if self._case.reset is None or self._clock == "device":
            return super().warm_up()
        run = super().warm_up()
        if self._stop_resetting_if_quick(run):
            return super().warm_up()
        started = time.perf_counter_ns()
        self._case.reset()
        return run + time.perf_counter_ns() - started

    def sample(self, count: int, batch: int, lead_in: bool) -> list[float]:
        if self._existing.unit is not None:
            return [self._value] * count  # a further run would find the first one's peak and caches
        if self._left_ns is None:
            return super().sample(count, batch, lead_in)
        if self._left_ns <= 0:
            assert self._existing.reset
            started = time.perf_counter_ns()
            self._existing.reset()
            # What took long to make is not used up any sooner.
            self._left_ns = max(1e9 * self._existing.lasts_s, time.perf_counter_ns() - started)
        times = super().sample(count, batch, lead_in)
        self._left_ns -= sum(times) * batch
        return times

    def _stop_resetting_if_quick(self, run_ns: float) -> bool:
        """Where its own tool would repeat the call, a reset comes only between turns."""
        if is_quick := 2 * run_ns < 1e9 * self._existing.lasts_s:
            self._case, self._reset = replace(self._case, reset=None), None
            self._left_ns = 1e9 * self._existing.lasts_s
        return is_quick

    def _check(self) -> Finding:
        return Finding("unchecked", _UNCHECKED)


def _number(value: object) -> float:
    if value is None or (isinstance(value, numbers.Real) and math.isnan(value)):
        raise Unavailable("it returns no value")
    if not (isinstance(value, numbers.Real) and abs(float(value)) < 1e80):
        raise BenchmarkError(f"it must return a number, not {str(value)[:40]}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)
