"""What one run asked of the CUDA driver, and the fingerprint that follows from it."""

import struct
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from bench_action.devices.digests import digest

_NUMBERS = {4: "if", 8: "qd"}


@dataclass(frozen=True)
class Step:
    kind: Literal["cuda", "copy", "wait", "order"]
    """A kernel; a copy or fill; the host's waiting; or what only orders the others."""
    name: str
    code: str = ""
    """A digest of the kernel's binary, or the driver's function."""
    grid: tuple[int, ...] = ()
    """For a copy, its bytes."""
    block: tuple[int, ...] = ()
    module: int = 0
    """Where the kernel was loaded from; 0 if any of several binaries may be its own."""
    handles: tuple[int, ...] = ()
    """Of its stream and event."""
    arguments: tuple[bytes, ...] = ()
    operator: str = ""
    """The call of torch that made it. The addresses among its arguments are then that call's."""
    resources: dict[str, float] = field(default_factory=dict)
    """Fields of `results.model.Launch`, and the settings that it runs under."""
    places: dict[int, int] = field(default_factory=dict)
    """For each address among its arguments, where that allocation starts."""
    site: tuple[str, int] | None = None
    """The project's line that led to it."""

    @property
    def shape(self) -> Hashable:
        """Steps of one shape are reported together."""
        return self.kind, self.name, self.code, self.grid, self.block

    @property
    def numbers(self) -> tuple[bytes, ...]:
        """The arguments that can hold neither an address nor unused bytes."""
        return tuple(value for value in self.arguments if len(value) == 4)

    @property
    def scalars(self) -> dict[str, str]:
        """By their places from 1. The driver knows no types, so a float is told by its size."""
        found = {}
        for place, value in enumerate(self.arguments, 1):
            if len(value) in (4, 8) and not self.places.keys() & words_of(value):
                [whole], [real] = (struct.unpack(code, value) for code in _NUMBERS[len(value)])
                found[str(place)] = f"{real:.7g}" if 1e-12 < abs(real) < 1e12 else str(whole)
        return found if self.kind == "cuda" and not self.operator else {}


@dataclass
class Recording:
    steps: list[Step] = field(default_factory=list)
    inputs: dict[int, str] = field(default_factory=dict)
    """A digest of each allocation that was there before the run, by its start."""
    variables: list[str] = field(default_factory=list)
    """A digest of each variable in the kernels' binaries."""
    doubt: str | None = None
    """Why it may not tell all that the GPU does."""

    def outline(self) -> list[Hashable]:
        """What can be compared between runs without looking any address up."""
        return [(step.shape, step.numbers) for step in self.steps]

    def fingerprint(self, *more: object) -> str | None:
        """Equal for the same binaries, launches and inputs, wherever they lie."""
        if self.doubt or not self.steps:
            return None
        return digest((self.canonical(), self.variables, more))

    def canonical(self) -> list[tuple[object, ...]]:
        """Each step, with what its addresses and handles stand for in their place."""
        handles: dict[int, int] = {}
        allocations: dict[int, int] = {}

        def words(step: Step, argument: bytes, made: dict[int, int]) -> Iterator[object]:
            whole = len(argument) // 8 * 8
            for word in words_of(argument):
                if (start := step.places.get(word)) is None:
                    yield word
                else:
                    # Which of the run's own arrays reuses an earlier one's place is chance.
                    known = allocations if start in self.inputs else made
                    number = known.setdefault(start, len(known))
                    yield number, self.inputs.get(start), word - start
            yield argument[whole:]

        def canonical(step: Step) -> tuple[object, ...]:
            made: dict[int, int] = {}
            return (
                *(step.code, step.grid, step.block, step.operator, step.resources),
                [handles.setdefault(handle, len(handles)) for handle in step.handles],
                [list(words(step, argument, made)) for argument in step.arguments],
            )

        return [canonical(step) for step in self.steps]


def words_of(argument: bytes) -> tuple[int, ...]:
    """Where an address could be: a structure holds them too."""
    return struct.unpack_from(f"{len(argument) // 8}Q", argument)
