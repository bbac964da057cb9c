"""`script:` suites: programs that time their work with Triton's or torch's own helpers.

A script runs once to show which timings it takes. After that it pauses inside
the call that is being measured. Any other such call runs its work once, so the script goes on as
it would have; in later rounds, `sections` passes over those that nothing else needs.
"""

import functools
import json
import os
import runpy
import sys
import time
from pathlib import Path
from typing import Any

from greenlet import GreenletExit, getcurrent

from bench_action.devices import heartbeat
from bench_action.devices.cuda import driver, memory
from bench_action.devices.digests import digest
from bench_action.paths import shown
from bench_action.suite import discovery
from bench_action.suite.decorator import Definition
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker.existing import naming, timers, weights
from bench_action.worker.existing.harness import ExistingCase, Harness, define, pausable
from bench_action.worker.existing.sections import Sections
from bench_action.worker.existing.timers import Timing
from bench_action.worker.host import Host

_TUNERS = ("triton.runtime.", "torch._")
"""They time their own candidates with the same helpers."""


class Script(Harness):
    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        self._root = Path.cwd()
        self._program: Any = None
        self._file: Path | None = None
        self._caller = getcurrent()
        self._is_running_work = False
        self._count = 0
        """The timings that the program has come to."""
        self._wanted = -1
        self._seen: list[tuple[naming.Name, bool, bool]] = []
        self._sections: Sections | None = None
        self._waiting: Timing | None = None
        os.environ["MPLBACKEND"] = "Agg"  # a window would wait for someone to close it
        timers.intercept(self._is_scripts_call, self._on_timing)
        weights.draw_on_the_gpu(self._is_scripts_call)

    def load(self, file: Path, suite: Path) -> list[Definition]:
        self._start(file)
        self._wanted = -1
        self._program.switch()
        if self._sections:
            self._sections.save()
        ids = naming.unique_ids([name for name, _, _ in self._seen])
        found: list[Definition] = []
        for id, (name, is_on_gpu, is_cold) in zip(ids, self._seen, strict=True):
            key = json.dumps([len(found), name, is_on_gpu, is_cold])
            found.append(self.recall(file, f"{shown(file, self._root)}::{id}", key))
        return found

    def recall(self, file: Path, id: str, key: str) -> Definition:
        place, name, is_on_gpu, is_cold = json.loads(key)
        return define(
            id,
            functools.partial(self._set_up, file, place, naming.Name(*name), is_on_gpu),
            naming.Name(*name).line,
            group=file.stem,
            timer="device" if is_on_gpu else "wall",
            cache="cold" if is_on_gpu and is_cold else "warm",
            key=key,
        )

    def close(self) -> None:
        if self._program:
            self._program.throw(GreenletExit)
        if self._sections:
            self._sections.close()

    def _set_up(
        self, file: Path, place: int, name: naming.Name, is_on_gpu: bool, host: Host
    ) -> ExistingCase:
        if self._file != file or not self._program or self._count > place:
            self._start(file)
        self._wanted = place
        self._program.switch()
        if self._waiting is None or self._seen[-1][0] != name:
            raise BenchmarkError(
                "the script did not come to this timing again. Have it take the same timings, in "
                "the same order, in every run"
            )
        timing = self._waiting
        if timing.unsupported:
            raise Unavailable(f"bench-action does not support {timing.unsupported}")
        if is_on_gpu:
            host.follow_cuda()
        gc = timing.gc and not is_on_gpu  # a GPU's clock sees no collection
        return ExistingCase(run=timing.run, reset=timing.reset, timer=timing.timer, gc=gc)

    def _start(self, file: Path) -> None:
        def main() -> None:
            discovery.enter(file.parent)
            sys.argv[:] = [str(file)]
            try:
                runpy.run_path(str(file), run_name="__main__")
            except SystemExit as exit:
                if exit.code:
                    raise BenchmarkError(f"the script exited with {exit.code!r}") from None

        self.close()
        self._file, self._count, self._seen, self._waiting = file, 0, [], None
        known = self.scratch / digest(shown(file, self._root))  # a copy may have listed it
        self._sections = Sections(known, lambda: self._count, self._pass_over)
        self._program = pausable(main)

    def _pass_over(self, timings: int) -> bool:
        if is_decided := self.is_later_round and self._count + timings <= self._wanted:
            self._count += timings
        return is_decided

    def _is_scripts_call(self) -> bool:
        modules = (frame.f_globals.get("__name__", "") for frame in naming.frames())
        is_direct = getcurrent() is self._program and not self._is_running_work
        return is_direct and not any(name.startswith(_TUNERS) for name in modules)

    def _on_timing(self, timing: Timing) -> float:
        """Returns the seconds that one run took, for the script's own tables."""
        assert self._file and self._sections
        self._sections.follow_callers()
        heartbeat.beat()
        self._count += 1
        name = naming.of_call(self._file, timing.title, timing.subject)
        if self._count - 1 == self._wanted:
            self._seen.append((name, False, False))
            self._waiting = timing
            try:
                self._caller.switch()
            finally:
                self._waiting = None
            return self._once(timing)
        seconds = self._once(timing)
        if self._wanted < 0:
            memory.give_back()  # other scripts are being listed
        is_on_gpu = timing.is_by_device and driver.in_use() is not None
        self._seen.append((name, is_on_gpu, timing.is_cold))
        return seconds

    def _once(self, timing: Timing) -> float:
        self._is_running_work = True
        try:
            if timing.reset:
                timing.reset()
            started = time.perf_counter()
            timing.run()
            if driver.in_use() is not None:
                driver.call("cuCtxSynchronize")
            return max(time.perf_counter() - started, 1e-9)
        finally:
            self._is_running_work = False
