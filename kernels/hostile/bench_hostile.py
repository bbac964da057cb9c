"""The work that a device is worst at, compiled for it and interpreted by Oclgrind."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench_action import Array, Bench, Case, benchmark

from ..common import lanes_for, require_32_bit, require_among
from .steps import STEPS, Step

LINE = 16  # indices in a 64-byte cache line
CHUNK = 8192  # chains that the reference follows at once, so that it stays in cache

hostile = partial(benchmark, group="hostile", severity="warning", threshold=15, samples=3)


def both_ways(
    id: str, compiled: dict[str, Any], interpreted: dict[str, Any], **options: Any
) -> Callable[[Any], Any]:
    """Declare a benchmark twice: for the suite's device, and smaller for the interpreter."""
    native = hostile(id=f"{id}_compiled", tags="hostile", params=compiled, **options)
    simulated = hostile(
        id=f"{id}_interpreted",
        tags=["hostile", "interpreted"],
        params=compiled | interpreted,
        device="oclgrind",
        severity="info",
        **options,
    )
    return lambda function: native(simulated(function))


@both_ways(
    "hostile_{op}",
    {"elements": 65536, "steps": 1000},
    {"elements": 16},
    sweep={"op": ["divide", "square_root", "integer_divide", "sine"]},
)
@both_ways("hostile_{op}", {"op": "noise", "elements": 65536, "steps": 100}, {"elements": 4})
def chain(b: Bench, op: str, elements: int, steps: int) -> Case:
    require_among(op=(op, STEPS))
    low, high = (0, 1 << 32) if STEPS[op].dtype == "u32" else (1, 2)
    return _chains(b, op, STEPS[op], b.random(elements, STEPS[op].dtype, low, high), steps)


@both_ways("hostile_load", {"elements": 65536, "steps": 1000, "values": 65536}, {"elements": 16})
def load(b: Bench, elements: int, steps: int, values: int) -> Case:
    require_32_bit(b, values)
    start = b.random(elements, "u32", 0, values)
    table = b.array(lambda: _linked(_tour(values), values), "u32")
    return _chains(b, "load", Step(table.host.take, "u32"), start, steps, table)


@both_ways("pointer_chase", {"size": 64 << 20}, {"size": 1 << 20})
def pointer_chase(b: Bench, size: int) -> Case:
    """One lap of a random cycle through every cache line of `size` bytes."""
    loads = size // (4 * LINE)
    if loads < 1:
        b.skip(f"its size must be at least one cache line, 64 bytes, not {size}")
    require_32_bit(b, loads * LINE)
    links = b.array(lambda: _linked(_tour(loads) * LINE, loads * LINE), "u32")
    checksum, k = b.output(1, "u32"), b.opencl("chase.cl")
    weights = np.arange(1, 2 * loads, 2, dtype=np.uint32)
    return Case(
        run=lambda: k.chase[1, 1](links, loads, checksum),
        output=checksum,
        reference=lambda: ((np.roll(_tour(loads), -1) * LINE + 1) * weights).sum(dtype=np.uint32),
        counts={"op": loads, "load": loads},
        op="pointer_chase",
        variant=_variant(b),
    )


def _chains(b: Bench, op: str, step: Step, start: Array, steps: int, *tables: Array) -> Case:
    if steps < 1:
        raise ValueError(f"steps must be 1 or more, not {steps}")
    lanes = lanes_for(start.size, 16 if b.device.kind == "cpu" else 1)
    launch = b.opencl("chains.cl", {"LANES": lanes})[op][start.size // lanes, None]
    out = b.output(start.size, step.dtype)

    def follow(x: np.ndarray) -> np.ndarray:
        for _ in range(steps):
            x = step.function(x)
        return x

    def reference() -> np.ndarray:
        x = start.exact if step.dtype == "f32" else start.host
        return np.concatenate([follow(x[i : i + CHUNK]) for i in range(0, x.size, CHUNK)])

    return Case(
        run=lambda: launch(start, steps, out, *tables),
        output=out,
        reference=reference,
        counts={"op": start.size * steps * step.operations, "element": start.size},
        op=op,
        variant=_variant(b),
        shape=start.shape,
    )


def _tour(nodes: int) -> np.ndarray:
    """Every node once, in a random order that starts at 0."""
    order = np.arange(nodes, dtype=np.uint32)
    np.random.default_rng(nodes).shuffle(order[1:])
    return order


def _linked(tour: np.ndarray, size: int) -> np.ndarray:
    links = np.zeros(size, np.uint32)
    links[tour] = np.roll(tour, -1)
    return links


def _variant(b: Bench) -> str:
    return "interpreted" if b.device.kind == "simulator" else "compiled"
