"""One side's part in one round of one benchmark."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from bench_action import files
from bench_action.measure.observation import TIME, Observation
from bench_action.measure.sources.functions.catalog import Entry
from bench_action.outputs.finding import Finding
from bench_action.processes.worker import Fault, Worker
from bench_action.results.model import (
    RETURNED,
    CheckResult,
    Device,
    Outline,
    Overhead,
    Series,
    Setup,
    Trace,
)
from bench_action.results.quantities import quantity
from bench_action.worker.messages import Answer, Call, Description, Ending, Fields


class Attempt:
    """After a fault or a wrong result it asks nothing more, and every answer is `None`."""

    def __init__(self, side: str, entry: Entry, worker: Worker, so_far: Observation) -> None:
        self.side = side
        self.entry = entry
        self.seen = so_far
        self.is_in = True
        self.fault: Fault | None = None
        self._worker = worker

    def send(self, request: Call[Answer]) -> Callable[[], Answer | None]:
        if not self.is_in:
            return lambda: None
        wait = self._worker.send(request, self.entry.timeout)

        def receive() -> Answer | None:
            try:
                return wait()
            except Fault as fault:
                self.drop(fault)
                return None

        return receive

    def call(self, request: Call[Answer]) -> Answer | None:
        return self.send(request)()

    def note(self, **facts: Any) -> None:
        self.seen = replace(self.seen, **facts)

    def drop(self, fault: Fault) -> None:
        self.note(result=fault.finding)
        self.is_in, self.fault = False, fault
        if fault.finding.status == "error":
            # A faulty kernel may have written anywhere, or left the context unusable.
            self._worker.close()

    def note_description(self, found: Description) -> None:
        programs = {
            digest: {file: Outline(**outline) for file, outline in outlines.items()}
            for digest, outlines in found.programs.items()
        }
        self.note(ran_on=Device(**found.device), programs=programs)
        self.seen = self.seen.warned(found.warnings)
        if found.memory is not None:
            self.note(overheads={"memory": Overhead(runs=[[round(found.memory / 2**20, 3)]])})
        if found.unit is not None:
            self.note(metrics={TIME: _series(found.unit, found.is_whole)})
        try:
            self.note(setup=Setup(**found.setup), trace=Trace(**found.trace))
        except ValidationError as error:
            self.drop(Fault("error", f"its Case is not valid: {files.explain(error)}"))

    def note_check(self, found: Finding) -> None:
        result = self.seen.result.but(status=found.status, message=found.message)
        if found.max_error is not None:
            result = result.but(max_error=found.max_error, cosine=found.cosine)
        self.note(result=result)
        self.is_in = self.seen.record.is_sound

    def note_returned(self, found: Fields | None) -> None:
        """A value counts once two processes have returned it."""
        earlier = next(iter(self.seen.checks), None)
        if found or earlier:
            check = CheckResult(name=RETURNED, status="unchecked", weight="warning", **found or {})
            if earlier:
                check = check.but(status="passed" if check.returns_as(earlier) else "unavailable")
            self.note(checks=[check])

    def note_run(self, samples: list[float], batch: int, ending: Ending) -> None:
        series, trace = self.seen.metrics[TIME], self.seen.trace
        self._note_host(lambda runs: [*runs, ending.host_times] if ending.host_times else [])
        if ending.launch_times:
            timed = zip(trace.launches, ending.launch_times, strict=False)
            trace = trace.but(launches=[x.but(times=[*x.times, round(t, 1)]) for x, t in timed])
        series = series.but(runs=[*series.runs, samples], batch=batch)
        self.note(metrics={**self.seen.metrics, TIME: series}, trace=trace)

    def forget_run(self, index: int) -> None:
        def without(values: list[Any]) -> list[Any]:
            return values[:index] + values[index + 1 :]

        series, trace = self.seen.metrics[TIME], self.seen.trace
        metrics = {**self.seen.metrics, TIME: series.but(runs=without(series.runs))}
        # CUDA's launches are timed in the first round alone.
        launches = [
            x.but(times=without(x.times)) if x.kind == "opencl" else x for x in trace.launches
        ]
        self.note(metrics=metrics, trace=trace.but(launches=launches))
        self._note_host(without)

    def _note_host(self, change: Callable[[list[list[float]]], list[list[float]]]) -> None:
        others = dict(self.seen.overheads)
        runs = change(others.pop("host", Overhead()).runs)
        self.note(overheads=others | ({"host": Overhead(runs=runs)} if runs else {}))


def _series(unit: str, is_whole: bool) -> Series:
    """asv, whose cases report values, takes the lower for the better; a rate speaks for itself."""
    meaning = quantity(unit)
    if meaning.dimension == "ns":
        return Series(resolution=meaning.factor * is_whole)
    resolution = max(meaning.resolution, float(is_whole))
    better = meaning.better or "lower"
    return Series(unit=unit, better=better, exact=meaning.is_count, resolution=resolution)
