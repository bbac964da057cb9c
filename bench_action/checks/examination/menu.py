"""Which checks a benchmark gets. Each follows from its name and a seed, so it can be replayed."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from bench_action.checks.check import Check
from bench_action.checks.examination import sizes
from bench_action.checks.inputs import OtherInputs
from bench_action.checks.remembered import Remembered
from bench_action.checks.repeats import Repeats
from bench_action.checks.sanitizers import UnderComputeSanitizer, UnderOclgrind
from bench_action.checks.stale import NewValues
from bench_action.checks.streams import Streams
from bench_action.checks.survey import Anatomy
from bench_action.errors import UserError, did_you_mean
from bench_action.suite.dtypes import DType
from bench_action.suite.variation import FLOATS, INTEGERS, OUTSIDE, SPECIAL, TIES, Variation
from bench_action.worker.messages import Target

TIMED, HALVED, REMEMBERED, REPEATS = "timed", "halved", "remembered", "repeats"
FURTHER: dict[str, type[Check]] = {"new-values": NewValues, "streams": Streams, REPEATS: Repeats}
"""The checks that need only a fresh seed. A new one is listed here."""
SIZES = ("ragged", "tiny", "one", "larger")
ALIGNED_SIZES = ("even", "thirds")
"""For a kernel that takes no ragged size."""
OCLGRIND = ("oclgrind", "oclgrind-aligned")
COMPUTE_SANITIZER = ("memcheck", "racecheck")
VALUES = ("seed", *FLOATS, TIES, *(f"{name}-integers" for name in INTEGERS), *OUTSIDE, *SPECIAL)
NAMES = (
    TIMED,
    HALVED,
    *VALUES,
    *SIZES,
    *ALIGNED_SIZES,
    "stretched",
    *FURTHER,
    REMEMBERED,
    *OCLGRIND,
    *COMPUTE_SANITIZER,
)

SIZE_BITS = 10
"""The seed's lowest choose the sizes, so that other values can be tried at the same ones."""
_INTERPRETED = 1 << 11  # elements


@dataclass(frozen=True)
class Order:
    """One check, as `--vary` spells it: `signed:1234`, or `signed:1234:small`."""

    name: str
    seed: int
    is_small: bool = False

    @classmethod
    def parse(cls, text: str) -> "Order":
        name, _, rest = text.partition(":")
        seed, _, size = rest.partition(":")
        if name not in NAMES or not (seed or "0").isdecimal() or size not in ("", "small"):
            hint = "" if name in NAMES else did_you_mean(name, NAMES)
            raise UserError(
                f"--vary {text}: write it as the report gives it, such as signed:1234.{hint}"
            )
        return cls(name, int(seed[:30] or 0), bool(size))

    def __str__(self) -> str:
        return f"{self.name}:{self.seed}" + ":small" * self.is_small

    def reseeded(self) -> "Order":
        return replace(self, seed=self.seed + (1 << SIZE_BITS))


@dataclass(frozen=True)
class Exam:
    check: Check
    weight: Literal["wrong", "change", "warning"]
    given: str
    """Its inputs, in words."""


def value_names(anatomy: Anatomy) -> Iterator[str]:
    """Those that give this benchmark inputs of a kind that no earlier one did."""
    seen = set()
    for name in VALUES if anatomy.ranges else VALUES[: bool(anatomy.elements)]:
        variation = _values(name, 0)
        has_floats = any(not DType.of(dtype).is_integer for dtype, *_ in anatomy.ranges)
        key = (_spans(anatomy, variation), name if name in (TIES, *SPECIAL) and has_floats else "")
        if key not in seen:
            seen.add(key)
            yield name


