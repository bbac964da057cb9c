"""What stands in for another tool's runner, and the cases that it yields."""

import contextvars
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bench_action import limits
from bench_action.errors import UserError
from bench_action.suite.case import Case
from bench_action.suite.decorator import Definition

Timer = Callable[[], float]
"""Returns seconds, from any starting point."""


@dataclass(frozen=True, kw_only=True)
class ExistingCase(Case):
    """It has no reference: its own assertions check it."""

    check: bool = False
    unit: str | None = None
    """Set where `run` is not timed, and returns the sample itself."""
    timer: Timer = time.perf_counter
    gc: bool = False
    """Its tool leaves the garbage collector on while it times."""
    was_batched: bool = False
    """It is timed call by call, and version 1.1 timed it in batches."""
    is_first_call: bool = False
    """Its sample is the time of a process's first call."""
    verify: Callable[[], object] = lambda: None
    """Called after the timed runs. It raises if the results are wrong by then."""
    close: Callable[[], None] = lambda: None


class Harness:
    forks_for_each = False
    """Its tool gives each case a process of its own, so we do wherever that is cheap."""
    is_first_round = False
    is_later_round = False
    """Neither is set for a check."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        """This side's own, for the length of the run."""
        scratch.mkdir(exist_ok=True)

    def files(self, suite: Path) -> list[Path] | None:
        """Those that its tool would load, where only the tool can tell."""
        return None

    def load(self, file: Path, suite: Path) -> list[Definition]:
        raise NotImplementedError

    def recall(self, file: Path, id: str, key: str) -> Definition | None:
        """From a definition's `key`, where loading its file again would be slow."""
        return None

    def close(self) -> None:
        """Undo what outlasts a case, since the process is about to end."""


def define(
    id: str,
    function: Callable[..., Case],
    line: int,
    *,
    group: str | None = None,
    tags: Sequence[str] = (),
    timer: Literal["device", "wall"] = "wall",
    cache: Literal["warm", "cold"] = "warm",
    **more: Any,
) -> Definition:
    if len(id) > limits.NAME_LENGTH:
        raise UserError(
            f"a case's name is over {limits.NAME_LENGTH:,} characters: {id[:80]}... "
            "Give its parameters shorter names."
        )
    settings: dict[str, Any] = {"severity": "critical", "needs": (), "vary": False, **more}
    settings |= dict.fromkeys(("threshold", "samples", "device"))
    return Definition(
        function, id, {}, group, tuple(tags), timer=timer, cache=cache, line=line, **settings
    )


def pausable(program: Callable[[], object]) -> Any:
    """A greenlet for a program that hands us its callable and waits.

    The program stays inside its `with` blocks while we time, on the same thread and in the same
    context, so that `torch.no_grad()` or `np.errstate()` holds for the callable.
    """
    from greenlet import getcurrent, greenlet

    contextvars.copy_context()  # makes this thread's context, if it had none
    started = greenlet(program)
    started.gr_context = getcurrent().gr_context
    return started
