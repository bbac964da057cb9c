"""Owns every worker process: those of the present round, and the templates that fork them."""

import contextlib
import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bench_action.processes.standby import Standby
from bench_action.processes.worker import Fault, Worker
from bench_action.variants.environment import cpu_allowance
from bench_action.variants.variant import Variant
from bench_action.worker import messages, preloading
from bench_action.worker.protocol import Start

_MUCH_MORE = 1.1
_MOST_STANDING_BY, _CORES_FOR_EACH = 3, 4  # for each side


Starter = Callable[[Variant, Start, Sequence[str]], Worker]


def _start_anew(variant: Variant, start: Start, under: Sequence[str]) -> Worker:
    return Worker(variant.isolation, start, under)


class _Key(NamedTuple):
    variant: Variant
    device: str
    forks: bool
    preloaded: tuple[str, ...] | None
    has_traits: bool


class Pool:
    """A worker dies with the thread that started it, so another thread takes a `group`."""

    def __init__(
        self, scratch: Path, device: str, seed: int | None = None, start: Starter = _start_anew
    ) -> None:
        self._start = start
        self.scratch = scratch
        """The workers' own files."""
        self.device = device
        """The selector, for benchmarks that name none."""
        self._seed = random.getrandbits(32) if seed is None else seed
        """Of Python's hashes, and of draws that name no seed. All variants get the same."""
        self._workers: dict[_Key, Worker] = {}
        self._template_sizes: dict[tuple[Variant, str | None], int] = {}
        self._script_sizes: dict[Worker, int] = {}
        """Of the log of imports, as each template for scripts began."""
        self.name = ""
        """Set where a group's workers need files apart from another's."""
        self.forking: Collection[Variant] = ()
        """Those whose own functions get a fork unasked, so that later rounds find a template."""
        self._standby: dict[_Key, Standby] = {}
        self._groups: list[Pool] = []

    def lease(
        self,
        variant: Variant,
        device: str | None = None,
        *,
        forks: bool = False,
        preloaded: tuple[str, ...] | None = None,
        traits: Mapping[str, Any] | None = None,
        under: Sequence[str] = (),
    ) -> Worker:
        """The same worker until its round ends or it dies.

        One that `forks` is a template with a child, and gets a new child in each round.
        `traits` are those of the device that a simulator stands in for.
        `under` is a command to start it by, such as a sanitizer.
        """
        forks = forks or (variant in self.forking and not (device or under))
        key = _Key(variant, device or self.device, forks, preloaded, bool(traits))
        if key not in self._workers or not self._workers[key].is_alive:
            self._workers[key] = self._new(key, traits, under)
        return self._workers[key]

    def lease_for_tool(self, variant: Variant, kind: str, frameworks: Sequence[str] = ()) -> Worker:
        """For the suites of another tool."""
        ours = (f"bench_action.worker.existing.{name}" for name in (kind, "runner"))
        worker = self.lease(variant, forks=True, preloaded=(*ours, *frameworks))
        if kind == "script" and worker not in self._script_sizes:
            self._script_sizes[worker] = self._import_size(variant)
        return worker

    def end_script(self, variant: Variant, frameworks: Sequence[str] = ()) -> None:
        """Frees what a script holds of the GPU. The next one finds its libraries imported."""
        worker = self.lease_for_tool(variant, "script", frameworks)
        if self._import_size(variant) > _MUCH_MORE * self._script_sizes[worker]:
            worker.close()
        elif worker.used_by:
            worker.end_round()

    def in_use(self, variant: Variant) -> Worker:
        """The worker that this round has for a variant's own functions."""
        is_forked = any(
            key.variant is variant and key.forks and key.preloaded is None and worker.is_alive
            for key, worker in self._workers.items()
        )
        return self.lease(variant, forks=is_forked)

    def group(
        self, scratch: Path | None = None, seed: int | None = None, under: Sequence[str] = ()
    ) -> "Pool":
        """Workers apart from the round's, which end with this pool at the latest."""
        seed = self._seed if seed is None else seed

        def start(variant: Variant, settings: Start, own: Sequence[str]) -> Worker:
            return self._start(variant, settings, own or under)

        self._groups.append(group := Pool(scratch or self.scratch, self.device, seed, start))
        return group

    def start_template(self, variant: Variant, device: str | None) -> None:
        """For later rounds, while the first goes on: it may have seconds of imports to do."""
        if (variant, device) not in self._template_sizes:
            is_older = variant in self.forking and not device
            self._template_sizes[variant, device] = 0 if is_older else self._import_size(variant)
            self.lease(variant, device, forks=True)

    def update_templates(self) -> None:
        """Starts those again that began before the first round had imported much more."""
        for (variant, device), size in self._template_sizes.items():
            if (now := self._import_size(variant)) > _MUCH_MORE * size:
                self._template_sizes[variant, device] = now
                self.lease(variant, device, forks=True).close()
                self.lease(variant, device, forks=True)

    def room(self, variant: Variant, device: str | None) -> int:
        """How many more processes there is memory for, by one that has run the first round."""
        with contextlib.suppress(Fault):
            return self.lease(variant, device).call(messages.Room())
        return 0

    def stand_by(self) -> None:
        """After the first round on a GPU: more templates, whose children open it ahead of time."""
        most = min(_MOST_STANDING_BY, len(cpu_allowance()) // _CORES_FOR_EACH)
        for variant, device in self._template_sizes if most and not self._standby else ():
            key = _Key(variant, device or self.device, True, None, False)
            if count := min(most, self.room(variant, device) // (2 * len(self._template_sizes))):
                with contextlib.suppress(Fault):
                    opening = messages.OpenDevices(
                        self.lease(variant, device).call(messages.Opened())
                    )
                    self._standby[key] = Standby([self._new(key) for _ in range(count)], opening)

    def stand_down(self) -> None:
        for standby in self._standby.values():
            standby.interrupt()
        while self._standby:
            self._standby.popitem()[1].close()

    def settle(self) -> None:
        """Before anything is timed."""
        for standby in self._standby.values():
            standby.settle()

    def end_round(self, variants: Iterable[Variant] | None = None) -> None:
        """Each worker's process ends. All begin to before any is waited for."""
        chosen = None if variants is None else set(variants)
        workers = (w for k, w in self._workers.items() if chosen is None or k.variant in chosen)
        for wait in [worker.ending() for worker in workers]:
            wait()

    def interrupt(self) -> None:
        """From another thread: each worker's user sees a crash."""
        for worker in list(self._workers.values()):
            worker.interrupt()

    def next_round(self, keeps_templates: bool, more_follow: bool) -> int:
        """Without its templates, a round has a new Python and a new seed.

        Returns how many of the pool's processes may have the GPU open as it begins.
        """
        self.forking = ()
        if not keeps_templates:
            self.stand_down()
            self._seed = random.getrandbits(32)
        used = [key for key in self._standby if key in self._workers]
        for key in used:
            self._standby[key].give_back(self._workers.pop(key))
        self.end_round()
        self._close(lambda key: not (key.forks and keeps_templates))
        count = sum(map(len, self._standby.values()))
        self._workers |= {key: self._standby[key].take(more_follow) for key in used}
        return count

    def close(self) -> None:
        """Ends every process. The pool can be used again."""
        self.interrupt()
        self.stand_down()
        self._close(lambda key: True)
        while self._groups:
            self._groups.pop().close()

    def _new(
        self, key: _Key, traits: Mapping[str, Any] | None = None, under: Sequence[str] = ()
    ) -> Worker:
        start = Start(
            key.device,
            self.scratch,
            key.variant.name,
            forks=key.forks,
            preloaded=key.preloaded,
            seed=self._seed,
            traits=dict(traits or {}),
        )
        return self._start(key.variant, start, under)

    def _close(self, is_due: Callable[[_Key], bool]) -> None:
        for key in list(filter(is_due, self._workers)):
            self._workers.pop(key).close()

    def _import_size(self, variant: Variant) -> int:
        notes = preloading.log_file(self.scratch, variant.name, variant.project.root)
        return notes.stat().st_size if notes.exists() else 0
