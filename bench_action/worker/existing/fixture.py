"""The `benchmark` fixture that tests get in place of pytest-benchmark's or pytest-codspeed's."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bench_action.suite.runtime import BenchmarkError


@dataclass(frozen=True)
class Job:
    """What a test asks to have timed."""

    run: Callable[[], object]
    reset: Callable[[], None] | None
    as_asked: Callable[[], object]
    """Runs it as often as the test says, and returns the last result."""
    may_repeat: bool
    """The rest of the test holds after any number of runs."""


class _Stats(dict[str, Any]):
    """For tests that print their timing: that of the one call that they asked for."""

    def __init__(self, seconds: float) -> None:
        seconds = max(seconds, 1e-9)
        super().__init__(dict.fromkeys(("min", "max", "mean", "median", "total"), seconds))
        self.update(stddev=0.0, iqr=0.0, ops=1 / seconds, rounds=1, iterations=1, data=[seconds])
        vars(self).update(self, stats=self)


class Fixture:
    enabled, disabled, skipped = True, False, False
    stats: _Stats | None = None
    group: str | None = None

    def __init__(self, test: Any, hand_over: Callable[[Job], Any]) -> None:
        self.name, self.fullname = test.name, test.nodeid
        self.param = getattr(getattr(test, "callspec", None), "id", None)
        self.params = getattr(getattr(test, "callspec", None), "params", None)
        self.extra_info: dict[str, Any] = {}
        self._hand_over = hand_over
        self._is_used = False

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(target, *args, **kwargs)
        result = self._submit(Job(run, None, functools.partial(self._timed, run), may_repeat=True))
        if self.stats is None:
            self._timed(run)
        return result

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        given, is_set_up = (args, kwargs or {}), False

        def run() -> object:
            return target(*given[0], **given[1])

        def clear() -> None:
            nonlocal is_set_up
            if teardown and is_set_up:
                teardown(*given[0], **given[1])
            is_set_up = False

        def reset() -> None:
            nonlocal given, is_set_up
            clear()
            given, is_set_up = (setup and setup()) or given, True

        def as_asked() -> object:
            result = None
            for _ in range(warmup_rounds + rounds):
                reset()
                for _ in range(iterations):
                    result = self._timed(run)
            return result

        try:
            return self._submit(Job(run, reset if setup or teardown else None, as_asked, False))
        finally:
            clear()

    def _submit(self, job: Job) -> Any:
        if self._is_used:
            raise BenchmarkError("the benchmark fixture can be used only once in a test")
        self._is_used = True
        return self._hand_over(job)

    def _timed(self, run: Callable[[], object]) -> object:
        started = time.perf_counter()
        result = run()
        self.stats = _Stats(time.perf_counter() - started)
        return result
