"""The `benchmark` fixture that tests get in place of pytest-benchmark's or pytest-codspeed's."""

import contextlib
import functools
import random
import statistics
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from bench_action.devices.backend import Work, without_collection
from bench_action.suite.runtime import BenchmarkError
from bench_action.worker import lazy
from bench_action.worker.existing.harness import Timer

_IN_THREAD_S = 0.001  # of calls, for one sample


class Abandoned(pytest.skip.Exception):  # type: ignore[name-defined,misc]
    """Ends a test that has been timed, and whose remaining lines are not to run."""


@dataclass(frozen=True)
class Options:
    """What a test's tool, its mark and the project's options say about timing it."""

    is_codspeed: bool
    gc: bool
    timer: Timer
    rounds_for_stats: int
    """0 where the test's file never reads `benchmark.stats`."""


@dataclass
class Job:
    """A call that a test hands over to be timed."""

    run: Work
    is_single_use: bool = False
    """The test sets up each call, or counts them. It hands over the next when it is resumed."""
    resumes: bool = True
    """The rest of the test holds after any number of calls."""
    results: list[object] = field(default_factory=list)
    """Of a single-use job, once it has run."""


class Stats(dict[str, Any]):
    """pytest-benchmark's figures, as keys and as attributes."""

    def __init__(self, times: list[float], **more: Any) -> None:
        mean, is_one = statistics.fmean(times), len(times) == 1
        q1, median, q3 = times * 3 if is_one else statistics.quantiles(times, method="inclusive")
        stddev, iqr = 0.0 if is_one else statistics.stdev(times), q3 - q1
        inside = [value for value in times if q1 - 1.5 * iqr <= value <= q3 + 1.5 * iqr]
        far, outside = sum(abs(value - mean) > stddev for value in times), len(times) - len(inside)
        super().__init__(more, data=times, sorted_data=sorted(times), rounds=len(times))
        self.update(min=min(times), max=max(times), mean=mean, median=median, total=sum(times))
        self.update(stddev=stddev, q1=q1, q3=q3, iqr=iqr, ops=mean and 1 / mean)
        self.update(ld15iqr=min(inside or times), hd15iqr=max(inside or times))
        self.update(stddev_outliers=far, iqr_outliers=outside, outliers=f"{far};{outside}")
        vars(self).update(self, stats=self)

    def as_dict(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {**self, "stats": dict(self)}


class Fixture:
    enabled, disabled, skipped, has_error = True, False, False, False
    stats: Stats | None = None
    cprofile_stats = None

    def __init__(
        self, test: Any, group: str | None, options: Options, hand_over: Callable[[Job], bool]
    ) -> None:
        """`hand_over` returns once the job has been timed, or at once with `False`."""
        self.name, self.fullname, self.group = test.name, test.nodeid, group
        self.param = getattr(getattr(test, "callspec", None), "id", None)
        self.params = getattr(getattr(test, "callspec", None), "params", None)
        self.extra_info: dict[str, Any] = {}
        self.options = options
        self.cleanup = contextlib.ExitStack()
        self._hand_over = hand_over
        self._gc: Any = contextlib.nullcontext if options.gc else without_collection
        self._times: list[float] = []
        self._is_used = self._is_in_thread = self._was_timed = False

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"bench-action's benchmark fixture does not support `{name}`")

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._begin()
        run = functools.partial(target, *args, **kwargs)
        self._hand_over(Job(run))
        if not (self._is_in_thread or self.options.rounds_for_stats):
            return self._end(self._timed(run))
        with self._gc():
            (first := lazy.FirstRun(run))()
            least = self.options.rounds_for_stats or 1
            deadline = time.perf_counter() + (_IN_THREAD_S if self._is_in_thread else 0)
            while len(self._times) < least or time.perf_counter() < deadline:
                self._timed(first.later_runs)
            return self._end(run())

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Makes the calls that the test's own tool would, and has each of them timed."""
        self._begin()
        if min(rounds, iterations, warmup_rounds + 1) < 1 or (setup and iterations > 1):
            raise ValueError(
                "pedantic needs at least one round and iteration, and only one iteration with setup"
            )
        given, result = (args, kwargs or {}), None
        counts = [iterations] * (warmup_rounds + rounds)
        if self.options.is_codspeed or iterations > 1:
            counts.append(1)  # both tools make one more call, for the result
        for number, count in enumerate(counts):
            made = setup and (setup(*given[0], **given[1]) if self.options.is_codspeed else setup())
            if made and any(given):
                raise TypeError("pedantic takes no args or kwargs where its setup returns them")
            positional, named = made or given
            run = functools.partial(target, *positional, **named)
            try:
                if number == warmup_rounds and iterations > 1 and not teardown:
                    self._hand_over(Job(run, resumes=False))
                for _ in range(count):
                    result = self._timed(run) if number < warmup_rounds else self._once(run)
            finally:
                if teardown:
                    teardown(*positional, **named)
        if self._was_timed and lazy.is_lazy(result):
            raise Abandoned("its result was used up as it was timed")
        starts = range(0, len(self._times), iterations)[warmup_rounds:][:rounds]
        self._times = [statistics.fmean(self._times[i : i + iterations]) for i in starts]
        return self._end(result, iterations)

    def single_call(self, run: Work) -> None:
        """For work that needs its whole test to start again before each call."""
        self._begin()
        self._end(self._once(run))

    def weave(self, target: Any, **options: Any) -> None:
        """Times the first call that the test makes of `target`, however indirectly."""
        try:
            import aspectlib
        except ImportError:
            raise BenchmarkError("benchmark.weave needs aspectlib. Install aspectlib") from None

        def timed(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self.cleanup.callback(aspectlib.weave(target, timed, **options).rollback)

    patch = weave

    def _begin(self) -> None:
        if self._is_used:
            raise BenchmarkError("the benchmark fixture can be used only once in a test")
        self._is_used = True
        self._is_in_thread = threading.current_thread() is not threading.main_thread()
        if self.options.is_codspeed:
            random.seed(0)

    def _end(self, result: object, iterations: int = 1) -> object:
        names = ("name", "fullname", "group", "param", "params", "extra_info")
        self.stats = Stats(self._times, iterations=iterations, **{n: vars(self)[n] for n in names})
        return result

    def _once(self, run: Work) -> object:
        """One call, made by whoever times it."""

        def recorded() -> object:
            started = time.perf_counter()  # the test's own timer may be slow to read
            job.results.append(result := run())
            self._times.append(time.perf_counter() - started)
            return result

        job = Job(recorded, is_single_use=True)
        self._was_timed = self._hand_over(job)
        if self._was_timed:
            return job.results[-1]
        return self._timed((lambda: lazy.read(run())) if self._is_in_thread else run)

    def _timed(self, run: Work) -> object:
        with self._gc():
            started = self.options.timer()
            result = run()
            self._times.append(self.options.timer() - started)
        return result
