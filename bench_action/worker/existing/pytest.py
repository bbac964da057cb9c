"""`pytest:` suites: tests that use pytest-benchmark's or pytest-codspeed's fixture or mark.

pytest itself collects them, and sets up and tears down their fixtures. Its session is a coroutine,
which waits between tests and inside the `benchmark` fixture.
"""

import contextlib
import functools
import importlib
import io
import sys
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from greenlet import getcurrent

from bench_action.paths import shown
from bench_action.suite.decorator import Definition, label
from bench_action.suite.runtime import BenchmarkError, Unavailable, WrongResult
from bench_action.worker.existing.fixture import Fixture, Job
from bench_action.worker.existing.harness import ExistingCase, Harness, coroutine, define

try:
    import pytest
except ModuleNotFoundError:
    raise BenchmarkError("pytest is not installed. Install it beside bench-action") from None

_NAMES = ("benchmark", "codspeed_benchmark")
_IN_OUR_WAY = ("benchmark", "pytest-benchmark", "codspeed", "codspeed_plugin", "timeout")
_NOT_TAGS = {*_NAMES, "parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings"}


class Pytest(Harness):
    """One file's session is open at a time."""

    _run: "_Run | None" = None

    def load(self, file: Path, suite: Path) -> list[Definition]:
        name = shown(file, Path.cwd())
        return [
            define(
                label(f"{name}::{test}"),
                functools.partial(self._set_up, file, test),
                (item.location[1] or 0) + 1,
                group=_group(item),
                tags=sorted({mark.name for mark in item.iter_markers()} - _NOT_TAGS),
            )
            for test, item in self._open(file).items.items()
        ]

    def close(self) -> None:
        if self._run:
            self._run.tear_down()

    def _open(self, file: Path) -> "_Run":
        if self._run is None or self._run.file != file or self._run.has_ended:
            if self._run:
                self._run.end()
            self._run = None
            self._run = _Run(file, self.scratch)
        return self._run

    def _set_up(self, file: Path, test: str, _: object) -> ExistingCase:
        run = self._open(file)
        if self.is_first_round:
            # As its own tool would run it, before the timing runs it any number of times.
            job = run.start(test)
            run.finish(job.as_asked)
        job = run.start(test)

        def accept(returned: object) -> None:
            if job.may_repeat:
                run.finish(lambda: returned)

        return ExistingCase(run=job.run, reset=job.reset, accept=accept, close=run.abandon)


class _Abandoned(pytest.skip.Exception):  # type: ignore[name-defined,misc]
    pass


@dataclass(frozen=True)
class _Failure:
    error: BaseException
    report: pytest.TestReport


