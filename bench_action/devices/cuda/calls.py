"""Reads the driver's calls, and the nodes of its graphs, as steps."""

import ctypes
import itertools
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from ctypes import byref, c_int, c_size_t, c_void_p
from dataclasses import dataclass, replace

from bench_action.devices.cuda import driver
from bench_action.devices.cuda.cubin import Cubin
from bench_action.devices.cuda.cupti import read
from bench_action.devices.cuda.recording import Step

_SHARED, _LOCAL, _REGISTERS, _CARVEOUT = 1, 3, 4, 9  # CUfunction_attribute
_CLUSTER = (11, 12, 13, 15)  # its three sizes, and its scheduling policy
_L2_LIMITS = (5, 6)  # CUlimit: the size of a fetch, and the part that is set aside to persist
_WINDOW, _PRIORITY, _SYNC_DOMAIN = 1, 8, 10  # CUlaunchAttributeID
_BUFFER, _BUFFER_SIZE = 1, 2  # in a launch's `extra`
_ATTRIBUTE = 72  # bytes of a CUlaunchAttribute
_ATTRIBUTE_BYTES = {0: 0, 2: 4, 3: 4, 4: 12, 5: 4, 6: 4, 8: 4, 9: 2, 10: 4, 11: 12, 14: 4}
"""By CUlaunchAttributeID. The rest of each is never written."""
_KERNEL_NODE, _COPY_NODE, _FILL_NODE, _GRAPH_NODE, _EMPTY_NODE = 0, 1, 2, 4, 5
_COPY = re.compile("cuMemcpy([HD]to[HD])?(Async)?")
_FILL = re.compile("cuMemsetD(8|16|32)(Async)?")
_WARP = 32


class Unreadable(Exception):
    """The GPU may do something that no step tells of."""


@dataclass(frozen=True)
class _Kernel:
    name: str
    function: c_void_p
    module: int
    code: str
    layout: list[tuple[int, int]]
    """Each parameter's offset and size."""


