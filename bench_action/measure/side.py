"""One side of a comparison while it is being measured."""

import contextlib
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench_action.processes.worker import Fault, Worker, end_rounds
from bench_action.results.model import Finding
from bench_action.variants.building import Builder
from bench_action.variants.isolation import Isolation
from bench_action.variants.project import Project
from bench_action.worker import warming
from bench_action.worker.messages import Answer, Call, Start

_MUCH_MORE = 1.1


class Seed:
    """Of Python's hashes, and of draws that name no seed. The sides share one."""

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self.value = random.getrandbits(32)


@dataclass(frozen=True)
class Side:
    name: str
    project: Project
    scratch: Path
    device: str
    isolation: Isolation
    commit: str | None = None
    dirty: bool = False
    setup_fault: Finding | None = None
    seed: Seed = field(default_factory=Seed)
    builder: Builder = field(default_factory=Builder)
    annexes: dict[str, "Side"] = field(default_factory=dict, init=False)
    """By origin: further checkouts of its code, for benchmarks that run from another's files."""
    _workers: dict[tuple[str, bool, bool], Worker] = field(default_factory=dict, init=False)
    _templates: dict[str | None, int] = field(default_factory=dict, init=False)

    def home(self, origin: str) -> "Side":
        """Where a benchmark of this side runs."""
        return self.annexes.get(origin, self)

    def build(self, command: str, what: str, is_late: bool = False) -> Finding | None:
        """Run a set-up or build command. Returns its fault. `is_late`: after the head's."""
        failure = self.builder.run(self.isolation, command, is_late or self.name == "head")
        return Fault("error", f"{what} {failure[0]}", failure[1]).finding if failure else None

    def worker(
        self,
        device: str | None = None,
        forks: bool = False,
        posing_as: Mapping[str, Any] | None = None,
    ) -> Worker:
        """This round's worker for a device; a new one if it has died."""
        key = device or self.device, forks, bool(posing_as)
        if key not in self._workers or not self._workers[key].is_alive:
            self._workers[key] = self.new_worker(
                key[0], forks=forks, posing_as=dict(posing_as or {})
            )
        return self._workers[key]

    def start_template(self, device: str | None) -> None:
        """For later rounds, while the first goes on: it may have seconds of imports to do."""
        if device not in self._templates:
            self._templates[device] = self._imports()
            self.worker(device, forks=True)

    def update_templates(self) -> None:
        """Starts those again that began before the first round had imported much more."""
        for side in (self, *self._each_annex()):
            for device, size in side._templates.items():
                if side._imports() > _MUCH_MORE * size:
                    side.worker(device, forks=True).close()
                    side.worker(device, forks=True)

    def _imports(self) -> int:
        notes = warming.notes(self.scratch, self.name, self.project.root)
        return notes.stat().st_size if notes.exists() else 0

    def worker_for(self, kind: str, frameworks: tuple[str, ...] = ()) -> Worker:
        """This round's worker for the suites of another tool. It forks."""
        key = ":".join((kind, *frameworks)), True, False
        if key not in self._workers or not self._workers[key].is_alive:
            preloaded = (f"bench_action.worker.existing.{kind}", *frameworks)
            preloaded += ("bench_action.worker.existing.trial",)
            self._workers[key] = self.new_worker(self.device, forks=True, preloaded=preloaded)
        return self._workers[key]

    def new_worker(self, device: str, under: Sequence[str] = (), **options: Any) -> Worker:
        """One that the caller closes."""
        start = Start(device, self.scratch, self.name, seed=self.seed.value, **options)
        return Worker(self.isolation, start, under)

    def ask(self, request: Call[Answer]) -> Answer | None:
        """Something that the run can do without, of the worker that this round has used."""
        forks = any(key[1] for key, worker in self._workers.items() if worker.is_alive)
        with contextlib.suppress(Fault):
            return self.worker(forks=forks).call(request)
        return None

    def end_round(self) -> None:
        end_round([self])

    def close(self, forks: bool | None = None) -> None:
        """End its workers: all, or those that do or do not fork."""
        for key in [key for key in self._workers if forks in (None, key[1])]:
            self._workers.pop(key).close()
        for annex in self._each_annex():
            annex.close(forks)

    def _each_annex(self) -> list["Side"]:
        return list({annex.project.root: annex for annex in self.annexes.values()}.values())


def end_round(sides: Iterable[Side]) -> None:
    """Of all their workers at once."""
    homes = [home for side in sides for home in (side, *side._each_annex())]
    end_rounds(worker for home in homes for worker in home._workers.values())
