"""Times our kernels and their peers in the same way, by the host's monotonic clock.

Many runs are queued while the device is held busy. The clock starts when the hold ends and stops
when the queue is empty. So the host's cost of issuing a launch is left out, and the device's cost
of going from one launch to the next is counted, on both sides. Neither side records events.
"""

import ctypes
import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

from bench_action.devices.machine import allowed_cpus

Work = Callable[[], object]

_FIRST_HOLD_S = 0.002
_LONGEST_HOLD_S = 1.0
_GLANCE_S = 0.011  # the time of other threads is brought up to date 100 times a second, or more
_CYCLES_PER_S = 2e9  # roughly; a hold that proves too short is doubled
_SPIN = """__kernel void spin(__global float *x, long steps)
           { float v = *x; while (steps--) v = v * v + 0.1f; *x = v; }
           __kernel void empty(void) {}"""


class Stopwatch(Protocol):
    def time(self, work: Work, runs: int) -> float:
        """Seconds for each of `runs` runs."""


def wait_until_idle() -> None:
    """A library's threads spin after its last call, on the cores that the next in turn needs."""
    for _ in range(round(_LONGEST_HOLD_S / _GLANCE_S)):
        before = time.process_time()
        time.sleep(_GLANCE_S)
        if time.process_time() - before < _GLANCE_S / 10:
            return
    raise RuntimeError("a library's threads never rest: unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")


def threads() -> set[int]:
    """This process's other threads, where the system lists them."""
    return {int(task.name) for task in Path("/proc/self/task").glob("*")} - {os.getpid()}


class Direct:
    """For a library on the CPU: a call returns when its work is done, so nothing is queued.

    The caller gets one CPU and the libraries' `pools` the others, as PoCL's threads have one each.
    Left to the scheduler, a thread that wakes often shares a core with one that spins on it.
    """

    def __init__(self, pools: set[int]) -> None:
        self._cpus = allowed_cpus()
        for thread, cpu in zip(sorted(pools), itertools.cycle(self._cpus[1:])):
            os.sched_setaffinity(thread, {cpu})

    def time(self, work: Work, runs: int) -> float:
        with self._on_first_cpu():
            start = time.perf_counter()
            for _ in range(runs):
                work()
            return (time.perf_counter() - start) / runs

    @contextmanager
    def _on_first_cpu(self) -> Iterator[None]:
        pin = getattr(os, "sched_setaffinity", lambda thread, cpus: None)
        pin(0, self._cpus[:1])
        try:
            yield
        finally:
            pin(0, self._cpus)


class _Queued:
    def time(self, work: Work, runs: int) -> float:
        hold = _FIRST_HOLD_S + runs * 50e-6
        while hold < _LONGEST_HOLD_S:
            release = self._hold(hold)
            self._issue(work, runs)
            start = release()
            self._drain()
            if start is not None:
                return (time.perf_counter() - start) / runs
            hold *= 2
        raise RuntimeError("the work waits for the device, so it cannot be queued ahead")

    def _hold(self, seconds: float) -> Callable[[], float | None]:
        """Returns a function that gives the time of the hold's end, or None if that came early."""
        raise NotImplementedError

    def _issue(self, work: Work, runs: int) -> None:
        for _ in range(runs):
            work()

    def _drain(self) -> None:
        raise NotImplementedError


class Cuda(_Queued):
    """Launches on torch's current stream."""

    def __init__(self) -> None:
        import torch

        self._cuda = torch.cuda

    def empty(self) -> None:
        self._cuda._sleep(0)

    def _hold(self, seconds: float) -> Callable[[], float | None]:
        self._cuda._sleep(int(seconds * _CYCLES_PER_S))
        end = self._cuda.Event()
        end.record()

        def release() -> float | None:
            in_time = not end.query()
            end.synchronize()
            return time.perf_counter() if in_time else None

        return release

    def _drain(self) -> None:
        self._cuda.synchronize()


class CudaGraph(Cuda):
    """The runs as one CUDA graph, which shortens the gaps. NVIDIA's OpenCL has no equivalent."""

    _captured: tuple[Work, int] | None = None

    def time(self, work: Work, runs: int) -> float:
        if self._captured != (work, runs):
            self._captured, self._graph = (work, runs), self._cuda.CUDAGraph()
            with self._cuda.stream(self._cuda.Stream()):
                self._graph.capture_begin()
                self._issue(work, runs)
                self._graph.capture_end()
            self._graph.replay()
        return super().time(self._graph.replay, 1) / runs


class OpenCL(_Queued):
    """Takes a worker's context over, and gives it a queue without profiling."""

    def __init__(self, context: Any) -> None:
        import pyopencl as cl

        self._cl, self._context = cl, context
        self._queue = context.handle = cl.CommandQueue(context.context)
        program = cl._cl._Program(context.context, _SPIN)
        program._build(b"")
        self._spin, self._empty = cl.Kernel(program, "spin"), cl.Kernel(program, "empty")
        self._spun = cl.Buffer(context.context, cl.mem_flags.READ_WRITE, 4)
        self._launch = ctypes.CDLL(cl._cl.__file__).clEnqueueNDRangeKernel

    def empty(self) -> None:
        self._launch_without_event(self._queue, self._empty, (1,), (1,))

    def _hold(self, seconds: float) -> Callable[[], float | None]:
        cl, complete = self._cl, self._cl.command_execution_status.COMPLETE
        if not self._context.info.is_gpu:
            return self._gate()
        self._spin.set_args(self._spun, ctypes.c_int64(int(seconds * _CYCLES_PER_S / 4)))
        end = cl.enqueue_nd_range_kernel(self._queue, self._spin, (1,), (1,))

        def release() -> float | None:
            self._queue.flush()
            in_time = end.command_execution_status != complete
            end.wait()
            return time.perf_counter() if in_time else None

        return release

    def _gate(self) -> Callable[[], float]:
        """A CPU is held by an event: a spinning kernel would take a core from the host."""
        gate = self._cl.UserEvent(self._context.context)
        self._cl.enqueue_barrier(self._queue, wait_for=[gate])

        def release() -> float:
            start = time.perf_counter()  # first, as the threads that wake may displace this one
            gate.set_status(self._cl.command_execution_status.COMPLETE)
            return start

        return release

    def _issue(self, work: Work, runs: int) -> None:
        with patch.object(self._cl, "enqueue_nd_range_kernel", self._launch_without_event):
            super()._issue(work, runs)

    def _launch_without_event(self, queue: Any, kernel: Any, size: Any, group: Any) -> None:
        """pyopencl asks for an event with every launch, which costs a GPU a microsecond or two."""
        if queue is not self._queue:
            raise RuntimeError("a launch went to another queue than the one that is timed")
        sizes = ctypes.c_size_t * len(size)
        handles = ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p(kernel.int_ptr)
        shape = len(size), None, sizes(*size), group and sizes(*group)
        if status := self._launch(*handles, *shape, 0, None, None):
            raise RuntimeError(f"clEnqueueNDRangeKernel failed with status {status}")

    def _drain(self) -> None:
        self._queue.finish()
