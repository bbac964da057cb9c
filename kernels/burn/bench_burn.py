"""Sustained arithmetic, to qualify a runner or a driver: is it fast, and still right when hot?"""

from bench_action import Bench, Case, benchmark

from ..matmul.product import product


@benchmark(group="burn", tags="burn", severity="warning", threshold=10, samples=3)
def burn_matmul(b: Bench, n: int = 1536, iterations: int = 16) -> Case:
    return _burn(b, (n, n), (n, n), "f32", iterations, atol=2.5e-3)


@benchmark(group="burn", tags="burn", severity="warning", threshold=10, needs="fp64")
def burn_complex_matmul(
    b: Bench, batch: int = 8, m: int = 192, n: int = 192, k: int = 192, iterations: int = 8
) -> Case:
    return _burn(b, (batch, m, k), (batch, k, n), "c128", iterations, atol=2.5e-6)


def _burn(
    b: Bench,
    left: tuple[int, ...],
    right: tuple[int, ...],
    dtype: str,
    iterations: int,
    atol: float,
) -> Case:
    if iterations < 1:
        raise ValueError(f"iterations must be 1 or more, not {iterations}")
    x, y = b.random(left, dtype, -0.5, 0.5), b.random(right, dtype, -0.5, 0.5)
    out = b.output((*left[:-1], right[-1]), dtype)
    multiply = product(b, x, y, out)
    return Case(
        run=lambda: [multiply() for _ in range(iterations)],
        output=out,
        reference=lambda: x.exact @ y.exact,
        atol=atol,
        flops=iterations * (8 if dtype == "c128" else 2) * out.size * left[-1],
        bytes=iterations * (x.nbytes + y.nbytes + out.nbytes),
    )
