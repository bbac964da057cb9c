"""Records what a run asks of the CUDA driver, whichever framework asks it."""

import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from ctypes import byref, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from types import FrameType

from bench_action.devices import heartbeat
from bench_action.devices.backend import Work
from bench_action.devices.cuda import driver, memory, operators
from bench_action.devices.cuda.calls import Reader, Unreadable, settings
from bench_action.devices.cuda.cubin import Cubin
from bench_action.devices.cuda.cupti import Cupti, Duration, read
from bench_action.devices.cuda.memory import Allocation, Allocations, Peak
from bench_action.devices.cuda.recording import Recording, Step, words_of
from bench_action.hooks import imports
from bench_action.suite.runtime import BenchmarkError

Digest = Callable[[int, int], str]
"""Of the bytes at an address on the GPU."""

_SUFFIX = re.compile(r"(_v\d+)?(_pt[sd][sz])?$")
_ALWAYS = re.compile(
    "cuModuleLoad|cuGraph(Instantiate|Exec(?!Get)|NodeSetEnabled)|cu(Func|Kernel)SetCacheConfig"
)
"""Watched outside a recording too, since later launches depend on them."""
_HARMLESS = re.compile(
    ".*(Get|Query|IsCapturing|Occupancy|PrimaryCtx|TensorMapEncode|ThreadExchange)"
    "|cuCtx(Set|Push|Pop)Current|cuEvent(Create|Destroy|Elapsed)|cu(Func|Kernel)SetAttribute"
    "|cuInit|cuLibraryLoad|cuMem(HostAlloc|AllocHost|FreeHost|Create|Map|SetAccess|Address)"
)
_ALLOCATES, _FREES = re.compile("cuMemAlloc(Async|FromPoolAsync|Managed)?"), "cuMemFree"
_MOST_STEPS = 20_000
_MOST_TRIES = 4  # torch.compile records its graph in the second run, and replays it from the third
_PACKAGE = str(Path(__file__).resolve().parents[2])


@dataclass
class RecordedRun:
    """One recorded run."""

    recording: Recording = field(default_factory=Recording)
    found: dict[int, Allocation] = field(default_factory=dict)
    """What its steps used of the allocations that were there before it."""
    peak: Peak = field(default_factory=Peak)
    before: Allocations | None = None
    """`None` where addresses are not looked up."""
    made: set[int] = field(default_factory=set)
    is_compiled: bool = False


