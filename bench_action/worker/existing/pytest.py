"""`pytest:` suites: tests that use pytest-benchmark's or pytest-codspeed's fixture or mark."""

import functools
import sys
from pathlib import Path

from bench_action.paths import shown
from bench_action.suite.decorator import Definition, label
from bench_action.suite.runtime import BenchmarkError
from bench_action.worker.existing.harness import ExistingCase, Harness, define

try:
    import pytest  # noqa: F401
except ModuleNotFoundError:
    raise BenchmarkError(
        f"pytest is not installed. Have `setup` install it, or install it in {sys.prefix}"
    ) from None

from bench_action.worker.existing import pytest_items, pytest_main
from bench_action.worker.existing.fixture import Job
from bench_action.worker.existing.pytest_session import PausedSession


class Pytest(Harness):
    """One file's session is open at a time."""

    _session: PausedSession | None = None

    def files(self, suite: Path) -> list[Path] | None:
        return pytest_main.test_files(suite, self.scratch)

    def load(self, file: Path, suite: Path) -> list[Definition]:
        name, root = shown(file, Path.cwd()), str(Path.cwd())
        escaped = root.encode("unicode_escape").decode()  # as pytest puts a path in an id
        return [
            define(
                label(f"{name}::{test.replace(escaped, root)}"),
                functools.partial(self._set_up, file, test),
                (item.location[1] or 0) + 1,
                group=pytest_items.group(item),
                tags=pytest_items.tags(item),
            )
            for test, item in self._open(file).items.items()
        ]

    def close(self) -> None:
        if self._session:
            self._session.tear_down()

    def _open(self, file: Path) -> PausedSession:
        if self._session is None or self._session.file != file or self._session.has_ended:
            if self._session:
                self._session.end()
            self._session = None
            self._session = PausedSession(file, self.scratch)
        return self._session

    def _set_up(self, file: Path, test: str, _: object) -> ExistingCase:
        session = self._open(file)
        if self.is_first_round:
            session.run(test)  # its assertions, before the timing repeats anything
        job = session.start(test)
        if job is None:
            return _timed_in_its_thread(session, test)
        if job.is_single_use:
            return _timed_call_by_call(session, test, job)
        options = session.fixture.options
        return ExistingCase(
            run=job.run,
            timer=options.timer,
            gc=options.gc,
            verify=session.resume if job.resumes else lambda: None,
            close=session.abandon,
        )


def _timed_call_by_call(session: PausedSession, test: str, job: Job) -> ExistingCase:
    """When the test has made all its calls it starts again, with new fixtures."""

    def reset() -> None:
        nonlocal job
        if job.results:
            following = session.resume() or session.start(test)
            if following is None:
                raise BenchmarkError("it does not use the benchmark fixture alike in every run")
            job = following

    options = session.fixture.options
    return ExistingCase(
        run=lambda: job.run(),
        reset=reset,
        timer=options.timer,
        gc=options.gc,
        was_batched=True,
        close=session.abandon,
    )


def _timed_in_its_thread(session: PausedSession, test: str) -> ExistingCase:
    """Only the main thread can pause. So a run is the whole test, timed by its fixture."""
    seconds = 0.0

    def run() -> None:
        nonlocal seconds
        seconds += session.run(test)

    def timer_in_thread() -> float:
        return seconds

    return ExistingCase(run=run, timer=timer_in_thread, gc=True)
