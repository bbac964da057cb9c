"""A pytest session for one file, which pauses between tests and inside the `benchmark` fixture.

pytest itself collects the tests, and sets up and tears down their fixtures.
"""

import contextlib
import functools
import inspect
import io
import sys
import threading
import unittest
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pytest
from greenlet import getcurrent

from bench_action.paths import shown
from bench_action.suite.runtime import BenchmarkError, Unavailable, WrongResult
from bench_action.worker.existing import USES_FIXTURE, pytest_items
from bench_action.worker.existing.fixture import Abandoned, Fixture, Job
from bench_action.worker.existing.harness import pausable
from bench_action.worker.existing.pytest_main import Plugin


class PausedSession(Plugin):
    def __init__(self, file: Path, scratch: Path) -> None:
        super().__init__(file, scratch)
        self.file = file
        self.items: dict[str, pytest.Item] = {}
        """The benchmarks, by their ids within the file."""
        self._fixture: Fixture | None = None
        self._session: pytest.Session | None = None
        self._failure: Exception | None = None
        self._is_in_test = self._pauses = False
        self._caller = getcurrent()
        self._pytest = pausable(self.main)
        with contextlib.redirect_stderr(io.StringIO()) as complaints:
            self._pytest.switch()
        sys.stderr.write(complaints.getvalue())
        if self._failure or self.has_ended:
            self.end()
            raise self._failure or _uncollected(complaints.getvalue())

    @property
    def has_ended(self) -> bool:
        return bool(self._pytest.dead)

    @property
    def fixture(self) -> Fixture:
        """That of the latest test."""
        assert self._fixture
        return self._fixture

    def run(self, test: str) -> float:
        """Runs a test to its end. Returns the seconds for one call, as its fixture timed them."""
        self.start(test, pauses=False)
        assert self.fixture.stats
        return float(self.fixture.stats["mean"])

    def start(self, test: str, pauses: bool = True) -> Job | None:
        """Runs a test until it hands over a call, or to its end."""
        if test not in self.items:
            raise BenchmarkError("pytest does not collect it every time. Give it a fixed id")
        self._failure, self._fixture, self._pauses = None, None, pauses
        job = self._switch(self.items[test])
        if job is None and not (self._fixture and self._fixture.stats):
            raise Unavailable("it never completes a call of the benchmark fixture")
        return job

    def resume(self) -> Job | None:
        """Lets the test go on, to its next call or its end."""
        return self._switch(None)

    def abandon(self) -> None:
        while self._is_in_test and not self.has_ended:
            self._pytest.throw(Abandoned("it has been timed"))

    def tear_down(self) -> None:
        """The fixtures that outlast a test. That is quicker than to end the session."""
        self.abandon()
        if self._session:
            self._session._setupstate.teardown_exact(None)

    def end(self) -> None:
        self.abandon()
        if not self.has_ended:
            self._pytest.switch(None)

    def _switch(self, item: pytest.Item | None) -> Job | None:
        job: Job | None = self._pytest.switch(item)
        if self._failure:
            self.abandon()
            raise self._failure
        if self.has_ended:
            raise BenchmarkError("pytest ended its session in this test")
        return job

    def _hand_over(self, job: Job) -> bool:
        if pauses := self._pauses and threading.current_thread() is threading.main_thread():
            self._caller.switch(job)
        return pauses

    def _new_fixture(self, item: pytest.Item) -> Fixture:
        if self._fixture is None:
            options = pytest_items.options(item, self.is_codspeeds_project)
            self._fixture = Fixture(item, pytest_items.group(item), options, self._hand_over)
        return self._fixture

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        super().pytest_sessionstart(session)
        session.config.pluginmanager.register(_Fixtures(self._new_fixture))  # the last one wins

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._failure = _uncollected(report.longreprtext)
        elif report.skipped and USES_FIXTURE.search(self.file.read_bytes()):
            reason = report.longrepr[2].removeprefix("Skipped: ")
            self._failure = Unavailable(f"pytest skips the whole file: {reason}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._session = session
        for item in filter(pytest_items.is_benchmark, session.items):
            self.items[item.nodeid.partition("::")[2]] = item
            if not (pytest_items.fixtures(item) or _is_plain(item)):
                vars(item)["runtest"] = functools.partial(self._time_whole, item, item.runtest)
        while item := self._caller.switch(None):
            self._is_in_test = True
            # With its file as what comes next, fixtures of a wider scope than a test's stay.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.getparent(pytest.File))
            self._is_in_test = False
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo and not self._failure and not isinstance(call.excinfo.value, Abandoned):
            self._failure = _translated(call.excinfo.value, report)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Leaves out pytest's own share of a call, which can be the larger one."""
        if pytest_items.fixtures(pyfuncitem) or not _is_plain(pyfuncitem):
            return None
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        self._time_whole(pyfuncitem, functools.partial(pyfuncitem.obj, **arguments))
        return True

    def _time_whole(self, item: pytest.Item, run: Callable[[], object]) -> None:
        """A test with the mark and without the fixture, as CodSpeed does."""
        fixture = self._new_fixture(item)
        if isinstance(getattr(item, "instance", None), unittest.IsolatedAsyncioTestCase):
            fixture.single_call(run)  # an instance can run only once
        else:
            fixture(run)


class _Fixtures:
    def __init__(self, new: Callable[[pytest.Item], Fixture]) -> None:
        self._new = new

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Iterator[Fixture]:
        with (fixture := self._new(request.node)).cleanup:
            yield fixture

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return self._new(request.node)

    @pytest.fixture
    def benchmark_weave(self, benchmark: Fixture) -> Callable[..., None]:
        return benchmark.weave


def _is_plain(item: pytest.Item) -> bool:
    """A function that pytest calls with no help from unittest or an event loop."""
    return type(item) is pytest.Function and not any(
        map(inspect.iscoroutinefunction, (item.obj, inspect.unwrap(item.obj)))
    )


def _translated(error: BaseException, report: pytest.TestReport) -> Exception:
    if isinstance(error, BenchmarkError | Unavailable):
        return error
    if report.skipped:
        reason = getattr(report, "wasxfail", None) or getattr(error, "msg", "it is to fail")
        return Unavailable(f"pytest skips it: {reason}")
    crash = getattr(report.longrepr, "reprcrash", None)
    where = crash and (shown(Path(crash.path), Path.cwd()), crash.lineno)
    is_wrong = isinstance(error, AssertionError | pytest.fail.Exception)
    kind = WrongResult if is_wrong and report.when == "call" else BenchmarkError
    return kind(_main_line(report.longreprtext), report.longreprtext, where)


def _uncollected(text: str) -> BenchmarkError:
    return BenchmarkError(f"pytest cannot collect it: {_main_line(text)}", text)


def _main_line(text: str) -> str:
    """The line of pytest's report that says what went wrong."""
    lines = text.strip().splitlines() or ["no reason was given"]
    errors = (line[1:] for line in lines if line.startswith("E ") and line[1:5] != "     ")
    marked = (line for line in lines if "error" in line.lower() and "usage:" not in line)
    return next(errors, next(marked, lines[-1])).strip()
