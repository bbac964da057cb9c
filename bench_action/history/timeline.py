"""Puts history entries from several places in one order."""

from collections.abc import Iterable
from datetime import UTC, datetime

from bench_action.results.model import HistoryEntry
from bench_action.results.renames import history_with_new_ids


def merged(*histories: Iterable[HistoryEntry]) -> list[HistoryEntry]:
    """Oldest first. A run that is found twice counts once, and a run's shards become one entry."""
    entries: list[HistoryEntry] = []
    latest: dict[tuple[str | None, str | None], int] = {}
    for entry in history_with_new_ids(
        sorted((entry for one in histories for entry in one), key=created_utc)
    ):
        key = (entry.commit, entry.hardware)
        earlier = entries[latest[key]] if key in latest else None
        is_same_run = earlier and (entry.commit or created_utc(entry) == created_utc(earlier))
        if earlier and is_same_run and entry.values.items() <= earlier.values.items():
            continue
        if earlier and entry.commit and earlier.values.keys().isdisjoint(entry.values):
            entries[latest[key]] = _joined(earlier, entry)
        else:
            latest[key] = len(entries)
            entries.append(entry)
    return entries


def created_utc(entry: HistoryEntry) -> datetime:
    return utc(entry.created)


def utc(time: datetime) -> datetime:
    """A time with no zone is taken as UTC."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _joined(one: HistoryEntry, other: HistoryEntry) -> HistoryEntry:
    parts = {
        name: getattr(one, name) | getattr(other, name) for name in ("values", "work", "units")
    }
    parts["overheads"] = (one.overheads or {}) | (other.overheads or {}) or None
    return one.but(**parts, higher=one.higher + other.higher)
