"""`go test -bench`, with or without `-json`."""

import re
from collections import defaultdict
from typing import Any

from bench_action.importers.sheet import Malformed, Runs, Sheet, Truncated, check_count
from bench_action.results.quantities import Better, quantity

NAME = "Go"

_VALUE = r"[-+]?(?:\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?|NaN|Inf)"
_FIGURES = rf"[ \t]++\d++[ \t]++({_VALUE}[ \t]++\S.*)"
_RESULT = re.compile(rf"^Benchmark(?![a-z])\S*+{_FIGURES}|^ *+--- FAIL: Benchmark", re.MULTILINE)
_LINE = re.compile(
    rf"^(?:(Benchmark(?![a-z])\S*+)(?:{_FIGURES}|[ \t]*+--- FAIL: (\S++))?|{_FIGURES}"
    r"|(pkg:|note:|cpu:|goos:|Unit|FAIL\t| *+--- (?:FAIL|SKIP):|PASS(?= *+$))(.*))",
    re.MULTILINE,
)
_THREADS = re.compile(r"-\d+$")

_USUAL_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")

_Key = tuple[str, str, str]
"""A package, a name, and the `note:` by which people label several sets of runs in one file."""


def recognises(text: str) -> bool:
    return "Benchmark" in text and bool(_RESULT.search(text))


def output_of(event: Any) -> str:
    """The text in one of the events that `go test -json` prints."""
    output = event.get("Output") if isinstance(event, dict) and "Action" in event else None
    return output if isinstance(output, str) else ""


def read(text: str, sheet: Sheet) -> None:
    log = _Log(sheet)
    for match in _LINE.finditer(text):
        name, figures, failed, late_figures, keyword, rest = match.groups()
        if figures:
            log.result(name, figures)
            continue
        if keyword:
            log.note(keyword.strip(), rest.strip())
            continue
        # What a benchmark prints lands between its name and its figures.
        log.pending = name or log.pending
        if failed:
            log.note("--- FAIL:", failed)
        elif log.pending and late_figures:
            log.result(log.pending, late_figures)
    last = text[text.rfind("\n") + 1 :]
    if last.startswith("Benchmark") and not _is_whole(last.split()):
        raise Truncated("its last line stops short")
    log.finish()


def _is_whole(words: list[str]) -> bool:
    cut = any(unit != words[-1] and unit.startswith(words[-1]) for unit in _USUAL_UNITS)
    return len(words) >= 4 and len(words) % 2 == 0 and not cut


def _by_unit(lines: list[str], name: str) -> dict[str, list[float]]:
    words = " ".join(lines).split()
    units, first = words[1::2], lines[0].split()[1::2]
    samples: dict[str, list[float]] = defaultdict(list)
    try:
        values = list(map(float, words[::2]))
        # As a rule every line has the same units, and slices are much quicker than a loop.
        if len(values) == len(units) and units == list(dict.fromkeys(first)) * len(lines):
            return {unit: values[index :: len(first)] for index, unit in enumerate(first)}
        for value, unit in zip(values, units, strict=True):
            samples[unit].append(value)
    except ValueError:
        raise Malformed(f"a line of {name[:200]} is not pairs of value and unit") from None
    return samples


class _Log:
    def __init__(self, sheet: Sheet) -> None:
        self.pending = ""
        self._sheet = sheet
        self._package = self._label = ""
        self._process = 0
        self._is_failure_named = False
        self._lines: dict[_Key, dict[int, list[str]]] = {}
        """The figures of each line, by process."""
        self._has_failed: dict[_Key, bool] = {}
        """Of those that failed or were skipped."""
        self._traits: dict[str, set[str]] = defaultdict(set)

    def result(self, name: str, figures: str) -> None:
        key = (self._package, name, self._label)
        if (processes := self._lines.get(key)) is None:
            processes = self._lines[key] = defaultdict(list)
            check_count(len(self._lines))
        processes[self._process].append(figures)
        self.pending = ""

    def note(self, keyword: str, rest: str) -> None:
        first, *others = rest.split() or [""]
        if keyword in ("goos:", "pkg:", "PASS"):
            self._process += 1  # `-count` repeats within one process; a new header is another
            self._package = rest if keyword == "pkg:" else self._package
        elif keyword == "note:":
            self._label = rest
        elif keyword == "cpu:":
            self._sheet.ran_on(rest)
        elif keyword == "Unit":
            self._traits[first].update(others)
        elif keyword == "FAIL":
            # A panic or a failed build names no benchmark, and takes all that follow with it.
            if first and not self._is_failure_named:
                self._sheet.fail(first, "go test failed in this package")
            self._is_failure_named = False
        elif first.startswith("Benchmark"):
            has_failed = keyword == "--- FAIL:"
            self._has_failed[self._package, first, self._label] = has_failed
            self._is_failure_named |= has_failed

    def finish(self) -> None:
        # Go appends GOMAXPROCS. Where it is the same throughout, it says nothing about the work.
        endings = {m[0] if (m := _THREADS.search(name)) else "" for _, name, _ in self._lines}
        ending = endings.pop() if len(endings) == 1 else ""
        has_labels = len({label for _, _, label in self._lines}) > 1

        def identity(package: str, name: str, label: str) -> tuple[str, str]:
            scope = f"{package} {label}".strip() if has_labels else package
            return name.removesuffix(ending), scope

        for key, processes in self._lines.items():
            for lines in processes.values():
                for unit, samples in _by_unit(lines, key[1]).items():
                    self._add(*identity(*key), unit, [samples])
        for key, has_failed in self._has_failed.items():
            name, scope = identity(*key)
            if has_failed:
                self._sheet.fail(name, "go test reports that it failed", scope)
            else:
                self._sheet.skip(name, "it was skipped", scope)

    def _add(self, name: str, scope: str, unit: str, runs: Runs) -> None:
        traits = self._traits[unit]
        better: Better | None = quantity(unit).better
        if traits & {"better=higher", "better=lower"}:
            better = "higher" if "better=higher" in traits else "lower"
        metric = "" if unit in ("ns/op", "sec/op") else unit
        series = self._sheet.add(name, runs, unit, metric=metric, scope=scope, better=better)
        series.fields["exact"] = "assume=exact" in traits
        if better is None:
            series.report_only()
