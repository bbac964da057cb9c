"""What the checks give back to a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bench_action.results.model import CheckResult, Measurement


@dataclass(frozen=True)
class Checked:
    """Each mapping is by side and id."""

    results: Mapping[tuple[str, str], list[CheckResult]] = field(default_factory=dict)
    codes: Mapping[tuple[str, str], str | None] = field(default_factory=dict)
    """Digests that are equal only where the checks would come out the same."""
    warnings: Sequence[str] = ()
    untimed: Sequence[Measurement] = ()
    """The functions that unit tests call. Both sides get a record of each."""
    blamed: Sequence[str] = ()
    """The ids against which something is held."""
