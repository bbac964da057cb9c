"""The device's copies of a benchmark's arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from bench_action.devices.opencl.queue import Queue
from bench_action.suite import Array
from bench_action.suite.guards import BAND
from bench_action.suite.runtime import Unavailable


class Buffers:
    def __init__(self, queue: Queue, before_blocking: Callable[[], None]) -> None:
        self._queue = queue
        self._before_blocking = before_blocking
        self._buffers: dict[Array, Any] = {}
        self._originals: dict[Array, Any] = {}

    @property
    def restores(self) -> bool:
        return bool(self._originals)

    def of(self, array: Array) -> Any:
        if array not in self._buffers:
            self._buffers[array] = self._allocate(array)
            array._download = lambda: self._download(array)
            array._upload = lambda values: self._write(array, values)
            if array._role != "input":
                self._fill(array)
        return self._buffers[array]

    def snapshot(self, array: Array) -> None:
        """Keep a copy of an input as it is now, before a kernel that may write to it."""
        if array._role == "input" and array not in self._originals:
            copy = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, array.nbytes)
            cl.enqueue_copy(self._queue.handle, copy, self.of(array))
            self._originals[array] = copy

    def drop_unchanged_snapshots(self) -> None:
        """A pointer without `const` does not prove a write, and needless copies disturb caches."""
        for array, original in list(self._originals.items()):
            before, after = self._read(original, array), self._download(array)
            if np.array_equal(before.reshape(-1).view(np.uint8), after.reshape(-1).view(np.uint8)):
                self._originals.pop(array).release()

    def restore(self) -> None:
        for array, original in self._originals.items():
            cl.enqueue_copy(self._queue.handle, self._buffers[array], original)

    def poison(self, spared: set[Array]) -> None:
        for array in self._buffers:
            if array._role != "input" and array not in spared:
                self._fill(array)

    def release(self) -> int:
        """Returns the bytes that were held."""
        for buffer in (*self._buffers.values(), *self._originals.values()):
            buffer.release()
        return sum(array.nbytes for array in self._buffers)

    def _allocate(self, array: Array) -> Any:
        queue, flags = self._queue, cl.mem_flags
        if array.dtype in ("f64", "c128") and "cl_khr_fp64" not in queue.info.extensions:
            raise Unavailable(f"needs cl_khr_fp64, which {queue.info.name} lacks")
        if array.nbytes > queue.device.max_mem_alloc_size:
            raise Unavailable(
                f"needs a {array.nbytes >> 20:,} MiB buffer; the device's are smaller"
            )
        if guarded := array._guarded:
            whole = cl.Buffer(
                queue.context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=guarded.block
            )
            guarded.fetch = lambda start: self._band(whole, start)
            return whole.get_sub_region(BAND, array.nbytes)
        if array._role != "input":
            return cl.Buffer(queue.context, flags.READ_WRITE, array.nbytes)
        return cl.Buffer(
            queue.context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=array._stored
        )

    def _fill(self, array: Array) -> None:
        byte = array._dtype.poison().view(np.uint8)[:1]
        # PoCL fills a pattern at a time, so a long one is much quicker.
        pattern = byte.repeat(min(128, array.nbytes & -array.nbytes))
        cl.enqueue_fill_buffer(self._queue.handle, self._buffers[array], pattern, 0, array.nbytes)

    def _write(self, array: Array, values: NDArray[Any]) -> None:
        for buffer in filter(None, (self._buffers[array], self._originals.get(array))):
            cl.enqueue_copy(self._queue.handle, buffer, np.ascontiguousarray(values))

    def _band(self, whole: Any, start: int) -> NDArray[np.uint8]:
        band = np.empty(BAND, np.uint8)
        cl.enqueue_copy(self._queue.handle, band, whole, src_offset=start)
        return band

    def _download(self, array: Array) -> NDArray[Any]:
        return self._read(self._buffers[array], array)

    def _read(self, buffer: Any, array: Array) -> NDArray[Any]:
        self._before_blocking()
        values = np.empty(array.shape, array._dtype.storage)
        cl.enqueue_copy(self._queue.handle, values, buffer)
        return values
