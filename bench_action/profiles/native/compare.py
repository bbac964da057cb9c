"""Sets both sides' samples beside each other, as functions and lines that gained time."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from bench_action.profiles.gains import gains
from bench_action.profiles.native.naming import Names
from bench_action.profiles.native.stacks import Samples
from bench_action.profiles.tree import flames
from bench_action.profiles.turns import Turn, Turns
from bench_action.results.model import CallProfile, Function, Gain, Line

Unit = Literal["time", "instructions"]

_TURNS = 12
_MOST_LINES = 3
_LEAST_OF_A_GAIN = 0.2  # for a line
_LEAST_OF_A_SIDE = 1e-5  # for a stack whose instructions are counted; there are very many


def total(samples: Samples) -> float:
    return sum(weight for _, weight in samples)


def scaled(samples: Samples, factor: float) -> Samples:
    return [(stack, weight * factor) for stack, weight in samples]


def profile(names: Names, sides: Sequence[Samples], change: float, unit: Unit) -> CallProfile:
    """The base's samples and the head's, in nanoseconds of one run."""
    dealt: list[list[Turn]] = [[defaultdict(float) for _ in range(_TURNS)] for _ in sides]
    lines: dict[Function, dict[Line, float]] = defaultdict(lambda: defaultdict(float))
    rng = random.Random(0)
    for side, samples in enumerate(sides):
        least = _LEAST_OF_A_SIDE * total(samples)
        for stack, ns in (sample for sample in samples if abs(sample[1]) >= least):
            chain, line = names.chain(side, stack)
            # Samples that are dealt at random show their own noise. Counts have none.
            turns = dealt[side] if unit == "instructions" else [rng.choice(dealt[side])]
            for turn in turns:
                turn[chain] += ns * _TURNS / len(turns)
            if line:
                lines[chain[-1] if chain[-1].state else chain[-2]][line] += ns if side else -ns
    both = Turns(*dealt)

    def told(gain: Gain) -> Gain:
        own, least = lines[gain.function], _LEAST_OF_A_GAIN * gain.share * both.total.extra
        hot = sorted((line for line in own if own[line] >= least), key=lambda line: -own[line])
        calls = None if gain.function.is_touched else names.edited_callee(gain.function)
        return gain.but(function=_known(gain.function), lines=hot[:_MOST_LINES], calls=calls)

    return CallProfile(
        gains=list(map(told, gains(both, both, change))),
        flames=[flame.but(function=_known(flame.function)) for flame in flames(both, both)],
        is_counted=unit == "instructions",
    )


def _known(function: Function) -> Function:
    """Without its source, nothing can be said of what the change does to it."""
    return (
        function.but(state=None) if function.state == "same" and not function.source else function
    )
