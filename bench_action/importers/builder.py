"""Collects what an importer finds, and turns it into our results."""

import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bench_action import limits
from bench_action.importers import directions, identity
from bench_action.results.model import Device, Measurement, Results, Rule, Status, Workload
from bench_action.results.quantities import Better, quantity
from bench_action.units import some_of

Runs = Sequence[Sequence[float | None]]
"""Lists of floats, with `None` for a number that is not finite."""

UNREADABLE = "it started, and the output has no readable result for it"

_NO_VALUE = "No usable value, so not compared: {}."
_PARTLY_READ = "Some results are missing or unreadable, and the others were used: {}."
_UNDIRECTED = (
    "Not gated, since nothing says which way is better: {}. Give a unit that does, or set "
    "`better` in the benchmark's table in bench.toml."
)
_NUMBERED = (
    "Told from another of the same name only by its place in the file: {}. Give each a name of "
    "its own."
)
_INVISIBLE = re.compile("\x1b\\[[0-9;]{0,40}m|[\0\u200b\ufeff]")


class Malformed(Exception):
    """A file in a known format that cannot be read. The message is the cause."""


class Unusable(Malformed):
    """What only looks like results: any program may print such a thing."""


class Truncated(Malformed):
    """A file that ends before its tool finished it."""


@dataclass(slots=True)
class Series:
    """One metric of one benchmark. `fields` go to its `Measurement` as they are."""

    unit: str
    runs: list[Sequence[float | None]] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    def report_only(self) -> None:
        """For figures that are too rough to gate."""
        self.fields |= {"severity": "info", "declared": Rule(severity="info")}

    def undirected(self) -> None:
        """Nobody stated its direction, so a change is called neither a gain nor a loss."""
        self.report_only()
        self.fields["undirected"] = True

    def counted(self, is_exact: bool = True) -> None:
        """For a figure that the code alone decides, though its unit does not show that."""
        self.fields["exact"] = is_exact

    def set_threshold(self, percent: float) -> None:
        """One that the benchmark declares to its own tool."""
        self.fields |= {"threshold": percent, "declared": Rule(threshold=percent)}

    def set_labels(self, group: str, tags: list[str]) -> None:
        self.fields["tags"] = tags
        if group:
            self.fields["group"] = _text(group)

    def set_clock(self, clock: Literal["device", "wall"]) -> None:
        self.fields["clock"] = clock

    def set_version(self, version: str) -> None:
        """Results of different versions of a benchmark are never compared."""
        self.fields["workload"] = Workload(params={"its version": _text(version[:8])})


class _Fault(NamedTuple):
    status: Status
    message: str
    unit: str = "ns"