class Tracer:
    """Start it before the first kernel is loaded: a binary can be read only at that moment."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._reader = Reader()
        self._graphs: dict[int, list[Step] | str] = {}
        """Each executable graph's steps, or why they are not known."""
        self._edited: set[int] = set()
        self._recorded: RecordedRun | None = None
        self._lock = threading.RLock()
        self._is_reading = False
        self._cupti = Cupti(self._called, self._loaded)
        names = self._cupti.functions.items()
        self._cupti.watch([n for n, name in names if _ALWAYS.match(name)], True)
        self._watched = [n for n, x in names if not (_ALWAYS.match(x) or _HARMLESS.match(x))]

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """`record` works only within this."""
        self._reader.forget()
        self._cupti.watch(self._watched, True)
        try:
            yield
        finally:
            self._cupti.watch(self._watched, False)

    def record(self, run: Work, looks_up: bool = True) -> RecordedRun:
        recorded = self._recorded = RecordedRun(before=Allocations() if looks_up else None)
        try:
            run()
        finally:
            self._recorded = None
        recorded.recording.doubt = recorded.recording.doubt or self._reader.doubt
        return recorded

    def stable_run(self, run: Work, before: Work, digest: Digest) -> RecordedRun:
        """A run that is just like the one before it, with the contents of what it reads."""
        before()
        earlier = self.record(run)
        sizes = {len(value) for step in earlier.recording.steps for value in step.arguments}
        tracks = bool(sizes - {4, 8}) and operators.can_track(earlier.is_compiled)
        for _ in range(_MOST_TRIES):
            before()
            now = Allocations()
            there = (a for a in earlier.found.values() if _allocation(a.start, now) == a)
            inputs = {
                a.start: digest(a.start, a.size) for a in there if not memory.is_elsewhere(a.start)
            }
            with operators.tracked() if tracks else contextlib.nullcontext():
                recorded = self.record(run)
            recording = recorded.recording
            if any(map(memory.is_elsewhere, recorded.found)):
                recording.doubt = "it uses managed memory, the host's, or another GPU's"
                return recorded
            is_alike = recording.outline() == earlier.recording.outline()
            if is_alike and recorded.found.keys() <= inputs.keys():
                recording.inputs = {start: inputs[start] for start in recorded.found}
                recording.variables = list(self._variables(recording.steps, digest))
                return recorded
            earlier = recorded
            if tracks and not is_alike:  # being tracked makes a few operators launch otherwise
                before()
                earlier = self.record(run)
                tracks = earlier.recording.outline() == recording.outline()
        recording.doubt = recording.doubt or "each run does something else"
        return recorded

    def durations(self, work: Work) -> list[Duration]:
        return self._cupti.durations(work)

    def _variables(self, steps: list[Step], digest: Digest) -> Iterator[str]:
        address, size = c_uint64(), c_size_t()
        for module in dict.fromkeys(s.module for s in steps if s.module and not s.operator):
            for name in self._reader.used[module].variables:
                terms = byref(address), byref(size), c_void_p(module), name.encode()
                if driver.succeeds("cuModuleGetGlobal_v2", *terms):
                    yield digest(address.value, size.value)

    def _loaded(self, image: bytes) -> None:
        self._reader.others.append(Cubin(image))
        heartbeat.beat()

    def _called(self, function: str, given: int) -> None:
        with self._lock:
            if self._is_reading:
                return
            self._is_reading = True
            try:
                self._note(_SUFFIX.sub("", function), given)
            except Exception as error:  # it would be lost in C
                if self._recorded and not self._recorded.recording.doubt:
                    self._recorded.recording.doubt = str(error)
            finally:
                self._is_reading = False

    def _note(self, call: str, given: int) -> None:
        reader, recorded = self._reader, self._recorded
        if call.startswith("cuModuleLoad"):
            module = read("P", read("P", given)[0])[0]
            reader.modules.pop(module, None)
            if reader.others:
                reader.modules[module] = reader.others[-1]
        elif call.startswith("cuGraphInstantiate"):
            made, graph = read("PP", given)
            self._graphs[handle := read("P", made)[0]] = self._graph(graph)
            self._edited.discard(handle)
        elif call.endswith("SetCacheConfig"):
            kernel, config = read("Pi", given)
            reader.cache_configs[kernel] = config
        elif _ALWAYS.match(call):
            self._edited.add(read("P", given)[0])
        elif recorded is None:
            return
        elif _ALLOCATES.fullmatch(call):
            made, size = read("PQ", given)
            recorded.peak.add(address := read("P", made)[0], size)
            recorded.made.add(address)
        elif call.startswith(_FREES):
            recorded.peak.remove(read("P", given)[0])
        elif len(recorded.recording.steps) > _MOST_STEPS:
            raise Unreadable(f"a run has over {_MOST_STEPS:,} launches")
        else:
            steps = self._replayed(given) if call == "cuGraphLaunch" else reader.steps(call, given)
            recorded.recording.steps += self._placed(steps, recorded) if recorded.before else steps

    def _graph(self, graph: int) -> list[Step] | str:
        self._reader.doubt = None
        try:
            steps = self._reader.graph(graph)
        except (Unreadable, BenchmarkError) as error:
            return str(error)
        return self._reader.doubt or steps

    def _replayed(self, given: int) -> list[Step]:
        graph, stream = read("PP", given)
        steps = self._graphs.get(graph, "its graph was made too early")
        if isinstance(steps, str):
            raise Unreadable(steps)
        if graph in self._edited and self._recorded:  # as JAX's are, for each run's addresses
            self._recorded.recording.doubt = "its graph is edited after it is made"
        return [replace(step, handles=(stream,)) for step in steps]

    def _placed(self, steps: list[Step], recorded: RecordedRun) -> Iterator[Step]:
        assert recorded.before
        now, site = cache(Allocations), self._site(recorded)
        for step in steps:
            if (operator := operators.current.operator) and step.kind in ("cuda", "copy"):
                arguments = (*step.numbers, *operator.addresses)
                step = replace(step, operator=operator.text, arguments=arguments)
            elif step.kind == "cuda" and step.code and not step.module:
                recorded.recording.doubt = f"several binaries have a kernel called {step.name[:80]}"
            places = {}
            for word in {word for value in step.arguments for word in words_of(value)}:
                if not (held := _allocation(word, recorded.before)):
                    continue
                if held.is_live and held.start not in recorded.made:
                    recorded.found[held.start] = held
                else:
                    held = _allocation(word, now()) or held
                places[word] = held.start
            if (
                step.name == "copy"
                and not step.operator
                and step.kind == "copy"
                and len(places) < 2
            ):
                recorded.recording.doubt = "it copies from or to the host's own memory"
            if step.kind == "cuda":
                step = replace(step, resources=step.resources | settings(step.handles[0]))
            yield replace(step, places=places, site=site)

    def _site(self, recorded: RecordedRun) -> tuple[str, int] | None:
        frame: FrameType | None = sys._getframe()
        while frame:
            file = frame.f_code.co_filename
            recorded.is_compiled |= "/torch/_dynamo/" in file or "/torch/_inductor/" in file
            is_ours = file.startswith(_PACKAGE) or imports.is_installed(file)
            if file.startswith(self._root) and not is_ours:
                return file, frame.f_lineno
            frame = frame.f_back
        return None


def _allocation(address: int, allocations: Allocations) -> Allocation | None:
    return allocations.of_torch(address) or memory.of_the_driver(address)
