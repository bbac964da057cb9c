"""Evicts a benchmark's data from the device's cache."""

from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from bench_action.devices.machine import last_level_cache
from bench_action.devices.opencl.program import Program
from bench_action.devices.opencl.queue import Queue

KERNELS = Path(__file__).with_name("microbenchmarks.cl")

# NVIDIA's driver reports a 4 MB cache for an H100, whose L2 holds 50 MB.
_FLUSHED_ON_A_GPU = 256 << 20


class CacheFlush:
    """Reads a buffer larger than the cache. Writing one would leave dirty lines for the
    benchmark to write back on its own time."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._kernel: Any = None
        self._flush_buffer: Any = None

    def enqueue(self) -> None:
        queue = self._queue
        if self._kernel is None:
            size = _FLUSHED_ON_A_GPU if queue.info.is_gpu else 2 * last_level_cache()
            size = min(size, queue.device.max_mem_alloc_size) >> 16 << 16
            self._flush_buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
            cl.enqueue_fill_buffer(
                queue.handle, self._flush_buffer, np.zeros(128, np.uint8), 0, size
            )
            kernel = Program(queue, KERNELS, [], KERNELS.parent, None).kernel("touch")
            assert kernel is not None
            self._kernel = kernel.handle
            self._kernel.set_arg(0, self._flush_buffer)
        cl.enqueue_nd_range_kernel(
            queue.handle, self._kernel, (self._flush_buffer.size // 16,), None
        )
