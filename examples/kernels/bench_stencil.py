"""An update in place: the grid is input and output, and is restored before every run."""

import numpy as np

from bench_action import Bench, Case, benchmark


@benchmark
def stencil(b: Bench, rows: int = 1024, columns: int = 1024) -> Case:
    grid = b.random((rows, columns), "f32")
    relax = b.opencl("stencil.cl").relax[(columns // 2, rows - 2), None]

    def run() -> None:
        for colour in (0, 1):
            relax(grid, columns, colour)

    def reference() -> np.ndarray:
        u = grid.exact.copy()
        colours = np.indices(u.shape).sum(axis=0)[1:-1, 1:-1] % 2
        for colour in (0, 1):
            mean = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
            np.copyto(u[1:-1, 1:-1], mean, where=colours == colour)
        return u

    return Case(
        run=run, output=grid, reference=reference, flops=4 * grid.size, bytes=2 * grid.nbytes
    )
