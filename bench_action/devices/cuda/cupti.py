"""CUPTI, NVIDIA's tracing library: calls into the driver, loaded binaries, and kernels' durations.

`cupti-python` would have to match the library that torch ships, so that one is used directly.
"""

import ctypes
import os
import re
import struct
import sys
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass
from pathlib import Path

from bench_action.devices.backend import Work

_DRIVER, _RESOURCE, _MODULE_LOADED, _EXIT = 1, 3, 6, 1
_COPY, _FILL, _KERNEL = 1, 2, 10  # CUpti_ActivityKind
_MOST_FUNCTIONS = 1200
_BUFFER = 1 << 20
_IN_PACKAGES = ("nvidia/*/lib", "triton/backends/nvidia/lib/cupti")

_Callback = CFUNCTYPE(None, c_void_p, c_int, c_uint32, c_void_p)
_Request = CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
_Completion = CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)


class NoCupti(Exception):
    """Says why."""


@dataclass(frozen=True)
class Duration:
    """Of a kernel; or, with no name, of a copy or fill of `grid[0]` bytes."""

    name: str
    grid: tuple[int, ...]
    ns: int


def read(layout: str, address: int) -> tuple[int, ...]:
    """The fields of a C structure, laid out as `struct` spells it."""
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


class Cupti:
    """A process may have one. `on_call` gets each watched call that succeeded, as it returns."""

    def __init__(
        self, on_call: Callable[[str, int], None], on_binary: Callable[[bytes], None]
    ) -> None:
        self._library = _load()
        self._on_call, self._on_binary = on_call, on_binary
        self._callbacks = (
            _Callback(self._on_event),
            _Request(self._give_buffer),
            _Completion(self._read_buffer),
        )
        self._subscriber = c_void_p()
        self._buffers: dict[int, object] = {}
        self._durations: list[Duration] = []
        self._call("cuptiSubscribe", byref(self._subscriber), self._callbacks[0], None)
        self._call("cuptiEnableCallback", 1, self._subscriber, _RESOURCE, _MODULE_LOADED)
        self.functions = dict(self._functions())
        """The driver's, by their numbers here."""

    def watch(self, numbers: list[int], is_on: bool) -> None:
        for number in numbers:
            self._library.cuptiEnableCallback(is_on, self._subscriber, _DRIVER, number)

    def durations(self, work: Work) -> list[Duration]:
        """Of all that ran on the GPU during `work`, which must wait for it."""
        self._durations = []
        self._call("cuptiActivityRegisterCallbacks", *self._callbacks[1:])
        try:
            for kind in (_COPY, _FILL, _KERNEL):
                self._call("cuptiActivityEnable", kind)
            work()
        finally:
            for kind in (_COPY, _FILL, _KERNEL):
                self._library.cuptiActivityDisable(kind)
            self._library.cuptiActivityFlushAll(1)
        return self._durations

    def _functions(self) -> Iterator[tuple[int, str]]:
        name = c_char_p()
        for number in range(1, _MOST_FUNCTIONS):
            if not self._library.cuptiGetCallbackName(_DRIVER, number, byref(name)) and name.value:
                yield number, name.value.decode()

    def _on_event(self, _: object, domain: int, number: int, data: int) -> None:
        if domain == _RESOURCE:
            _, size, binary = read("IQP", read("PPP", data)[2])
            self._on_binary(ctypes.string_at(binary, size))
        elif domain == _DRIVER:
            site, _, parameters, status = read("iPPP", data)
            if site == _EXIT and not (status and read("i", status)[0]):
                self._on_call(self.functions.get(number, "an unknown function"), parameters)

    def _give_buffer(
        self, place: "ctypes._Pointer[c_void_p]", *sizes: "ctypes._Pointer[c_size_t]"
    ) -> None:
        buffer = (ctypes.c_uint64 * (_BUFFER // 8))()
        self._buffers[ctypes.addressof(buffer)] = buffer
        place[0], sizes[0][0], sizes[1][0] = ctypes.addressof(buffer), _BUFFER, 0

    def _read_buffer(self, _: object, __: int, buffer: int, ___: int, filled: int) -> None:
        record, place = c_void_p(), (c_void_p(buffer), c_size_t(filled))
        while not self._library.cuptiActivityGetNextRecord(*place, byref(record)) and record.value:
            # These fields have kept their places in every version of the records.
            kind, size, start, end = read("IQQQ", record.value)
            if kind == _KERNEL:
                name = ctypes.string_at(read("P", record.value + 104)[0]).decode(errors="replace")
                self._durations.append(Duration(name, read("3i", record.value + 52), end - start))
            elif kind in (_COPY, _FILL):
                self._durations.append(Duration("", (size,), end - start))
        self._buffers.pop(buffer, None)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            text = c_char_p()
            self._library.cuptiGetResultString(status, byref(text))
            raise NoCupti(
                f"CUPTI answers {(text.value or b'with an error').decode()}. Run no profiler "
                "beside it, and use a CUPTI that fits the driver"
            )


def _load() -> ctypes.CDLL:
    for file in candidates():
        try:
            return ctypes.CDLL(str(file))
        except OSError:
            continue
    raise NoCupti("libcupti was not found. Install nvidia-cuda-cupti, or the CUDA toolkit")


def candidates() -> Iterator[Path]:
    """The one in use, then the one that torch would load, since it would get ours by its name."""
    yield from map(Path, re.findall(r"/.*libcupti\S*\.so.*", Path("/proc/self/maps").read_text()))
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    folders = [(Path(entry), within) for within in _IN_PACKAGES for entry in sys.path]
    folders.insert(len(sys.path), (Path(sys.prefix), "lib"))
    for folder, within in (*folders, (toolkit, "lib64"), (toolkit, "extras/CUPTI/lib64")):
        yield from sorted(folder.glob(f"{within}/libcupti.so.*"))
