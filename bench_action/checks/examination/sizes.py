"""Other sizes for a benchmark, from its whole-number parameters."""

import math
import random
from collections.abc import Callable

from bench_action.checks.survey import Anatomy

ELEMENTS = 1 << 16
"""Enough for several work-groups, and for a CPU kernel to use more than one core."""

_MOST_ENLARGED = 1 << 26  # elements; more might not fit in memory
_FLOPS_FOR_EACH = 256  # of those elements
_SMALLEST = 5  # a smaller number is more likely an axis or a mode
_TILE = 64
_TINY = (2, 3, 5, 7)


def explaining(anatomy: Anatomy) -> list[str]:
    """The parameters that are the length of some array, give or take a border."""
    shapes = (*anatomy.shapes, *anatomy.other_shapes)
    lengths = {n + border for s in shapes for n in (*s, math.prod(s)) for border in range(-2, 3)}
    return [name for name, values in anatomy.params.items() if _SMALLEST <= max(values) in lengths]


def other_sizes(anatomy: Anatomy, kind: str, seed: int, elements: int = ELEMENTS) -> dict[str, str]:
    """The overrides for one of the kinds below. No two sizes are alike."""
    rng = random.Random(seed)
    shrink = _shrink(anatomy, elements)
    # Where nothing shrinks, the ragged sizes are larger already.
    is_enlarged = shrink < 1 and anatomy.elements <= _MOST_ENLARGED and explaining(anatomy)
    if kind == "larger" and not is_enlarged:
        return {}
    tiny, taken = rng.sample(_TINY, len(_TINY)), set[int]()

    def aligned(size: int, place: int) -> int:
        """Halving keeps a size a multiple of whatever tile it was one of."""
        wanted = size * min(shrink, 0.5) / 2 ** (place % 3)
        while size % 2 == 0 and size > wanted and size // 2 >= min(_TILE, elements // 64):
            size //= 2
        return (
            size if size <= 2 * wanted or size <= 2 * _TILE else _TILE * round(wanted / _TILE + 1)
        )

    def odd(size: int, step: int) -> int:
        return step * (int(max(min(size, 17), size * shrink) * rng.uniform(1, 1.3) / step) | 1)

    def unlike(size: int, step: int | None) -> int:
        while size in taken:
            size += step or size
        taken.add(size)
        return size

    rules: dict[str, Callable[[int, int], int]] = {
        "halved": lambda size, place: unlike(aligned(size, place), None),
        "thirds": lambda size, place: unlike(3 * aligned(size, 2 - place), None),
        "even": lambda size, place: unlike(odd(size, 4), 8),
        "ragged": lambda size, place: unlike(odd(size, 1), 2),
        "tiny": lambda size, place: tiny[place % len(tiny)],
        "one": lambda size, place: 1,
        # A timed size is often just what fits a block, a buffer or an index.
        "larger": lambda size, place: size + min(size, _TILE * max(1, size // (8 * _TILE))),
    }
    # Beside a size, a number that is no length may be a tile's, which the head need not follow.
    names = explaining(anatomy) or list(anatomy.params)
    places = iter(range(1000))
    found = {
        name: [
            rules[kind](size, next(places)) if size >= _SMALLEST else size
            for size in anatomy.params[name]
        ]
        for name in names
    }
    return {name: "x".join(map(str, v)) for name, v in found.items() if v != anatomy.params[name]}


def is_large(anatomy: Anatomy, elements: int = ELEMENTS) -> bool:
    return _shrink(anatomy, 2 * elements) < 1


def _shrink(anatomy: Anatomy, elements: int) -> float:
    """The factor for each size that brings the work down to about that many elements."""
    shapes = (*anatomy.shapes, *anatomy.other_shapes)
    if not shapes:
        return 1 / 8
    rank = max(1, sum(n >= _SMALLEST for n in max(shapes, key=math.prod)))
    by_data = (elements / anatomy.elements) ** (1 / rank)
    by_work = (elements * _FLOPS_FOR_EACH / max(anatomy.flops, 1)) ** (1 / (rank + 1))
    return float(min(1, by_data, by_work))
