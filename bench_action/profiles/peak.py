"""The device's limits: measured once, then remembered for a week."""

import contextlib
import hashlib
import os
import time

from pydantic import ValidationError

from bench_action import files
from bench_action.errors import UserError
from bench_action.paths import cache_dir
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault
from bench_action.results.model import Device, Peak
from bench_action.variants.variant import Variant
from bench_action.worker import messages

_FRESH_S = 7 * 24 * 3600
_BUSY_FRESH_S = 3600


def of(device: Device, pool: Pool, variant: Variant, may_measure: bool) -> Peak | None:
    path = cache_dir() / f"limits-{hashlib.sha256(str(device).encode()).hexdigest()[:16]}.json"
    with contextlib.suppress(OSError, ValidationError):
        if time.time() - path.stat().st_mtime < _FRESH_S:
            return Peak.model_validate_json(path.read_bytes())
    rates = None
    with contextlib.suppress(Fault):
        rates = pool.in_use(variant).call(messages.MeasurePeak()) if may_measure else None
    if not rates:
        return None
    peak = Peak(**rates)
    with contextlib.suppress(UserError, OSError):
        files.write_text(path, peak.model_dump_json())
        # What a busy CPU reaches is no limit to hold a week's runs to.
        if device.kind != "gpu" and os.getloadavg()[0] > (os.cpu_count() or 1) + 0.5:
            os.utime(path, (time.time() - _FRESH_S + _BUSY_FRESH_S,) * 2)
    return peak
