"""What workers tell the parent of recorded calls. It travels as JSON."""

from dataclasses import dataclass, field
from typing import Literal

from bench_action.checks.recorded.outputs import Output

NOT_COLLECTED = "pytest cannot collect it"
NO_MEMORY = "it ran out of memory"


@dataclass(frozen=True)
class Recorded:
    """A call with arrays, which lies in a file of its side's."""

    function: str
    origin: str
    """The benchmark or the test that made it."""
    key: str
    """The same on both sides, where they pass the same values."""
    state: str | None
    """A digest of the project's own objects among the arguments, if there are any."""
    held: list[str]
    """Digests of the arrays inside objects."""
    shapes: list[tuple[int, ...]]
    dtypes: list[str]
    """Both, of the other arrays."""
    others: dict[str, bool]
    """Its own choices, such as `axis=0`, each with whether the head may raise on it."""
    traits: list[str]
    """Digests of what may take it down another path: flags, dtypes and its objects' settings."""
    source: str
    """The function's file."""
    is_on_a_gpu: bool = False
    modes: list[str] = field(default_factory=list)
    """For its texts, the others that the project lists beside them, each as `name=text`."""


@dataclass
class Recording:
    calls: list[Recorded] = field(default_factory=list)
    missed: dict[str, str] = field(default_factory=dict)
    """Functions whose calls could not be recorded, each with the reason."""
    observed: str | None = None
    """A digest of what a benchmark's other calls returned."""
    tests: dict[str, Literal["passed", "asserted", "other"]] = field(default_factory=dict)
    """`asserted`: an assertion failed."""
    callers: dict[str, list[str]] = field(default_factory=dict)
    """For each function, the tests that call it."""
    tests_left: int = 0
    """For lack of time."""


@dataclass(frozen=True)
class Disturbance:
    """A change that leaves the right answer as it is, or nearly."""

    kind: Literal["", "nudge", "ties", "wider", "seed", "layout"] = ""
    number: int = 0


REPEAT = Disturbance("", 1)
"""The same inputs, with other contents in unwritten memory."""


@dataclass(frozen=True)
class Inputs:
    text: str = ""
    epsilon: float = 0.0
    """Of the narrowest float."""
    size: int = 0
    """Of the largest array."""
    longest: int = 0
    is_finite: bool = True
    is_too_short: bool = False
    """An axis has become shorter than a count or a window among the arguments."""
    largest: float = 0.0
    """Of the floats' finite magnitudes."""
    has_mask: bool = False


@dataclass(frozen=True)
class Played:
    status: Literal["ran", "raised", "refused", "crashed", "unavailable"]
    """`refused`: the project raised on purpose. `unavailable` says nothing about the change."""
    message: str = ""
    digest: str = ""
    outputs: dict[str, Output] = field(default_factory=dict)
    """Only where they were asked for."""
    inputs: Inputs = Inputs()
    lines: list[tuple[str, int]] = field(default_factory=list)
    """Those of the traced ones that ran."""
    spoils: bool = False
    """The process can use its GPU no more."""
    is_eager: bool = False
    """What the project gives to `torch.compile`, if anything, ran without it."""
