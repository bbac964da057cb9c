"""Measurements as they are stored. docs/reference/formats.md describes each field."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat
from pydantic.json_schema import SkipJsonSchema

from bench_action import limits
from bench_action.results.quantities import quantity

FORMAT_VERSION = 1
DEFAULT_THRESHOLD = 5.0
RECORDED = "recorded"
"""The check that compares results with the base's, where no one wrote a reference."""

Severity = Literal["critical", "warning", "info"]
Status = Literal["passed", "failed", "unchecked", "unavailable", "error"]
Percent = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Sample = Annotated[FiniteFloat, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]

_Item = TypeVar("_Item")
Many = Annotated[list[_Item], Field(fail_fast=True)]
"""A list that stops at its first bad item: millions of errors would exhaust memory."""


class Model(BaseModel):
    # Validators are built on first use: most commands need few of them.
    model_config = ConfigDict(defer_build=True)


class Fact(Model):
    """A record that never changes."""

    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Device(Fact):
    name: str
    kind: Literal["cpu", "gpu", "accelerator", "simulator"]
    model: str | None = None
    """A CPU's family and model."""
    runtime: str | None = None
    """The OpenCL platform, or CUDA; `None` for work on the host."""
    driver: str | None = None
    compute_units: int | None = None
    slot: str | None = None
    """A GPU's PCI bus. It is no part of the identity, so cards may change places."""

    @property
    def key(self) -> str:
        """Equal where timings are comparable; safe in a file's name."""
        parts = (self.name, self.model, self.compute_units and f"{self.compute_units}cu")
        text = " ".join(str(part) for part in (*parts, self.runtime) if part)
        return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:120]

    def __str__(self) -> str:
        units = f"{self.compute_units} threads" if self.kind == "cpu" and self.compute_units else ""
        runtime = " ".join(filter(None, (self.runtime, self.driver)))
        details = ", ".join(filter(None, (self.model and f"model {self.model}", units, runtime)))
        return f"{self.name} ({details})" if details else self.name


class Peak(Fact):
    """The device's measured limits."""

    gflops: FiniteFloat
    gflops_f64: FiniteFloat | None = None
    gbps: FiniteFloat
    gflops_tensor: FiniteFloat | None = None
    """Of an NVIDIA GPU's tensor cores at 16 bits, from its architecture and top clock."""


class GpuHealth(Fact):
    """What NVML showed over a run."""

    clocks_mhz: list[int] = []
    """After each round."""
    throttling: list[str] = []
    foreign_processes: int = 0


class Shard(Fact):
    """One job's part of a suite."""

    index: int
    """From 1."""
    count: int
    own: list[str] = []
    """The selected ids that it was given."""
    elsewhere: list[str] = []
    """The selected ids that it left to other shards."""


class Location(Fact):
    file: str
    """Relative to the repository's root, where it lies inside."""
    line: int = 1

    @property
    def is_in_repository(self) -> bool:
        return not {"", ".", ".."} & set(self.file.split("/"))


class Launch(Fact):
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

    @property
    def code(self) -> str:
        """Equal where the device runs the same program."""
        return self.program.partition("-")[0]


class Outline(Fact):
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


class Counts(Fact):
    """What one run executes on Oclgrind. The same code always gives the same counts."""

    size: dict[str, str] = {}
    """The parameters that it was counted at."""
    kernels: list[str] = []
    values: dict[str, int]
    """`instructions`, `global loads`, `local stores`, `barriers` and so on."""


class Function(Fact):
    """A Python function in a profile."""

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


class Gain(Fact):
    """Time that a function takes on the head and did not on the base."""

    function: Function
    share: Annotated[FiniteFloat, Field(ge=0, le=1)]
    """Of all the extra time."""
    callee: str | None = None
    """The function of a library, or in C, that has most of it."""
    caller: Function | None = None
    """The nearest above it that the change touches, where it is untouched itself."""


