"""What other tools' units mean."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Better = Literal["lower", "higher"]

NUMBER = r"[-+]?\d[\d,]{0,30}+(?:\.\d{1,30}+)?(?:[eE][-+]?\d{1,3}+)?"
"""A pattern for numbers as consoles print them; `number` reads it."""

_TIMES = {
    spelling: factor
    for spellings, factor in {
        "ps picosecond picoseconds": 1e-3,
        "ns nsec nanos nanosecond nanoseconds": 1.0,
        "us µs μs usec micros microsecond microseconds": 1e3,
        "ms msec millis millisecond milliseconds": 1e6,
        "s sec secs second seconds": 1e9,
        "min minute minutes": 60e9,
        "hr hour hours": 3600e9,
    }.items()
    for spelling in spellings.split()
}
_OPERATIONS = ("op", "ops", "iter", "iters", "iteration", "iterations", "it", "call", "calls")
_AMOUNT = re.compile(r"([kKMGT]i?)?(B|[Bb]ytes?|elem|ops)")
_RATES = re.compile(r"[kmgt]?(hz|flops|bps)|[qrtf]ps|i?ops|throughput", re.IGNORECASE)
_COSTS = re.compile(r"bytes?$|alloc|cycle|instruction", re.IGNORECASE)


class Quantity(NamedTuple):
    dimension: str
    """Units with the same one convert to each other. That of times is `ns`."""
    factor: float
    better: Better | None
    """`None` where the unit does not tell."""


@lru_cache(maxsize=1024)
def quantity(unit: str) -> Quantity:
    top, _, bottom = (part.strip() for part in unit.replace(" per ", "/").partition("/"))
    is_each = bottom.lower() in _OPERATIONS
    if top.lower() in _TIMES and (is_each or not bottom):
        return Quantity("ns", _TIMES[top.lower()], "lower")
    # The `MS` of `MS/s` is megasamples; `ms/s` is time lost.
    is_time = top in _TIMES
    amount, factor = _amount(top)
    if bottom.lower() in _TIMES and not is_time:
        return Quantity(f"{amount}/s", factor * 1e9 / _TIMES[bottom.lower()], "higher")
    dimension = f"{amount}/{'op' if is_each else bottom}" if bottom else amount
    if _RATES.fullmatch(unit):
        return Quantity(dimension, factor, "higher")
    is_cost = is_time or is_each or amount == "B" or _COSTS.search(top)
    return Quantity(dimension, factor, "lower" if is_cost else None)


def unit_factor(unit: str, target: str) -> float | None:
    """What turns a number in `unit` into one in `target`, if they measure the same thing."""
    given, wanted = quantity(unit), quantity(target)
    return given.factor / wanted.factor if given.dimension == wanted.dimension else None


def number(text: str) -> float:
    return float(text.replace(",", ""))


def _amount(text: str) -> tuple[str, float]:
    if text.lower() in _OPERATIONS:
        return "ops", 1.0
    if not (match := _AMOUNT.fullmatch(text)):
        return text, 1.0
    prefix, thing = match[1] or "", match[2]
    power = "KMGT".index(prefix[0].upper()) + 1 if prefix else 0
    factor = (1024.0 if prefix.endswith("i") else 1000.0) ** power
    return "B" if thing[0] in "Bb" else thing, factor
