"""Measures `@benchmark` functions in worker processes."""

import contextlib
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from bench_action import files
from bench_action.errors import UserError, did_you_mean
from bench_action.measure import catalog
from bench_action.measure.catalog import Entry
from bench_action.measure.environment import cpu_allowance
from bench_action.measure.selection import Setting
from bench_action.measure.side import Side, Wanted, record_fault
from bench_action.measure.turns import Pace, turns
from bench_action.measure.worker import Fault, Worker
from bench_action.results.model import Device, Measurement, Outline, Tolerance


@dataclass
class Player:
    """One side's part in one round of one benchmark. After a fault it sits the rest out."""

    side: Side
    entry: Entry
    worker: Worker
    samples: list[float] = field(default_factory=list)
    is_in: bool = True

    def send(self, request: str, **arguments: Any) -> None:
        if self.is_in:
            self.worker.timeout = self.entry.timeout
            self.worker.send(request, **arguments)

    def receive(self) -> Any:
        try:
            return self.worker.receive() if self.is_in else None
        except Fault as fault:
            self.drop(fault)
            return None

    def call(self, request: str, **arguments: Any) -> Any:
        self.send(request, **arguments)
        return self.receive()

    def drop(self, fault: Fault) -> None:
        record_fault(self.entry.record, fault)
        self.is_in = False
        if fault.status == "error":
            # A faulty kernel may have written anywhere, or left the context unusable.
            self.worker.close()

    def note_check(self, finding: dict[str, Any] | None) -> None:
        if finding is None:
            return
        record = self.entry.record
        record.status, record.message = finding["status"], finding["message"]
        self.entry.known_good = finding["digest"]
        if finding["max_error"] is not None:
            record.max_error, record.cosine = finding["max_error"], finding["cosine"]
        if not record.is_sound:
            record.runs, self.is_in = [], False


