"""Tells a change of code from one of driver, hardware or machine, by what else moved with it."""

import math
import statistics
from collections.abc import Sequence

from bench_action.history.model import Cause
from bench_action.results.model import HistoryEntry
from bench_action.units import format_change

NEAR = 2
"""Noise can put a change point this many runs from its cause."""

_CONTROL_RUNS = 10
_CONTROL_MOVED = 0.03


def is_event(id: str, old: HistoryEntry, new: HistoryEntry) -> bool:
    """Something that can move a benchmark is known to differ between two runs."""
    return _driver(old) != _driver(new) or _work_changed(id, old, new) is True


def attribute(
    id: str, before: Sequence[HistoryEntry], after: Sequence[HistoryEntry], slowdown: float | None
) -> tuple[Cause, str]:
    """The cause of the step between two levels' runs, and the evidence for it."""
    old, new = before[-1], after[0]
    if old.hardware != new.hardware:
        names = (entry.device or "an unnamed device" for entry in (old, new))
        return "hardware", "the device went from {} to {}".format(*names)
    work_changed = _work_changed(id, old, new)
    if _driver(old) != _driver(new):
        drivers = f"the driver went from {_driver(old) or 'unknown'} to {_driver(new) or 'unknown'}"
        if work_changed:
            return "driver or code", f"{drivers}, and the device work changed in the same run"
        return "driver", drivers
    control = _control_change(before, after, slowdown)
    moved = control and f"the control kernel moved {format_change(control)} too"
    if work_changed:
        return "code", "its device work changed" + (f"; {moved}" if moved else "")
    if work_changed is False:
        return "machine", "its device work is identical" + (f", and {moved}" if moved else "")
    if moved:
        return "machine", moved
    if new.commit and len({entry.commit for entry in (*before[-NEAR:], *after[:NEAR])}) == 1:
        return "machine", "the commit is the same"
    if new.device is None:
        return "unknown", "this history does not say what it ran on"
    return "code", "the hardware and the driver are the same"


def _driver(entry: HistoryEntry) -> str | None:
    return entry.device.driver if entry.device else None


def _work_changed(id: str, old: HistoryEntry, new: HistoryEntry) -> bool | None:
    return old.work[id] != new.work[id] if id in old.work and id in new.work else None


def _control_change(
    before: Sequence[HistoryEntry], after: Sequence[HistoryEntry], slowdown: float | None
) -> float | None:
    """The control kernel's change, where it went the same way and at least half as far."""
    old, new = (
        [entry.control for entry in part if entry.control and entry.control > 0]
        for part in (before[-_CONTROL_RUNS:], after[:_CONTROL_RUNS])
    )
    if not (old and new and slowdown):
        return None
    change = statistics.median(new) / statistics.median(old) - 1
    follows = math.log1p(change) / math.log1p(slowdown) >= 0.5
    return change if follows and abs(change) >= _CONTROL_MOVED else None
