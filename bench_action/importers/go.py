"""`go test -bench`, with or without `-json`."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Set
from typing import Any

from bench_action.importers import crashes
from bench_action.importers.builder import (
    UNREADABLE,
    Builder,
    Malformed,
    Runs,
    Truncated,
    check_count,
)
from bench_action.results.quantities import Better

NAME = "Go"

_VALUE = r"[-+]?(?:\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?|NaN|Inf)"
_NAME = r"Benchmark(?![a-z])\S{0,2000}+"
_FIGURES = rf"[ \t]++(\d++)[ \t]++({_VALUE}[ \t]++\S.*)"
_WHOLE = re.compile(f"({_NAME}){_FIGURES}")
# Each begins with fixed text, which is found many times sooner than one pattern for all.
_MARKS = [
    re.compile(rf"Benchmark(?<![^\n]Benchmark)(?![a-z])\S{{0,2000}}+{_FIGURES}"),
    re.compile(r"--- FAIL: Benchmark"),
    re.compile(r"goos: \w++ *+\ngoarch: "),
    re.compile(rf"\t *+{_VALUE} ns/op"),
]
# Go prints a name and a tab, runs the benchmark, and ends the line. With -v, a name comes first.
_STARTED = re.compile(rf"({_NAME})(?: *+\t| {{2}}|(?= *+$))")
_LATE = re.compile(rf"(?<!\d)(\d++)(?:\t *+(?={_VALUE} \S)| ++(?={_VALUE} ns/op))(.*)")
_SETTING = re.compile(r"(pkg:|note:|cpu:|goos:|Unit |FAIL[\t ])(.*)")
_OUTCOME = re.compile(rf"--- (FAIL|SKIP): ({_NAME})")
_CRASH = re.compile(r"(?:^|\t)((?:panic|fatal error|SIG[A-Z]++|signal): .*|exit status \d++ *+$)")
_FRAME = re.compile(r"\.(Benchmark(?![a-z])\w*+)[(.]")
_PAIRS = re.compile(rf"(?:{_VALUE}[ \t]++(?![-+.\d])\S++[ \t]*+)*+")
_THREADS = re.compile(r"-\d+$")

_USUAL_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")
_BYTES_RESOLUTION = 8
"""What a buffer that grew once may add to each operation. A real allocation shows in allocs/op."""

_Key = tuple[str, str, str]
"""A package, a name, and the `note:` by which people label several sets of runs in one file."""


def recognises(text: str) -> bool:
    return ("Benchmark" in text or "goarch: " in text) and any(m.search(text) for m in _MARKS)


def output_of(event: Any) -> str | None:
    """The text in one of the events that `go test -json` prints."""
    output = event.get("Output") if isinstance(event, dict) and "Action" in event else None
    return output if isinstance(output, str) else None


def read(text: str, builder: Builder) -> int:
    log = _Log(builder)
    lines = text.split("\n")
    for line in lines:
        if match := _WHOLE.match(line):
            log.result(*match.groups())
        else:
            log.other(line)
    is_cut = lines[-1].startswith("Benchmark") and not _is_whole(lines[-1].split())
    end = max(text.rfind("/op"), 0)
    log.crash = log.crash or (crashes.find(text, end) if log.pending else None)
    if is_cut and not log.crash:
        raise Truncated("its last line stops short")
    log.finish()
    return len(text) if text.find("PASS", end) >= 0 else end


def add(name: str, scope: str, unit: str, runs: Runs, builder: Builder, metadata: Set[str]) -> None:
    """`metadata` are what a `Unit` line says."""
    better: Better | None = None
    if metadata & {"better=higher", "better=lower"}:
        better = "higher" if "better=higher" in metadata else "lower"
    metric = "" if unit in ("ns/op", "sec/op") else unit
    resolution = _BYTES_RESOLUTION if unit == "B/op" else None
    series = builder.add(
        name, runs, unit, metric=metric, scope=scope, better=better, resolution=resolution
    )
    if "assume=exact" in metadata or unit == "B/op":  # pools and the collector move the bytes
        series.counted("assume=exact" in metadata)


def by_unit(lines: list[str]) -> tuple[dict[str, list[float]], bool]:
    """The samples in lines of figures, and whether each line gave the same."""
    words = " ".join(lines).split()
    units, first = words[1::2], lines[0].split()[1::2]
    # As a rule every line has the same units, and slices are much quicker than a loop.
    if len(words) % 2 == 0 and units == list(dict.fromkeys(first)) * len(lines):
        with contextlib.suppress(ValueError):
            values = list(map(float, words[::2]))
            return {unit: values[index :: len(first)] for index, unit in enumerate(first)}, True
    samples: dict[str, list[float]] = defaultdict(list)
    for line in lines:
        rest = _PAIRS.sub("", line, 1)
        if re.fullmatch(rf"{_VALUE} *+", rest):
            raise Malformed(f"'{' '.join(line[:200].split())}' is not pairs of value and unit")
        words = line.removesuffix(rest).split()
        for value, unit in zip(words[::2], words[1::2], strict=False):
            samples[unit].append(float(value))
    return samples, {len(values) for values in samples.values()} == {len(lines)}


def _is_whole(words: list[str]) -> bool:
    cut = any(unit != words[-1] and unit.startswith(words[-1]) for unit in _USUAL_UNITS)
    return len(words) >= 4 and len(words) % 2 == 0 and not cut


class _Log:
    def __init__(self, builder: Builder) -> None:
        self.pending = ""
        """The benchmark whose figures are yet to come."""
        self.crash: str | None = None
        self._is_running = False
        """`pending` is no mere heading, as a parent of sub-benchmarks is."""
        self._has_stack = self._is_failure_named = False
        self._builder = builder
        self._package = self._label = ""
        self._process = 0
        self._lines: dict[_Key, dict[int, list[str]]] = {}
        """The figures of each line, by process."""
        self._faults: list[tuple[_Key, Callable[[str, str, str], None], str]] = []
        self._metadata: dict[str, set[str]] = defaultdict(set)

    def result(self, name: str, iterations: str, figures: str) -> None:
        if self.pending or self.crash or iterations == "0":
            if self._has_stack:
                self._end_process()
            self.crash = None  # it only logged such a line
            self._start(name, is_running=True)
            if iterations == "0":  # printed on the way out of a panic
                return
            self.pending = ""
        key = (self._package, name, self._label)
        if (processes := self._lines.get(key)) is None:
            processes = self._lines[key] = defaultdict(list)
            check_count(len(self._lines))
        processes[self._process].append(figures)

    def other(self, line: str) -> None:
        if outcome := _OUTCOME.search(line):
            self._outcome(outcome[2], has_failed=outcome[1] == "FAIL")
        elif setting := _SETTING.match(line):
            self._setting(setting[1].strip(), setting[2].strip())
        elif line.rstrip() == "PASS":
            self.crash, self._has_stack = None, False
            self._end_process()
        elif self.crash and (self._has_stack or line.startswith("goroutine ")):
            self._has_stack = True
            if not self.pending and (frame := _FRAME.search(line)):
                self.pending = frame[1]
        else:
            self._among_logs(line)

    def _among_logs(self, line: str) -> None:
        started = _STARTED.search(line)
        is_running = bool(started and started[0] != started[1])
        is_busy = self._is_running and self.pending
        if started and (is_running or not (started.start() or is_busy)):
            self._start(started[1], is_running)
            line = line[started.end(1) :]
        if message := _CRASH.search(line):
            self.crash = self.crash or message[1].strip()
        elif late := _LATE.search(line):
            name, self.pending = self.pending, ""
            if name:
                self.result(name, *late.groups())
            elif "ns/op" in line:
                self._note("", self._builder.unreadable, UNREADABLE)

    def _start(self, name: str, is_running: bool) -> None:
        is_heading = name.startswith((f"{self.pending}-", f"{self.pending}/"))
        if self.pending and self._is_running and not is_heading:
            self._note(self.pending, self._builder.unreadable, UNREADABLE)
        self.pending, self._is_running = name, is_running

    def _outcome(self, name: str, has_failed: bool) -> None:
        if not self.pending.startswith(name):
            self._start(name, is_running=True)
        self.pending = ""
        self._is_failure_named |= has_failed
        if has_failed:
            self._note(name, self._builder.fail, "go test reports that it failed")
        else:
            self._note(name, self._builder.skip, "it was skipped")

    def _setting(self, keyword: str, rest: str) -> None:
        first, *others = rest.split() or [""]
        if keyword in ("goos:", "pkg:"):
            self._end_process()
            self._package = rest if keyword == "pkg:" else self._package
        elif keyword == "note:":
            self._label = rest
        elif keyword == "cpu:":
            self._builder.add_device(rest)
        elif keyword == "Unit":
            self._metadata[first].update(others)
        elif re.fullmatch(r"[\d.]++s|\[\w++ failed\]|", " ".join(others)) and first:
            # A failed build names no benchmark, and takes all of its package with it.
            if not (self._is_failure_named or self.pending):
                self._builder.fail(first, "go test failed in this package")
                self._is_failure_named = True
            self.crash = self.crash or "go test failed in this package"
            self._end_process()

    def _end_process(self) -> None:
        """`-count` repeats within one process; a new header is another."""
        if self.crash and self.pending:
            self._note(self.pending, self._builder.fail, f"it crashed: {self.crash}")
        elif self.crash and not self._is_failure_named:
            self._builder.fail(self._package or "go test", f"it crashed: {self.crash}")
        elif self.pending and self._is_running:
            self._note(self.pending, self._builder.unreadable, UNREADABLE)
        self._process += 1
        self.pending, self.crash = "", None
        self._has_stack = self._is_failure_named = False

    def _note(self, name: str, record: Callable[[str, str, str], None], message: str) -> None:
        self._faults.append(((self._package, name, self._label), record, message))
        check_count(len(self._faults) // 10)

    def finish(self) -> None:
        self._end_process()
        # Go appends GOMAXPROCS. Where it is the same throughout, it says nothing about the work.
        names = [key[1] for key in self._lines or (key for key, _, _ in self._faults)]
        endings = {m[0] if (m := _THREADS.search(name)) else "" for name in names}
        ending = endings.pop() if len(endings) == 1 else ""
        has_labels = len({label for _, _, label in self._lines}) > 1

        def identity(package: str, name: str, label: str) -> tuple[str, str]:
            scope = f"{package} {label}".strip() if has_labels else package
            return name.removesuffix(ending), scope

        for key, processes in self._lines.items():
            name, scope = identity(*key)
            for lines in processes.values():
                samples, is_even = by_unit(lines)
                for unit, values in samples.items():
                    add(name, scope, unit, [values], self._builder, self._metadata[unit])
                if not is_even:
                    self._builder.unreadable(name, scope=scope)
        for key, record, message in self._faults:
            name, scope = identity(*key)
            record(name, message, scope)