class Suites:
    """Implements `side.Source`. Set-up and checks overlap between the sides; timing never does."""

    def __init__(
        self,
        samples: int | None,
        settings: Sequence[Setting],
        accept: bool,
        threshold: float | None,
        extra_work: bool,
    ) -> None:
        """`threshold` is the command line's. `extra_work` slows the head, to calibrate with."""
        self.stored: dict[str, Measurement] = {}
        """A baseline's records, which stand in for a base that is not being run."""
        self.on_benchmark: Callable[[str], None] = lambda id: None
        self.devices: list[Device] = []
        """Those that the head's benchmarks ran on."""
        self.rounds_follow: Callable[[], bool] = lambda: True
        self._threshold = threshold
        self._extra_work = extra_work
        self._samples = samples
        self._settings = settings
        self._accept = accept
        self._sides: dict[str, tuple[Side, dict[str, Entry]]] = {}
        self._paces: dict[str, Pace] = {}
        self._rng = random.Random()

    def discover(self, side: Side) -> list[Measurement]:
        entries = catalog.discover(side)
        self._sides[side.name] = side, entries
        return [entry.record for entry in entries.values()]

    def survey(self, wanted: Wanted) -> None:
        for side, entries in self._sides.values():
            chosen = side.results.by_id()
            for id in [id for id in entries if id not in chosen or chosen[id].message]:
                del entries[id]
        self._apply_settings()
        for id in {id: None for _, entries in self._sides.values() for id in entries}:
            self._round(id, wanted)

    def measure(self, ids: set[str]) -> None:
        own = [id for id in self._sides["head"][1] if id in ids]
        records = [e[id].record for _, e in self._sides.values() for id in own if id in e]
        for side, _ in self._sides.values():
            side.begin_round(forks=all(r.launches and r.clock == "device" for r in records))
        for id in own:
            self._round(id, None)

    def _apply_settings(self) -> None:
        entries = [entry for _, found in self._sides.values() for entry in found.values()]
        for setting in self._settings:
            applied = [entry.apply(setting) for entry in entries]
            if setting.origin.startswith("--") and not any(applied):
                known = sorted({name for entry in entries for name in entry.params})
                hint = (
                    did_you_mean(setting.name, known)
                    or f" They have: {', '.join(known) or 'none'}."
                )
                raise UserError(
                    f"{setting.origin}: no selected benchmark has that parameter.{hint}"
                )

    def _round(self, id: str, wanted: Wanted | None) -> None:
        """`wanted` is given in the first round only."""
        is_first = wanted is not None
        players = [
            Player(side, entries[id], side.worker(entries[id].record.device))
            for side, entries in self._sides.values()
            if id in entries and (is_first or entries[id].record.runs)
        ]
        self._rng.shuffle(players)
        started = time.monotonic()
        self._prepare(players, is_first)
        records = {player.side.name: player.entry.record for player in players}
        base, head = records.get("base", self.stored.get(id)), records.get("head")
        self._check(players, base, head)

        if head is not None and head.is_sound:
            names = wanted(base, head) if wanted else records
            if timed := [p for p in players if p.is_in and p.side.name in names]:
                self._time(id, timed, is_first)
        for player in players:
            player.entry.record.cost = round(time.monotonic() - started, 4)
        self.on_benchmark(id)

    def _prepare(self, players: Sequence[Player], is_first: bool) -> None:
        for player in players:
            if is_first and player.entry.record.device:
                try:
                    player.call("identify")
                except UserError:
                    reason = f"needs the device '{player.entry.record.device}', which is not here"
                    player.drop(Fault("unavailable", reason))
            entry = player.entry
            player.send(
                "prepare",
                file=str(entry.file),
                suite=str(entry.suite),
                id=entry.record.id,
                overrides=entry.overrides,
                describe=is_first,
            )
        for player in players:
            if description := player.receive():
                self._describe(player, description)

    def _describe(self, player: Player, description: dict[str, Any]) -> None:
        record = player.entry.record
        device = Device(**description.pop("device"))
        for digest, outlines in description.pop("programs").items():
            player.side.results.programs[digest] = {f: Outline(**o) for f, o in outlines.items()}
        if player.side.name == "head" and record.device is None and device not in self.devices:
            self.devices.append(device)
        try:
            described = Measurement(id=record.id, **description)
        except ValidationError as error:
            player.drop(Fault("error", f"its Case is not valid: {files.explain(error)}"))
            return
        for name in description:
            setattr(record, name, getattr(described, name))

    def _check(
        self, players: Sequence[Player], base: Measurement | None, head: Measurement | None
    ) -> None:
        # The base's tolerance binds the head only if the base meets it, so that is learnt first.
        in_turn = base and head and base.tolerance != head.tolerance
        ordered = sorted(players, key=lambda player: player.side.name)
        for group in [[player] for player in ordered] if in_turn else [ordered]:
            for player in group:
                also = self._base_tolerance(base, head) if player.side.name == "head" else None
                known_good = player.entry.known_good
                player.send("check", also=also and also.model_dump(), known_good=known_good)
            for player in group:
                player.note_check(player.receive())

    def _base_tolerance(
        self, base: Measurement | None, head: Measurement | None
    ) -> Tolerance | None:
        """A pull request cannot loosen the check that it has to pass."""
        if self._accept or not (base and head and base.status == "passed"):
            return None
        if base.workload and head.workload and head.workload.resized_from(base.workload):
            return None
        return base.tolerance

    def _time(self, id: str, players: Sequence[Player], is_first: bool) -> None:
        durations = [player.call("warm_up") or 0.0 for player in players]
        if is_first:
            self._paces[id] = self._pace(id, players, max(durations))
        pace, started = self._paces[id], time.monotonic()
        cpu = self._rng.choice(cpu_allowance())
        for player, count in turns(players, pace, self._rng):
            runs = pace.runs(player.side.name)
            means = player.call("sample", count=count, batch=runs, lead_in=pace.lead_in, cpu=cpu)
            player.samples += [mean * runs / pace.batch for mean in means or ()]
        threshold = self._threshold or min((p.entry.record.threshold for p in players), default=0)
        taken = [player.samples for player in players if player.samples]
        self._paces[id] = pace.refined(taken, threshold / 100, time.monotonic() - started)
        for player in players:
            if is_first and player.side.name == "head":
                player.entry.record.reference_time = player.call("time_reference")
        for player in players:
            player.send("finish", keep_programs=is_first and self.rounds_follow())
        for player in players:
            reply = player.receive()
            player.note_check(reply and reply["check"])
            if player.is_in:
                record = player.entry.record
                record.batch = pace.runs(player.side.name)
                record.runs.append([float(f"{sample:.7g}") for sample in player.samples])
                for launch, elapsed in zip(record.launches, reply["launch_times"], strict=False):
                    launch.times.append(round(elapsed, 1))

    def _pace(self, id: str, players: Sequence[Player], run_ns: float) -> Pace:
        # The base's count, since too few samples would blunt the test.
        entry = min(players, key=lambda player: player.side.name != "base").entry
        record = entry.record
        pace = Pace.of(
            run_ns, self._samples or entry.samples, record.clock or "wall", record.cache == "cold"
        )
        if self._extra_work:
            return pace.with_extra_work(run_ns, least=1.5 * record.threshold / 100)
        stored = self.stored.get(id)
        if stored is not None and stored.runs and stored.clock == record.clock == "device":
            # A batch's first launch is the slowest, so only like batches can be compared.
            return replace(pace, batch=min(stored.batch, 16))
        return pace


def probe(side: Side, request: str) -> Any:
    """A reading of the device that the run can do without."""
    with contextlib.suppress(Fault):
        return side.worker().call(request)
    return None
