"""The sum of a whole array."""

import numpy as np

from bench_action import Bench, Case, benchmark

from ..common import ceil_div, cpu_tasks, group_size, has_ptx, require_32_bit

# Found with script/tune_memory.py on an H100.
GPU = {"group": 256, "unroll": 4, "groups_per_unit": 4}


@benchmark(id="reduce_sum_1m", group="reduce", tags="ci", threshold=5, params={"n": 1_000_000})
@benchmark(
    id="reduce_sum_10m",
    group="reduce",
    tags="ci",
    severity="warning",
    threshold=20,
    samples=15,
    params={"n": 10_000_000},
)
@benchmark(
    id="reduce_sum_64m", group="reduce", severity="warning", threshold=10, params={"n": 1 << 26}
)
def reduce_sum(b: Bench, n: int) -> Case:
    require_32_bit(b, n)
    if b.device.is_gpu:
        group, unroll = group_size(b, GPU["group"]), GPU["unroll"]
        filling = GPU["groups_per_unit"] * b.device.compute_units
        groups = min(filling, ceil_div(n, 4 * unroll * group))
        k = b.opencl("sum_gpu.cl", {"GROUP": group, "UNROLL": unroll, "PTX": has_ptx(b)})
    else:
        group, groups = 1, cpu_tasks(b, 4 * n)
        k = b.opencl("sum_cpu.cl")
    x, total = b.random(n), b.output(1)
    partials, arrived = b.scratch(groups, "u32"), b.zeros(1, "u32")
    return Case(
        run=lambda: k.sum[groups * group, group](x, n, partials, arrived, total),
        output=total,
        reference=lambda: x.host.sum(dtype=np.float64),
        flops=n,
        bytes=4 * n,
    )
