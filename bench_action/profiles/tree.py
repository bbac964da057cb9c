"""Both sides' call tree, small enough to store and to draw."""

from collections import defaultdict

from bench_action.profiles.turns import Chain, Turns
from bench_action.results.model import Flame

_NARROWEST = 0.005  # of the whole
_DEEPEST = 40
_MOST = 400


def flames(timed: Turns, hooked: Turns) -> list[Flame]:
    """The hook's, which has more detail, unless it distorts the difference."""
    extra = timed.total.extra
    turns = hooked if extra / 2 < hooked.total.extra < 2 * extra else timed
    times: dict[Chain, list[float]] = defaultdict(lambda: [0.0, 0.0])
    total = turns.total
    quiet = (total.base + total.head).argsort()[: 1 + 2 * len(turns.head) // 3]
    for side, taken in enumerate((turns.base, turns.head)):
        for chain, ns in (item for index in quiet for item in taken[index].items()):
            for depth in range(min(len(chain), _DEEPEST) + 1):
                times[chain[:depth]][side] += max(ns, 0.0) / len(quiet)
    least = _NARROWEST * max(times.pop((), [0.0]))
    widest = sorted(times, key=lambda chain: (-max(times[chain]), len(chain)))[:_MOST]
    kept = [chain for chain in widest if max(times[chain]) > least]
    return [
        Flame(function=c[-1], depth=len(c) - 1, base=round(times[c][0]), head=round(times[c][1]))
        for c in sorted(kept, key=lambda chain: [(f.name, str(f.source)) for f in chain])
    ]
