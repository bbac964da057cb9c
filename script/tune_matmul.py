#!/usr/bin/env python3
"""Searches for the tilings in kernels/matmul/tilings.py.

Every candidate is built, checked against NumPy and timed by the device's clock. The fastest are
printed for each size, beside the one that the suite picks today.
"""

import argparse
import itertools
import multiprocessing
import random
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from in_process import KERNELS, checked, count, open_host

from bench_action import Bench, Case, benchmark
from bench_action.errors import UserError
from bench_action.suite.decorator import DEFINITIONS
from bench_action.suite.runtime import BenchmarkError, Unavailable
from kernels.common import ceil_div
from kernels.matmul.product import product
from kernels.matmul.tilings import Blocks, Fragments, Tiles, Tiling, choose

COMPLEX_BATCH = 8
SAMPLES = 7
LEAST_BUSY = 0.85  # a tiling that leaves more of a GPU idle than this is not worth building


def cpu_candidates(b: Bench) -> Iterator[Blocks]:
    wide = b.device.vector_width >= 16
    shapes = [(6, 4), (4, 4), (8, 3), (8, 2), (12, 2)] if wide else [(6, 2), (4, 3), (4, 2)]
    for shape, depth, width in itertools.product(
        shapes, (128, 256, 512, 1024), (64, 128, 256, 512)
    ):
        if 1 << 15 <= depth * width <= 1 << 17:
            yield Blocks(*shape, depth, width)


def gpu_candidates(b: Bench, n: int) -> Iterator[Tiles]:
    sides, units = (32, 64, 96, 128, 192, 256), b.device.compute_units
    items = [(4, 4), (8, 4), (8, 8), (12, 8), (8, 12), (16, 8), (8, 16), (12, 12)]
    for *tile, item, slices in itertools.product(sides, sides, (8, 16, 32), items, (1, 2, 4, 8)):
        t = Tiles(*tile, *item, slices)
        turns = ceil_div(ceil_div(n, t.tile_m) * ceil_div(n, t.tile_n), units)
        sums = t.item_m * t.item_n
        if (
            t.tile_m % (4 * t.item_m) == t.tile_n % (8 * t.item_n) == 0
            and t.tile_k >= 4 * slices
            and t.items in (128, 256, 384, 512)
            and t.items <= b.device.max_work_group_size
            and t.items * (sums + 48) <= 1 << 16  # registers
            and t.local_bytes <= b.device.local_memory
            and n * n >= LEAST_BUSY * turns * units * t.tile_m * t.tile_n
            and (turns <= 3 or t.tile_m * t.tile_n >= 128 * 128)
            and (sums >= 64 or n < 1024)
        ):
            yield t


def complex_candidates(b: Bench) -> Iterator[Fragments]:
    shapes = [(48, 24), (48, 16), (48, 8), (32, 24), (16, 48), (16, 24), (16, 16)]
    for shape, *rest in itertools.product(shapes, (1, 2, 3), (1, 2, 4), (2, 4)):
        if 64 <= (f := Fragments(*shape, *rest)).items <= b.device.max_work_group_size:
            yield f


@benchmark
def candidate(b: Bench, n: int, dtype: str, tiling: Tiling) -> Case:
    shape = (COMPLEX_BATCH, n, n) if dtype == "c128" else (n, n)
    left, right = (b.random(shape, dtype, -0.5, 0.5) for _ in range(2))
    out = b.output(shape, dtype)
    run = product(b, left, right, out, tiling)
    Worker.turn.enter_context(Worker.device_lock)  # built side by side, but timed one at a time
    return Case(run=run, output=out, reference=lambda: left.host @ right.host)


class Worker:
    """The state of one process of the pool."""

    turn = ExitStack()
    lifetime = ExitStack()

    @classmethod
    def start(cls, device: str, device_lock: object) -> None:
        cls.host = cls.lifetime.enter_context(open_host(device))
        cls.device_lock = device_lock

    @classmethod
    def time(cls, n: int, dtype: str, tiling: Tiling) -> float:
        (definition,) = getattr(candidate, DEFINITIONS)
        definition.params.update(n=n, dtype=dtype, tiling=tiling)
        try:
            with cls.turn, checked(cls.host, definition) as ready:
                return statistics.median(ready.runner.sample(SAMPLES, 2, lead_in=True))
        except (BenchmarkError, Unavailable) as error:
            print(f"{tiling}: {error}", file=sys.stderr)
            return float("inf")


def tune(
    pool: ProcessPoolExecutor, b: Bench, n: int, dtype: str, top: int, most: int | None
) -> None:
    if not b.device.is_gpu:
        found = cpu_candidates(b)
    else:
        found = complex_candidates(b) if dtype == "c128" else gpu_candidates(b, n)
    today = choose(b, dtype, n, n, n)
    others = [tiling for tiling in found if tiling != today]
    random.Random(0).shuffle(others)
    jobs = {t: pool.submit(Worker.time, n, dtype, t) for t in [today, *others][:most]}
    flops = n**3 * (8 * COMPLEX_BATCH if dtype == "c128" else 2)
    print(f"{dtype} {n}: {len(jobs)} candidates on {b.device.name}")
    for place, (ns, tiling) in enumerate(sorted((job.result(), t) for t, job in jobs.items())):
        if place < top or tiling == today:
            name = f"{type(tiling).__name__}{tuple(tiling)}{'  (today)' * (tiling == today)}"
            print(f"{ns / 1e3:12.1f} µs {flops / ns:9.0f} GFLOPS  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--f32", type=count, nargs="*", default=[512, 1024, 1536], metavar="N")
    parser.add_argument("--c128", type=count, nargs="*", default=[192], metavar="N")
    parser.add_argument("--top", type=count, default=5, help="how many to print for each size")
    parser.add_argument("--most", type=count, help="try only this many, drawn at random")
    arguments = parser.parse_args()
    processes = multiprocessing.get_context("spawn")
    with open_host(arguments.device) as host:
        b = Bench(host, KERNELS)
        # A compiler at work would disturb the timing of a CPU.
        workers = max(1, processes.cpu_count() - 2) if b.device.is_gpu else 1
        start = (arguments.device, processes.Lock())
        with ProcessPoolExecutor(min(workers, 14), processes, Worker.start, start) as pool:
            for dtype in ("f32", "c128"):
                for n in getattr(arguments, dtype):
                    tune(pool, b, n, dtype, arguments.top, arguments.most)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
