"""Atomics: the counts accumulate, so they are `zeros`, which every run finds zeroed again."""

import numpy as np

from bench_action import Bench, Case, benchmark

BINS = 256
GROUP = 64


@benchmark
def histogram(b: Bench, n: int = 1_000_000) -> Case:
    data, counts = b.random(n, "u8", high=BINS), b.zeros(BINS, "u32")
    count = b.opencl("histogram.cl").histogram[4 * b.device.compute_units * GROUP, GROUP]
    return Case(
        run=lambda: count(data, n, counts, b.local(BINS, "u32")),
        output=counts,
        reference=lambda: np.bincount(data.exact, minlength=BINS),
        bytes=n,
    )
