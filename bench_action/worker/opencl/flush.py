"""Evicts a benchmark's data from the device's cache."""

from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from bench_action.worker.machine import last_level_cache
from bench_action.worker.opencl.context import Context
from bench_action.worker.opencl.program import Program

PROBES = Path(__file__).with_name("probes.cl")

# NVIDIA's driver reports a 4 MB cache for an H100, whose L2 holds 50 MB.
_GPU_BALLAST = 256 << 20


class CacheFlush:
    """Reads a buffer larger than the cache. Writing one would leave dirty lines for the
    benchmark to write back on its own time."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._kernel: Any = None
        self._ballast: Any = None

    def enqueue(self) -> None:
        context = self._context
        if self._kernel is None:
            size = _GPU_BALLAST if context.info.is_gpu else 2 * last_level_cache()
            size = min(size, context.device.max_mem_alloc_size) >> 16 << 16
            self._ballast = cl.Buffer(context.context, cl.mem_flags.READ_WRITE, size)
            cl.enqueue_fill_buffer(context.queue, self._ballast, np.zeros(128, np.uint8), 0, size)
            kernel = Program(context, PROBES, [], PROBES.parent, None).kernel("touch")
            assert kernel is not None
            self._kernel = kernel.handle
            self._kernel.set_arg(0, self._ballast)
        cl.enqueue_nd_range_kernel(context.queue, self._kernel, (self._ballast.size // 16,), None)
