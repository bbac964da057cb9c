"""What the parent must know of a benchmark to choose its checks."""

import math
from dataclasses import dataclass

import numpy as np

from bench_action.checks.holdings import holdings, is_array
from bench_action.checks.specimen import set_up_varied
from bench_action.suite.variation import Variation
from bench_action.worker.messages import Call, Target
from bench_action.worker.session import Session


@dataclass(frozen=True)
class Anatomy:
    params: dict[str, list[int]]
    """Those that are a whole number, or several."""
    shapes: list[tuple[int, ...]]
    """Of the inputs and outputs that `b` made."""
    other_shapes: list[tuple[int, ...]]
    ranges: list[tuple[str, float, float, bool]]
    """For each random input: its dtype, its range, and whether the benchmark states that."""
    holds_a_size: bool
    """`run` has an array's length as a number of its own, so the arrays cannot change alone."""
    flops: float
    backend: str

    @property
    def elements(self) -> int:
        return max(map(math.prod, (*self.shapes, *self.other_shapes)), default=0)


@dataclass(frozen=True)
class Dissect(Call[Anatomy]):
    target: Target

    def answer(self, session: Session) -> Anatomy:
        setup = set_up_varied(session, self.target, Variation(guard=None))
        bench, case = setup.bench, setup.case
        held = holdings(case.run, case.reset).values()
        shapes = [array.shape for array in bench._arrays if array._role != "scratch"]
        lengths = {n for shape in shapes for n in (*shape, math.prod(shape)) if n > 4}
        ranges = [(d.array.dtype, float(d.low), float(d.high), d.is_stated) for d in bench._draws]
        params = {
            name: list(v) if isinstance(v, tuple | list) else [v]
            for name, v in setup.params.items()
        }
        return Anatomy(
            {name: [*map(int, v)] for name, v in params.items() if v and all(map(_is_whole, v))},
            shapes,
            [tuple(value.shape) for value in held if is_array(value)],
            ranges + [("f64", 0, 1, False)] * ("rng" in vars(bench)),
            any(isinstance(value, int) and value in lengths for value in held),
            float(case.flops or 0),
            type(session.host.backends(list(held))[0]).__name__,
        )


@dataclass(frozen=True)
class Code(Call[str | None]):
    target: Target
    is_narrow: bool = False

    def answer(self, session: Session) -> str | None:
        return session.code(self.target, self.is_narrow)


def _is_whole(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
