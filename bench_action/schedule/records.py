"""Selects the rounds that count for a benchmark, and makes its records from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bench_action.results.model import Measurement, Overhead, Setup
from bench_action.schedule import confirmation, retries
from bench_action.schedule.facts import Measured
from bench_action.schedule.placement import Placed
from bench_action.sources.model import Description, Offer, Reading


@dataclass(frozen=True)
class Benchmark:
    """One benchmark, or one command, in one comparison."""

    origin: str
    placed: Placed
    runs: Sequence[Measured] = ()
    """In the variants where it is placed."""

    @cached_property
    def final_runs(self) -> Sequence[Measured]:
        """Without the runs that were, or will be, tried again. The first of them describes it."""
        final_runs = [run for run in self.runs if not run.outcome.faults]
        is_open = not self.runs or self.is_given_up or retries.next_try(self.runs)
        if not is_open and self.runs[-1].outcome.faults:
            final_runs.append(self.runs[-1])
        if final_runs and not final_runs[0].job.is_first:  # a side was lost, and the other went on
            final_runs.insert(0, [run for run in self.runs if run.job.is_first][-1])
        return final_runs

    @property
    def is_given_up(self) -> bool:
        return bool(self.runs) and retries.is_given_up(self.runs)

    def description(self, side: str) -> Description:
        described = self.final_runs[0].outcome.descriptions if self.final_runs else {}
        return described.get(side) or Description([_not_run(self.placed[side])])

    def counted(self) -> Sequence[Measured]:
        """The rounds whose samples count."""
        timed = [run for run in self.final_runs if run.outcome.has_samples("head")]
        # Fresh rounds that were cut short must not take the place of more shared ones.
        return timed if self.is_given_up else confirmation.counted(timed)

    def records(self, side: str) -> list[Measurement]:
        """A wrong result has no samples."""
        counted, records = self.counted(), []
        cost = self.final_runs[-1].outcome.cost if self.final_runs else None
        for record in self.description(side).records:
            every, timed = (_readings(runs, side, record.id) for runs in (self.final_runs, counted))
            record = record.but(cost=cost, **_result(every))
            records.append(_with_samples(record, timed, every) if record.is_sound else record)
        return records

    def warnings(self, side: str) -> list[str]:
        own = list(self.description(side).warnings)
        if side == "head" and self.runs:
            own += retries.warnings(self.origin, self.runs, len(self.counted()))
        return own


def _not_run(offer: Offer) -> Measurement:
    return Measurement.of(offer.spec, offer.result, Setup(check_waived=bool(offer.spec.command)))


def _readings(runs: Sequence[Measured], side: str, id: str) -> list[Reading]:
    """A fault holds for all that a command reports, whichever records its round was for."""
    return [
        reading
        for run in runs
        if not run.job.stage or id in run.job.stage.ids or side in run.outcome.faults
        if (reading := run.outcome.readings.get(side, {}).get(id))
    ]


def _result(readings: Sequence[Reading]) -> dict[str, object]:
    results = [reading.result for reading in readings if reading.result]
    return vars(results[-1]) if results else {}


def _with_samples(
    record: Measurement, counted: Sequence[Reading], every: Sequence[Reading]
) -> Measurement:
    timed = [reading for reading in counted if reading.samples is not None]
    if not timed:
        return record
    overheads = dict(record.overheads)
    if all(reading.host_times for reading in timed):
        overheads["host"] = Overhead(runs=[list(reading.host_times) for reading in timed])
    if "memory" not in overheads and (memories := [r.memory for r in timed if r.memory]):
        overheads["memory"] = Overhead(
            runs=[[round(memory.of_call / 2**20)] for memory in memories],
            process_peaks=[round(memory.of_process / 2**20) for memory in memories],
        )
    # CUDA's launches are timed in the first round alone.
    traced = [r for r in timed if r.launch_times] or [r for r in every if r.launch_times]
    launches = [
        launch.but(
            times=[*launch.times, *(round(t, 1) for r in traced for t in r.launch_times[i : i + 1])]
        )
        for i, launch in enumerate(record.launches)
    ]
    runs = [reading.samples for reading in timed]
    return record.but(runs=runs, batch=timed[-1].batch, overheads=overheads, launches=launches)
