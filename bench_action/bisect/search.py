"""Binary search over a line of commits, some of which cannot be measured."""

from collections.abc import Callable, Collection
from itertools import pairwise


def narrow(last: int, is_bad: Callable[[int], bool | None]) -> tuple[int, int]:
    """The last good place and the first bad one, given that 0 is good and `last` is bad.

    `is_bad` gives `None` for a place that cannot be measured. Only such lie between the two.
    """
    good, bad = 0, last
    skipped: set[int] = set()
    while (place := _next(good, bad, skipped)) is not None:
        answer = is_bad(place)
        if answer is None:
            skipped.add(place)
        elif answer:
            bad = place
        else:
            good = place
    return good, bad


def _next(good: int, bad: int, skipped: Collection[int]) -> int | None:
    """A build stays broken for a while, so take the middle of the longest untried stretch."""
    fences = sorted([good, bad, *(place for place in skipped if good < place < bad)])
    width, start = max((end - start, start) for start, end in pairwise(fences))
    return start + width // 2 if width > 1 else None
