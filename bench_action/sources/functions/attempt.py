"""One side's part in one round of one benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pydantic import ValidationError

from bench_action import files
from bench_action.errors import UserError
from bench_action.outputs.finding import Finding
from bench_action.processes.worker import Fault, Worker
from bench_action.results.model import (
    Device,
    Measurement,
    Outline,
    Overhead,
    RunStatus,
    Series,
    Setup,
    Trace,
)
from bench_action.results.quantities import quantity
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.model import Description, Reading, Task
from bench_action.worker import protocol
from bench_action.worker.messages import Answer, Message


@dataclass(frozen=True)
class Known:
    """What a side's earlier rounds have shown."""

    record: Measurement
    """With no samples."""
    device: Device | None = None
    may_fork: bool = True
    factor: float | None = None
    """Set where it reports its own values: turns one into the record's unit."""
    good_output: str | None = None
    """The digest of an output that passed its check."""


class Attempt:
    """After a fault or a wrong result it asks nothing more, and every answer is `None`."""

    def __init__(self, side: str, task: Task, worker: Worker, known: Known | None) -> None:
        offer, self._is_extra = task.offers[side], task.is_extra
        assert isinstance(offer.entry, Entry)
        self.side = side
        self.entry = offer.entry
        self.known = known or Known(Measurement.of(offer.spec))
        self.description = Description([])
        self.reading = Reading()
        self.fault: Fault | None = None
        self.is_in = True
        self._worker = worker

    @property
    def record(self) -> Measurement:
        return self.known.record

    def send(self, request: Message[Answer]) -> Callable[[], Answer | None]:
        if not self.is_in:
            return lambda: None
        wait = self._worker.send(request, self.entry.timeout)

        def receive() -> Answer | None:
            try:
                return wait()
            except Fault as fault:
                self.drop(fault)
            except UserError as error:
                if not self._is_extra:
                    raise
                self.drop(Fault("unavailable", str(error)))
            return None

        return receive

    def call(self, request: Message[Answer]) -> Answer | None:
        return self.send(request)()

    def amend(self, **fields: object) -> None:
        self.known = replace(self.known, record=self.record.but(**fields))

    def drop(self, fault: Fault) -> None:
        self._note_result(fault.finding)
        self.is_in, self.fault = False, fault.with_traceback(None)
        if fault.finding.status == "error":
            # A faulty kernel may have written anywhere, or left the context unusable.
            self._worker.close()

    def note_description(self, found: protocol.Description) -> None:
        programs = {
            digest: {file: Outline(**outline) for file, outline in outlines.items()}
            for digest, outlines in found.programs.items()
        }
        device = Device(**found.device)
        self.description = Description([], device, programs, found.warnings)
        self.known = replace(self.known, device=device, may_fork=found.may_fork)
        if found.memory is not None:
            self.amend(overheads={"memory": Overhead(runs=[[round(found.memory / 2**20, 3)]])})
        if found.unit is not None:
            series, factor = _series(found.unit, found.is_whole)
            self.known = replace(self.known, record=self.record.but(**vars(series)), factor=factor)
        try:
            self.amend(**vars(Setup(**found.setup)), **vars(Trace(**found.trace)))
        except ValidationError as error:
            self.drop(Fault("error", f"its Case is not valid: {files.explain(error)}"))

    def note_check(self, found: Finding) -> None:
        figures = self.record if found.max_error is None else found
        self._note_result(
            RunStatus(
                status=found.status,
                message=found.message,
                max_error=figures.max_error,
                cosine=figures.cosine,
            )
        )
        self.known = replace(self.known, good_output=found.digest)
        self.is_in = self.record.is_sound

    def note_samples(self, samples: list[float], batch: int, ending: protocol.Ending) -> None:
        self.note_check(ending.finding)
        self.reading = replace(
            self.reading,
            samples=samples,
            batch=batch,
            host_times=ending.host_times,
            launch_times=ending.launch_times,
            memory=ending.memory,
        )

    def _note_result(self, result: RunStatus) -> None:
        self.reading = replace(self.reading, result=result)
        self.amend(**vars(result))


def _series(unit: str, is_whole: bool) -> tuple[Series, float]:
    """asv, whose cases report values, takes the lower for the better; a rate speaks for itself."""
    meaning = quantity(unit)
    if meaning.dimension == "ns":
        return Series(resolution=meaning.factor * is_whole), meaning.factor
    resolution = max(meaning.resolution, float(is_whole))
    better = meaning.better or "lower"
    return Series(unit=unit, better=better, exact=meaning.is_count, resolution=resolution), 1.0
