"""What is known of a benchmark once it is set up."""

from typing import Literal

from pydantic import FiniteFloat

from bench_action.results.model.base import Frozen


class Tolerance(Frozen):
    atol: FiniteFloat | None = None
    rtol: FiniteFloat | None = None
    min_cosine: FiniteFloat = 0.999
    outputs: dict[str, tuple[FiniteFloat | None, FiniteFloat | None]] = {}
    """`atol` and `rtol` for the outputs that have their own, by key or by place from 1."""
    dtypes: dict[str, str] = {}
    """Each output's, which sets its default limit."""


class Workload(Frozen):
    """The size of the problem. Timings of different sizes are never compared."""

    params: dict[str, str] = {}
    outputs: list[int] = []
    ranges: list[tuple[float, float, bool]] = []
    """Of each random input, with whether the benchmark states it."""
    largest_input: int | None = None
    flops: FiniteFloat | None = None
    bytes: FiniteFloat | None = None
    counts: dict[str, FiniteFloat] = {}
    overridden: bool = False
    """`--set` or the environment chose a parameter."""

    def resized_from(self, old: "Workload") -> str | None:
        """What changed in size, in words, or `None`."""
        for name, value in self.params.items():
            if (was := old.params.get(name, value)) != value:
                return f"{name} went from {was} to {value}"
        if self.outputs and old.outputs and sum(self.outputs) != sum(old.outputs):
            return f"the output went from {sum(old.outputs):,} to {sum(self.outputs):,} elements"
        # Neither alone proves it: a new lookup table changes one, a corrected formula the other.
        declared = (self.flops, self.bytes)
        same_work = any(declared) and declared == (old.flops, old.bytes)
        before, after = old.largest_input, self.largest_input
        if before and after and before != after and not same_work:
            return f"the largest input went from {before:,} to {after:,} elements"
        return None


class Label(Frozen):
    """How reports group a benchmark with its variants."""

    op: str | None = None
    variant: str | None = None
    shape: str | None = None
    dtype: str | None = None


class Method(Frozen):
    """How another tool's case is timed. The defaults are how files without this were."""

    gc: bool = False
    """The garbage collector is on."""
    timer: str | None = None
    """The case's own, by name."""
    call_by_call: bool = False
    """Its set-up runs between any two calls, though it does not ask for that by name."""
    reads_result: bool = False
    """What it returns is awaited or read."""


class Setup(Frozen):
    """What a benchmark turned out to be, once it was set up."""

    check_waived: bool = False
    """No check is needed: it opted out by name, or another program measured it."""
    checked_by_base: bool = False
    """It has no reference, so its results are compared with the base's."""
    is_untimed: bool = False
    """It is a function that unit tests call, which is only checked."""
    is_skipped: bool = False
    """It was not started, since the change is outside its stored reach."""
    varies: bool = True
    """It is checked on other inputs too."""
    tolerance: Tolerance | None = None
    label: Label | None = None
    workload: Workload | None = None
    clock: Literal["device", "wall"] | None = None
    cache: Literal["warm", "cold"] | None = None
    method: Method | None = None
    waits: bool = False
    """It waits for its device, so the device's clock takes the host's share too."""
    reference_time: FiniteFloat | None = None