class Reader:
    def __init__(self) -> None:
        self.modules: dict[int, Cubin] = {}
        """Those that were loaded by themselves, by handle. Triton's kernels share their names."""
        self.others: list[Cubin] = []
        self.used: dict[int, Cubin] = {}
        """By module, those of the kernels met so far."""
        self.cache_configs: dict[int, int] = {}
        """By kernel. The driver cannot be asked for them."""
        self.doubt: str | None = None
        self._kernels: dict[int, _Kernel] = {}
        self._resources: dict[tuple[int, int, int], dict[str, float]] = {}

    def forget(self) -> None:
        """A handle may be given out again."""
        self._kernels, self._resources, self.doubt = {}, {}, None

    def steps(self, call: str, given: int) -> list[Step]:
        """`call` has no suffix for its version; `given` is the address of its parameters."""
        if call in ("cuLaunchKernel", "cuLaunchCooperativeKernel"):
            function, *sizes, stream, values = read("P7IPP", given)
            extra = read("P7IPPP", given)[-1] if call == "cuLaunchKernel" else 0
            return [self._launch(function, sizes, stream, values, extra)]
        if call == "cuLaunchKernelEx":
            settings, function, values, extra = read("4P", given)
            *sizes, stream, attributes, count = read("7IPPI", settings)
            step = self._launch(function, sizes, stream, values, extra)
            more = (self._attribute(attributes + i * _ATTRIBUTE) for i in range(count))
            return [replace(step, arguments=(*step.arguments, *more))]
        if call.endswith("Synchronize"):
            return [Step("wait", call, call)]
        if call in ("cuEventRecord", "cuEventRecordWithFlags", "cuStreamWaitEvent"):
            return [Step("order", call, call, handles=read("PP", given))]
        if found := _COPY.fullmatch(call):
            target, source, size, *stream_of = read("PPQP" if found[2] else "PPQ", given)
            step = _transfer("copy", size, (target, source), *stream_of)
            return [step] if found[2] or found[1] == "DtoD" else [step, Step("wait", call, call)]
        if found := _FILL.fullmatch(call):
            layout = {"8": "PBQ", "16": "PHQ", "32": "PIQ"}[found[1]]
            target, value, count, *stream_of = read(f"{layout}P" if found[2] else layout, given)
            return [_transfer("fill", count * int(found[1]) // 8, (target, value), *stream_of)]
        raise Unreadable(f"it calls {call}")

    def graph(self, graph: int) -> list[Step]:
        """Its nodes, and then the edges between them."""
        handle, count = c_void_p(graph), c_size_t()
        driver.call("cuGraphGetNodes", handle, None, byref(count))
        nodes = (c_void_p * count.value)()
        driver.call("cuGraphGetNodes", handle, nodes, byref(count))
        driver.call("cuGraphGetEdges", handle, None, None, byref(count))
        ends = (c_void_p * count.value)(), (c_void_p * count.value)()
        if count.value:
            driver.call("cuGraphGetEdges", handle, *ends, byref(count))
        place = {node: number for number, node in enumerate(nodes)}
        edges = sorted((place[one], place[other]) for one, other in zip(*ends, strict=True))
        steps = [step for node in nodes for step in self._node(c_void_p(node))]
        return [*steps, Step("order", "graph", f"graph {edges}")]

    def _node(self, node: c_void_p) -> Iterator[Step]:
        kind, given = driver.number("cuGraphNodeGetType", before=(node,)), (c_size_t * 32)()
        if kind == _KERNEL_NODE:
            driver.call("cuGraphKernelNodeGetParams_v2", node, given)
            function, *sizes, values, extra, kernel = struct.unpack_from("P7IPPP", given)
            step = self._launch(function or kernel, sizes, 0, values, extra)
            own = _attributes("cuGraphKernelNodeGetAttribute", node, _ATTRIBUTE_BYTES)
            yield replace(step, resources=step.resources | own)
        elif kind == _COPY_NODE:
            driver.call("cuGraphMemcpyNodeGetParams", node, given)
            source, target = (given[at + 6] + given[at] for at in (0, 11))
            if max(given[23], given[24]) > 1:
                raise Unreadable("its graph copies in several dimensions")
            yield _transfer("copy", given[22], (target, source))
        elif kind == _FILL_NODE:
            driver.call("cuGraphMemsetNodeGetParams", node, given)
            target, _, value, size, width, height = struct.unpack_from("PQIIQQ", given)
            yield _transfer("fill", size * width * height, (target, value))
        elif kind == _GRAPH_NODE:
            driver.call("cuGraphChildGraphNodeGetGraph", node, byref(child := c_void_p()))
            yield from self.graph(child.value or 0)
        elif kind != _EMPTY_NODE:
            raise Unreadable(f"its graph has a node of type {kind}")

    def _launch(self, handle: int, sizes: list[int], stream: int, values: int, extra: int) -> Step:
        if handle not in self._kernels:
            self._kernels[handle] = self._kernel(handle)
        kernel, grid, block = self._kernels[handle], tuple(sizes[:3]), tuple(sizes[3:6])
        if values:
            places = read(f"{len(kernel.layout)}P", values)
        else:
            start = _buffer(extra)
            places = tuple(start + offset for offset, _ in kernel.layout)
        arguments = tuple(map(ctypes.string_at, places, (size for _, size in kernel.layout)))
        key = handle, block[0] * block[1] * block[2], sizes[6]
        if key not in self._resources:
            self._resources[key] = _resources(kernel.function, *key[1:])
        step = Step("cuda", kernel.name, kernel.code, grid, block, kernel.module, (stream,))
        configs = (self.cache_configs.get(k or 0, 0) for k in (handle, kernel.function.value))
        resources = self._resources[key] | {"cache_config": max(configs)}
        return replace(step, arguments=arguments, resources=resources)

    def _kernel(self, handle: int) -> _Kernel:
        if not driver.has("cuFuncGetParamInfo"):
            raise Unreadable("the driver is older than CUDA 12.4. Upgrade it")
        function, text, module = c_void_p(handle), ctypes.c_char_p(), c_void_p()
        if not driver.succeeds("cuFuncGetModule", byref(module), function):
            function = driver.make("cuKernelGetFunction", function)  # the runtime's kind of handle
            module = driver.make("cuFuncGetModule", function)
        driver.call("cuFuncGetName", byref(text), function)
        name = (text.value or b"").decode(errors="replace")
        own = self.modules.get(module.value or 0)
        holders = [own] if own and own.has(name) else [c for c in self.others if c.has(name)]
        codes = sorted({cubin.digest(name) for cubin in holders})
        if not codes:
            self.doubt = f"the binary of {name[:80]} was loaded before tracing began"
        if known := len(codes) == 1 and (module.value or 0):
            self.used[known] = holders[0]
        return _Kernel(name, function, int(known), "+".join(codes), list(_layout(function)))

    def _attribute(self, address: int) -> bytes:
        kind = read("i", address)[0]
        if kind not in _ATTRIBUTE_BYTES:
            self.doubt = f"a launch has the attribute {kind}"
        return bytes([kind]) + ctypes.string_at(address + 8, _ATTRIBUTE_BYTES.get(kind, 0))


def settings(stream: int) -> dict[str, float]:
    """Those of the context and of a stream that change how fast a launch on it runs."""
    found = _attributes("cuStreamGetAttribute", c_void_p(stream), (_PRIORITY, _SYNC_DOMAIN))
    for limit in _L2_LIMITS:
        driver.succeeds("cuCtxGetLimit", byref(value := c_size_t()), limit)
        found[f"limit {limit}"] = value.value
    return found | {"context's cache_config": driver.number("cuCtxGetCacheConfig")}


def _attributes(getter: str, owner: c_void_p, kinds: Iterable[int]) -> dict[str, float]:
    """A checksum of each. A window that persists in the cache is placed by an address."""

    def value(kind: int) -> bytes:
        driver.succeeds(getter, owner, kind, room := ctypes.create_string_buffer(_ATTRIBUTE))
        return room.raw

    if struct.unpack_from("PQ", value(_WINDOW))[1]:
        raise Unreadable("it sets a window of memory to persist in the cache")
    return {f"{getter} {k}": zlib.crc32(value(k)[: _ATTRIBUTE_BYTES[k]]) for k in kinds}


def _transfer(name: str, size: int, values: tuple[int, int], stream: int = 0) -> Step:
    arguments = tuple(struct.pack("Q", value) for value in values)
    return Step("copy", name, name, (size,), handles=(stream,), arguments=arguments)


def _buffer(extra: int) -> int:
    while extra and (pair := read("P", extra))[0] in (_BUFFER, _BUFFER_SIZE):
        if pair[0] == _BUFFER:
            return read("PP", extra)[1]
        extra += 16
    return 0


def _layout(function: c_void_p) -> Iterator[tuple[int, int]]:
    offset, size = c_size_t(), c_size_t()
    for index in map(c_size_t, itertools.count()):
        if not driver.succeeds("cuFuncGetParamInfo", function, index, byref(offset), byref(size)):
            return
        yield offset.value, size.value


def _resources(function: c_void_p, threads: int, shared: int) -> dict[str, float]:
    def attribute(which: int) -> int:
        driver.succeeds("cuFuncGetAttribute", byref(value := c_int()), which, function)
        return value.value

    blocks, warps = c_int(), -(-threads // _WARP)
    query = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    driver.succeeds(query, byref(blocks), function, threads, c_size_t(shared))
    return {
        "registers": attribute(_REGISTERS),
        "spill_bytes": attribute(_LOCAL),
        "shared_bytes": attribute(_SHARED) + shared,
        "occupancy": round(blocks.value * warps * _WARP / driver.most_threads(), 3),
        "carveout": attribute(_CARVEOUT),
        **{f"cluster {which}": attribute(which) for which in _CLUSTER},
    }
