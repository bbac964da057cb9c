"""Choices that are tried across all of a function's calls, since they matter only with some flags.

Functions that share their code each draw in another order.
"""

import itertools
import math
import random
from collections.abc import Iterator, Sequence

from bench_action.checks.recorded.requests import SEED
from bench_action.checks.recorded.sides import Matched
from bench_action.recipes.recipe import Recipe
from bench_action.recipes.sizes import SMALLEST

_FOR_UNIT_AXES = ("newaxis", "column-major")
_MOST_LAYOUTS = 64  # with an axis of length 1, and as many others
_FOR_MODES = "seed nan masked ties signed infinity sparse tiny large one zero-row empty"
_ROUNDS = 3


def layouts(calls: Sequence[Matched]) -> Iterator[tuple[Matched, Recipe]]:
    """A short axis that every call has may hold coordinates or colours, and keeps its length."""
    lengths = {
        m: dict.fromkeys(n for shape in m.call.shapes for n in shape if n > 1) for m in calls
    }
    fixed = {n for n in range(SMALLEST) if all(n in found for found in lengths.values())}
    odd, others = [], []
    for matched in calls:
        shapes = [shape for shape in matched.call.shapes if math.prod(shape) > 1]
        has_rows = [shape for shape in shapes if len(shape) > 1]
        if any(1 in shape for shape in shapes):
            odd += [(matched, Recipe(SEED, layout=name)) for name in _FOR_UNIT_AXES]
        elif has_rows:
            ones = (f"one@{k}" for k, n in enumerate(lengths[matched], 1) if n not in fixed)
            pairs = itertools.product(ones, _FOR_UNIT_AXES)
            odd += [(matched, Recipe(SEED, sizes=one, layout=name)) for one, name in pairs]
        names = ("strided", "reversed", "column-major") if has_rows else ("strided", "reversed")
        others += [(matched, Recipe(SEED, layout=name)) for name in names if shapes]
    rng = random.Random(others[0][0].call.function if others else "")
    mixed = (rng.sample(some, len(some))[:_MOST_LAYOUTS] for some in (odd, others))
    yield from filter(None, itertools.chain(*itertools.zip_longest(*mixed)))


def modes(calls: Sequence[Matched]) -> Iterator[tuple[Matched, Recipe]]:
    """Each mode on each kind of contents. Calls with rare numbers of axes are drawn as often."""
    takers: dict[str, dict[object, list[Matched]]] = {}
    for matched in calls:
        for mode in matched.call.modes:
            form = tuple(map(len, matched.call.shapes))
            takers.setdefault(mode, {}).setdefault(form, []).append(matched)
    rng = random.Random(SEED)
    for turn, contents in enumerate(_FOR_MODES.split() * min(len(calls), _ROUNDS)):
        for mode, forms in takers.items():
            matched = rng.choice(rng.choice(list(forms.values())))
            yield matched, Recipe.parse(f"{contents},{mode}:{SEED + turn}")
