"""What a probe is given, and when it is called."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench_action.measure.side import Side
from bench_action.measure.sources.functions.catalog import Entry
from bench_action.results.model import Device
from bench_action.verdict.comparison import Comparison


@dataclass(frozen=True)
class Scene:
    head: Side
    base: Side | None
    device: Device
    entries: Mapping[tuple[str, str], Entry]
    """The selected functions, by side and id."""
    stage: Callable[[str, int | None], None]
    advance: Callable[[str], None]
    is_stored: bool = False
    """The run is to become a baseline."""
    replay: str | None = None


@dataclass(frozen=True)
class Profile:
    of_run: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the head's `Results`."""
    of_benchmarks: Mapping[tuple[str, str], Mapping[str, Any]] = field(default_factory=dict)
    """Fields of a `Measurement`, by side and id."""
    warnings: Sequence[str] = ()


class Probe:
    """It is called with the device locked, and never while anything is being timed."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def examine(self, comparison: Comparison) -> Profile:
        """After the first round, with its workers. What it finds can end a benchmark's rounds."""
        return Profile()

    def after_round(self, is_first: bool) -> None:
        """The round's workers are still there."""

    def between_rounds(self) -> None:
        """They are gone."""

    def collect(self, comparison: Comparison) -> Profile:
        """After the last round."""
        return Profile()
