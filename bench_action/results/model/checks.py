"""Whether a benchmark's results are right."""

import re
from typing import Literal

from pydantic import Field

from bench_action.results.model.base import Frozen, Location, Status

RECORDED = "recorded"
"""The check that compares results with the base's, where no one wrote a reference."""
_NO_MEMORY = re.compile(
    "(?i)out.?of.?(host.)?memory|MemoryError|RESOURCE_EXHAUSTED|ALLOC(ATION)?_FAIL"
)


class RunStatus(Frozen):
    """Whether something ran, and was right."""

    status: Status = "unchecked"
    message: str | None = None
    log: str | None = None
    error_at: Location | None = None
    max_error: float | None = None
    cosine: float | None = None

    @property
    def is_out_of_memory(self) -> bool:
        return self.status == "error" and bool(_NO_MEMORY.search(self.message or ""))


class CheckResult(Frozen):
    """One check on one side."""

    name: str
    status: Status
    """`error`: it refused the inputs. `unavailable`: the check does not apply."""
    message: str | None = None
    changed_lines: list[Location] = []
    """Those of the change that ran when it failed."""
    saved_input: str | None = None
    """The file that holds the inputs on which it failed."""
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


class FurtherChecks(Frozen):
    checks: list[CheckResult] = Field(default_factory=list)
    """Those beyond the result check, which `status` tells of."""
    code: str | None = None
    """Equal only where those checks would come out the same."""
