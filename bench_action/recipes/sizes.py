"""A recipe's sizes: new lengths for a call's axes."""

import math
import random
from collections.abc import Sequence

from bench_action.recipes.recipe import Recipe, split

ELEMENTS = 1 << 16
"""Enough for several work-groups, and for a CPU kernel to use more than one core."""
SMALLEST = 5
"""A smaller number is more likely a mode, or an axis of a fixed length."""
SEED_BITS = 10
"""The seed's lowest choose the sizes, so that other values can be tried at the same ones."""
PERIOD = 64
"""Past 2³¹ elements, the first length is a multiple of this."""

_MOST = 1 << 26  # elements; more might not fit in memory
_FLOPS_FOR_EACH = 256  # of those elements
_TILE = 64
_TINY = (2, 3, 5, 7)


def resized(
    lengths: Sequence[int], shapes: Sequence[Sequence[int]], recipe: Recipe, flops: float = 0
) -> list[int]:
    """New `lengths` for a call on arrays of these `shapes`. No two are alike, so strides show."""
    kind, number = split(recipe.sizes)
    rng = random.Random((recipe.seed or 0) % (1 << SEED_BITS))
    elements = ELEMENTS if kind in ("length", "far", "empty", "one") else int(number) or ELEMENTS
    scale, most = shrinkage(shapes, elements, flops), max(map(math.prod, shapes), default=0)
    smallest = 2 if kind == "one" and number else SMALLEST
    places = [place for place, length in enumerate(lengths) if length >= smallest]
    if kind in ("", "apart") or not places or (kind == "larger" and (scale == 1 or most > _MOST)):
        return list(lengths)  # where nothing shrinks, the ragged sizes are larger already
    # One length stands out. The recipe's number also chooses it, so that all get their turn.
    chosen = places[(int(number or rng.randrange(1, 13)) - 1) % len(places)]
    rows = max(shapes, key=math.prod, default=())[:1]
    tiny, floor = rng.sample(_TINY, len(_TINY)), min(17, elements // 64 + 2)

    def aligned(size: int, turn: int) -> int:
        """Halving keeps a size a multiple of whatever tile it was one of."""
        wanted = size * min(scale, 0.5) / 2 ** (turn % 3)
        while size % 2 == 0 and size > wanted and size // 2 >= min(_TILE, max(2, elements // 64)):
            size //= 2
        is_near = size <= 2 * wanted or size <= min(2 * _TILE, elements)
        return size if is_near else min(_TILE, elements) * round(wanted / _TILE + 1)

    def odd(size: int, step: int) -> int:
        return step * (int(max(min(size, floor), size * scale) * rng.uniform(1, 1.3) / step) | 1)

    def new(size: int, turn: int, is_chosen: bool) -> int:
        if kind == "past-2g":
            return ((1 << 31) * size // most // PERIOD + 2) * PERIOD if size in rows else size
        if kind in ("far", "length", "empty") and not is_chosen:
            return min(aligned(size, turn), _TILE if kind == "empty" else max(4, _TILE >> turn + 2))
        return {
            "halved": aligned(size, turn),
            "thirds": 3 * aligned(size, 2 - turn),
            "even": odd(size, 4),
            "ragged": odd(size, 1),
            "tiny": tiny[turn % len(tiny)],
            "one": max(aligned(size, turn), min(size, SMALLEST)) if number and not is_chosen else 1,
            "empty": 0,
            "length": int(number),
            # A timed size is often just what fits a block, a buffer or an index.
            "larger": size + min(size, _TILE * max(1, size // (8 * _TILE))),
            "far": size * 35 // 2,
        }[kind]

    found = list(lengths)
    for turn, place in enumerate(places):
        size = new(lengths[place], turn, place == chosen)
        step = {"ragged": 2, "even": 8, "halved": size, "thirds": size}.get(kind, 0)
        while step and size in (found[earlier] for earlier in places[:turn]):
            size += step
        found[place] = size
    if kind in ("far", "length"):
        new_shapes = grown(shapes, lengths, found)
        growth = max(map(math.prod, new_shapes), default=1) / max(most, 1)
        if max(most, flops / _FLOPS_FOR_EACH) * growth > _MOST / 2:
            return list(lengths)
    return found


def grown(
    shapes: Sequence[Sequence[int]], old: Sequence[int], new: Sequence[int]
) -> list[list[int]]:
    """The shapes at other lengths. Of equal ones, each takes its turn."""
    found = []
    for shape in shapes:
        waiting = {n: [b for a, b in zip(old, new, strict=True) if a == n] for n in old}
        found.append(
            [
                waiting[n].pop(0) if len(waiting.get(n, ())) > 1 else waiting.get(n, [n])[0]
                for n in shape
            ]
        )
    return found


def shrinkage(shapes: Sequence[Sequence[int]], elements: int = ELEMENTS, flops: float = 0) -> float:
    """The factor for each length that brings the work down to about that many elements."""
    if not shapes:
        return 1 / 8
    largest = max(shapes, key=math.prod)
    rank = max(1, sum(length >= SMALLEST for length in largest))
    by_data = (elements / max(1, math.prod(largest))) ** (1 / rank)
    by_work = (elements * _FLOPS_FOR_EACH / max(flops, 1)) ** (1 / (rank + 1))
    return float(min(1, by_data, by_work))
