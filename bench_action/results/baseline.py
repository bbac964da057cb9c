"""Finding a baseline for a device, and rolling its history forward."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from bench_action.results import storage
from bench_action.results.model import Device, HistoryEntry, Measurement, Results
from bench_action.results.summary import typical

Found = tuple[Path, Results]


def read_all(places: Sequence[Path]) -> list[Found]:
    """The baselines in these files and folders, in order of preference."""
    paths = [
        p for place in places for p in (sorted(place.glob("*.json")) if place.is_dir() else [place])
    ]
    return [(path, storage.load(Results, path)) for path in paths]


def choose(baselines: Sequence[Found], device: Device | None) -> Found | None:
    """The first for this device; else the nearest from other hardware, to show and not to gate."""

    def distance(found: Found) -> int:
        other = found[1].device
        if same_hardware(other, device):
            return 0
        return 1 if other and device and other.kind == device.kind else 2

    return min(baselines, key=distance, default=None)


def same_hardware(one: Device | None, other: Device | None) -> bool:
    """A file that names no device is taken to be from this one."""
    if one is None or other is None:
        return True
    if one.runtime is None or other.runtime is None:
        # A run that happened to need no OpenCL is still on the same machine.
        one, other = (device.but(runtime=None) for device in (one, other))
    return one.key == other.key


def precedence(device: Device | None) -> tuple[bool, bool]:
    """Of the devices that a run used, the least by this names the run."""
    return not device or device.kind != "gpu", not device or device.runtime is None


def path_for(place: Path, device: Device | None) -> Path:
    """`place` itself where it names a file, else this device's file in that folder."""
    if place.is_file() or (place.suffix and not place.is_dir()):
        return place
    return place / f"{device.key if device else 'baseline'}.json"


def entry(results: Results) -> HistoryEntry:
    measured = [b for b in results.benchmarks if b.runs and b.is_sound]
    return HistoryEntry(
        commit=results.commit,
        created=results.created,
        device=results.device,
        values={b.id: float(f"{typical(b.runs):.6g}") for b in measured},
        work={b.id: b.fingerprint[:8] for b in measured if b.fingerprint},
        units={b.id: b.unit for b in measured if b.unit != "ns"},
        higher=[b.id for b in measured if b.better == "higher"],
        overheads={b.id: own for b in measured if (own := _overheads(b))} or None,
        control=statistics.median(results.control) if results.control else None,
        was=results.was or None,
    )


def _overheads(record: Measurement) -> dict[str, float]:
    found = record.overheads.items()
    return {name: float(f"{typical(own.runs):.4g}") for name, own in found if own.runs}


def timeline(baseline: Results) -> list[HistoryEntry]:
    """A baseline's history with the baseline itself as its last entry."""
    return [*baseline.history, entry(baseline)]
