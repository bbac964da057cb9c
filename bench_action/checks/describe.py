"""Finds out from a benchmark's timed run what can be varied in it."""

import contextlib
import inspect
import math
import os
from collections.abc import Collection, Iterator
from typing import Any, Literal

import numpy as np

from bench_action.checks import closures
from bench_action.checks.inputs import Inputs
from bench_action.checks.varied import VariedRun
from bench_action.devices import tensors
from bench_action.devices.cuda import driver
from bench_action.recipes.scalars import other_scalars
from bench_action.recipes.sizes import SMALLEST
from bench_action.suite.decorator import DEFINITIONS, label
from bench_action.suite.dtypes import DType

_BACKENDS: dict[str, Literal["host", "opencl", "cuda"]] = {"OpenCL": "opencl", "Cuda": "cuda"}


def describe(run: VariedRun, seconds: float, fixed: Collection[str]) -> Inputs:
    """`fixed` are the parameters that `skip_checks` names."""
    case, params, bench, declared = run.case, run.setup.params, run.bench, run.declared
    backend = _BACKENDS.get(type(run.runner.backend).__name__, "host")
    made = [array.shape for array in bench._arrays if array._role != "scratch"]
    results = list(run.runner.results().values())
    others = filter(closures.is_array, (*run.of_run.values(), *results))
    shapes = list(dict.fromkeys((*made, *(tuple(value.shape) for value in others))))
    lengths = {n for shape in shapes for n in (*shape, math.prod(shape))}

    numbers = {name: list(v) if isinstance(v, tuple | list) else [v] for name, v in params.items()}
    numbers = {k: [*map(int, v)] for k, v in numbers.items() if v and all(map(_is_whole, v))}
    near = {length + border for length in lengths for border in range(-2, 3)}
    sizes = {k: v for k, v in numbers.items() if SMALLEST <= max(v) in near}
    # Beside a size that is a parameter, a constant is more likely a tile's.
    sizes = {k: v for k, v in sizes.items() if k in declared.params} or sizes
    guessed = ["sizes"] if sizes.keys() - declared.params.keys() else []
    held = closures.variables(case.run, case.reset).values()
    if (
        not sizes
        and made
        and backend != "opencl"
        and not any(_is_whole(v) and v >= SMALLEST and v in lengths for v in held)
    ):
        sizes = {"": list(dict.fromkeys(n for shape in made for n in shape if n >= SMALLEST))}
    sizes = sizes or {k: v for k, v in numbers.items() if k in declared.params}
    if not bench.ranges:
        guessed += ["values", "structure"]
        for own in run.replaceable():
            bench.vary(own.first)

    features = {
        "torch": any(map(tensors.is_torch, run.of_run.values())),
        "gradient": bool(run.differentiable()) and case.output is None,
        "requires-grad": any(tensor.requires_grad for tensor in run.differentiable()),
        "returned": case.output is None and any(map(tensors.is_writable, results)),
        "past-2g": backend == "cuda" and not (bench.digests or run.own) and _has_room(run),
    }
    sizes = {k: v for k, v in sizes.items() if max(v, default=0) >= SMALLEST}
    inputs = [array for array in bench._arrays if array._role == "input"] + [*run.passed.values()]
    given = {n for array in inputs for n in getattr(array, "shape", ())}
    return Inputs(
        {name: lengths for name, lengths in sizes.items() if name not in fixed},
        [pair for pair in _scalars(run, lengths) if pair[0] not in sizes],
        shapes,
        [(dtype, float(low), float(high), stated) for dtype, low, high, stated in bench.ranges],
        backend,
        float(case.flops or 0),
        seconds,
        run.scale,
        tuple(guessed),
        tuple(name for name, has in features.items() if has),
        tuple(name for name, v in sizes.items() if given and not given & {*v} and len(v) == 1),
    )


def _scalars(run: VariedRun, lengths: Collection[int]) -> Iterator[tuple[str, str]]:
    """Of the parameters that bear on the answer. Others tune the kernel, or choose one."""
    read, declared = closures.variables(run.case.check, run.case.reference), run.declared
    named = [v for name, v in read.items() if name.isidentifier() and isinstance(v, int | float)]
    source, swept = "", getattr(declared.function, DEFINITIONS, ())
    with contextlib.suppress(OSError, TypeError):
        source = inspect.getsource(declared.function)
    for name, value in run.setup.params.items():
        if name not in declared.params:
            bears = name in read
        else:
            bears = type(value) is not int or value in named or value in lengths
        if not bears or len({label(other.params.get(name)) for other in swept}) > 1:
            continue
        plain = (
            value if isinstance(value, int | float | str) else label(value).removeprefix("torch.")
        )
        yield from ((name, other) for other in other_scalars(name, plain, source))


def _has_room(run: VariedRun) -> bool:
    """For arrays of 2³¹ elements, with their copies and temporaries."""
    arrays, gpu = run.bench._arrays, driver.in_use()
    growth = (1 << 31) / max((array.size for array in arrays), default=1)
    needed = growth * sum(a.size * max(4, DType.of(a.dtype).storage.itemsize) for a in arrays)
    on_host = os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    is_there = bool(arrays) and all(array._tensor is not None for array in arrays)
    return is_there and gpu is not None and 3 * needed < driver.memory(gpu) and needed < on_host


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
