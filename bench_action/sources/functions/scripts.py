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
from dataclasses import dataclass, field

from bench_action.devices import machine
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


@dataclass(frozen=True)
class _Task:
    name: str
    request: Discover
    answer: futures.Future[list[Declaration]] = field(default_factory=futures.Future)


class Scripts:
    """Without `copies` there is one lane. `reaches` are noted if it `records`."""

    def __init__(
        self, pool: Pool, variant: Variant, progress: Progress, records: bool, copies: Copies | None
    ) -> None:
        self._pool, self._variant, self._progress = pool, variant, progress
        self._records, self._copies = records, copies
        self.names: list[str] = []
        self.reaches: dict[str, Reach] = {}
        """Of a script that raised, as far as it came."""
        self.lanes: list[Pool] = []
        self._waiting = queue.SimpleQueue[_Task | None]()
        self._stack, self._is_ending = contextlib.ExitStack(), threading.Event()
        self._began = time.monotonic()
        self._most = min(
            _MOST_LANES, len(cpu_allowance()), machine.free_memory() // _MEMORY_FOR_EACH
        )

    def send(self, name: str, request: Discover) -> Callable[[], list[Declaration]]:
        """Like `Worker.send`."""
        self._waiting.put(task := _Task(name, request))
        self.names += [] if name in self.names else [name]
        if not self.lanes:
            self._start_lane(self._variant)

        def wait() -> list[Declaration]:
            if len(self.names) > 1:
                place = f"{self.names.index(name) + 1} of {len(self.names)}"
                self._progress.stage(f"Listing the {self._variant.name}'s {name} ({place})")
            while not futures.wait([task.answer], _LOOK_S).done:
                self._add_lane_if_worth_it()
            return task.answer.result()

        return wait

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
                    task.answer.set_result(self._run(task, variant, workers))
                except BaseException as error:
                    task.answer.set_exception(error)

    def _run(self, task: _Task, variant: Variant, workers: Pool) -> list[Declaration]:
        roots = self._variant.project.root, variant.project.root
        file, suite = (moved(path, *roots) for path in (task.request.file, task.request.suite))
        worker = workers.lease_for_tool(variant, "script")
        worker.used_by.add(task.name)
        with contextlib.ExitStack() as stack:
            stack.callback(workers.end_script, variant)
            with contextlib.suppress(Fault, OSError):
                if self._records:
                    recorder = stack.enter_context(contextlib.closing(Recorder(variant)))
                    recorder.begin(worker, is_script=True)
                    stack.callback(self._note_reach, task.name, recorder, worker)
            return worker.call(Discover(file, suite, "script", task.request.is_alone))

    def _note_reach(self, name: str, recorder: Recorder, worker: Worker) -> None:
        self.reaches.pop(name, None)
        with contextlib.suppress(Fault, UserError, OSError):
            self.reaches[name] = recorder.take(worker)
