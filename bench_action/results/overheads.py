"""A benchmark's host time and memory, as records of their own."""

from collections.abc import Sequence
from typing import Literal

from bench_action.results.model import Measurement, Overhead, OverheadRecord, Rule, Series
from bench_action.results.summary import typical

Name = Literal["host", "memory"]
Runs = Sequence[Sequence[float]]

# The host's time for the same launches varies widely from one process to the next.
DEFAULTS: dict[Name, tuple[Series, float]] = {
    "host": (Series(resolution=10_000), 50.0),
    "memory": (Series(unit="MiB", exact=True, resolution=1), 5.0),
}
"""What each is measured in, and its threshold."""
_LEAST_ON_HOST = 8  # MiB: a few huge pages
_GROSS_NS, _GROSS_MIB = 50_000, 64
_SUSPECT_RATIO, _SUSPECT_RISE = 1.25, 25_000


def ids_of(id: str) -> list[str]:
    return [f"{id}:{name}" for name in DEFAULTS]


def split(id: str) -> tuple[str, Name | None]:
    """`matmul:host` as `matmul` and `host`."""
    found = ((id.removesuffix(f":{name}"), name) for name in DEFAULTS if id.endswith(f":{name}"))
    return next(found, (id, None))


def record(owner: Measurement, name: Name) -> OverheadRecord:
    (series, threshold), stored = DEFAULTS[name], owner.overheads.get(name, Overhead())
    shared = {name: getattr(owner, name) for name in ("group", "source", "device", "quarantine")}
    return OverheadRecord.model_construct(
        **vars(series.but(runs=stored.runs)),
        **shared,
        id=f"{owner.id}:{name}",
        was=owner.was and f"{owner.was}:{name}",
        check_waived=True,
        declared=Rule(threshold=threshold, severity="warning"),
        threshold=threshold if stored.rule.threshold is None else stored.rule.threshold,
        severity=stored.rule.severity or "warning",
    )


def amounts(name: Name, base: Measurement, head: Measurement) -> tuple[float, float]:
    """The base's and the head's. Memory has no test, so they are its rounds' nearest two."""
    old, new = base.overheads[name], head.overheads[name]
    if name == "host":
        return typical(old.runs), typical(new.runs)
    before, after = _nearest(*([value for run in x.runs for value in run] for x in (old, new)))
    if not (old.process_peaks or new.process_peaks):
        return before, after
    if not (old.process_peaks and new.process_peaks) or abs(after - before) < _LEAST_ON_HOST:
        return before, before
    # An allocator that keeps its memory between calls hides a call's needs, but not the process's.
    low, high = _nearest(old.process_peaks, new.process_peaks)
    return before, after if (high - low) / (after - before) >= 0.5 else before


def _nearest(old: Sequence[float], new: Sequence[float]) -> tuple[float, float]:
    """Equal where the two ranges overlap."""
    if min(new) > max(old):
        return max(old), min(new)
    return min(old), min(min(old), max(new))


def has_moved(name: Name, old: float, new: float, threshold: float) -> bool:
    """By enough to be worth a test. `threshold` is in percent."""
    least, most = sorted((old, new))
    return most - least > max(DEFAULTS[name][0].resolution, least * threshold / 100)


def is_gross(name: Name, base: Measurement, head: Measurement, threshold: float) -> bool:
    """Whether it has grown so much that the benchmark itself counts as regressed.

    `threshold` is the benchmark's, in percent.
    """
    if name == "memory":
        return _has_doubled(*amounts(name, base, head), threshold, _GROSS_MIB)
    old, new = whole_times(base, head)
    return is_suspect(base, head) and _has_doubled(old, new, threshold, _GROSS_NS)


def is_gross_in_bytes(base: Runs, head: Runs, threshold: float) -> bool:
    """The same for a command's memory."""
    if not (base and head and all(base) and all(head)):
        return False
    return _has_doubled(max(map(max, base)), min(map(min, head)), threshold, _GROSS_MIB << 20)


def _has_doubled(old: float, new: float, threshold: float, least: float) -> bool:
    return new >= old * max(2, 1 + threshold / 100) and new - old >= least


def is_suspect(base: Measurement, head: Measurement) -> bool:
    """Whether the host's time is to be tested for gross growth, with a part of the error budget.

    The first round decides, and alike for either side: so it says nothing of which is the slower,
    and the test stays exact.
    """
    least, most = sorted(whole_times(base, head, rounds=1))
    return most >= least * _SUSPECT_RATIO and most - least >= _SUSPECT_RISE


def whole_times(base: Measurement, head: Measurement, rounds: int | None = None) -> Sequence[float]:
    """Each side's time for a run, on the device and on the host together."""

    def whole(side: Measurement) -> float:
        device = side.runs or base.runs or head.runs or [[0.0]]  # the same work is timed once
        return typical(device[:rounds]) + typical(side.overheads["host"].runs[:rounds])

    return whole(base), whole(head)
