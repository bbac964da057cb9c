"""github-action-benchmark's history, `data.js`, under the ids that our importers give."""

import json
import re
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from bench_action.importers import custom, google, jmh
from bench_action.importers.asv import Milliseconds
from bench_action.importers.shapes import Many, Shape, has
from bench_action.importers.sheet import Malformed, Sheet
from bench_action.results import baseline
from bench_action.results.model import HistoryEntry, Results
from bench_action.results.quantities import Better

NAME = "github-action-benchmark"

_DIRECTIONS: dict[str, Better] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}
_GO_NAME = re.compile(r"(\S+)(?: \((\S+)\))?(?: - \S+)?")
_GO_THREADS = re.compile(r"\b(\d{1,6}) procs")
_JMH_NAME = re.compile(r"(\S+) \( (\{.*\}) \)")


class _Commit(Shape):
    id: str | None = None


class _Run(Shape):
    commit: _Commit = _Commit.model_construct()
    date: Milliseconds
    tool: str = ""
    benches: Many[custom.Entry]


class _File(Shape):
    entries: dict[str, Many[_Run]]


def recognises(document: Any) -> bool:
    return has(document, "entries", "lastUpdate") and has(document["entries"])


def suites(document: Any) -> list[str]:
    return list(document["entries"])


def read(document: Any, sheet: Sheet) -> None:
    raise Malformed("it is a history, which cannot be joined with other results; name it alone")


def history(document: Any, suite: str | None) -> list[HistoryEntry]:
    runs = [run for runs in _runs(document, suite).values() for run in runs]
    return [baseline.entry(run) for run in sorted(runs, key=lambda run: run.created)]


def latest(document: Any) -> Results:
    """Each suite's last run, as a baseline with the earlier ones for its history."""
    found = [runs for runs in _runs(document, None).values() if runs]
    newest = max((runs[-1] for runs in found), key=lambda run: run.created, default=Results())
    earlier = sorted((run for runs in found for run in runs[:-1]), key=lambda run: run.created)
    return Results(
        tool=NAME,
        commit=newest.commit,
        created=newest.created,
        benchmarks=[benchmark for runs in found for benchmark in runs[-1].benchmarks],
        history=[baseline.entry(run) for run in earlier],
    )


def _runs(document: Any, suite: str | None) -> dict[str, list[Results]]:
    entries = _File.model_validate(document).entries
    found = {
        name: [_results(run) for run in runs]
        for name, runs in entries.items()
        if suite in (None, name)
    }
    owners = Counter(
        id for runs in found.values() for id in {b.id for run in runs for b in run.benchmarks}
    )
    for name, runs in found.items():
        for benchmark in (b for run in runs for b in run.benchmarks if owners[b.id] > 1):
            benchmark.id, benchmark.group = f"{benchmark.id} ({name})", name
    return found


def _results(run: _Run) -> Results:
    sheet = Sheet()
    sheet.created = datetime.fromtimestamp(run.date / 1000, UTC)
    sheet.commits.update(filter(None, [run.commit.id]))
    if run.tool == "go":
        _add_go(run.benches, sheet)
    elif run.tool == "googlecpp":  # it stores repetitions and aggregates alike
        rows = [google.Row(name=e.name, real_time=e.value, time_unit=e.unit) for e in run.benches]
        google.read_rows(rows, sheet)
    else:
        for entry in run.benches:
            _add(entry, run.tool, sheet)
    return sheet.results(NAME)


def _add(entry: custom.Entry, tool: str, sheet: Sheet) -> None:
    name, value, unit = entry.name, entry.value, entry.unit
    if tool == "pytest" and unit == "iter/sec":
        value, unit = 1 / value if value else None, "s"
    elif tool == "jmh":
        name = _jmh_name(name)
    elif tool == "benchmarkluau":
        unit = unit.lstrip("0123456789")  # it takes the unit of 5.041ms to be 5ms
    sheet.add(name, [[value]], unit, better=_DIRECTIONS.get(tool))


def _add_go(entries: list[custom.Entry], sheet: Sheet) -> None:
    """It keeps GOMAXPROCS apart, and a line with several metrics both whole and split up."""
    endings = [f"-{m[1]}" if (m := _GO_THREADS.search(str(e.extra))) else "" for e in entries]
    is_uniform = len(set(endings)) == 1
    seen = set()
    for entry, ending in zip(entries, endings, strict=True):
        match = _GO_NAME.fullmatch(entry.name)
        name, package = (match[1], match[2] or "") if match else (entry.name, "")
        name += "" if is_uniform else ending
        unit = (entry.unit.split() or [""])[0]
        if (name, package, unit) not in seen:
            seen.add((name, package, unit))
            metric = "" if unit == "ns/op" else unit
            sheet.add(name, [[entry.value]], unit, metric=metric, scope=package)


def _jmh_name(name: str) -> str:
    if match := _JMH_NAME.fullmatch(name):
        try:
            return jmh.name_of(match[1], json.loads(match[2]))
        except (ValueError, RecursionError):
            return name
    return name
