"""What a collected test says about itself as a benchmark."""

import functools
import time
from pathlib import Path
from typing import Any

import pytest

from bench_action.suite.runtime import BenchmarkError
from bench_action.worker.existing.fixture import Options

NAMES = ("codspeed_benchmark", "benchmark")
"""Of the fixtures, and of the marks."""

_NOT_TAGS = {*NAMES, "parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings"}
_MARK_OPTIONS = {
    *("group", "timer", "disable_gc", "cprofile"),
    *("min_time", "max_time", "min_rounds", "max_rounds", "precision", "confidence"),
    *("warmup", "warmup_iterations", "calibration_precision"),
}


def is_benchmark(item: pytest.Item) -> bool:
    return bool(fixtures(item) or any(map(item.get_closest_marker, NAMES)))


def fixtures(item: pytest.Item) -> set[str]:
    """Those of `NAMES` that it uses: as arguments, through other fixtures, or by request."""
    names = [*getattr(item, "fixturenames", ())]
    code = getattr(getattr(item, "function", None), "__code__", None)
    if code and "getfixturevalue" in code.co_names:
        names += code.co_consts
    return {name for name in NAMES if name in names}


def group(item: pytest.Item) -> str | None:
    groups = (mark.kwargs.get("group") for name in NAMES for mark in item.iter_markers(name))
    return next(map(str, filter(None, groups)), None)


def tags(item: pytest.Item) -> list[str]:
    return sorted({mark.name for mark in item.iter_markers()} - _NOT_TAGS)


def options(item: pytest.Item, is_codspeeds_project: bool) -> Options:
    """`is_codspeeds_project`: pytest-codspeed would supply `benchmark`."""
    mark = next(filter(None, map(item.get_closest_marker, NAMES)), None)
    marked: dict[str, Any] = dict(mark.kwargs) if mark else {}
    if (used := fixtures(item)) and (unknown := marked.keys() - _MARK_OPTIONS):
        raise BenchmarkError(f"the benchmark mark has no option `{min(unknown)}`. Remove it")
    is_codspeed = is_codspeeds_project or used != {"benchmark"}
    tool = None if is_codspeed else getattr(item.config, "_benchmarksession", None)
    settings = (tool.options | {"timer": tool.options["timer"].target} if tool else {}) | marked
    return Options(
        is_codspeed,
        gc=not (is_codspeed or settings.get("disable_gc")),
        timer=settings.get("timer", time.perf_counter),
        rounds_for_stats=settings.get("min_rounds", 5) if _reads_stats(item.path) else 0,
    )


@functools.cache
def _reads_stats(file: Path) -> bool:
    return b"benchmark.stats" in file.read_bytes()
