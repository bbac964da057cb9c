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
        # U+FFFD is what is left of a µ that was saved in a code page.
        "us µs μs \ufffds usec micros microsecond microseconds": 1e3,
        "ms msec millis millisecond milliseconds": 1e6,
        "s sec secs second seconds": 1e9,
        "min minute minutes": 60e9,
        "hr hour hours": 3600e9,
    }.items()
    for spelling in spellings.split()
}
_OPERATIONS = ("op", "ops", "iter", "iters", "iteration", "iterations", "it", "call", "calls")
_AMOUNT = re.compile(r"([kKMGTP]i?)?(B|[Bb]ytes?|b|elem|item|char|ops|Hz|FLOP[Ss]?)")
_RATES = re.compile(r"[kmgtp]?(hz|flops|bps)|[qrtf]ps|i?ops|throughput", re.IGNORECASE)
_WASTE = re.compile(r"alloc|miss|fault|error|fail|retr[yi]|drop|timeout|\bgcs?\b", re.IGNORECASE)
_COSTS = re.compile(
    r"bytes?$|alloc|cycles|^cycle$|instruction|miss|fault|accesses|syscall|latency"
    r"|\b(?:[nuµm]?s|sec|(?:run)?time)$",
    re.IGNORECASE,
)
# Costs only when spent on each operation. `hits/op` and `items/op` may as well be gains.
_STEPS = re.compile(
    r"compar|swap|cop[yi]|quer[yi]|read|write|call|lock|lookup|probe|collision|trip|rpc|\bgcs?\b",
    re.IGNORECASE,
)
_COUNTS = re.compile(r"alloc|instruction|syscall", re.IGNORECASE)
_GAINS = re.compile(r"saved|free\b|avoided|\bper\b", re.IGNORECASE)

_FINEST_TIME = 0.1  # ns: less than a cycle of any processor
_FINEST_COUNT = 0.01  # what a harness's own few allocations come to, spread over its iterations


class Quantity(NamedTuple):
    dimension: str
    """Units with the same one convert to each other. That of times is `ns`."""
    factor: float
    better: Better | None
    """`None` where the unit does not tell."""
    is_count: bool = False
    """The code alone decides it, on any machine, as it does allocations."""
    resolution: float = 0.0
    """In this unit, the least difference that can mean something."""


@lru_cache(maxsize=1024)
def quantity(unit: str) -> Quantity:
    top, _, bottom = (part.strip() for part in unit.replace(" per ", "/").partition("/"))
    is_each = bottom.lower() in _OPERATIONS
    if top.lower() in _TIMES and (is_each or not bottom):
        factor = _TIMES[top.lower()]
        return Quantity("ns", factor, "lower", resolution=_FINEST_TIME / factor)
    # The `MS` of `MS/s` is megasamples; `ms/s` is time lost.
    is_time = top in _TIMES
    amount, factor = _amount(top)
    of_a_rate: Better | None = None if _WASTE.search(top) else "higher"
    if bottom.lower() in _TIMES and not is_time:
        return Quantity(f"{amount}/s", factor * 1e9 / _TIMES[bottom.lower()], of_a_rate)
    dimension = f"{amount}/{'op' if is_each else bottom}" if bottom else amount
    if _RATES.fullmatch(unit) or (bottom.lower() in ("cycle", "clock") and not is_time):
        return Quantity(dimension, factor, of_a_rate)
    words = top.replace("_", " ")
    is_cost = is_time or amount == "B" or _COSTS.search(words) or (is_each and _STEPS.search(words))
    if not is_cost or _GAINS.search(words):
        return Quantity(dimension, factor, None)
    is_count = dimension == "B/op" or bool(_COUNTS.search(top) and (is_each or not bottom))
    finest = 1 / factor if dimension in ("B", "B/op") else _FINEST_COUNT if is_count else 0.0
    return Quantity(dimension, factor, "lower", is_count, finest)


def unit_factor(unit: str, target: str) -> float | None:
    """What turns a number in `unit` into one in `target`, if they measure the same thing."""
    given, wanted = quantity(unit), quantity(target)
    return given.factor / wanted.factor if given.dimension == wanted.dimension else None


def number(text: str) -> float:
    return float(text.replace(",", ""))


def rounding(text: str) -> float:
    """A resolution for a printed number: rounding alone can move its last digit by one."""
    return 0.0 if "e" in text.lower() else 1.5 * 10.0 ** -len(text.partition(".")[2])


def _amount(text: str) -> tuple[str, float]:
    if text.lower() in _OPERATIONS:
        return "ops", 1.0
    if not (match := _AMOUNT.fullmatch(text)):
        return text, 1.0
    prefix, thing = match[1] or "", match[2]
    power = "KMGTP".index(prefix[0].upper()) + 1 if prefix else 0
    factor = (1024.0 if prefix.endswith("i") else 1000.0) ** power
    return "B" if thing == "B" or "yte" in thing else thing.replace("FLOPs", "FLOPS"), factor