def exam(order: Order, anatomy: Anatomy, target: Target) -> Exam | None:
    """`None` where the benchmark has nothing to vary in that way."""
    name, for_sizes = order.name, order.seed % (1 << SIZE_BITS)
    seed = (order.seed << 32) + zlib.crc32(name.encode())
    small = sizes.other_sizes(anatomy, HALVED, for_sizes) if order.is_small else {}
    plain = Variation(seed, params=small, guard=NAMES.index(name))
    if name == TIMED:
        return Exam(OtherInputs(name, target, Variation()), "wrong", "the timed inputs")
    if name in VALUES:
        variation = replace(_values(name, seed), params=small, guard=plain.guard)
        weight: Literal["wrong", "warning"] = "warning" if name in (*OUTSIDE, *SPECIAL) else "wrong"
        return Exam(OtherInputs(name, target, variation), weight, _in_words(anatomy, variation))
    if name in FURTHER:
        return Exam(FURTHER[name](name, target, plain), "wrong", _in_words(anatomy, plain))
    if name == REMEMBERED:
        fresh = [
            _unseen(anatomy, seed + turn, 3 * (order.seed >> SIZE_BITS) + turn) for turn in range(3)
        ]
        is_possible = anatomy.elements or fresh[0].params
        return (
            Exam(Remembered(name, target, fresh[0], others=tuple(fresh[1:])), "change", "")
            if is_possible
            else None
        )
    if name == "stretched":
        if anatomy.holds_a_size or sizes.explaining(anatomy) or not anatomy.shapes:
            return None
        stretched = replace(plain, seed=for_sizes + 1, stretches=True)
        shape = "×".join(map(str, stretched.dims(anatomy.shapes[0])))
        return Exam(
            OtherInputs(name, target, stretched), "wrong", f"longer arrays, the first of {shape}"
        )
    if name in (*OCLGRIND, *COMPUTE_SANITIZER):
        kind = "ragged" if name == OCLGRIND[0] else HALVED
        params = sizes.other_sizes(
            anatomy, kind, for_sizes, _INTERPRETED if name in OCLGRIND else sizes.ELEMENTS
        )
        variation, is_large = (
            replace(plain, params=params),
            not params and sizes.is_large(anatomy, 1 << 15),
        )
        check: Check = (
            UnderOclgrind(name, target, variation, is_large=is_large)
            if name in OCLGRIND
            else UnderComputeSanitizer(name, target, variation)
        )
        return Exam(check, "wrong", _in_words(anatomy, variation))
    variation = replace(plain, params=sizes.other_sizes(anatomy, name, for_sizes))
    check = OtherInputs(name, target, variation, timed_shapes=tuple(anatomy.shapes))
    return Exam(check, "wrong", _in_words(anatomy, variation)) if variation.params else None


def _values(name: str, seed: int) -> Variation:
    if name.endswith("-integers"):
        return Variation(seed, name.removesuffix("-integers"), "integers")
    return Variation(seed, "" if name == "seed" else name)


def _unseen(anatomy: Anatomy, seed: int, turn: int) -> Variation:
    """A benchmark with no arrays has only its numbers for inputs."""
    numbers = {} if anatomy.elements else anatomy.params
    less = {name: [n - 1 - turn % 15 if n > 16 else n for n in v] for name, v in numbers.items()}
    return Variation(
        seed, params={k: "x".join(map(str, v)) for k, v in less.items() if v != numbers[k]}
    )


def _spans(anatomy: Anatomy, variation: Variation) -> tuple[tuple[float, float], ...]:
    return tuple(
        variation.range(DType.of(dtype), (low, high), is_stated)
        for dtype, low, high, is_stated in anatomy.ranges
    )


def _in_words(anatomy: Anatomy, variation: Variation) -> str:
    own = _spans(anatomy, Variation())
    moved = dict.fromkeys(
        new for old, new in zip(own, _spans(anatomy, variation), strict=True) if old != new
    )
    spans = " and ".join(f"{low:g} to {high:g}" for low, high in list(moved)[:2])
    special = {
        TIES: "a few values, repeated",
        "nan": "inputs with NaN",
        "infinity": "inputs with infinities",
    }
    values = special.get(variation.values, f"values from {spans}" if moved else "other values")
    params = ", ".join(f"{name}={value}" for name, value in variation.params.items())
    return f"{values} at {params}" if params else values
