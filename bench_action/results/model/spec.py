"""What is known of a benchmark before it runs."""

from typing import Annotated, Literal

from pydantic import Field

from bench_action.results.model.base import Frozen, Location
from bench_action.results.model.rule import Rule


class Spec(Frozen):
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

    @property
    def is_unloaded_file(self) -> bool:
        """It stands for a file that does not load, and is named after it."""
        return self.source is not None and self.source.file == self.id


class Placeholder(Spec):
    """Stands for benchmarks whose ids are known only once it has run."""
