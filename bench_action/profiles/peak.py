"""The device's limits: measured once, then remembered for a week."""

import contextlib
import hashlib
import os
import time

from pydantic import ValidationError

from bench_action import files
from bench_action.errors import UserError
from bench_action.measure.probe import Probe, Profile
from bench_action.measure.side import Side
from bench_action.paths import cache_dir
from bench_action.results.model import Device, Peak
from bench_action.verdict.comparison import Comparison
from bench_action.worker import messages

_FRESH_S = 7 * 24 * 3600
_BUSY_FRESH_S = 3600


class Limits(Probe):
    def collect(self, comparison: Comparison) -> Profile:
        evidence, device = comparison.evidence, self.scene.device
        if not (device.runtime and evidence.head.device == device and self.scene.entries):
            return Profile()
        is_worth_it = evidence.mode == "none" or any(
            len(b.runs) > 1 for b in evidence.head.benchmarks
        )
        return Profile({"peak": peak_of(device, self.scene.head, may_measure=is_worth_it)})


def peak_of(device: Device, side: Side, may_measure: bool) -> Peak | None:
    path = cache_dir() / f"peak-{hashlib.sha256(str(device).encode()).hexdigest()[:16]}.json"
    with contextlib.suppress(OSError, ValidationError):
        if time.time() - path.stat().st_mtime < _FRESH_S:
            return Peak.model_validate_json(path.read_bytes())
    rates = side.ask(messages.Limits()) if may_measure else None
    if not rates:
        return None
    peak = Peak(**rates)
    with contextlib.suppress(UserError, OSError):
        files.write_text(path, peak.model_dump_json())
        # What a busy CPU reaches is no limit to hold a week's runs to.
        if device.kind != "gpu" and os.getloadavg()[0] > (os.cpu_count() or 1) + 0.5:
            os.utime(path, (time.time() - _FRESH_S + _BUSY_FRESH_S,) * 2)
    return peak