class Flame(Fact):
    """A function at one place in the call tree."""

    function: Function
    depth: Annotated[int, Field(ge=0, le=100)]
    base: Annotated[Sample, Field(ge=0)]
    head: Annotated[Sample, Field(ge=0)]
    """Nanoseconds of one run under the profiler, with all that it calls."""


class CallProfile(Fact):
    """Where the head spends its time, beside the base."""

    gains: list[Gain] = []
    flames: Many[Flame] = []
    """Each is followed by those that it calls."""


class Tolerance(Fact):
    atol: FiniteFloat | None = None
    rtol: FiniteFloat | None = None
    min_cosine: FiniteFloat = 0.999
    outputs: dict[str, tuple[FiniteFloat | None, FiniteFloat | None]] = {}
    """`atol` and `rtol` for the outputs that have their own, by key or by place from 1."""
    dtypes: dict[str, str] = {}
    """Each output's, which sets its default limit."""


class Workload(Fact):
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


class Label(Fact):
    """How reports group a benchmark with its variants."""

    op: str | None = None
    variant: str | None = None
    shape: str | None = None
    dtype: str | None = None


class Rule(Fact):
    """What one place says about judging a benchmark. `None` leaves it to the next."""

    threshold: Percent | None = None
    severity: Severity | None = None


class Spec(Fact):
    """What a side says of a benchmark before it runs."""

    id: Annotated[str, Field(min_length=1)]
    declared: Rule = Rule()
    """What it says of itself, apart from bench.toml."""
    group: str | None = None
    tags: list[str] = Field(default_factory=list)
    opt_in: bool = False
    """It lacks its suite's default tag, so it runs only when asked for."""
    source: Location | None = None
    device: str | None = None
    """Set where the benchmark names a device of its own."""
    command: str | None = None
    """The id of the `[[command]]` that it comes from."""
    lent: bool = False
    """This side would not run it by itself: it has the benchmark, or its config, on loan."""
    files: Literal["lent", "edited"] | None = None
    """`lent`: this side ran the other's benchmark files. `edited`: its own, which differ."""
    edits: list[str] = Field(default_factory=list)
    """On a base: those of its own file, its conftests and its helpers that the head edits."""
    was: str | None = None
    """Its own side's id for it, where it is compared with a benchmark that was renamed."""
    was_in: str | None = None
    """The same for `command`."""

    @property
    def origin(self) -> str:
        """The id under which it is selected, sharded and run. Several may share one."""
        return self.command or self.id


class Placeholder(Spec):
    """Stands for benchmarks whose ids are known only once it has run."""


class Series(Fact):
    """The samples of one metric."""

    unit: str = "ns"
    better: Literal["lower", "higher"] = "lower"
    runs: Many[Many[Sample]] = Field(default_factory=list)
    """One list of samples for each process."""
    bounds: tuple[FiniteFloat, FiniteFloat] | None = None
    """Another tool's own confidence interval, where it gave one number and no samples."""
    exact: bool = False
    """One number is enough to judge it by its own threshold, as for a size or a count."""
    resolution: Annotated[FiniteFloat, Field(ge=0)] = 0.0
    """In `unit`: a smaller difference is below the tool's clock, or is only its rounding."""
    undirected: bool = False
    """Nothing said which way is better, so `better` is only a default."""
    batch: int = 1

    @property
    def is_count(self) -> bool:
        """The code alone decides it, on any machine."""
        return self.unit != "ns" and (self.exact or quantity(self.unit).is_count)


class Finding(Fact):
    """Whether something ran, and was right."""

    status: Status = "unchecked"
    message: str | None = None
    log: str | None = None
    error_at: Location | None = None
    max_error: float | None = None
    cosine: float | None = None