class _Run:
    """A pytest session, and the plugin that steers it."""

    def __init__(self, file: Path, scratch: Path) -> None:
        self.file = file
        self.items: dict[str, pytest.Item] = {}
        self._session: pytest.Session | None = None
        self._failure: _Failure | None = None
        self._uncollected: pytest.CollectReport | None = None
        self._is_in_test = False
        self._caller = getcurrent()
        # The project's options stay, apart from those that pick tests, or take our output.
        options = ["-m", "", "-k", "", "-q", "--capture=no", "--color=no", "--tb=short"]
        options += [f"--basetemp={scratch / 'tmp'}", "-o", f"cache_dir={scratch / 'cache'}"]
        _keep_from_git()
        self._pytest = coroutine(lambda: pytest.main([*options, str(file)], plugins=[self]))
        with contextlib.redirect_stderr(io.StringIO()) as complaints:
            self._pytest.switch()
        sys.stderr.write(complaints.getvalue())
        if self._uncollected or self.has_ended:
            self.end()
            text = self._uncollected.longreprtext if self._uncollected else complaints.getvalue()
            raise BenchmarkError(f"pytest cannot collect it: {_gist(text)}", text)

    @property
    def has_ended(self) -> bool:
        return bool(self._pytest.dead)

    def start(self, test: str) -> Job:
        """Runs a test until it hands over what is to be timed."""
        if test not in self.items:
            raise BenchmarkError("pytest does not collect it every time. Give it a fixed id")
        self._failure = None
        job: Job | None = self._pytest.switch(self.items[test])
        if not self._is_in_test or job is None:
            self._raise_failure()
            raise Unavailable("it never calls the benchmark fixture")
        return job

    def finish(self, result: Callable[[], object]) -> None:
        """Lets the test go on, with this as what the fixture returns."""
        self._pytest.switch(result)
        self._raise_failure()

    def abandon(self) -> None:
        while self._is_in_test and not self.has_ended:
            self._pytest.throw(_Abandoned("it has been timed"))

    def tear_down(self) -> None:
        """The fixtures that outlast a test. That is quicker than to end the session."""
        self.abandon()
        if self._session:
            self._session._setupstate.teardown_exact(None)

    def end(self) -> None:
        self.abandon()
        if not self.has_ended:
            self._pytest.switch(None)

    def _raise_failure(self) -> None:
        if self._failure is None:
            if self.has_ended:
                raise BenchmarkError("pytest ended its session in this test")
            return
        error, report = self._failure.error, self._failure.report
        if report.skipped:
            reason = getattr(report, "wasxfail", None) or getattr(error, "msg", "it is to fail")
            raise Unavailable(f"pytest skips it: {reason}")
        crash = getattr(report.longrepr, "reprcrash", None)
        where = crash and (shown(Path(crash.path), Path.cwd()), crash.lineno)
        is_wrong = isinstance(error, AssertionError | pytest.fail.Exception)
        kind = WrongResult if is_wrong and report.when == "call" else BenchmarkError
        raise kind(_gist(report.longreprtext), report.longreprtext, where)

    def _hand_over(self, job: Job) -> Any:
        return self._caller.switch(job)()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, Any]:
        early_config.known_args_namespace.cov_source = []  # coverage would be timed
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        neutral = {"numprocesses": 0, "dist": "no", "no_cov": True, "xmlpath": None}
        vars(config.option).update(neutral, benchmark_json=None, benchmark_autosave=None)
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for name in _NAMES:
            config.addinivalue_line("markers", f"{name}: a benchmark")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """The tools' plugins have declared their options by now, and ours takes their place."""
        plugins = session.config.pluginmanager
        for name in filter(plugins.has_plugin, _IN_OUR_WAY):
            plugins.unregister(name=name)
        plugins.register(_Fixtures(self._hand_over))  # the last of a name wins

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._uncollected = report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._session = session
        self.items = {i.nodeid.partition("::")[2]: i for i in session.items if _is_benchmark(i)}
        while item := self._caller.switch(None):
            self._is_in_test = True
            # With its module as what comes next, fixtures of a wider scope than a test's stay.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.getparent(pytest.Module))
            self._is_in_test = False
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo and not self._failure and not isinstance(call.excinfo.value, _Abandoned):
            self._failure = _Failure(call.excinfo.value, report)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """A test with the mark and without the fixture is timed whole, as CodSpeed does."""
        if set(_NAMES) & set(pyfuncitem.fixturenames):
            return None
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        Fixture(pyfuncitem, self._hand_over)(functools.partial(pyfuncitem.obj, **arguments))
        return True


class _Fixtures:
    def __init__(self, hand_over: Callable[[Job], Any]) -> None:
        self._hand_over = hand_over

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return Fixture(request.node, self._hand_over)

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return Fixture(request.node, self._hand_over)


def _keep_from_git() -> None:
    """pytest-benchmark asks git for the commit as it loads, and so opens every edited file."""
    with contextlib.suppress(ImportError):
        utils: Any = importlib.import_module("pytest_benchmark.utils")
        utils.get_commit_info = lambda *_: {"id": "unversioned", "dirty": False}
        sys.modules["pytest_benchmark"].__doc__ = "PYTEST_DONT_REWRITE"  # or pytest would warn


def _is_benchmark(item: pytest.Item) -> bool:
    has_fixture = set(_NAMES) & set(getattr(item, "fixturenames", ()))
    return bool(has_fixture or any(map(item.get_closest_marker, _NAMES)))


def _group(item: pytest.Item) -> str | None:
    groups = (mark.kwargs.get("group") for name in _NAMES for mark in item.iter_markers(name))
    return next(map(str, filter(None, groups)), None)


def _gist(text: str) -> str:
    """The line of pytest's report that says what went wrong."""
    lines = text.strip().splitlines() or ["no reason was given"]
    errors = (line[1:] for line in lines if line.startswith("E ") and line[1:5] != "     ")
    marked = (line for line in lines if "error" in line.lower() and "usage:" not in line)
    return next(errors, next(marked, lines[-1])).strip()
