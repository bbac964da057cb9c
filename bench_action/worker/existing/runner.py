"""Runs a case that checks itself, and that may report a value in place of a time."""

import contextlib
import gc
import math
import numbers
import time
from dataclasses import replace
from typing import Any

from bench_action.devices.backend import Work, without_collection
from bench_action.outputs.finding import Finding
from bench_action.suite.decorator import Definition
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker.existing.harness import ExistingCase
from bench_action.worker.host import Host
from bench_action.worker.protocol import Description
from bench_action.worker.runner import Runner

_UNCHECKED = "it has no reference, and is checked by its own assertions"


class ExistingRunner(Runner):
    def __init__(self, host: Host, definition: Definition, case: ExistingCase) -> None:
        self._existing = case
        self._gc = contextlib.nullcontext if case.gc else without_collection
        self._cost_ns = 0.0
        """Of the latest run by the wall clock, with its reset."""
        try:
            with self._gc():
                super().__init__(host, definition, case)
        except NotImplementedError as reason:
            if type(reason).__name__ == "SkipNotImplemented":
                raise Unavailable(f"it asks asv to skip it: {reason}") from None
            raise
        if case.timer is not time.perf_counter:
            self._timer = lambda: 1e9 * case.timer()
        self._value = 0.0 if self._existing.unit is None else _number(self._returned)

    def describe(self) -> Description:
        setup: dict[str, Any] = {"clock": self._clock, "cache": self._definition.cache}
        found = Description(self.backend.identity(), setup, {}, {}, self._host.has_used_cuda)
        if self._clock == "device":
            found = self._traced()
        setup = found.setup | {"varies": False, "check_waived": True, "method": self._method()}
        setup["checked_by_base"] = self._existing.unit is None
        return replace(
            found, setup=setup, unit=self._existing.unit, is_whole=type(self._value) is int
        )

    def recheck(self) -> Finding:
        self._existing.verify()
        return self._check()

    def warm_up(self) -> float:
        """With its reset, which may well be the larger part of a sample's cost."""
        if self._existing.unit is not None:
            if self._existing.is_first_call and self._reset:
                self._time_with_memory()  # its set-up allows a second call
            return 0.0
        if self._existing.gc:
            gc.collect()  # or the set-up's objects would decide when the next full one comes
        run = super().warm_up()
        is_all = self._case.reset is None and self._existing.timer is time.perf_counter
        return run if is_all or self._clock == "device" else self._cost_ns

    def sample(self, count: int, batch: int, lead_in: bool) -> list[float]:
        if self._existing.unit is not None:
            return [self._value] * count  # a further run would find the first one's peak and caches
        return [self._time(self._run, batch) for _ in range(count + lead_in)][lead_in:]

    def _time(self, work: Work, batch: int, before: Work | None = None) -> float:
        started = time.perf_counter_ns()
        with self._gc():
            elapsed = super()._time(work, batch, before)
        self._cost_ns = (time.perf_counter_ns() - started) / batch
        return elapsed

    def _method(self) -> dict[str, Any] | None:
        """Fields of a `Method`."""
        case = self._existing
        if case.unit is not None:
            return {"timer": "that of the first call"} if case.is_first_call else None
        name = getattr(case.timer, "__name__", type(case.timer).__name__)
        return {
            "gc": case.gc,
            "timer": None if case.timer is time.perf_counter else name,
            "call_by_call": case.was_batched,
            "reads_result": self._run is not case.run,
        }

    def _check(self) -> Finding:
        return Finding("unchecked", _UNCHECKED)


def _number(value: object) -> float:
    if value is None or (isinstance(value, numbers.Real) and math.isnan(value)):
        raise Unavailable("it returns no value")
    if not (isinstance(value, numbers.Real) and abs(float(value)) < 1e80):
        raise BenchmarkError(f"it must return a number, not {str(value)[:40]}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)
