"""What can be varied in a benchmark, and what a recipe makes of that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from bench_action.recipes.arrays import range_of
from bench_action.recipes.recipe import Recipe, split
from bench_action.recipes.sizes import SMALLEST, resized, shrinkage
from bench_action.suite.dtypes import DType

_INTERPRETED = 1 << 11  # elements
_WORDS = {
    "ties": "a few values, repeated",
    "constant": "constant rows",
    "sorted": "sorted rows",
    "descending": "rows in descending order",
    "zero-row": "rows of zeros",
    "sparse": "mostly zeros",
    "dominant": "one dominant value in a row",
    "ends": "the ends of the range",
    "masked": "rows that start with -inf",
    "nan": "inputs with NaN",
    "infinity": "inputs with infinities",
    "strided": "a view of every second element",
    "padded": "a view of longer rows",
    "transposed": "a transposed view",
    "unaligned": "a view that starts one element in",
    "after-similar": "after a call on other values",
    "after-shorter": "after a call on shorter arrays",
    "after-longer": "after a call on longer arrays",
}


@dataclass(frozen=True)
class Inputs:
    """As the head's timed run showed them."""

    sizes: dict[str, list[int]] = field(default_factory=dict)
    """The parameters that set sizes. Under "", the lengths of a benchmark that has none."""
    scalars: Sequence[tuple[str, str]] = ()
    """Other values for its other parameters."""
    shapes: Sequence[tuple[int, ...]] = ()
    """Of its inputs and outputs."""
    ranges: Sequence[tuple[str, float, float, bool]] = ()
    """For each random input: its dtype, its range, and whether the benchmark states that."""
    backend: Literal["host", "opencl", "cuda"] = "host"
    flops: float = 0
    seconds: float = 0
    """The processor time of a run and its reference."""
    scale: float = 1
    """The largest magnitude in its result."""
    guessed: tuple[str, ...] = ()
    """The fields of a recipe that change what the benchmark never offered to be changed."""
    features: tuple[str, ...] = ()
    """Of `torch`, `gradient`, `requires-grad`, `returned` and `past-2g`, those that apply."""
    counts: tuple[str, ...] = ()
    """The sizes that only an output has, such as top-k's. They stay within the longest input."""

    @property
    def elements(self) -> int:
        return max(map(math.prod, self.shapes), default=0)

    @property
    def lengths(self) -> list[int]:
        return [length for lengths in self.sizes.values() for length in lengths]

    @property
    def is_shaped(self) -> bool:
        """Whether any of `sizes` is the length of an axis."""
        return any(length in shape for shape in self.shapes for length in self.lengths)

    def is_large(self, elements: int) -> bool:
        return shrinkage(self.shapes, 2 * elements, self.flops) < 1

    def must_take(self, recipe: Recipe) -> bool:
        """Whether a fault on it is a wrong result, where the base has none."""
        if recipe.sizes.startswith("halved") and len(recipe.checks) > 1:
            recipe = replace(recipe, sizes="")  # it only makes the run quick
        is_guess = any(getattr(recipe, name) for name in self.guessed)
        loses_digits = {"offset", "small", "constant", "dominant"} & {*recipe.checks}
        return not (recipe.is_unusual or is_guess or loses_digits)

    def resized(self, recipe: Recipe, more: int = 0) -> dict[str, list[int]]:
        """Those of `sizes` that the recipe changes, each length with `more` added."""
        if recipe.tool and "@" not in recipe.sizes:
            small = f"{recipe.sizes or 'ragged'}@{_INTERPRETED}"
            recipe = replace(recipe, sizes=small if recipe.tool == "oclgrind" else "halved")
        lengths = zip(
            self.lengths, resized(self.lengths, self.shapes, recipe, self.flops), strict=True
        )
        new = (length + more if own >= SMALLEST else length for own, length in lengths)
        found = {name: [next(new) for _ in own] for name, own in self.sizes.items()}
        others = [name for name in found if name not in self.counts]
        longest = max(others, key=lambda name: max(self.sizes[name]), default="")
        for name in self.counts if longest else ():
            if name in found and max(self.sizes[name]) < max(self.sizes[longest]):
                found[name] = [min(n, max(found[longest])) for n in found[name]]
        return {name: lengths for name, lengths in found.items() if lengths != self.sizes[name]}

    def spans(self, recipe: Recipe) -> tuple[tuple[float, float], ...]:
        """The range of each random input."""
        elements = (DType.of(dtype) for dtype, *_ in self.ranges)
        kinds = (e.storage if e.is_integer or e.name == "f64" else np.dtype("f4") for e in elements)
        return tuple(
            range_of(recipe, kind, (low, high), is_stated) if recipe.reaches(place) else (low, high)
            for place, (kind, (_, low, high, is_stated)) in enumerate(
                zip(kinds, self.ranges, strict=True), 1
            )
        )

    def in_words(self, recipe: Recipe) -> str:
        if recipe.seed is None:
            return "the timed inputs"
        pairs = zip(self.spans(Recipe()), self.spans(recipe), strict=True)
        moved = list(dict.fromkeys(new for old, new in pairs if old != new))
        spans = " and ".join(f"{low:g} to {high:g}" for low, high in moved[:2])
        name, number = split(recipe.structure)
        parts = [
            spans and f"values from {spans}",
            f"values near {number:g}" if name == "value" else _WORDS.get(name),
            _WORDS.get(recipe.layout),
        ]
        text = ", ".join(filter(None, parts)) or "other values"
        sizes = self.resized(recipe).items()
        settings = [*((k or "lengths", "x".join(map(str, v))) for k, v in sizes), *recipe.scalars]
        text += f" in input {recipe.only}" if recipe.only else ""
        text += f" at {', '.join(map('='.join, settings))}" if settings else ""
        return f"{text}, {_WORDS[recipe.history]}" if recipe.history in _WORDS else text
