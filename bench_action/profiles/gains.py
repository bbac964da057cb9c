"""Which functions gained the time. The timer says how much, and the hook settles whose it is."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from bench_action.profiles.turns import Chain, Turns
from bench_action.results.model import Function, Gain

_MOST_GAINS = 3
_LEAST_SHARE = 0.15


def gains(timed: Turns, hooked: Turns, change: float) -> list[Gain]:
    """The largest first. `change` is the slowdown that was measured, as a fraction."""
    total = timed.total
    if total.extra <= min(change, 1) * total.before / 3:  # the slowdown is not in the profile
        return []
    least = _LEAST_SHARE * total.extra
    found: dict[Function | None, float] = defaultdict(float)
    for anchor, times in timed.by(_anchor).items():
        # Two processes differ by a few percent in everything, which is much in a large function.
        if times.extra >= max(least, min(change / 2, 0.15) * times.before) and times.has_grown:
            for owner, gain in _shared_out(anchor, times.extra, timed, hooked, least):
                found[owner] += gain
    whole = max(total.extra, sum(found.values()))
    ranked = sorted((a for a in found if found[a] >= least), key=lambda a: -found[a])
    told = (_told(anchor, found[anchor], whole, timed, hooked) for anchor in ranked)
    return list(filter(None, told))[:_MOST_GAINS]


def _shared_out(
    anchor: Function | None, gain: float, timed: Turns, hooked: Turns, least: float
) -> Iterator[tuple[Function | None, float]]:
    """What the hook finds in a function's callees and not in itself was their last operations."""
    by_timer, by_hook = (
        turns.only(lambda chain: anchor is None or anchor in chain).by(_anchor)
        for turns in (timed, hooked)
    )
    own = by_hook.pop(anchor).extra if anchor in by_hook else 0.0
    unseen = {f: t.extra - by_timer[f].extra for f, t in by_hook.items() if t.has_grown}
    unseen = {function: extra for function, extra in unseen.items() if extra >= least}
    moved = max(0.0, min(gain, gain - own, sum(unseen.values())))
    yield from ((f, moved * extra / sum(unseen.values())) for f, extra in unseen.items())
    # Only an edit explains why the hook should miss a gain: it may have done away with calls.
    if own > (gain - moved) / 3 or (anchor and anchor.is_touched and moved < gain / 2):
        yield anchor, gain - moved


def _told(
    anchor: Function | None, gain: float, whole: float, timed: Turns, hooked: Turns
) -> Gain | None:
    timed, hooked = (turns.only(lambda c: _anchor(c) == anchor) for turns in (timed, hooked))
    turns = hooked if hooked.total.extra > gain / 2 else timed
    owners = _most(turns, _owner, gain)
    function = anchor if anchor and (anchor in owners or not owners) else next(iter(owners), None)
    if function is None:
        return None
    own = hooked.only(lambda c: _owner(c) == function or _is_removed(_owner(c)))
    callees = _most(own, lambda chain: chain[-1] if chain[-1].state is None else None, gain)
    callers = _most(turns, lambda c: _last(c, lambda f: f != function and f.is_touched), gain)
    return Gain(
        function=function,
        share=round(gain / whole, 3),
        callee=next((callee.name for callee in callees), None),
        caller=None if function.is_touched else next(iter(callers), None),
    )


def _most(turns: Turns, key: Callable[[Chain], Function | None], gain: float) -> list[Function]:
    """Those that have over half of a gain, the largest first."""
    half = max(gain, turns.total.extra) / 2
    extra = {f: times.extra for f, times in turns.by(key).items() if f and times.extra > half}
    return sorted(extra, key=lambda function: -extra[function])


def _anchor(chain: Chain) -> Function | None:
    """The nearest that both sides have: code that only moved into a new function gains nothing."""
    return _last(chain, lambda function: function.state in ("same", "changed"))


def _owner(chain: Chain) -> Function | None:
    return _last(chain, lambda function: function.state is not None)


def _last(chain: Chain, wanted: Callable[[Function], bool]) -> Function | None:
    return next(filter(wanted, reversed(chain)), None)


def _is_removed(function: Function | None) -> bool:
    return function is not None and function.state == "removed"
