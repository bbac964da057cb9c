"""What a benchmark does on its device."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from bench_action.results.model.base import Frozen, Location


class Launch(Frozen):
    """The launches of one kernel, at one size, in one run of a benchmark."""

    kernel: str
    kind: Literal["opencl", "cuda", "copy", "wait"] = "opencl"
    """The last two are CUDA's: a copy or fill of `global_size` bytes, and the host's waiting."""
    source: Location
    program: str
    """A digest of the program's text with its headers. For CUDA, of the binary, then its file."""
    options: list[str] = []
    global_size: list[int]
    local_size: list[int] | None = None
    count: int = 1
    registers: int | None = None
    spill_bytes: int | None = None
    local_bytes: int | None = None
    private_bytes: int | None = None
    shared_bytes: int | None = None
    occupancy: Annotated[FiniteFloat, Field(ge=0)] | None = None
    """The share of a multiprocessor's warps that it can keep resident."""
    scalars: dict[str, str] = {}
    """The arguments of one of them that are plain numbers: by name, or for CUDA by place."""
    times: list[FiniteFloat] = []
    """Their total ns in a run: the median of each round, or for CUDA of the first."""
    from_outside: bool = False
    """It was traced in a command, or on a library's own queue."""

    @property
    def code(self) -> str:
        """Equal where the device runs the same program."""
        return self.program.partition("-")[0]


class Outline(Frozen):
    """One file of a program, as far as is needed to tell where it changed."""

    lines: str
    """A digest of each line's code, empty where it has none, joined by commas."""
    kernels: dict[str, list[tuple[int, int]]] = {}
    """The first and last line of each kernel's definitions."""

    def code(self) -> dict[int, str]:
        return {number: line for number, line in enumerate(self.lines.split(","), 1) if line}

    def owner(self, line: int) -> str | None:
        spans = ((name, span) for name, spans in self.kernels.items() for span in spans)
        return next((name for name, (first, last) in spans if first <= line <= last), None)


class Counts(Frozen):
    """What one run executes on a simulator. The same code always gives the same counts."""

    tool: Literal["Oclgrind", "Callgrind"] = "Oclgrind"
    size: dict[str, str] = {}
    """The parameters that it was counted at."""
    kernels: list[str] = []
    values: dict[str, int]
    """`instructions`, `global loads`, `local stores`, `barriers` and so on."""


class Trace(Frozen):
    """What one run does on its device."""

    fingerprint: str | None = None
    """Equal only for identical device work; `None` where that cannot be known."""
    launches: list[Launch] = Field(default_factory=list)
    twin: str | None = None
    """Drawn anew in each run, and given to both sides where it uses nothing that they differ in."""
    doubt: str | None = None
    """Why CUDA work has no fingerprint."""
    tuning: dict[str, str] = Field(default_factory=dict)
    """The config that each autotuned kernel runs with."""

    @property
    def is_opencl(self) -> bool:
        """It launches through `b.opencl`."""
        return any(launch.kind == "opencl" and not launch.from_outside for launch in self.launches)

    @property
    def is_cuda(self) -> bool:
        return bool(self.launches) and all(launch.kind != "opencl" for launch in self.launches)

    def changed_from(self, base: "Trace | None") -> list[Launch]:
        """Its launches of kernels that the base lacks, or has with other code."""
        known = {(launch.kernel, launch.code) for launch in base.launches} if base else set()
        return [launch for launch in self.launches if (launch.kernel, launch.code) not in known]
