"""What every check beyond the plain one shares."""

import warnings
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from bench_action.errors import UserError
from bench_action.outputs.tolerance import Tolerance
from bench_action.suite.runtime import Unavailable
from bench_action.suite.variation import Variation
from bench_action.worker.messages import Call, Target
from bench_action.worker.session import Session


class NotApplicable(Exception):
    """This check says nothing about this benchmark."""


@dataclass(frozen=True)
class Outcome:
    """Most of `results.model.CheckResult`, whose fields say what these mean."""

    name: str
    status: Literal["passed", "failed", "error", "unavailable"]
    message: str | None = None
    weight: Literal["wrong", "change", "warning"] | None = None
    """Where it is not its check's own."""
    excess: float | None = None
    errors: dict[str, tuple[float, float]] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    reference: list[list[float]] = field(default_factory=list)

    at: tuple[str, int] | None = None
    """The output and the element that are most wrong."""
    value: str | None = None
    """Of the element that the request asked about."""
    spoils: bool = False
    """The process is not to be trusted any more."""


@dataclass(frozen=True)
class Check(Call[list[Outcome]]):
    """A subclass gives `examine`. Its first outcome bears the check's name."""

    name: str
    target: Target
    variation: Variation
    tolerance: Tolerance | None = None
    """The base's, in place of the case's own."""
    at: tuple[str, int] | None = None
    is_control: bool = False
    """The head failed it, so the base must not pass by luck."""
    redraws: bool = False
    """In a new process, let whatever has no seed of its own come out otherwise."""

    def examine(self, session: Session) -> list[Outcome]:
        raise NotImplementedError

    def answer(self, session: Session) -> list[Outcome]:
        session.seed += self.redraws
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return self.examine(session)
        except NotApplicable as reason:
            return [Outcome(self.name, "unavailable", str(reason))]
        except (Exception, SystemExit) as error:
            is_plain = isinstance(error, Unavailable | UserError)
            message = str(error) if is_plain else session.describe(error).message
        try:
            for backend in session.host.backends():
                backend.synchronize()
        except Exception:
            return [Outcome(self.name, "failed", message[:500], spoils=True)]
        return [Outcome(self.name, "error", message[:500])]
