"""Square f32 matrix products."""

from bench_action import Bench, Case, benchmark

from .product import product


@benchmark(id="matmul_{n}", group="matmul", tags="ci", threshold=5, sweep={"n": [512, 1024]})
def matmul(b: Bench, n: int) -> Case:
    # Around zero, so that each element depends on the right row and column. Products of
    # positive inputs all come out near n / 4, and would hide a wrong index.
    left, right = (b.random((n, n), "f32", -0.5, 0.5) for _ in range(2))
    out = b.output((n, n), "f32")
    return Case(
        run=product(b, left, right, out),
        output=out,
        reference=lambda: left.exact @ right.exact,
        flops=2 * n**3,
        bytes=3 * out.nbytes,
    )
