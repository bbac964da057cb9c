"""Lists a variant's scripts. Each must run to its end for that, and mostly keeps one core busy.

So several run at once, each in a lane: a thread with workers of its own. A script may write to its
checkout, and what it opens there is recorded, so no two lanes share a checkout.
"""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench_action.devices import machine
from bench_action.devices.digests import digest
from bench_action.errors import UserError
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Worker
from bench_action.progress import Progress
from bench_action.results.model import Reach
from bench_action.sources.functions.reach.recorder import Recorder
from bench_action.variants.copies import Copies
from bench_action.variants.environment import cpu_allowance
from bench_action.variants.project import moved
from bench_action.variants.variant import Variant
from bench_action.worker.messages import Discover
from bench_action.worker.protocol import Declaration

_MOST_LANES, _MEMORY_FOR_EACH = 8, 8 << 30
_LEAST_WAIT_S = 2.0  # a new lane would still be starting
_LOOK_S = 0.1
_MOST_TRIES = 5


@dataclass(frozen=True)
class Listing:
    records: bool
    """Their reach is wanted."""
    is_alone: bool
    only_names: bool


@dataclass(frozen=True)
class _Task:
    name: str
    request: Discover
    answer: futures.Future[list[Declaration]] = field(default_factory=futures.Future)


class Scripts:
    """Without `copies` there is one lane."""

    def __init__(
        self,
        pool: Pool,
        variant: Variant,
        progress: Progress,
        listing: Listing,
        copies: Copies | None,
    ) -> None:
        self._pool, self._variant, self._progress = pool, variant, progress
        self._listing, self._copies = listing, copies
        self.tasks: dict[str, _Task] = {}
        self.reaches: dict[str, Reach] = {}
        """Of a script that raised, as far as it came."""
        self.lanes: list[Pool] = []
        self._waiting = queue.SimpleQueue[_Task | None]()
        self._stack, self._is_ending = contextlib.ExitStack(), threading.Event()
        self._running: set[str] = set()
        self._began = time.monotonic()
        self._most = _most_lanes() if copies else 1

    def send(self, name: str, file: Path, suite: Path) -> Callable[[], list[Declaration]]:
        """Like `Worker.send`."""
        listing, marker = self._listing, self._pool.scratch / f"left-out-{digest(file)}"
        request = Discover(
            file, suite, "script", listing.is_alone, marker if listing.only_names else None
        )
        self.tasks[name] = task = _Task(name, request)
        self._waiting.put(task)
        if not self.lanes:
            self._start_lane(self._variant)

        def wait() -> list[Declaration]:
            if len(self.tasks) > 1:
                place = f"{list(self.tasks).index(name) + 1} of {len(self.tasks)}"
                self._progress.stage(f"Listing the {self._variant.name}'s {name} ({place})")
            while not futures.wait([task.answer], _LOOK_S).done:
                self._add_lane_if_worth_it()
            return task.answer.result()

        return wait

    def has_listed(self, name: str) -> bool:
        task = self.tasks.get(name)
        return bool(task and task.answer.done() and not task.answer.exception())

    def close(self) -> None:
        self._is_ending.set()
        for workers in self.lanes:
            self._waiting.put(None)
            workers.interrupt()
        self._stack.close()

    def _add_lane_if_worth_it(self) -> None:
        """Once the scripts have taken as long as a set-up does, so at most half is wasted."""
        copies, elapsed = self._copies, time.monotonic() - self._began
        is_wanted = len(self.lanes) < self._most and not self._waiting.empty()
        if is_wanted and copies and elapsed >= max(_LEAST_WAIT_S, copies.cost_s):
            if copy := copies.make(self._stack):
                self._start_lane(copy)
            else:
                self._copies = None

    def _start_lane(self, variant: Variant) -> None:
        self.lanes.append(workers := self._pool.group())
        thread = threading.Thread(target=self._follow, args=(variant, workers))
        thread.start()

        @self._stack.callback
        def join() -> None:
            while thread.is_alive():
                workers.interrupt()  # it may have started another since
                thread.join(_LOOK_S)

    def _follow(self, variant: Variant, workers: Pool) -> None:
        with contextlib.closing(workers):
            while (task := self._waiting.get()) and not self._is_ending.is_set():
                try:
                    task.answer.set_result(self._list(task, variant, workers))
                except BaseException as error:
                    task.answer.set_exception(error)

    def _list(self, task: _Task, variant: Variant, workers: Pool) -> list[Declaration]:
        roots, request = (self._variant.project.root, variant.project.root), task.request
        request = replace(
            request, file=moved(request.file, *roots), suite=moved(request.suite, *roots)
        )
        for _ in range(_MOST_TRIES - 1):
            was_beside_others = bool(self._running)
            try:
                return self._run(task.name, request, variant, workers)
            except Fault as fault:
                if fault.finding.is_out_of_memory and (was_beside_others or self._running):
                    self._wait_for_one_to_end()
                elif request.marker and request.marker.exists():  # it may need those kernels
                    request = replace(request, marker=None)
                else:
                    raise
                if self._is_ending.is_set():
                    raise
        return self._run(task.name, request, variant, workers)

    def _wait_for_one_to_end(self) -> None:
        others = set(self._running)
        while others and others <= self._running:
            time.sleep(_LOOK_S)

    def _run(
        self, name: str, request: Discover, variant: Variant, workers: Pool
    ) -> list[Declaration]:
        worker = workers.lease_for_tool(variant, "script")
        worker.used_by.add(name)
        self._running.add(name)
        with contextlib.ExitStack() as stack:
            stack.callback(self._running.remove, name)
            stack.callback(workers.end_script, variant)
            with contextlib.suppress(Fault, OSError):
                if self._listing.records:
                    recorder = stack.enter_context(contextlib.closing(Recorder(variant)))
                    recorder.begin(worker, is_script=True)
                    stack.callback(self._note_reach, name, recorder, worker)
            found = worker.call(request)
        if not found and name in self.reaches:  # no other process could have taken a timing for it
            self.reaches[name] = self.reaches[name].but(files=[])
        return found

    def _note_reach(self, name: str, recorder: Recorder, worker: Worker) -> None:
        self.reaches.pop(name, None)
        with contextlib.suppress(Fault, UserError, OSError):
            self.reaches[name] = recorder.take(worker)


def _most_lanes() -> int:
    return min(_MOST_LANES, len(cpu_allowance()), machine.free_memory() // _MEMORY_FOR_EACH)
