"""Holds launches back until a whole sample is queued, so that the host's pace is not timed.

A user event alone is not enough on a GPU. Once it fires, the driver hands the launches over one by
one, and an idle GPU starts each one's clock before it has arrived: an empty kernel on an H100 reads
6.6 µs that way, and 3.3 µs behind a kernel that spins until all are there.
"""

import struct
from pathlib import Path
from typing import Any

import pyopencl as cl

from bench_action.devices.opencl.program import Program
from bench_action.devices.opencl.queue import Queue

_SOURCE = Path(__file__).with_name("gate.cl")

# A driver's queue is finite, and blocks when full. NVIDIA's holds at least 8,192 launches.
_MOST_HELD = 1024
_STEPS_PER_LAUNCH = 10_000  # about 20 µs
_SPARE_LAUNCHES = 3


class LaunchGate:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._event: Any = None
        self._spin: Any = None
        self._held = 0

    def close(self, launches: int) -> None:
        """`launches` is about how many will follow."""
        if self._queue.info.kind == "simulator":  # Oclgrind runs commands in the caller's thread
            return
        if self._queue.info.is_gpu and self._spin is None:
            kernel = Program(self._queue, _SOURCE, [], _SOURCE.parent, None).kernel("spin")
            assert kernel is not None
            self._spin = kernel.handle
            self._spin.set_arg(0, None)
        self._event = cl.UserEvent(self._queue.context)
        self._held = 0
        cl.enqueue_barrier(self._queue.handle, wait_for=[self._event])
        if self._spin is not None:
            steps = _STEPS_PER_LAUNCH * (min(launches, _MOST_HELD) + _SPARE_LAUNCHES)
            self._spin.set_arg(1, struct.pack("I", steps))
            cl.enqueue_nd_range_kernel(self._queue.handle, self._spin, (1,), None)

    def count_launch(self) -> None:
        self._held += 1
        if self._held >= _MOST_HELD:
            self.open()

    def open(self) -> None:
        if self._event is not None:
            self._event.set_status(cl.command_execution_status.COMPLETE)
            self._event = None
