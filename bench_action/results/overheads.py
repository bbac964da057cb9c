"""A benchmark's host time and device memory, as records of their own."""

from typing import Literal

from bench_action.results.model import Measurement, Overhead, OverheadRecord, Rule, Series

Name = Literal["host", "memory"]

# The host's time for the same launches varies widely from one process to the next.
DEFAULTS: dict[Name, tuple[Series, float]] = {
    "host": (Series(resolution=10_000), 50.0),
    "memory": (Series(unit="MiB", exact=True, resolution=1), 5.0),
}
"""What each is measured in, and its threshold."""


def ids_of(id: str) -> list[str]:
    return [f"{id}:{name}" for name in DEFAULTS]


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


def has_moved(name: Name, old: float, new: float, threshold: float) -> bool:
    """By enough to be worth a test. `threshold` is in percent."""
    least, most = sorted((old, new))
    return most - least > max(DEFAULTS[name][0].resolution, least * threshold / 100)
