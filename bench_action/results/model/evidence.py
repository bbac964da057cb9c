"""Both sides of a comparison."""

from typing import Literal

from pydantic import FiniteFloat

from bench_action.results.model.base import FORMAT_VERSION, Frozen, Location
from bench_action.results.model.results import HistoryEntry, Results


class Shard(Frozen):
    """One job's part of a suite."""

    index: int
    """From 1."""
    count: int
    own: list[str] = []
    """The selected ids that it was given."""
    elsewhere: list[str] = []
    """The selected ids that it left to other shards."""


class Evidence(Frozen):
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
    base_version: "Evidence | None" = None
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


class Pinned(Frozen):
    """The comparison with a pinned ref, which catches a slowdown in many small steps."""

    evidence: Evidence
