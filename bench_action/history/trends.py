"""From runs to each benchmark's trend and change points."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bench_action.history import attribution
from bench_action.history.model import Change, Direction, Run, Timeline, Trend
from bench_action.results import overheads
from bench_action.results.model import Device, HistoryEntry
from bench_action.stats import steps
from bench_action.stats.estimate import slowdown
from bench_action.stats.exact import Floats
from bench_action.units import format_change

_END_RUNS = 15  # that give the level at either end
_SUDDEN = 8  # times the noise: the newest run stands out before it can be a change point
_WORTH_A_NOTE = 0.05
_WIDEST_RATIO = 1e12
_LARGEST = 1e100  # beyond it, a value is some tool's mark for "none"


def timelines(
    jobs: Mapping[str, Sequence[HistoryEntry]],
    wanted: Callable[[str], bool] = lambda id: True,
    smallest: float = steps.SMALLEST_STEP,
) -> list[Timeline]:
    """From each job's runs, oldest first. `smallest` is the least change that counts."""
    found = (
        _timeline(name, group, wanted, smallest)
        for name, entries in jobs.items()
        for group in _by_device(entries)
    )
    return [timeline for timeline in found if timeline.benchmarks]


def _by_device(entries: Sequence[HistoryEntry]) -> list[list[HistoryEntry]]:
    """A group for each device. One that replaces another continues that one's group."""
    keys = [entry.hardware for entry in entries]
    places: dict[str | None, list[int]] = defaultdict(list)
    for index, key in enumerate(keys):
        places[key].append(index)
    groups: list[list[int]] = []
    for own in places.values():
        first = entries[own[0]]
        ended = [
            group
            for group in groups
            if group[-1] < own[0] and _may_replace(first, entries[group[-1]])
        ]
        if ended:
            max(ended, key=len).extend(own)
        else:
            groups.append(own)
    return [[entries[index] for index in group] for group in sorted(groups, key=len, reverse=True)]


def _may_replace(new: HistoryEntry, old: HistoryEntry) -> bool:
    is_same_kind = not (new.device and old.device) or new.device.kind == old.device.kind
    return is_same_kind and (new.commit is None or new.commit != old.commit)


def _timeline(
    name: str, entries: Sequence[HistoryEntry], wanted: Callable[[str], bool], smallest: float
) -> Timeline:
    devices: list[Device] = []
    runs = []
    for entry in entries:
        if entry.device and entry.device not in devices:
            devices.append(entry.device)
        number = devices.index(entry.device) if entry.device else None
        runs.append(Run(commit=entry.commit, created=entry.created, device=number))
    keys = [entry.hardware or "" for entry in entries]
    hardware = np.cumsum([0, *(old != new for old, new in itertools.pairwise(keys))])
    latest: dict[str, HistoryEntry] = {}
    owners = {
        f"{id}:{n}": id for e in entries for id, own in (e.overheads or {}).items() for n in own
    }
    entries = list(map(_with_overheads, entries))
    for entry in entries:
        latest |= dict.fromkeys(entry.values, entry)
    latest = {id: e for id, e in latest.items() if wanted(id) or wanted(owners.get(id, id))}
    columns = zip(latest.items(), _table(entries, latest).T, strict=True)
    benchmarks = [
        _Series(id, last, entries, column).trend(hardware, smallest)
        for (id, last), column in columns
        if not np.isnan(column).all()
    ]
    shown = [t for t in benchmarks if not (t.id in owners and wanted(owners[t.id])) or _moved(t)]
    return Timeline(name=name, devices=devices, runs=runs, benchmarks=shown)


def _with_overheads(entry: HistoryEntry) -> HistoryEntry:
    if not entry.overheads:
        return entry
    values = {f"{id}:{n}": value for id, own in entry.overheads.items() for n, value in own.items()}
    units = {id: overheads.DEFAULTS["memory"][0].unit for id in values if id.endswith(":memory")}
    return entry.but(values=entry.values | values, units=entry.units | units)


def _moved(trend: Trend) -> bool:
    """As in a report, a host time or a memory that is not asked for shows only where it moved."""
    name = overheads.split(trend.id)[1] or "host"
    moves = [(trend.first, trend.level), *((c.before, c.after) for c in trend.changes)]
    has_moved = any(overheads.has_moved(name, *move, overheads.DEFAULTS[name][1]) for move in moves)
    return has_moved and (bool(trend.changes) or trend.direction in ("worse", "better"))


def _table(entries: Sequence[HistoryEntry], latest: Mapping[str, HistoryEntry]) -> Floats:
    """A row for each run. NaN where a value is missing, or in another unit than its latest."""
    units = {id: entry.units[id] for id, entry in latest.items() if id in entry.units}
    table = np.empty((len(entries), len(latest)))
    for row, entry in zip(table, entries, strict=True):
        values = entry.values
        if entry.units != units:
            values = {id: v for id, v in values.items() if entry.units.get(id) == units.get(id)}
        row[:] = np.array(list(map(values.get, latest)), np.float64)
    table[np.abs(table) > _LARGEST] = np.nan
    return table


