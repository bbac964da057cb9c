"""A function that has had its first round, as checks and profiles are given it."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench_action.results.model import Measurement
from bench_action.sources.functions.discovery import Entry


@dataclass(frozen=True)
class Subject:
    head: Measurement
    base: Measurement | None
    """Where it can be compared. It may be a stored baseline's."""
    entries: Mapping[str, Entry]
    """By side; the base's only where it is being run, and can be compared."""
    is_serial: bool = False
    """Its sides compete for something, so they must not be set up at the same time."""
    is_new: bool = False
    """There is a base, and it has no benchmark of its own to compare this one with."""
