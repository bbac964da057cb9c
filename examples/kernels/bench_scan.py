"""Several launches: `scratch` arrays pass between them, and the time is the sum of them all."""

import math

from bench_action import Bench, Case, benchmark

GROUP = 64


@benchmark
def scan(b: Bench, n: int = 1_000_000) -> Case:
    x, out = b.random(n, "i32"), b.output(n, "i32")
    k = b.opencl("scan.cl", defines={"GROUP": GROUP})
    levels = [out]
    while len(levels) == 1 or levels[-1].size > 1:
        levels.append(b.scratch(math.ceil(levels[-1].size / GROUP), "i32"))

    def run(depth: int = 0) -> None:
        sums, totals = levels[depth : depth + 2]
        sizes = totals.size * GROUP, GROUP
        k.scan_blocks[sizes](sums if depth else x, sums.size, sums, totals)
        if totals.size > 1:
            run(depth + 1)
            k.add_totals[sizes](sums, sums.size, totals)

    return Case(run=run, output=out, reference=lambda: x.exact.cumsum(), bytes=2 * x.nbytes)
