"""Collects what an importer finds, and turns it into our results."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from bench_action import limits
from bench_action.results.model import Device, Measurement, Results, Status, Workload
from bench_action.results.quantities import Better, quantity
from bench_action.units import some_of

Runs = Sequence[Sequence[float | None]]
"""Lists of floats, with `None` for a number that is not finite."""

_INVISIBLE = re.compile("\x1b\\[[0-9;]{0,40}m|[\0\u200b\ufeff]")


class Malformed(Exception):
    """A file in a known format that cannot be read. The message is the cause."""


class Truncated(Malformed):
    """A file that ends before its tool finished it."""


@dataclass(slots=True)
class Series:
    """One metric of one benchmark. `fields` go to its `Measurement` as they are."""

    unit: str
    runs: list[Sequence[float | None]] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    def report_only(self) -> None:
        """For figures that are too rough to gate, or whose direction nobody stated."""
        self.fields["severity"] = "info"

    def versioned(self, version: str) -> None:
        """Results of different versions of a benchmark are never compared."""
        self.fields["workload"] = Workload(params={"its version": _text(version[:8])})


class Sheet:
    def __init__(self, better: Better | None = None) -> None:
        self.better = better
        """What the user said of the formats that do not say."""
        self.path: Path | None = None
        """The file being read, for the formats that keep something beside it."""
        self.commits: set[str] = set()
        self.created: datetime | None = None
        self.warnings: list[str] = []
        self._devices: dict[str, Device] = {}
        self._series: dict[tuple[str, str, str], dict[str, Series]] = {}
        self._faults: dict[tuple[str, str], tuple[Status, str]] = {}
        self._count = 0
        self._samples = 0

    def __bool__(self) -> bool:
        return bool(self._series or self._faults)

    def add(
        self,
        name: str,
        runs: Runs,
        unit: str,
        *,
        metric: str = "",
        scope: str = "",
        better: Better | None = None,
        bounds: tuple[float, float] | None = None,
    ) -> Series:
        """Samples, a list for each process. Adding a name again adds further processes.

        `scope` tells apart benchmarks of one name, such as a Go package. It joins the id only
        where it is needed.
        """
        name = tidy(name)
        dimension, factor, implied = quantity(unit)
        kinds = self._series.setdefault((name, scope, metric), {})
        series = kinds.get(dimension)
        if series is None:
            self._admit(name)
            series = kinds[dimension] = Series("ns" if dimension == "ns" else unit.strip())
            series.fields["better"] = better or implied or "lower"
        factor /= quantity(series.unit).factor
        self._samples += sum(map(len, runs))
        check_samples(self._samples)
        if series.runs:
            series.fields.pop("bounds", None)
        elif bounds and _is_usable([ends := _scaled(bounds, factor)]):
            series.fields["bounds"] = ends
        filled = filter(None, runs)
        series.runs += filled if factor == 1 else (_scaled(run, factor) for run in filled)
        return series

    def fail(self, name: str, message: str, scope: str = "") -> None:
        self._admit(name)
        self._faults[tidy(name), scope] = ("error", message)

    def skip(self, name: str, message: str, scope: str = "") -> None:
        self._admit(name)
        self._faults.setdefault((tidy(name), scope), ("unavailable", message))

    def ran_on(self, name: str | None, is_gpu: bool = False) -> None:
        if name and (name := _text(" ".join(name.split())[:200])):
            self._devices[name] = Device(name=name, kind="gpu" if is_gpu else "cpu")

    def results(self, tool: str) -> Results:
        for key in self._faults:
            self._series.setdefault((*key, ""), {"ns": Series("ns")})
        scopes = Counter(name for name, _ in {key[:2] for key in self._series})
        benchmarks: dict[str, Measurement] = {}
        for (name, scope, metric), kinds in self._series.items():
            stem = f"{name} ({scope})" if scope and scopes[name] > 1 else name
            main = "ns" if "ns" in kinds else next(iter(kinds))
            for dimension, series in kinds.items():
                suffixes = (metric, "" if dimension == main else series.unit or "value")
                id = _text(":".join([stem, *filter(None, suffixes)]))
                if id in benchmarks:
                    raise Malformed(f"two benchmarks would both be called '{id}'")
                series.fields.setdefault("group", _text(scope) or None)
                benchmarks[id] = _measurement(id, series, self._faults.get((name, scope)))
        results = Results(
            tool=tool,
            benchmarks=list(benchmarks.values()),
            commit=_text(min(self.commits)) if len(self.commits) == 1 else None,
            device=next(iter(self._devices.values())) if len(self._devices) == 1 else None,
            warnings=[_text(warning) for warning in dict.fromkeys(self.warnings)],
        )
        results.created = self.created or results.created
        if unusable := [b.id for b in results.benchmarks if b.is_sound and not b.runs]:
            results.warnings.append(f"No usable value, so not compared: {some_of(unusable)}.")
        return results

    def _admit(self, name: str) -> None:
        self._count += 1
        check_count(self._count)
        if not tidy(name):
            raise Malformed("a benchmark has no name")
        if len(name) > limits.NAME_LENGTH:
            raise Malformed(f"a name is over the limit of {limits.NAME_LENGTH:,} characters")


def tidy(name: str) -> str:
    """One spelling for names that differ only in ways that nobody can see."""
    if not (name.isascii() and name.isprintable()):
        name = unicodedata.normalize("NFC", _INVISIBLE.sub("", name).replace("\u00a0", " "))
    return name.strip()


def check_count(benchmarks: int) -> None:
    if benchmarks > limits.BENCHMARKS:
        raise Malformed(f"it is over the limit of {limits.BENCHMARKS:,} benchmarks")


def check_samples(samples: int) -> None:
    if samples > limits.SAMPLES:
        raise Malformed(f"it is over the limit of {limits.SAMPLES:,} samples")


def _measurement(id: str, series: Series, fault: tuple[Status, str] | None) -> Measurement:
    fields = series.fields
    runs: Any = []
    if fault and (fault[0] == "error" or not series.runs):
        fields |= {"status": fault[0], "message": _text(fault[1][:500]), "bounds": None}
    elif not series.runs:
        fields["message"] = "the file holds no value for it"
    elif _is_usable(series.runs):
        runs = series.runs
    else:
        fields["message"] = "a value is not a finite number"
    found = Measurement(id=id, unit=_text(series.unit[:100]), check_waived=True, **fields)
    found.runs = runs  # checked above; validating would copy them all
    return found


def _scaled(run: Sequence[float | None], factor: float) -> list[float | None]:
    return [None if value is None else value * factor for value in run]


def _is_usable(runs: Runs) -> bool:
    values: Any = itertools.chain.from_iterable(runs)
    try:
        return bool(sum(map(abs, values)) <= limits.MAGNITUDE)  # false for NaN too
    except TypeError:  # a null
        return False


def _text(text: str) -> str:
    """JSON can spell half a surrogate pair, which no report could print."""
    return text if text.isascii() else text.encode(errors="replace").decode()
