"""Reductions along one axis: every op, and a matrix of strategy x problem x kind."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action import Array, Bench, Case, benchmark

from ..common import numpy_rival, require_32_bit, require_among
from .launch import MOST_RANKS, STRATEGIES, Problem, prepare
from .reference import best

PROBLEMS = {
    "rows": ((32, 512, 4096), 2),
    "columns": ((16, 512, 4096), 1),
    "planes": ((32, 256, 4096), 0),
    "long": ((8, 4_194_304), 1),
}
FOLDS: dict[str, Callable[..., Any]] = {"sum": np.sum, "mean": np.mean, "prod": np.prod}
RANKINGS = {"max": "LARGEST", "min": "SMALLEST", "topk": "LARGEST"}
OPS = (*FOLDS, "max", "min", "argmax", "argmin", "topk", "argtopk")
KINDS = ("single", "two_launch", "fused")

# The matrix ranks a few inputs many times over, and that is most of what a check costs.
_rankings: dict[object, NDArray[np.uint32]] = {}


def declare(id: str, problems: list[str], **sweep: Any) -> Callable[[Any], Any]:
    """`benchmark` for each named problem, whose shape and axis then obey `--set`."""

    def decorate(function: Any) -> Any:
        for name in reversed(problems):
            shape, axis = PROBLEMS[name]
            benchmark(
                id=id.replace("{problem}", name),
                group="axis",
                tags="axis",
                severity="warning",
                threshold=10,
                sweep=sweep,
                params={"shape": shape, "axis": axis},
            )(function)
        return function

    return decorate


@declare("axis_{op}_{problem}", ["rows", "columns"], op=OPS[1:])
@declare("axis_sum_{problem}_{strategy}", [*PROBLEMS], op=["sum"], strategy=STRATEGIES)
@declare(
    "axis_{op}_{problem}_{strategy}_{kind}",
    [*PROBLEMS],
    op=["max", "topk"],
    strategy=STRATEGIES,
    kind=KINDS[1:],
)
def axis_reduction(
    b: Bench,
    op: str,
    shape: tuple[int, ...],
    axis: int,
    strategy: str = "auto",
    kind: str = "single",
    k: int = 3,
) -> Case:
    require_32_bit(b, math.prod(shape))
    if not -len(shape) <= axis < len(shape):
        b.skip(f"an array of {len(shape)} dimensions has no axis {axis}")
    axis %= len(shape)
    strategy = _strategy(b, Problem.of(shape, axis), op, strategy, kind, k)
    if op == "prod":
        # Close enough to 1 that the product neither underflows nor overflows.
        spread = min(0.5, max(shape[axis], 1) ** -0.5)
        x = b.random(shape, low=1 - spread, high=1 + spread)
    else:
        # Signed, so that a sum stays small enough for one lost element to show.
        x = b.random(shape, low=-1, high=1)
    return reduction(b, x, axis, op, strategy, kind, k)


@benchmark(id="axis_median_rows", group="axis", tags="axis", severity="info")
def axis_median(b: Bench) -> Case:
    """An op may join the suite before its kernel does; until then it shows as unavailable."""
    x = b.random((512, 4096))
    return Case(run=None, reference=lambda: np.median(x.exact, axis=1), op="median")


def reduction(
    b: Bench,
    x: Array,
    axis: int,
    op: str,
    strategy: str,
    kind: str,
    k: int,
) -> Case:
    """`op` along an axis of `x`. The axis stays in the result, with length 1 or `k`."""
    problem, base = Problem.of(x.shape, axis), op.removeprefix("arg")
    ranks = k if base == "topk" else 1
    shape = (*x.shape[:axis], ranks, *x.shape[axis + 1 :])
    is_single = kind == "single"
    values = None if is_single and op != base else b.output(shape)
    indices = None if is_single and op == base else b.output(shape, "u32")
    outputs = tuple(filter(None, (values, indices)))
    passes = [(values, None), (None, indices)] if kind == "two_launch" else [(values, indices)]
    code = RANKINGS.get(base, op.upper())
    launches = [prepare(b, x, problem, strategy, code, ranks, *written) for written in passes]

    def reference() -> tuple[NDArray[Any], ...]:
        if op in FOLDS:
            return (FOLDS[op](x.host, axis, np.float64, keepdims=True),)
        key = (problem, ranks, code, zlib.crc32(x.host.data))
        if key not in _rankings:
            _rankings[key] = best(x.host, problem, ranks, code == "LARGEST")
        where = _rankings[key].reshape(shape)
        return tuple(
            np.take_along_axis(x.host, where, axis) if o is values else where for o in outputs
        )

    # A product gains a rounding error with each factor; a ranked value is a copy.
    rtol = 2e-6 * math.sqrt(problem.length) if op == "prod" else None if op in FOLDS else 0
    return Case(
        run=lambda: [launch() for launch in launches],
        output=outputs,
        reference=reference,
        rtol=rtol,
        timed_reference=numpy_rival(b, x.dtype, lambda: FOLDS[op](x.host, axis))
        if op in FOLDS
        else None,
        bytes=x.nbytes + sum(output.nbytes for output in outputs),
        op=op if is_single else f"{base}+arg{base}",
        variant=strategy if is_single else f"{strategy}, {kind.replace('_', '-')}",
        shape=f"{'x'.join(map(str, x.shape))} axis {axis}",
    )


def _strategy(b: Bench, problem: Problem, op: str, strategy: str, kind: str, k: int) -> str:
    """The strategy to use. Refuses a pairing that makes no sense, saying why."""
    require_among(op=(op, OPS), strategy=(strategy, ("auto", *STRATEGIES)), kind=(kind, KINDS))
    if op in FOLDS and kind != "single":
        b.skip(f"a {op} has no index to go with its value: its only kind is single")
    if op.endswith("topk") and not 1 <= k <= min(MOST_RANKS, problem.length):
        limit = "the axis's length" if problem.length < MOST_RANKS else "what fits in registers"
        b.skip(f"k must be from 1 to {min(MOST_RANKS, problem.length)}, {limit}, not {k}")
    if objection := problem.objection(strategy):
        b.skip(objection)
    return problem.suited_strategy() if strategy == "auto" else strategy
