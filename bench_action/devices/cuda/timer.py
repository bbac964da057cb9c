"""What timing needs on one GPU: a launch gate, a pair of events, a cache flush and a digest."""

import ctypes
import random
import zlib
from collections.abc import Callable, Iterable
from ctypes import byref, c_float, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

from bench_action.devices.cuda import driver
from bench_action.devices.cuda.driver import call, make

_KERNELS = Path(__file__).with_name("kernels.ptx")
_MAPPED = 0x2  # CU_MEMHOSTALLOC_DEVICEMAP
_UNTIMED = 0x2  # CU_EVENT_DISABLE_TIMING
_OPEN, _GAVE_UP = 0, 1
_BLOCK, _BYTES_PER_THREAD = 256, 16
_DIGEST_BLOCKS, _FETCHED = 1024, 1 << 16  # fewer bytes are quicker to digest on the host
_PAGE, _MOST_PAGES = 2 << 20, 32


class Timer:
    """The GPU's primary context, which torch, Triton, CuPy and the CUDA runtime all share."""

    def __init__(self, gpu: int) -> None:
        self.gpu = gpu
        self._context = make("cuDevicePrimaryCtxRetain", gpu)
        self.enter()
        # A forked process would get the addresses that all its siblings got.
        self._sum = make(
            "cuMemAlloc_v2", c_size_t(_PAGE * random.SystemRandom().randint(1, _MOST_PAGES))
        )
        module = make("cuModuleLoadData", _KERNELS.read_bytes())
        self._gate = make("cuModuleGetFunction", module, b"gate")
        self._touch = make("cuModuleGetFunction", module, b"touch")
        self._digest = make("cuModuleGetFunction", module, b"digest")
        self._start, self._stop = make("cuEventCreate", 0), make("cuEventCreate", 0)
        self._joined = make("cuEventCreate", _UNTIMED)
        flags = make("cuMemHostAlloc", c_size_t(8), _MAPPED)
        self._flags = ctypes.cast(flags, ctypes.POINTER(c_uint32))
        self._flags_on_gpu = make("cuMemHostGetDevicePointer_v2", flags, 0)
        self._flush_buffer: c_void_p | None = None
        self._spans_streams = driver.has("cuCtxRecordEvent")  # since CUDA 12.5

    def enter(self) -> None:
        call("cuCtxSetCurrent", self._context)

    def elapsed(
        self, work: Callable[[], object], stream: int, timeout_ns: int, joins: bool = True
    ) -> float | None:
        """Nanoseconds from the start of what `work` launches to its end. It `joins` all streams.

        A spinning kernel holds the launches back until all are queued, so that the host's pace
        is not timed. Work that waits for the GPU would wait for ever, so the gate opens by itself
        after `timeout_ns`, and the result is `None`. With a timeout of 0 there is no gate.
        """
        queue, joins = c_void_p(stream), joins and self._spans_streams
        self._flags[_OPEN] = self._flags[_GAVE_UP] = 0
        try:
            if timeout_ns:
                _launch(self._gate, 1, 1, queue, self._flags_on_gpu, c_uint64(timeout_ns))
            call("cuEventRecord", self._start, queue)
            if joins:
                call("cuCtxWaitEvent", self._context, self._start)
            work()
            if joins:
                call("cuCtxRecordEvent", self._context, self._joined)
                call("cuStreamWaitEvent", queue, self._joined, 0)
            call("cuEventRecord", self._stop, queue)
        finally:
            self._flags[_OPEN] = 1
        call("cuCtxSynchronize")
        milliseconds = c_float()
        call("cuEventElapsedTime", byref(milliseconds), self._start, self._stop)
        return None if self._flags[_GAVE_UP] else milliseconds.value * 1e6

    def delay(self, streams: Iterable[int], nanoseconds: int) -> None:
        self._flags[_OPEN] = 0
        for stream in streams:
            _launch(self._gate, 1, 1, c_void_p(stream), self._flags_on_gpu, c_uint64(nanoseconds))

    def digest(self, address: int, size: int) -> str:
        """Of the bytes there, once the GPU is idle."""
        words = 0 if size < _FETCHED or address % 4 else size // 4
        total, rest = c_uint64(), ctypes.create_string_buffer(size - 4 * words)
        call("cuCtxSynchronize")
        if words:
            call("cuMemsetD8_v2", self._sum, 0, c_size_t(8))
            terms = c_void_p(address), c_uint64(words), self._sum
            _launch(self._digest, _DIGEST_BLOCKS, _BLOCK, c_void_p(), *terms)
            call("cuMemcpyDtoH_v2", byref(total), self._sum, c_size_t(8))
        if len(rest):
            call("cuMemcpy", rest, c_void_p(address + 4 * words), c_size_t(len(rest)))
        return f"{size}:{total.value:x}:{zlib.crc32(rest.raw):x}"

    def flush_cache(self) -> None:
        """Reads four times the L2 cache. Writing would leave dirty lines for the benchmark."""
        blocks = 4 * driver.l2_cache(self.gpu) // (_BLOCK * _BYTES_PER_THREAD)
        if self._flush_buffer is None:
            size = c_size_t(blocks * _BLOCK * _BYTES_PER_THREAD)
            self._flush_buffer = make("cuMemAlloc_v2", size)
            call("cuMemsetD8_v2", self._flush_buffer, 0, size)
        call("cuCtxSynchronize")
        _launch(self._touch, blocks, _BLOCK, c_void_p(), self._flush_buffer)


def _launch(
    kernel: c_void_p, blocks: int, threads: int, stream: c_void_p, *arguments: c_void_p | c_uint64
) -> None:
    places = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, stream, places, None)