class Builder:
    def __init__(self, better: Better | None = None) -> None:
        self.better = better
        """What the user said of the formats that do not say."""
        self.path: Path | None = None
        """The file being read, for the formats that keep something beside it."""
        self.file_stem = ""
        """Its name without the ending, where it is one of a folder's files."""
        self.target = ""
        """The cargo target being read: the scope of what has none of its own."""
        self.tools: dict[str, None] = {}
        """The formats read so far."""
        self.from_json: set[str] = set()
        self.is_repeat_of_json = False
        """The text being read repeats JSON that was read, so only its failures are new."""
        self.commits: set[str] = set()
        self.created: datetime | None = None
        self.warnings: list[str] = []
        self.possible_errors: dict[str, str] = {}
        """See `Results.possible_errors`."""
        self.failures = 0
        """How many have been noted, counting each time that one benchmark failed."""
        self._devices: dict[str, Device] = {}
        self._series: dict[tuple[str, str, str], dict[str, Series]] = {}
        self._known: dict[tuple[str, str, str, str], tuple[Series, float]] = {}
        """What `_open` gave, since a console has a line for each sample."""
        self._faults: dict[tuple[str, str], _Fault] = {}
        self._count = 0
        self._samples = 0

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
        resolution: float | None = None,
    ) -> Series:
        """Samples, a list for each process. Adding a name again adds further processes.

        `scope` tells apart benchmarks of one name, such as a Go package. It joins the id only
        where it is needed. `resolution`, in `unit`, replaces the one that the unit implies.
        """
        if self.is_repeat_of_json:
            return Series(unit)
        key = name, scope or self.target, metric, unit
        if (known := self._known.get(key)) is None:
            known = self._known[key] = self._open(*key, better)
            resolution = quantity(unit).resolution if resolution is None else resolution
        series, factor = known
        if resolution and series.fields.get("resolution", 0) < resolution * factor < math.inf:
            series.fields["resolution"] = resolution * factor
        if not series.runs and bounds and _is_usable([ends := _scaled(bounds, factor)]):
            series.fields["bounds"] = (ends[0], ends[1])
        self._samples += sum(map(len, runs))
        if factor == 1:
            series.runs += filter(None, runs)
        else:
            series.runs += [[value and value * factor for value in run] for run in runs if run]
        if self._samples > limits.SAMPLES:
            check_samples(self._samples)
        return series

    def _open(
        self, name: str, scope: str, metric: str, unit: str, better: Better | None
    ) -> tuple[Series, float]:
        """The series for values in `unit`, and what turns them into its own."""
        meaning = quantity(unit)
        kinds = self._series.setdefault((normalise(name), scope, metric), {})
        if (series := kinds.get(meaning.dimension)) is None:
            self._check_new(normalise(name))
            series = Series("ns" if meaning.dimension == "ns" else unit.strip())
            kinds[meaning.dimension] = series
            is_counter = metric and not (better or unit)
            better = better or meaning.better or directions.of_name(unit or metric)
            series.fields |= {"better": better or "lower", "exact": meaning.is_count}
            if better is None:
                series.undirected()
            elif is_counter:  # its name says which way is better, and not how exact it is
                series.report_only()
        return series, meaning.factor / quantity(series.unit).factor

    def fail(self, name: str, message: str, scope: str = "") -> None:
        self.failures += 1
        self._faults[self._key(name, scope)] = _Fault("error", message)

    def skip(self, name: str, message: str, scope: str = "") -> None:
        self._faults.setdefault(self._key(name, scope), _Fault("unavailable", message))

    def unreadable(
        self, name: str, why: str = UNREADABLE, scope: str = "", unit: str = "ns"
    ) -> None:
        """It started, and no result can be read. `name` is empty where that is missing."""
        name = normalise(name)[-limits.NAME_LENGTH :] or "unnamed result"
        if not self.is_repeat_of_json:
            self._faults.setdefault(self._key(name, scope), _Fault("unchecked", why, unit))

    def add_device(self, name: str | None, is_gpu: bool = False) -> None:
        if name and (name := _text(" ".join(name.split())[:200])):
            self._devices[name] = Device(name=name, kind="gpu" if is_gpu else "cpu")

    def names(self) -> set[tuple[str, str]]:
        """Of the benchmarks so far, each with its scope."""
        return {key[:2] for key in self._series}

    def can_gate(self) -> bool:
        return any(map(_can_gate, self._series.values()))

    def results(self) -> Results:
        benchmarks: dict[str, Measurement] = {}
        notes: dict[str, list[str]] = defaultdict(list)
        gating = {key[:2] for key, kinds in self._series.items() if _can_gate(kinds)}
        for id, name, scope, series, fault in self._named():
            if id in benchmarks:
                raise Malformed(f"two benchmarks would both be called '{id}'")
            series.fields.setdefault("group", _text(scope) or None)
            benchmarks[id] = found = _measurement(id, series, fault)
            is_partial = found.runs is not series.runs or (fault and fault.status == "unchecked")
            for note, holds in (
                (_NO_VALUE, found.is_sound and not found.runs),
                (_PARTLY_READ, found.runs and is_partial),
                (_UNDIRECTED, found.runs and found.undirected and (name, scope) not in gating),
                (_NUMBERED, identity.is_numbered(scope)),
            ):
                if holds:
                    notes[note].append(id)
        warnings = [*self.warnings, *(note.format(some_of(ids)) for note, ids in notes.items())]
        results = Results(
            tool=", ".join(self.tools),
            benchmarks=list(benchmarks.values()),
            commit=_text(min(self.commits)) if len(self.commits) == 1 else None,
            device=next(iter(self._devices.values())) if len(self._devices) == 1 else None,
            possible_errors={name: _text(text) for name, text in self.possible_errors.items()},
            warnings=[_text(warning) for warning in dict.fromkeys(warnings)],
        )
        return results.model_copy(update={"created": self.created or results.created})

    def _named(self) -> Iterator[tuple[str, str, str, Series, _Fault | None]]:
        """Each series with its id, name and scope."""
        for key, fault in self._faults.items():
            empty = Series(fault.unit, fields={"better": quantity(fault.unit).better or "lower"})
            self._series.setdefault((*key, ""), {fault.unit: empty})
        scopes = Counter(name for name, _ in self.names())
        for (name, scope, metric), kinds in self._series.items():
            stem = f"{name} ({scope})" if scope and scopes[name] > 1 else name
            main = "ns" if "ns" in kinds else next(iter(kinds))
            for dimension, series in kinds.items():
                suffixes = (metric, "" if dimension == main else series.unit or "value")
                id = _text(":".join([stem, *filter(None, suffixes)]))
                yield id, name, scope, series, self._faults.get((name, scope))

    def _key(self, name: str, scope: str) -> tuple[str, str]:
        key = normalise(name), scope or self.target
        if key not in self._faults:
            self._check_new(name)
        return key

    def _check_new(self, name: str) -> None:
        self._count += 1
        check_count(self._count)
        if not normalise(name):
            raise Malformed("a benchmark has no name")
        if len(name) > limits.NAME_LENGTH:
            raise Malformed(f"a name is over the limit of {limits.NAME_LENGTH:,} characters")


def normalise(name: str) -> str:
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


def _can_gate(kinds: dict[str, Series]) -> bool:
    return any("severity" not in series.fields for series in kinds.values())


def _measurement(id: str, series: Series, fault: _Fault | None) -> Measurement:
    fields = series.fields
    runs: Runs = []
    if len(series.runs) > 1:
        fields.pop("bounds", None)  # they were of the first process alone
    if fault and (fault.status == "error" or not series.runs):
        fields |= {"status": fault.status, "message": _text(fault.message[:500]), "bounds": None}
    elif not series.runs:
        fields["message"] = "the file holds no value for it"
    elif not (runs := series.runs if _is_usable(series.runs) else _finite(series.runs)):
        fields["message"] = "a value is not a finite number"
    found = Measurement(id=id, unit=_text(series.unit[:100]), check_waived=True, **fields)
    return found.model_copy(update={"runs": runs})  # checked above; validating would copy them all


def _finite(runs: Runs) -> Runs:
    """The finite samples, where they are most: a stray `null` must not hide the others."""
    kept = [[v for v in run if v is not None and abs(v) <= limits.MAGNITUDE] for run in runs]
    is_most = 2 * sum(map(len, kept)) > sum(map(len, runs))
    return list(filter(None, kept)) if is_most else []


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
