"""github-action-benchmark's history, `data.js`, under the ids that our importers give."""

import json
import re
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from bench_action.importers import custom, go, google, identity, jmh
from bench_action.importers.asv import Milliseconds
from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Schema, has
from bench_action.results import baseline
from bench_action.results.model import HistoryEntry, Results
from bench_action.results.quantities import Better

NAME = "github-action-benchmark"

_DIRECTIONS: dict[str, Better] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}
_GO_NAME = re.compile(r"(\S+)(?: \((\S+)\))?( - \S+)?")
_GO_THREADS = re.compile(r"\b(\d{1,6}) procs")
_NEVER_REPEAT = ("jmh", "benchmarkdotnet", "catch2")
"""In one run of these, entries of one name are different cases."""
_JMH_THREADS = re.compile(r"threads: (\d{1,6})")
_JMH_NAME = re.compile(r"(\S+) \( (\{.*\}) \)")


class _Commit(Schema):
    id: str | None = None


class _Run(Schema):
    commit: _Commit = _Commit.model_construct()
    date: Milliseconds
    tool: str = ""
    benches: Many[custom.Entry]


class _File(Schema):
    entries: dict[str, Many[_Run]]


def recognises(document: Any) -> bool:
    return has(document, "entries", "lastUpdate") and has(document["entries"])


def suites(document: Any) -> list[str]:
    return list(document["entries"])


def read(document: Any, builder: Builder) -> None:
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
    suite_counts = Counter(
        id for runs in found.values() for id in {b.id for run in runs for b in run.benchmarks}
    )

    def apart(run: Results, suite: str) -> Results:
        benchmarks = [
            b.model_copy(update={"id": f"{b.id} ({suite})", "group": suite})
            if suite_counts[b.id] > 1
            else b
            for b in run.benchmarks
        ]
        return run.model_copy(update={"benchmarks": benchmarks})

    return {name: [apart(run, name) for run in runs] for name, runs in found.items()}


def _results(run: _Run) -> Results:
    builder = Builder(_DIRECTIONS.get(run.tool))
    builder.tools[NAME] = None
    builder.created = datetime.fromtimestamp(run.date / 1000, UTC)
    builder.commits.update(filter(None, [run.commit.id]))
    if run.tool == "go":
        _add_go(run.benches, builder)
    elif run.tool == "googlecpp":  # it stores repetitions and aggregates alike
        rows = [google.Row(name=e.name, real_time=e.value, time_unit=e.unit) for e in run.benches]
        google.read_rows(rows, builder)
    else:
        cases = [_case(entry, run.tool) for entry in run.benches]
        scopes = identity.scopes(cases) if run.tool in _NEVER_REPEAT else [""] * len(cases)
        for entry, case, scope in zip(run.benches, cases, scopes, strict=True):
            _add(entry, case.name, scope, run.tool, builder)
    return builder.results()


def _case(entry: custom.Entry, tool: str) -> identity.Case:
    if tool != "jmh":
        return identity.Case(entry.name)
    # It does not store the mode, but the unit shows the usual two.
    threads = _JMH_THREADS.search(str(entry.extra))
    mode = "thrpt" if entry.unit.startswith("ops/") else "avgt"
    return identity.Case(
        _jmh_name(entry.name), jmh.scope_of(mode, int(threads[1]) if threads else 1)
    )


def _add(entry: custom.Entry, name: str, scope: str, tool: str, builder: Builder) -> None:
    value, unit = entry.value, entry.unit
    if tool == "pytest" and unit == "iter/sec":
        value, unit = 1 / value if value else None, "s"
    elif tool == "benchmarkluau":
        unit = unit.lstrip("0123456789")  # it takes the unit of 5.041ms to be 5ms
    builder.add(name, [[value]], unit, scope=scope, better=builder.better)


def _add_go(entries: list[custom.Entry], builder: Builder) -> None:
    """It keeps GOMAXPROCS apart. Each repeat of `-count` is an entry.

    A line with several metrics is stored whole, with all but its first value in the unit, and by
    later versions also split up, as `NAME - UNIT`.
    """
    endings = [f"-{m[1]}" if (m := _GO_THREADS.search(str(e.extra))) else "" for e in entries]
    is_uniform = len(set(endings)) == 1
    lines: dict[tuple[str, str], dict[bool, list[str]]] = {}
    for entry, ending in zip(entries, endings, strict=True):
        match = _GO_NAME.fullmatch(entry.name)
        name, package, part = match.groups("") if match else (entry.name, "", "")
        kinds = lines.setdefault((name + ("" if is_uniform else ending), package), {})
        value = "NaN" if entry.value is None else entry.value
        kinds.setdefault(bool(part), []).append(f"{value} {entry.unit}")
    for (name, package), kinds in lines.items():
        whole, split = (go.by_unit(kinds[k])[0] if k in kinds else {} for k in (False, True))
        for unit, samples in (whole | split).items():
            go.add(name, package, unit, [samples], builder, set())


def _jmh_name(name: str) -> str:
    if match := _JMH_NAME.fullmatch(name):
        try:
            return jmh.name_of(match[1], json.loads(match[2]))
        except (ValueError, RecursionError):
            return name
    return name
