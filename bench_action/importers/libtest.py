"""`cargo bench` with Rust's own harness, and Criterion's `--output-format bencher`."""

import re
from collections import defaultdict

from bench_action.importers import crashes, identity
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, rounding

NAME = "Rust libtest"

_FIGURES = rf"bench: *+({NUMBER}) (\S++) \(\+/- *+{NUMBER}\)(?: = ({NUMBER}) MB/s)?"
_MARK = re.compile(
    rf"^(?:test .{{1,2000}}? \.\.\. bench:|running \d++ tests? *+$)|{_FIGURES}", re.M
)
_WHOLE = re.compile(rf"test (.{{1,2000}}?) \.\.\. {_FIGURES}")
_RESULT = re.compile(_FIGURES)
_BOUNDARY = re.compile(r"running \d++ tests? *+$|test result: ")
_VERDICT = re.compile(r"(?:(FAILED)|ok|ignored(?:, .*)?) *+")


def recognises(text: str) -> bool:
    words = ("bench:", "test result:", "\ntest ")
    return any(word in text for word in words) and bool(_MARK.search(text))


def read(text: str, builder: Builder) -> int:
    runs = [_Run()]
    is_open = False
    lines = text.split("\n")
    for line in lines:
        if match := _WHOLE.match(line):
            runs[-1].result(*match.groups())
        elif match := _BOUNDARY.search(line):
            is_open = match[0].startswith("running")
            runs.append(_Run())
            check_count(len(runs))
        else:
            runs[-1].other_line(line)
    last = runs[-1]
    crash = last.is_pending and crashes.find(text, text.rfind(f"test {last.name}"))
    if crash:
        last.failed[last.name] = f"it crashed: {crash}"
    # Without cargo's own lines, only their other benchmarks tell two targets from two rounds.
    kinds = [frozenset() if builder.target else run.names() for run in runs]
    cases = list(dict.fromkeys((n, k) for r, k in zip(runs, kinds, strict=True) for n in r.names()))
    found = identity.scopes(identity.Case(name) for name, _ in cases)
    scopes = dict(zip(cases, found, strict=True))
    for run, kind in zip(runs, kinds, strict=True):
        run.add_to(builder, {name: scopes[name, kind] for name in run.names()})
    if last.is_pending and not crash and lines[-1].strip():
        raise Truncated(f"the line of {last.name[:200]} stops short")
    if is_open and not crash:
        raise Truncated("the harness never printed its `test result:` line")
    return len(text) if "test result: " in text else text.rfind("bench:")


class _Run:
    """The harness prints a name, runs the benchmark, which may print too, and ends the line."""

    def __init__(self) -> None:
        self.name = ""
        self.is_pending = False
        """`name` has surely started, and has no outcome yet."""
        self.failed: dict[str, str] = {}
        self._unreadable: dict[str, None] = {}
        self._values: dict[tuple[str, str, str], list[str]] = defaultdict(list)

    def result(self, name: str, value: str, unit: str, throughput: str | None) -> None:
        if self.is_pending:
            self._unreadable[self.name] = None
        self.name, self.is_pending = "", False
        self._values[name, unit, ""].append(value)
        if throughput:
            self._values[name, "MB/s", "MB/s"].append(throughput)
        check_count(len(self._values))

    def other_line(self, line: str) -> None:
        """Any other line: a part of a result's, a test's, or a log's."""
        start, dots, rest = line.partition(" ...")
        is_own_line = start.startswith("test ")
        name = (start[5:] if is_own_line else start.rpartition("test ")[2]).strip()
        is_start = bool(dots and name and "test " in start)
        verdict = _VERDICT.fullmatch(rest.strip() if is_start else line)
        figures = _RESULT.search(line)
        if is_start and verdict and not verdict[1]:
            return
        if is_start and (is_own_line or figures or verdict or not self.is_pending):
            if self.is_pending:
                self._unreadable[self.name] = None
            self.name, self.is_pending = name, is_own_line
        if figures and self.name:
            self.is_pending = False
            self.result(self.name, *figures.groups())
        elif figures or (not self.is_pending and "/iter (+/-" in line):
            self._unreadable[self.name] = None
        elif verdict and self.name:
            self.is_pending = False
            if verdict[1]:
                self.failed[self.name] = "it failed or panicked"

    def names(self) -> frozenset[str]:
        measured = (name.strip() for name, _, _ in self._values)
        return frozenset((*measured, *self.failed, *self._without_result()))

    def _without_result(self) -> list[str]:
        return [*self._unreadable, self.name] if self.is_pending else list(self._unreadable)

    def add_to(self, builder: Builder, scopes: dict[str, str]) -> None:
        for (name, unit, metric), values in self._values.items():
            runs = [[number(value)] for value in values]
            scope = scopes[name.strip()]
            builder.add(
                name, runs, unit, metric=metric, scope=scope, resolution=rounding(values[0])
            )
        for name, message in self.failed.items():
            builder.fail(name, message, scopes[name])
        for name in self._without_result():
            builder.unreadable(name, scope=scopes[name])
