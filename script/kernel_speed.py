#!/usr/bin/env python3
"""Times each built-in kernel beside its fastest peer.

On a CPU the peers are NumPy, torch and scipy.fft, as far as they are installed, and each gets as
many threads as the OpenCL runtime. On an NVIDIA GPU the peer is torch.

All get the same inputs and take turns, timed by the same clock (see stopwatch.py). Launches are
queued ahead: the gap between two launches on the device counts, and the host's work does not.
The ratio is the peer's time over ours, so above 1 is faster than the peer.
"""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
# The libraries read these as they load. Idle threads spin for a few milliseconds: long enough to
# catch the next call of a turn, and short enough to wait out before the next turn.
os.environ.update(OPENBLAS_THREAD_TIMEOUT="24", KMP_BLOCKTIME="5")
if hasattr(os, "sched_getaffinity"):
    os.environ["OMP_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))
else:
    os.environ["OMP_NUM_THREADS"] = str(os.cpu_count())
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"]

import clblast
import numpy as np
import peers
import stopwatch
from in_process import KERNELS, count, open_host, prepared

from bench_action import Array
from bench_action.errors import UserError
from bench_action.suite import discovery
from bench_action.suite.decorator import Definition
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker.host import Host

MOST_RUNS = 100  # a driver's queue is finite
OUTCLASSED = 3  # a library this many times slower than another takes no further turns
COPY_BYTES = 1 << 28

Entrants = dict[str, tuple[stopwatch.Stopwatch, stopwatch.Work]]


@dataclass(frozen=True)
class Row:
    id: str
    group: str | None
    bytes: float | None
    is_arithmetic: bool
    peer: str
    """The fastest library."""
    seconds: dict[str, float]
    """Of one run: `ours`, `peer`, each library, and `graph` and `clblast` where they apply."""

    def ratio(self, other: str) -> float | None:
        return self.seconds[other] / self.seconds["ours"] if other in self.seconds else None


class Race:
    def __init__(self, host: Host, turns: int, with_clblast: bool) -> None:
        self._host, self._turns, self._with_clblast = host, turns, with_clblast
        before = stopwatch.threads()
        self._context = host._open()
        self._ours = stopwatch.OpenCL(self._context)
        runtime = stopwatch.threads() - before
        self._is_gpu = host.device().is_gpu
        if self._is_gpu:
            _require_cuda()
            self.libs, self._theirs = ["torch"], stopwatch.Cuda()
            self._extras = {"graph": stopwatch.CudaGraph()}
        else:
            ours, theirs = host.device().compute_units, int(os.environ["OMP_NUM_THREADS"])
            if ours != theirs:
                raise UserError(
                    f"the device has {ours} threads and its peers {theirs}. Choose the CPUs with "
                    "taskset, and set POCL_MAX_PTHREAD_COUNT to their number."
                )
            self.libs = [lib for lib in peers.LIBRARIES if find_spec(lib)]
            if "torch" in self.libs:
                import_module("torch").ones(1 << 20).sum()  # starts its threads
            self._theirs, self._extras = stopwatch.Direct(stopwatch.threads() - runtime), {}

    def launch_costs(self) -> dict[str, float]:
        """Seconds for each of a queue of empty kernels."""
        watches = {"ours": self._ours} | ({"torch": self._theirs} if self._is_gpu else {})
        return self._take_turns(
            {name: (w, w.empty) for name, w in (watches | self._extras).items()}
        )

    def copy_bandwidth(self) -> float | None:
        """Bytes read and written each second by torch's copy of a large array."""
        if not self._is_gpu:
            return None
        import torch

        source, target = torch.rand(2, COPY_BYTES // 4, device="cuda")
        seconds = self._take_turns({"copy": (self._theirs, lambda: target.copy_(source))})
        return 2 * COPY_BYTES / seconds["copy"]

    def run(self, definition: Definition) -> Row:
        with prepared(self._host, definition) as ready:
            works = self._counterparts(definition, ready.inputs)
            if not works:
                raise Unavailable("no peer has a counterpart")
            ready.check()
            entrants: Entrants = {"ours": (self._ours, ready.case.run)}
            entrants |= {lib: (self._theirs, work) for lib, work in works.items()}
            entrants |= {name: (watch, works["torch"]) for name, watch in self._extras.items()}
            if self._with_clblast and peers.find(definition.id) is peers.find("matmul_512"):
                entrants |= self._clblast(ready.inputs, definition.params.get("iterations", 1))
            seconds = self._take_turns(entrants)
            peer = min(works, key=seconds.__getitem__)
            seconds["peer"] = seconds[peer]
            flops, nbytes = ready.case.flops or 0, ready.case.bytes
            is_arithmetic = flops > (nbytes or 0)
            return Row(definition.id, definition.group, nbytes, is_arithmetic, peer, seconds)

    def _counterparts(
        self, definition: Definition, inputs: list[Array]
    ) -> dict[str, stopwatch.Work]:
        make, works = peers.find(definition.id), {}
        for lib in self.libs:
            if peers.covers(lib, definition.id):
                works[lib] = make(lib, [self._given(lib, a) for a in inputs], **definition.params)
        return {lib: work for lib, work in works.items() if work}

    def _clblast(self, inputs: list[Array], iterations: int) -> Entrants:
        if inputs[0].dtype != "f32":
            return {}
        once = clblast.matmul(self._context, inputs[0].host, inputs[1].host)
        if once is None:
            raise UserError("libclblast.so.1 was not found. Install it, or leave --clblast out.")
        return {"clblast": (self._ours, lambda: [once() for _ in range(iterations)])}

    def _take_turns(self, entrants: Entrants) -> dict[str, float]:
        turn, least = (0.002, 4) if self._is_gpu else (0.02, 1)  # seconds, and runs
        runs, times = {}, {name: [] for name in entrants}
        for name, (watch, work) in entrants.items():
            work()
            runs[name] = min(max(round(turn / watch.time(work, 1)), least), MOST_RUNS)
        for _ in range(self._turns):
            for name in runs:
                watch, work = entrants[name]
                if not self._is_gpu:
                    stopwatch.wait_until_idle()
                    if lead_in := runs[name] // 4:  # wakes its threads, and fills the caches
                        watch.time(work, lead_in)
                times[name].append(watch.time(work, runs[name]))
            best = {lib: min(times[lib]) for lib in self.libs if lib in runs}
            for lib, seconds in best.items():
                if seconds > max(OUTCLASSED * min(best.values()), turn):
                    del runs[lib]
        return {name: statistics.median(values) for name, values in times.items()}

    def _given(self, lib: str, array: Array) -> Any:
        if lib != "torch":
            return np.array(array.host)
        import torch

        values = array.host.view(np.int32) if array.dtype == "u32" else array.host
        tensor = torch.tensor(values, device="cuda" if self._is_gpu else "cpu")
        return tensor.bfloat16() if array.dtype == "bf16" else tensor


def _require_cuda() -> None:
    try:
        import torch
    except ImportError:
        raise UserError("a GPU's peer is torch: install it, or give --device cpu.") from None
    if not torch.cuda.is_available():
        raise UserError("torch finds no CUDA device. Give --device cpu to race on the CPU instead.")
    torch.backends.cuda.matmul.allow_tf32 = False


def selected(patterns: list[str]) -> Iterator[Definition]:
    for file in sorted(KERNELS.rglob("bench_*.py")):
        for definition in discovery.load(file, KERNELS):
            if any(fnmatchcase(definition.id, p) for p in patterns) and peers.find(definition.id):
                yield definition


def line(row: Row, copy: float | None) -> str:
    ours, peer = row.seconds["ours"], row.seconds["peer"]
    text = f"{row.id:44} {ours * 1e6:11.1f} {peer * 1e6:11.1f} {peer / ours:7.2f}  {row.peer}"
    for other in ("graph", "clblast"):
        text += f"  {other} {row.ratio(other):.2f}" if other in row.seconds else ""
    if row.bytes and not row.is_arithmetic:
        text += f"  {row.bytes / ours / 1e9:.0f} GB/s"
        text += f", {row.bytes / ours / copy:.0%} of copy" if copy else ""
    return text


def means(rows: list[Row]) -> Iterator[str]:
    groups = {group: [r for r in rows if r.group == group] for group in (r.group for r in rows)}
    for name, members in (groups | {"all": rows}).items():
        ratios = [row.ratio("peer") for row in members]
        text = f"{name}: geometric mean {statistics.geometric_mean(ratios):.2f} of {len(ratios)}"
        text += f", least {min(ratios):.2f}"
        if all(graphs := [row.ratio("graph") for row in members]):
            text += f"; against graphs {statistics.geometric_mean(graphs):.2f}"
        yield text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="GLOB", help="benchmark ids")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--turns", type=count, default=5, metavar="N")
    parser.add_argument("--clblast", action="store_true", help="race f32 matmul against it too")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the times here as well")
    arguments = parser.parse_args()
    definitions = list(selected(arguments.patterns))
    if not definitions:
        raise UserError(f"no benchmark that has a peer matches {' '.join(arguments.patterns)}.")

    rows, status = [], 0
    with open_host(arguments.device) as host:
        race = Race(host, arguments.turns, arguments.clblast)
        device, launch, copy = host.identify(), race.launch_costs(), race.copy_bandwidth()
        runtime, libs = f"{device['runtime']} {device['driver']}", ", ".join(race.libs)
        print(f"{device['name']} ({runtime}) against {libs}, launches queued ahead")
        print("An empty launch:", ", ".join(f"{k} {v * 1e6:.2f} µs" for k, v in launch.items()))
        if copy:
            print(f"A copy: {copy / 1e9:.0f} GB/s. `graph` is the ratio to torch in a CUDA graph.")
        print(f"{'benchmark':44} {'ours, µs':>11} {'peer, µs':>11} {'ratio':>7}")
        for definition in definitions:
            try:
                rows.append(race.run(definition))
                print(line(rows[-1], copy), flush=True)
            except (Unavailable, BenchmarkError, RuntimeError) as reason:
                print(f"{definition.id:44} {reason}", flush=True)
                status |= not isinstance(reason, Unavailable)
            if arguments.json:
                found = {"device": device, "peers": race.libs, "launch": launch, "copy": copy}
                found |= {"format_version": 2, "rows": [asdict(row) for row in rows]}
                arguments.json.write_text(json.dumps(found, indent=1))
    if rows:
        print(*means(rows), sep="\n")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