class CheckResult(Fact):
    """One check on one side."""

    name: str
    status: Status
    """`error`: it refused the inputs. `unavailable`: the check does not apply."""
    message: str | None = None
    weight: Literal["wrong", "change", "warning"] = "wrong"
    """What failing it amounts to, where the base passes."""
    given: str = ""
    """The inputs, in words."""
    replay: str | None = None
    """What `--vary` takes to run it again."""
    excess: float | None = None
    """The worst element's error, in times what is allowed; `None` beyond any measure."""
    errors: dict[str, tuple[float, float]] = {}
    """Relative errors, each with the most that an innocent rewrite could make it."""
    inputs: list[str] = []
    """A digest of how each input was made."""
    reference: list[list[float]] = []
    """For each output: how far two references may differ, then sums that tell whether they do."""
    formula: str | None = None
    """A digest of the reference's code."""


class Method(Fact):
    """How another tool's case is timed. The defaults are how files without this were."""

    gc: bool = False
    """The garbage collector is on."""
    timer: str | None = None
    """The case's own, by name."""
    call_by_call: bool = False
    """Its set-up runs between any two calls, though it does not ask for that by name."""
    reads_result: bool = False
    """What it returns is awaited or read."""


class Setup(Fact):
    """What a benchmark turned out to be, once it was set up."""

    check_waived: bool = False
    """No check is owed: it opted out by name, or another program measured it."""
    checked_by_base: bool = False
    """It has no reference, so its results are compared with the base's."""
    is_untimed: bool = False
    """It is a function that unit tests call, which is only checked."""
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


class Trace(Fact):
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
        return any(launch.kind == "opencl" for launch in self.launches)

    @property
    def is_cuda(self) -> bool:
        return bool(self.launches) and not self.is_opencl


class Overhead(Fact):
    """What a run costs beside its measured time, and the rule that it was stored under."""

    runs: Many[Many[Sample]] = Field(default_factory=list)
    process_peaks: Many[Sample] = Field(default_factory=list)
    """Only for memory on the host: the whole process's MiB at each run's peak."""
    rule: Rule = Rule()


class Measurement(Trace, Setup, Finding, Series, Spec):
    """One metric of one benchmark on one side, as files hold it: its parts' fields, flat."""

    checks: list[CheckResult] = Field(default_factory=list)
    """Those beyond the result check, which `status` tells of."""
    code: str | None = None
    """Equal only where those checks would come out the same."""
    overheads: dict[Literal["host", "memory"], Overhead] = Field(default_factory=dict)
    """In ns and in MiB."""
    counts: Counts | None = None
    profile: CallProfile | None = None
    """On the head, for a callable that got slower."""
    cost: FiniteFloat | None = None
    """Seconds that one round of it takes, set-up included."""
    severity: Severity = "critical"
    threshold: Percent = DEFAULT_THRESHOLD
    """With `severity` and `quarantine`, the rule that it was stored under."""
    quarantine: str | None = None
    skip_checks: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, *parts: Spec | Finding | Setup) -> "Measurement":
        return cls(**{name: value for part in parts for name, value in vars(part).items()})

    @property
    def name_and_scope(self) -> tuple[str, str | None]:
        """The same in every file: a Go package joins an id only while another has that name."""
        return self.id.replace(f" ({self.group})", "", 1), self.group

    @property
    def is_sound(self) -> bool:
        """It ran, and its result is right or owes no check."""
        return self.status == "passed" or (self.status == "unchecked" and self.check_waived)

    @property
    def is_broken(self) -> bool:
        return not self.is_sound and self.status != "unavailable"


class OverheadRecord(Measurement):
    """An overhead as the benchmark `ID:host` or `ID:memory`. It is judged, and never stored."""


class Verify(Fact):
    expr: str
    severity: Severity = "critical"


class HistoryEntry(Fact):
    """One earlier run on the main branch, reduced to a number for each benchmark."""

    commit: str | None = None
    created: datetime
    device: Device | None = None
    values: dict[str, FiniteFloat]
    work: dict[str, str] = {}
    """Short fingerprints: between entries with the same one, any difference is noise."""
    units: dict[str, str] = {}
    """Of the values that are not in ns."""
    higher: list[str] = []
    """The ids for which higher is better."""
    control: FiniteFloat | None = None
    was: dict[str, str] | None = None
    """The renames that it was stored under: each new id with its old one."""

    @property
    def hardware(self) -> str | None:
        return self.device.key if self.device else None