class _Series:
    """One benchmark's runs."""

    def __init__(
        self, id: str, last: HistoryEntry, entries: Sequence[HistoryEntry], column: Floats
    ) -> None:
        self._id = id
        self._unit = last.units.get(id, "ns")
        self._higher = id in last.higher
        is_missing = np.isnan(column)
        cells = column.astype(object)
        cells[is_missing] = None
        self._all: list[float | None] = cells.tolist()
        self._runs: list[int] = np.flatnonzero(~is_missing).tolist()
        self._entries = list(map(entries.__getitem__, self._runs))
        self._values = column[~is_missing]

    def trend(self, hardware: Floats, smallest: float) -> Trend:
        values = self._values
        starts = self._starts(hardware[self._runs], smallest)
        parts = np.split(values, starts)
        levels = [float(np.median(part)) for part in parts]
        edges = [0, *starts, len(values)]
        changes = [
            self._change(*edges[index : index + 3], *levels[index : index + 2])
            for index in range(len(starts))
        ]
        is_short = len(values) < 2 * steps.SHORTEST_LEVEL
        has_trend = not is_short and steps.has_trend(values)
        # A series with a trend has no level: only the runs at its very ends say how far it went.
        ends = max(1, min(_END_RUNS, len(values) // (10 if has_trend or is_short else 2)))
        first, level = float(np.median(parts[0][:ends])), float(np.median(parts[-1][-ends:]))
        total = _ratio(first, level)
        noise = None
        if not is_short and min(levels) > 0:
            spread = np.concatenate([p / middle for p, middle in zip(parts, levels, strict=True)])
            noise = float(np.median(np.abs(spread - 1)))
        direction: Direction = "too few runs" if is_short else "steady"
        if (changes or has_trend) and not is_short and _differ(first, level, smallest):
            direction = "worse" if (level < first) == self._higher else "better"
        note = self._note(level, noise, smallest)
        if direction in ("worse", "better") and not changes:
            note = note or "a gradual slide, with no single step"
        return Trend(
            id=self._id,
            unit=self._unit,
            better="higher" if self._higher else "lower",
            direction=direction,
            first=first,
            level=level,
            change=total,
            noise=noise,
            note=note,
            changes=changes,
            values=self._all,
        )

    def _starts(self, hardware: Floats, smallest: float) -> list[int]:
        """Each device has its own noise, so each is searched alone; a new device may be a step."""
        switches = [int(index) + 1 for index in np.flatnonzero(np.diff(hardware))]
        starts: list[int] = []
        for start, end in itertools.pairwise([0, *switches, len(self._values)]):
            points = [start + at for at in steps.change_points(self._values[start:end], smallest)]
            edges = [start, *points, end]
            for index in range(1, len(edges) - 1):
                edges[index] = self._snapped(*edges[index - 1 : index + 2])
            if start:
                old, new = (
                    self._values[starts[-1] if starts else 0 : start],
                    self._values[start : edges[1]],
                )
                if _differ(float(np.median(old)), float(np.median(new)), smallest):
                    starts.append(start)
            starts += edges[1:-1]
        return starts

    def _snapped(self, start: int, point: int, end: int) -> int:
        """Move a change point onto a nearby new driver or kernel, if the values allow it."""
        near = range(
            max(start + 1, point - attribution.NEAR), min(end, point + attribution.NEAR + 1)
        )
        events = [
            at for at in near if attribution.is_event(self._id, *self._entries[at - 1 : at + 1])
        ]
        if not events or point in events:
            return point
        event = min(events, key=lambda at: abs(at - point))
        old, new = self._values[start:point], self._values[point:end]
        claimed = old if event > point else new
        moved = self._values[min(event, point) : max(event, point)]
        middle = np.median(claimed)
        return (
            event
            if np.abs(moved - middle).min() <= 6 * np.median(np.abs(claimed - middle))
            else point
        )

    def _change(self, start: int, point: int, end: int, before: float, after: float) -> Change:
        change = _ratio(before, after)
        worse = None if change is None else slowdown(change, self._higher)
        cause, evidence = attribution.attribute(
            self._id, self._entries[start:point], self._entries[point:end], worse
        )
        return Change(
            run=self._runs[point],
            previous=self._runs[point - 1],
            before=before,
            after=after,
            change=change,
            worse=(after < before) == self._higher,
            cause=cause,
            evidence=evidence,
        )

    def _note(self, level: float, noise: float | None, smallest: float) -> str | None:
        if self._all[-1] is None:
            return "not in the newest run"
        jump = _ratio(level, float(self._values[-1]))
        if (
            noise is None
            or jump is None
            or abs(jump) < max(_SUDDEN * noise, smallest, _WORTH_A_NOTE)
        ):
            return None
        return f"the newest run is {format_change(jump)}: too recent to tell from an outlier"


def _ratio(before: float, after: float) -> float | None:
    is_comparable = 0 < max(before, after) < _WIDEST_RATIO * min(before, after)
    return after / before - 1 if is_comparable else None


def _differ(before: float, after: float, smallest: float) -> bool:
    change = _ratio(*sorted((before, after)))
    return before != after and (change is None or change >= smallest)
