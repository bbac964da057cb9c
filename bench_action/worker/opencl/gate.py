"""Holds launches back until a whole sample is queued, so that the host's pace is not timed."""

from typing import Any

import pyopencl as cl

from bench_action.worker.opencl.context import Context

# A driver's queue is finite, and blocks when full. NVIDIA's holds at least 8,192 launches.
_MOST_HELD = 1024


class Gate:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._event: Any = None
        self._held = 0

    def close(self) -> None:
        if self._context.info.kind == "simulator":  # Oclgrind runs commands in the caller's thread
            return
        self._event = cl.UserEvent(self._context.context)
        self._held = 0
        cl.enqueue_barrier(self._context.queue, wait_for=[self._event])

    def count_launch(self) -> None:
        self._held += 1
        if self._held >= _MOST_HELD:
            self.open()

    def open(self) -> None:
        if self._event is not None:
            self._event.set_status(cl.command_execution_status.COMPLETE)
            self._event = None