class Results(Fact):
    """One side of a comparison. With `history`, it is a baseline."""

    format: Literal["bench-action/results"] = "bench-action/results"
    format_version: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    commit: str | None = None
    dirty: bool = False
    tool: str | None = None
    """The format that it was imported from; `None` for what bench-action measured."""
    device: Device | None = None
    peak: Peak | None = None
    benchmarks: Annotated[Many[Measurement], Field(max_length=limits.BENCHMARKS)] = []
    programs: dict[str, dict[str, Outline]] = {}
    """By the digest that launches name, then by file."""
    deselected: list[str] = []
    """Ids that the selection or the shard leaves out on both sides."""
    dormant: list[str] = []
    """Ids that the selection takes on the base and no longer takes here."""
    verify: list[Verify] = []
    """In a baseline, those that it was stored under; `derived` and `was` likewise."""
    derived: dict[str, str] = {}
    was: dict[str, str] = {}
    control: list[FiniteFloat] = []
    """The control kernel's time in each round."""
    gpu: GpuHealth | None = None
    warnings: list[str] = []
    history: Many[HistoryEntry] = []
    """Earlier runs, oldest first, without this one."""
    possible_errors: SkipJsonSchema[dict[str, str]] = Field({}, exclude=True)
    """By name, lines of a tool's output that are errors if a benchmark has that name."""

    def by_id(self) -> dict[str, Measurement]:
        return {benchmark.id: benchmark for benchmark in self.benchmarks}

    def known_ids(self) -> list[str]:
        return [*(b.id for b in self.benchmarks), *self.deselected, *self.dormant]


class Evidence(Fact):
    """All that a verdict is made from."""

    format: Literal["bench-action/evidence"] = "bench-action/evidence"
    format_version: int = FORMAT_VERSION
    head: Results
    base: Results | None = None
    mode: Literal["none", "paired", "baseline"] = "none"
    """`paired`: run i of each side was taken in the same round. `none`: no comparison was asked."""
    base_name: str | None = None
    """What the user calls the base: a ref, a file."""
    sequential: bool = False
    """The rounds stopped by what they showed, so only the planned looks count."""
    family: int | None = None
    """How many comparisons share the error rate; by default, those in this evidence."""
    shard: Shard | None = None
    measure_all: bool = False
    is_replay: bool = False
    """One check was asked for by name, so it counts without a base too."""
    filtered: bool = False
    """Flags narrowed the selection."""
    history: list[HistoryEntry] = []
    """The main branch's runs up to the base, oldest first."""
    changed_lines: dict[str, list[Location]] = {}
    """By id, for a result that is in doubt: the changed lines that its benchmark may run."""
    pinned: "Pinned | None" = None
    earlier: "Evidence | None" = None
    """The base's version of each benchmark that the change edits, on both sides' code."""
    unfinished: list[str] | None = None
    """Set where the run was stopped: the ids that it had not decided yet."""
    command: str | None = None
    """Reproduces the run."""
    seconds: FiniteFloat | None = None
    warnings: list[str] = []
    is_redacted: bool = False
    """Its secrets are blanked already, by the job that knew them."""

    def known_ids(self) -> dict[str, None]:
        """Of both sides, selected or not."""
        return {id: None for side in (self.head, self.base) if side for id in side.known_ids()}

    def acceptable_ids(self) -> dict[str, None]:
        """Those, and their overheads'."""
        more = (f"{b.id}:{name}" for b in self.head.benchmarks for name in b.overheads)
        return self.known_ids() | dict.fromkeys(more)


class Pinned(Fact):
    """The comparison with a pinned ref, which catches a slowdown in many small steps."""

    evidence: Evidence
