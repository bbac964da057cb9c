"""The choices that mean something for one benchmark, each as a recipe of its own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench_action.checks.inputs import Inputs
from bench_action.recipes.recipe import CHOICES, LAYOUTS, NOT_FINITE, STRUCTURES, Recipe
from bench_action.recipes.sizes import ELEMENTS, SMALLEST, grown
from bench_action.suite.dtypes import DType

TOOLS = {"opencl": ("oclgrind",), "cuda": ("memcheck", "racecheck"), "host": ()}

_MOST_AXES = 3
_LONGEST_S = 0.5  # for a run at a far size
_LINEAR_S = 2e-7  # for each element
_WIDE = ("f32", "f64", "bf16", "c64", "c128")


def of_contents(inputs: Inputs, constants: Sequence[float]) -> Iterator[Recipe]:
    """Those that need no new size. `constants` are the numbers in the changed lines."""
    dtypes = {dtype for dtype, *_ in inputs.ranges}
    floats = {dtype for dtype in dtypes if not DType.of(dtype).is_integer}
    yield Recipe()
    seen = {inputs.spans(Recipe())}
    for name in CHOICES["values"]:
        spans = inputs.spans(Recipe(values=name))
        if spans not in seen and (name not in ("huge", "minute") or floats <= set(_WIDE)):
            seen.add(spans)
            yield Recipe(values=name)
    structures = [*STRUCTURES, *(NOT_FINITE if floats else ())] if dtypes else []
    structures += [f"value@{number:g}" for number in constants if dtypes and number < 1000]
    yield from (Recipe(structure=name) for name in structures)
    if inputs.backend != "opencl":  # whose buffers are plain, and whose set-up starts afresh
        layouts = LAYOUTS if dtypes else ()
        has_rows = any(len(shape) > 1 for shape in inputs.shapes)
        yield from (Recipe(layout=x) for x in layouts if has_rows or x in ("strided", "unaligned"))
        yield Recipe(history="after-similar")


def of_arguments(inputs: Inputs) -> Iterator[Recipe]:
    for scalar in inputs.scalars:
        yield Recipe(scalars=(scalar,))
        if scalar[1] in ("u8", "uint8"):
            yield Recipe(scalars=(scalar,), structure="ends")


def of_ragged_sizes(inputs: Inputs) -> Iterator[Recipe]:
    """Pairs that are needed too often to leave to chance."""
    if inputs.spans(Recipe(values="negative")) != inputs.spans(Recipe()):
        yield Recipe(values="negative", sizes="ragged")
    if inputs.backend != "opencl":
        for history in ("after-shorter", "after-longer"):
            yield Recipe(
                history=history, sizes="ragged@1000" if inputs.backend == "host" else "ragged"
            )


def of_other_lengths(inputs: Inputs, constants: Sequence[float]) -> Iterator[Recipe]:
    """No elements, far more, and just past each constant of the changed lines: axis by axis."""
    old = inputs.lengths
    axes = range(1, 1 + min(_MOST_AXES, sum(length >= SMALLEST for length in old)))
    ends = ["far", "empty"]
    if inputs.backend == "opencl":  # which has no empty buffers, and may compile for each size
        ends = [] if inputs.is_large(ELEMENTS // 2) else ["far"]
    kinds = [f"{kind}@{axis}" for kind in ends for axis in axes]
    kinds += [
        f"length@{int(n) + a}" for n in constants if 16 <= n < 1e8 and n % 1 == 0 for a in axes
    ]
    for kind in kinds if inputs.is_shaped else ():
        sizes = inputs.sizes | inputs.resized(Recipe(0, sizes=kind))
        shapes = grown(inputs.shapes, old, [n for lengths in sizes.values() for n in lengths])
        growth = max(map(math.prod, shapes)) / inputs.elements
        # Work that is slow for its elements may grow with their square, in memory too.
        power = 2 if inputs.seconds > _LINEAR_S * inputs.elements else 1
        if inputs.seconds * growth**power < _LONGEST_S:
            yield Recipe(sizes=kind)
            if kind.startswith("length@") and inputs.backend == "host":  # where counts overflow
                yield Recipe(sizes=kind, structure="constant")


def of_histories(inputs: Inputs) -> Iterator[Recipe]:
    """Those that end otherwise than in one run's result, and so combine with nothing."""
    yield Recipe(history="new-values")
    if "returned" in inputs.features:
        yield Recipe(history="reread")
    if "gradient" in inputs.features:
        gradient = Recipe(history="gradient", values="signed")
        yield from (
            gradient,
            replace(gradient, sizes="ragged"),
            replace(gradient, layout="strided"),
        )
    if inputs.backend == "cuda":
        yield Recipe(history="streams")
    yield Recipe(history="repeats")


def of_timed_sizes(inputs: Inputs) -> Iterator[Recipe]:
    if inputs.backend != "opencl":  # there, a launch that is left out shows as poison
        yield Recipe(history="remembered")
    if "past-2g" in inputs.features and inputs.flops * (1 << 31) / inputs.elements < 1e13:
        yield Recipe(sizes="past-2g")
