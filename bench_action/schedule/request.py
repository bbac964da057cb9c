"""What a run is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench_action.config import Config
from bench_action.policy import Policy
from bench_action.selection import Selection


@dataclass(frozen=True)
class Request:
    cwd: Path = field(default_factory=Path.cwd)
    suites: Sequence[str] = ()
    config: Path | None = None
    selection: Selection = field(default_factory=Selection)
    shard: tuple[int, int] | None = None
    costs: Mapping[str, float] = field(default_factory=dict)
    """Seconds a round, by id. Every shard must be given the same, whatever its device."""
    settings: Sequence[str] = ()
    """`--set` flags."""
    device: str | None = None

    against: str | None = None
    """The ref to pair with."""
    head: str | None = None
    """A ref to measure in place of the working tree."""
    todays_benchmarks: bool = False
    """With `head`: both commits run the working tree's benchmarks, even if they have their own."""
    in_copy: bool = False
    """Even with no base, run in a copy of the working tree, as the head of a pair does."""
    mirror: bool = False
    """Pair the working tree with itself."""
    extra_work: bool = False
    """Make the head run each benchmark a known share more often than it is credited with."""
    baselines: Sequence[Path] | None = None
    """Files and folders, in order of preference: the base where no ref is given, and the history.

    Empty means that a comparison was asked for and there is no baseline yet.
    """
    base_config: Config | None = None
    """The base commit's, where that is not checked out. A baseline's rules may be older."""
    for_baseline: bool = False
    """Time everything, in enough processes to be a baseline."""
    drift: bool = True
    """Compare with the config's pinned ref too."""
    tries_other_inputs: bool = True
    """Check results on other inputs too."""
    replay: str | None = None
    """The one such check to run, as `--vary` takes it."""
    profiles: bool = True
    """Profile what regressed, with `tries_other_inputs`."""
    profiles_any: bool = False
    """Profile whatever looks slower."""
    counts: bool | None = None
    """Count instructions; by default, as the config says."""

    flags: Policy = field(default_factory=Policy)
    """What the command line or the action's inputs say about judging."""
    samples: int | None = None
    rounds: int | None = None
    """Exactly this many, in place of stopping when decided."""
    time_budget: float | None = None
    measure_all: bool = False
    command: str | None = None
