"""Work that a callable leaves undone is finished inside the timing."""

import asyncio
import io
import itertools
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest

from bench_action import Case, benchmark
from bench_action.devices.backend import wall_time
from bench_action.suite.decorator import DEFINITIONS
from bench_action.suite.runtime import Unavailable
from bench_action.worker import lazy
from bench_action.worker.case_runner import CaseRunner
from bench_action.worker.host import Host
from bench_action.worker.setup import set_up
from tests.support import ROOT


class OnDemand:
    def __init__(self, work):
        self._work = work

    def __array__(self, dtype=None, copy=None):
        return np.array(self._work())


class Dispatched(OnDemand):
    def block_until_ready(self):
        self.value = self._work()

    def __eq__(self, other):
        return self.value == other


class Total:
    def __init__(self, work):
        self._work = work

    def __float__(self):
        self.value = self._work()
        return float(self.value)

    __eq__ = Dispatched.__eq__


class OnTheGpu(OnDemand):
    __cuda_array_interface__ = None


class Promise(Future):
    """Nothing runs unless it is waited for."""

    def __init__(self, work):
        super().__init__()
        self.result = work


async def coroutine(work):
    await asyncio.sleep(0)
    return work()


async def stream(work):
    yield await coroutine(work)


def generator(work):
    yield from range(40)
    yield work()


LAZY = {
    "coroutine": (coroutine, 7),
    "async generator": (stream, [7]),
    "generator": (generator, [*range(40), 7]),
    "map": (lambda work: map(lambda _: work(), [0]), [7]),  # noqa: C417
    "future": (Promise, 7),
    "array": (OnDemand, 7),
    "jax": (Dispatched, 7),
    "number": (Total, 7),
    "nested": (lambda work: {"a": (1, [OnDemand(work)])}, {"a": (1, [7])}),
    "awaited, then read": (lambda work: coroutine(lambda: generator(work)), [*range(40), 7]),
    "coroutines in a list": (lambda work: [coroutine(work)], [7]),
    "futures from a generator": (lambda work: (Promise(work) for _ in range(1)), [7]),
}


@pytest.mark.parametrize("keeps_items", [True, False])
@pytest.mark.parametrize("kind", LAZY)
def test_each_timed_run_does_the_work_once(kind, keeps_items):
    (make, expected), calls = LAZY[kind], itertools.count()
    first = lazy.FirstRun(lambda: make(lambda: 7 + 0 * next(calls)), keeps_items)
    results = [first(), first.later_runs()]
    wall_time(first.later_runs, None, 5, [])
    assert next(calls) == 7
    assert results == [expected] * 2 or not keeps_items


def test_real_pools_are_waited_for():
    with ThreadPoolExecutor(1) as executor, ThreadPool(1) as pool:
        assert lazy.read([executor.submit(int, "3"), pool.apply_async(int, ["4"])]) == [3, 4]


@pytest.mark.parametrize(
    "value",
    [
        None,
        1,
        "text",
        [[1]],
        range(3),
        np.ones(2),
        np.float32(1),
        io.BytesIO(b"a\n"),
        OnTheGpu(int),
    ],
)
def test_a_finished_result_is_left_alone_and_timed_with_nothing_around_it(value):
    def run():
        return value

    first = lazy.FirstRun(run)
    assert first() is value
    assert first.later_runs is run


def test_a_coroutine_runs_on_the_loop_that_its_set_up_used():
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    try:
        assert lazy.read(coroutine(asyncio.get_running_loop)) is loop
    finally:
        asyncio.set_event_loop(None)
        loop.close()


def test_a_coroutine_is_awaited_from_inside_an_async_test():
    async def test():
        return lazy.read(coroutine(int)), await coroutine(int)

    assert asyncio.run(test()) == (0, 0)


def test_an_endless_iterator_is_named(monkeypatch):
    monkeypatch.setattr(lazy, "_ENDLESS_S", 0.01)
    with pytest.raises(Unavailable, match="islice"):
        lazy.FirstRun(itertools.count)()


def test_an_output_that_is_computed_when_it_is_read_is_timed_and_checked(tmp_path):
    kept, calls = {}, itertools.count()

    @benchmark
    def stores(b):
        def run():
            kept["result"] = (7 + 0 * next(calls) for _ in range(1))

        return Case(run=run, output=lambda: kept["result"], reference=lambda: [7])

    host = Host("cpu", tmp_path, tmp_path, "head")
    runner = CaseRunner(set_up(host, getattr(stores, DEFINITIONS)[0], tmp_path / "bench.py", {}))
    assert runner.check(None, None).status == "passed"
    runner.sample(2, 3, lead_in=False)
    assert next(calls) == 7
    assert runner.recheck().status == "passed"


def test_a_projects_own_opencl_queue_is_waited_for(tmp_path):
    script = """if True:
        import gc, pathlib, sys, threading, warnings
        from bench_action import Case, benchmark
        from bench_action.devices.opencl import drivers
        from bench_action.suite.decorator import DEFINITIONS
        from bench_action.worker.host import Host
        from bench_action.worker.setup import set_up
        from bench_action.worker.case_runner import CaseRunner
        drivers.register("auto")
        import pyopencl as cl

        folder, events = pathlib.Path(sys.argv[1]), []
        host = Host("auto", folder, folder, "head")
        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        queue = cl.CommandQueue(context)
        with cl.CommandQueue(context) as left:
            pass
        warnings.simplefilter("error", cl.CommandQueueUsedAfterExit)

        def run():
            gate = cl.UserEvent(context)
            events.append(cl.enqueue_marker(queue, wait_for=[gate]))
            threading.Timer(0.05, gate.set_status, [0]).start()

        @benchmark
        def own(b):
            return Case(run=run, check=False)

        for _ in range(2):
            runner = CaseRunner(set_up(host, getattr(own, DEFINITIONS)[0], folder / "own.py", {}))
            runner.sample(1, 1, False)
            assert [event.command_execution_status for event in events] == [0] * len(events)
            host.other_queues.before_freezing()
            gc.freeze()
    """
    command = [sys.executable, "-c", script, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
