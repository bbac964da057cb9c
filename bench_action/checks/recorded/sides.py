"""The parent's handle on the processes in which both sides record and replay."""

import contextlib
import functools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench_action.checks.recorded import requests
from bench_action.checks.recorded.compare import Value, Values
from bench_action.checks.recorded.protocol import Played, Recorded, Recording
from bench_action.errors import UserError
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Hang, Killed, Worker
from bench_action.sources.functions.discovery import Entry
from bench_action.variants.variant import Variant
from bench_action.worker.messages import ImportLibraries, Message

SIDES = ("base", "head")

_Place = tuple[Variant, str | None]
"""With the device."""

_PATIENCE_S = 60
_PATIENCE_PAST_2G_S = 6


@dataclass(frozen=True, eq=False)
class Source:
    """A benchmark, or a file of tests."""

    entries: Mapping[str, Entry]
    """By side."""
    is_serial: bool = False
    is_lent: bool = False
    """Only the head has it."""


@dataclass(frozen=True, eq=False)
class Matched:
    """A recorded call that both sides can make."""

    call: Recorded
    source: Source
    has_own_objects: bool = False
    """Each side has its own recording, since the project's objects differ between them."""


class Sides:
    """With `intercepts`, the first to be used. Without, new processes that confirm a finding."""

    def __init__(self, pool: Pool, intercepts: bool) -> None:
        self._pool, self._intercepts = pool.group(seed=int(not intercepts)), intercepts
        self.folder = pool.scratch / "recorded"
        self.random: set[Matched] = set()
        """The calls for which another seed was seen to give another result."""
        self._loaded: dict[Worker, set[Source]] = {}
        self._workers: dict[_Place, Worker] = {}
        self._spares: dict[_Place, tuple[Worker, Callable[[], None]]] = {}

    def close(self) -> None:
        self._pool.close()
        self._workers, self._spares = {}, {}

    def start_early(self, entries: Iterable[Entry]) -> None:
        """The first processes, which import what earlier workers have needed meanwhile."""
        for place in {(entry.variant, entry.device) for entry in entries}:
            worker = self._pool.lease(*place)
            importing = worker.send(ImportLibraries(), _PATIENCE_S)
            self._spares[place] = worker, functools.partial(_await, importing)

    def start_spares(self, source: Source) -> None:
        """They load it meanwhile, for when a side next needs a new process."""
        for side, entry in () if source.is_serial else source.entries.items():
            worker = self._pool.group().lease(entry.variant, entry.device)
            self._spares[entry.variant, entry.device] = worker, self._load(worker, side, source)

    def record(
        self,
        side: str,
        source: Source,
        tests: Sequence[str] = (),
        seconds: float = 0,
        shift: int = 0,
        within: tuple[str, ...] = (),
        first: frozenset[str] = frozenset(),
    ) -> Callable[[], Recording]:
        """Returns what waits for it."""
        entry = source.entries[side]
        if source.is_serial:
            self.close()
        folder = self.folder / (side if not (tests or shift) and self._intercepts else f"{side}-2")
        request = requests.Record(
            entry.target, folder, tuple(tests), seconds, True, shift, within, first
        )
        worker = self._worker(entry)
        self._loaded.setdefault(worker, set()).add(source)
        wait = worker.send(request, entry.timeout)

        def recording() -> Recording:
            try:
                return wait()
            except (Fault, UserError) as fault:
                worker.close()
                return Recording(missed={"": f"recording it failed on the {side}: {fault}"})

        return recording

    def observed(self, side: str, source: Source) -> Values:
        """Of the benchmark that this side recorded last."""
        file, worker = self.folder / f"{side}.npz", self._worker(source.entries[side])
        return self.values(side, self._send(worker, requests.Observed(file))())

    def load(self, source: Source, sides: Sequence[str] = SIDES) -> Callable[[], None]:
        """Its file may define the arguments' classes, and change the framework's settings.

        Returns what waits for that.
        """
        waits = [
            self._load(self._worker(source.entries[side]), side, source)
            for side in (() if source.is_serial else sides)
        ]

        def wait() -> None:
            for each in waits:
                each()

        return wait

    def _load(self, worker: Worker, side: str, source: Source) -> Callable[[], None]:
        if source in self._loaded.setdefault(worker, set()):
            return lambda: None
        self._loaded[worker].add(source)
        entry = source.entries[side]
        request = requests.Record(entry.target, self.folder / f"{side}-2", ("",), 0, False)
        return functools.partial(_await, worker.send(request, entry.timeout))

    def play(
        self, side: str, matched: Matched, request: requests.Play, in_full: bool = False
    ) -> Callable[[], Played]:
        """After one `in_full`, `values` has its outputs."""
        self.load(matched.source, [side])()
        worker = self._worker(matched.source.entries[side])
        request = replace(
            request,
            call=self.folder / (side if matched.has_own_objects else "base") / matched.call.key,
            with_parameters=not matched.has_own_objects,
            file=self.folder / f"{side}.npz" if in_full else None,
        )
        is_huge = request.recipe.sizes == "past-2g"
        return self._send(worker, request, _PATIENCE_PAST_2G_S if is_huge else _PATIENCE_S)

    def values(self, side: str, played: Played) -> Values:
        """The project's code wrote the file, so nothing in it is unpickled."""
        found = {}
        with _arrays(self.folder / f"{side}.npz") as arrays:
            for place, (name, output) in enumerate(played.outputs.items()):
                if output.numbers is not None:
                    numbers = np.array(output.numbers)
                    found[name] = Value(output, numbers if output.shape else numbers.reshape(()))
                else:
                    found[name] = Value(output, arrays.get(str(place)) if output.dtype else None)
        return found

    def _worker(self, entry: Entry) -> Worker:
        place = entry.variant, entry.device
        worker = self._workers.get(place)
        if not (worker and worker.is_alive) and place in self._spares:
            worker, loading = self._spares.pop(place)
            loading()
        if not (worker and worker.is_alive):  # a spare may have died as it loaded
            worker = self._pool.lease(*place)
        self._workers[place] = worker
        return worker

    def _send(
        self, worker: Worker, request: Message[Played], patience: float = _PATIENCE_S
    ) -> Callable[[], Played]:
        wait = worker.send(request, patience)

        def played() -> Played:
            try:
                found = wait()
            except (Hang, Killed, UserError) as fault:
                return Played("unavailable", str(fault).partition(". ")[0], spoils=True)
            except Fault as fault:
                return Played("unavailable" if worker.is_alive else "crashed", str(fault))
            if found.spoils:
                worker.close()
            return found

        return played


def _await(answer: Callable[[], object]) -> None:
    with contextlib.suppress(Fault, UserError):
        answer()


@contextlib.contextmanager
def _arrays(file: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        archive = np.load(file, allow_pickle=False)
    except (OSError, ValueError, zipfile.BadZipFile):
        yield {}
    else:
        with archive:
            yield archive
