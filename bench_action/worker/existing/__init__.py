"""Runs suites that were written for other tools, as they are: a file for each tool."""

import importlib
import re
from pathlib import Path

from bench_action.worker.existing.harness import Harness

_HARNESSES = {"asv": "asv.Asv", "pytest": "pytest.Pytest", "script": "script.Script"}
KINDS = tuple(_HARNESSES)
"""The prefixes of such suites."""
USES_FIXTURE = re.compile(
    rb"def \w+\([^)]*\b(codspeed_)?benchmark(_weave)?\b|mark\.(codspeed_)?benchmark"
)
"""Finds pytest-benchmark's or pytest-codspeed's fixture or mark in a file's text."""


def harness(kind: str, scratch: Path) -> Harness:
    module, _, name = _HARNESSES[kind].partition(".")
    found: Harness = getattr(importlib.import_module(f"{__name__}.{module}"), name)(scratch)
    return found
