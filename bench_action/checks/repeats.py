"""Many runs, compared by their bits, so that a result that is wrong now and then shows."""

import contextlib
import time
from typing import Any

from bench_action.checks.check import Check, NotApplicable, Outcome
from bench_action.checks.specimen import Specimen
from bench_action.checks.stale import refreshed
from bench_action.devices import tensors
from bench_action.worker.session import Session

# Runs, and the seconds after which that many will do. One wrong run in 100 escapes 500 runs once
# in 150 times, and 1,000 runs once in 23,000.
_ENOUGH = ((1000, 0.0), (500, 0.25), (20, 1.5), (2, 10.0))
_CONTROL = 10  # times as many for the base, whose own rare fault must not be put on the head


class Repeats(Check):
    def examine(self, session: Session) -> list[Outcome]:
        specimen = Specimen(session, self)
        trial, more = specimen.trial, _CONTROL if self.is_control else 1
        first = {name: _kept(value) for name, value in trial.results().items()}
        outputs, references = specimen.results()
        references = {name: values.copy() for name, values in references.items()}
        outcome, runs, started = specimen.judged(outputs, references), 1, time.perf_counter()
        while outcome.status == "passed":
            seconds = time.perf_counter() - started
            if any(runs >= more * count and seconds >= more * least for count, least in _ENOUGH):
                break
            trial.run_again()
            runs += 1
            if not all(_is_same(first.get(name), v) for name, v in trial.results().items()):
                outcome = specimen.judged(trial.outputs(), references, f"in run {runs:,} alone, ")
        if outcome.status == "passed":
            with contextlib.suppress(NotApplicable):  # a cache may wait for the timed loop
                outcome = refreshed(specimen, 2, f"with new values after {runs:,} runs, ")
        return [outcome]


def _in_place(value: Any) -> Any:
    """Where it is quickest to compare: a tensor stays on its GPU."""
    value = tensors.in_place(value)
    return value if tensors.is_writable(value) else tensors.to_numpy(value)[0]


def _kept(value: Any) -> Any:
    return tensors.copy(_in_place(value))


def _is_same(first: Any, value: Any) -> bool:
    now = _in_place(value)
    if (
        first is None
        or type(now) is not type(first)
        or (now.shape, now.dtype) != (first.shape, first.dtype)
    ):
        return False
    return not getattr(now.dtype, "hasobject", False) and tensors.same_bits(first, now)
