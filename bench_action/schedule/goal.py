"""All that a run's planner is given besides the facts. It never changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from bench_action.policy import Policy
from bench_action.results import baseline
from bench_action.results.model import FileReach
from bench_action.schedule.request import Request
from bench_action.selection import Setting
from bench_action.variants.sides import Side
from bench_action.variants.variant import Variant

ComparisonName = Literal["main", "drift", "base_version", "data"]
"""Of a comparison.

`main` is the head with the base, and `drift` the head with a pinned ref. `base_version` is the base
with the head's code under the base's benchmark files. `data` compares nothing: one side runs alone,
as its "head", to show whether it only lacks files.
"""


@dataclass(frozen=True)
class Goal:
    request: Request
    policy: Policy
    sides: Mapping[ComparisonName, Mapping[str, Side]]
    """For each comparison, its "head" and, if it is paired, its "base"."""
    baselines: Sequence[baseline.Found] = ()
    settings: Sequence[Setting] = ()
    pin_name: str | None = None
    whole_suite: Variant | None = None
    """The head with its config's suites, where the command line names others."""
    warnings: Sequence[str] = ()
    reach: Sequence[FileReach] = ()
    """The base's, where benchmarks may be skipped by it."""
    reach_key: str | None = None
    """What to store the head's under, where it is to be recorded."""

    @property
    def head(self) -> Side:
        return self.sides["main"]["head"]

    @property
    def base(self) -> Side | None:
        return self.sides["main"].get("base")

    @property
    def measures_all(self) -> bool:
        return self.request.measure_all or self.request.for_baseline
