"""Joining tensors."""

import numpy as np

from bench_action import Bench, Case, benchmark

from ..common import cpu_tasks, group_size, require_32_bit, round_up

PER_LAUNCH = 10


@benchmark(
    id="cat_10x_256x64", group="shape", tags="ci", severity="warning", threshold=25, samples=20
)
def cat(b: Bench, tensors: int = 10, rows: int = 256, columns: int = 64) -> Case:
    require_32_bit(b, tensors * rows * columns)
    inputs = [b.random((rows, columns)) for _ in range(tensors)]
    out = b.output((tensors * rows, columns))
    is_gpu, size = b.device.is_gpu, rows * columns
    if is_gpu:
        vector, size = ("float", size) if size % 4 else ("float4", size // 4)
        group = group_size(b, 256)
        k = b.opencl("cat.cl", {"GROUP": group, "VECTOR": vector})
    else:
        tasks = cpu_tasks(b, out.nbytes)
        k = b.opencl("cat.cl", {"VECTOR": "float"})

    def run() -> None:
        for first in range(0, tensors, PER_LAUNCH):
            batch = inputs[first : first + PER_LAUNCH]
            unused = batch[:1] * (PER_LAUNCH - len(batch))
            grid = ((round_up(size, group), len(batch)), (group, 1)) if is_gpu else (tasks, 1)
            k.cat[grid](*batch, *unused, first, len(batch), size, out)

    return Case(
        run=run,
        output=out,
        reference=lambda: np.concatenate([tensor.host for tensor in inputs]),
        atol=0,
        bytes=2 * out.nbytes,
    )
