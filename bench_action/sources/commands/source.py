"""Builds the sides' commands and takes turns between them."""

import random
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bench_action.devices.machine import allowed_cpus
from bench_action.measure import retries
from bench_action.measure.observation import TIME, Observation
from bench_action.measure.side import Side
from bench_action.measure.sources import Brief, Step, Survey
from bench_action.processes.worker import Fault
from bench_action.results import alignment, renames
from bench_action.results.model import Finding, Measurement
from bench_action.sources.commands.invocation import Terms
from bench_action.sources.commands.runner import Runner
from bench_action.sources.turns import Pace, turns

_ROUND_NS = 500_000_000  # of runs a side, where the count is left to us
_MOST_RUNS = 10
_WARM_UP_NS = 5_000_000_000  # a longer first run is too dear to discard, and hardly colder


class Commands:
    """Implements `Source`."""

    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._was = brief.policy.renames
        self._runners: dict[str, list[Runner]] = {}
        """By command; the head's comes first."""
        self._counts: dict[str, int] = {}
        self._spelling: dict[str, list[Measurement]] = {}
        """By command, the ids and units that every reading is brought to."""
        self._built: dict[tuple[Path, str], Finding | None] = {}
        self._own: dict[str, Runner] = {}
        """By command, the base's with its own files, should the head's not run on its code."""
        self._given_up: set[str] = set()
        self._rng = random.Random()

    def discover(self, side: Side) -> list[Observation]:
        runners = [Runner(side, command) for command in side.project.config.command]
        specs = renames.applied(self._was, [runner.offer.spec for runner in runners], self._runners)
        for runner, spec in zip(runners, specs, strict=True):
            runner.offer = replace(runner.offer, spec=spec)
            self._runners.setdefault(spec.id, []).append(runner)
        return [runner.offer for runner in runners]

    def build(self, announce: Callable[[str], None]) -> None:
        for id, offered in list(self._runners.items()):
            runners = self._runners[id] = []
            for runner in offered:
                if seen := self._brief.ledger.get(runner.side.name, id).get(id):
                    runners.append(Runner(home := runner.side.home(id), runner.command, seen))
                    if home is not runner.side and not seen.spec.lent:
                        self._own[id] = runner
            if not runners:
                del self._runners[id]
            for runner in reversed(runners):
                self._build(runner, announce)

    def _build(self, runner: Runner, announce: Callable[[str], None] | None = None) -> None:
        side, text = runner.side, runner.command.build
        if runner.fault or not text:
            return
        if (key := (side.project.folder, text)) not in self._built:
            if announce:
                announce(f"Building {runner.command.id} on the {side.name}")
            self._built[key] = side.build(text, "its build", is_late=announce is None)
        runner.fault = self._built[key]

    def _fall_back(self, id: str, terms: Terms) -> None:
        """One benchmark of a new function must not cost all the others their comparison."""
        head, base = self._runners[id][0], self._runners[id][-1]
        if base.fault and not head.fault and (own := self._own.pop(id, None)):
            self._runners[id][-1] = own
            own.offer = replace(own.offer, spec=own.offer.spec.but(files="edited"))
            own.recoveries.append(
                f"The head's benchmark_files of {id} do not run on the base's code, so the base "
                f"ran its own: {str(base.fault.message).rstrip('.')}."
            )
            self._build(own)
            own.run(terms)

    def survey(self, survey: Survey) -> Iterator[Step]:
        for id, runners in self._runners.items():
            started, terms = time.monotonic(), self._terms(runners)
            for runner in self._rng.sample(runners, len(runners)):
                runner.run(replace(terms, is_watched=True))
            self._fall_back(id, replace(terms, is_watched=True))
            blanks = self._blanks(id, [r for r in survey.stored.values() if r.command == id])
            self._counts[id] = self._count(runners)
            if all(r.is_timed and r.longest_ns < _WARM_UP_NS for r in runners if r.runs):
                started = time.monotonic()
                for runner in runners:
                    runner.runs.clear()
            yield self._round(id, blanks, started, terms)

    def round(self, ids: set[str]) -> Iterator[Step]:
        for id, runners in self._runners.items():
            seen = [self._brief.ledger.get(runner.side.name, id).values() for runner in runners]
            wanted = {o.spec.id for o in seen[0] if any(r.id in ids for r in o.records)}
            if wanted and id not in self._given_up:
                yield self._round(id, seen, time.monotonic(), self._terms(runners), wanted)

    def _blanks(self, id: str, stored: Sequence[Measurement]) -> list[list[Observation]]:
        """Each side's benchmarks, as its first run showed them."""
        runners = self._runners[id]
        head = runners[0]
        first = [runner.reported(runner.runs[0]) if runner.runs else [] for runner in runners]
        stored = [record for record in stored if record.id.startswith(f"{id}/")]
        if (first[-1] or stored) and not (head.fault or first[0] or head.command.timed):
            cause = f"`{head.command.run}` printed no results, and on the base it does"
            head.fault = Fault("error", f"{cause}. To time it as a whole, set timed = true").finding
        base = self._named_like(id, first[-1], first[0])
        self._spelling[id] = alignment.in_units_of(first[0], [*base, *stored])
        spelt = [self._spelt(id, readings) for readings in first]
        # A side that failed has the other's benchmarks, broken: they are neither new nor deleted.
        known = next(filter(None, spelt), stored)
        is_whole = any(runner.is_timed for runner in runners)
        return [
            [runner.blank(like) for like in (known if runner.fault else own)]
            or [runner.blank_whole() if is_whole else runner.offer]
            for runner, own in zip(runners, spelt, strict=True)
        ]

    def _spelt(self, id: str, readings: Sequence[Measurement]) -> list[Measurement]:
        like = self._spelling[id]
        return alignment.in_units_of(self._named_like(id, readings, like), like)

    def _named_like(
        self, id: str, readings: Sequence[Measurement], head: Sequence[Measurement]
    ) -> list[Measurement]:
        renamed = renames.applied(self._was, readings, [id, *(record.id for record in head)])
        return alignment.with_ids_of(renamed, head)

    def _count(self, runners: Sequence[Runner]) -> int:
        """Runs in a round: the base's setting, since too few would blunt the test."""
        base, longest = runners[-1], max(runner.longest_ns for runner in runners)
        table = base.side.project.config.overrides_for(base.command.id)
        usual = max(1, min(_MOST_RUNS, round(_ROUND_NS / longest)))
        return self._brief.samples or table.samples or usual

    def _terms(self, runners: Sequence[Runner]) -> Terms:
        """The base says how many cores, or a change could hide a loss of threads."""
        allowed = allowed_cpus()
        cpus = self._rng.sample(allowed, len(allowed))[: runners[-1].command.cpus]
        return Terms(cpus, self._rng.getrandbits(32))

    def _round(
        self,
        id: str,
        so_far: Sequence[Collection[Observation]],
        started: float,
        terms: Terms,
        wanted: Collection[str] | None = None,
    ) -> Step:
        runners = self._runners[id]
        count = self._counts[id] - max(len(runner.runs) for runner in runners)
        for runner, _ in turns(runners, Pace(1, count, lead_in=False), self._rng):
            if not runners[0].fault:
                runner.run(terms)
        cost = round(time.monotonic() - started, 4)
        head, base = runners[0], runners[-1]
        if base.fault and not head.fault and (done := _rounds_of(so_far[-1])):
            self._given_up.add(id)
            warning = retries.given_up(id, done, base.fault)
            return [("head", seen.warned([warning])) for seen in so_far[0]]
        recoveries = [warning for runner in runners for warning in runner.recoveries]
        step = []
        for runner, observations in zip(runners, so_far, strict=True):
            readings = [{r.id: r for r in self._spelt(id, runner.reported(x))} for x in runner.runs]
            for seen in observations:
                is_wanted = wanted is None or seen.spec.id in wanted
                if runner.fault:
                    seen = replace(seen, result=runner.fault)
                elif runner.runs and is_wanted and not seen.result.message:
                    seen = replace(_with_round(seen, runner, readings), cost=cost)
                step.append((runner.side.name, seen.warned(recoveries)))
            runner.runs.clear()
        return step


def _rounds_of(observations: Collection[Observation]) -> int:
    return max((len(seen.record.runs) for seen in observations), default=0)


def _with_round(
    seen: Observation, runner: Runner, readings: Sequence[dict[str, Measurement]]
) -> Observation:
    """A round is the unit of evidence, so all that its processes gave is one run."""
    taken: dict[str, list[float]] = {TIME: []}
    if runner.is_timed:
        taken = {
            TIME: [float(run.elapsed_ns) for run in runner.runs],
            "memory": [float(run.peak_bytes) for run in runner.runs],
        }
    for reading in (found.get(seen.spec.id) for found in readings if not runner.is_timed):
        if reading is None or reading.unit != seen.metrics[TIME].unit:
            message = "its command reported it once, and then did not"
            return replace(seen, result=Finding(status="error", message=message))
        if not reading.runs:
            message = reading.message or "it has no samples"
            return replace(seen, result=Finding(status=reading.status, message=message))
        taken[TIME] += (sample for run in reading.runs for sample in run)
    metrics = {name: s.but(runs=[*s.runs, taken[name]]) for name, s in seen.metrics.items()}
    return replace(seen, metrics=metrics)
