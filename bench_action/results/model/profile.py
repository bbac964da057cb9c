"""Where a benchmark spends its time."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from bench_action.results.model.base import Frozen, Location, Many, Sample


class Function(Frozen):
    """A function in a profile."""

    name: str
    source: Location | None = None
    """Where the head defines it."""
    state: Literal["same", "changed", "new", "removed"] | None = None
    """`None` where it is not the project's own."""
    was: str | None = None
    """Its name on the base, if that is another."""
    uses: "Function | None" = None
    """A value that its module sets, and the change edits."""

    @property
    def is_touched(self) -> bool:
        return self.state in ("changed", "new") or self.uses is not None


class Line(Location):
    is_edited: bool = False


class Gain(Frozen):
    """Time that a function takes on the head and did not on the base."""

    function: Function
    share: Annotated[FiniteFloat, Field(ge=0, le=1)]
    """Of all the extra time."""
    callee: str | None = None
    """The function of a library, or in C, that has most of it."""
    caller: Function | None = None
    """The nearest above it that the change touches, where it is untouched itself."""
    calls: Function | None = None
    """One that it calls and the change edits or adds, where it is untouched itself."""
    lines: list[Line] = []
    """Of compiled code: those that have most of it."""


class Flame(Frozen):
    """A function at one place in the call tree."""

    function: Function
    depth: Annotated[int, Field(ge=0, le=100)]
    base: Annotated[Sample, Field(ge=0)]
    head: Annotated[Sample, Field(ge=0)]
    """Nanoseconds of one run under the profiler, with all that it calls."""


class CallProfile(Frozen):
    """Where the head spends its time, beside the base."""

    gains: list[Gain] = []
    flames: Many[Flame] = []
    """Each is followed by those that it calls."""
    is_counted: bool = False
    """The times were shared out by instructions, and not sampled."""
