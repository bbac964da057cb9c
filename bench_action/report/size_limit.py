"""Fits Markdown sections into a size limit without breaking their structure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

_FIRST_SHARE = 5
"""Every section gets this many items before any gets more."""
_NOTE_BYTES = 40


@dataclass(frozen=True)
class Section:
    """Items can be left off the end. `start` and `end` stay or go together."""

    start: str
    items: Sequence[str] = ()
    end: str = ""
    priority: int = 1
    """Lower numbers are served first."""
    most: int | None = None
    """More items than this are not worth reading here, even where they fit."""


def fit(sections: Sequence[Section], limit: int, elsewhere: str) -> str:
    """At most `limit` bytes of UTF-8. `elsewhere` says where to find what is left out."""
    note = _NOTE_BYTES + size(elsewhere)
    room = limit - note
    shown: dict[int, int] = {}
    order = sorted(range(len(sections)), key=lambda index: sections[index].priority)
    tiers: list[list[int]] = []

    def extend(index: int, count: int) -> None:
        nonlocal room
        for item in sections[index].items[shown[index] : min(count, sections[index].most or count)]:
            if size(item) + 1 > room:
                break
            room -= size(item) + 1
            shown[index] += 1

    for _, tier in groupby(order, key=lambda index: sections[index].priority):
        indexes = list(tier)
        for index in indexes:
            section = sections[index]
            frame = size(section.start) + size(section.end) + 4 + (note if section.items else 0)
            if frame + sum(size(item) + 1 for item in section.items[:1]) <= room:
                room -= frame
                shown[index] = 0
                extend(index, 1)
        tiers.append([index for index in indexes if index in shown])
        if tiers[-1] != indexes:
            break
    for index in shown:
        extend(index, _FIRST_SHARE)
    # Sections of one priority grow in step, so that the first job does not crowd out the second.
    for indexes in tiers:
        for power in range(3, 18):
            for index in indexes:
                extend(index, 2**power)

    parts = []
    for index, count in sorted(shown.items()):
        section = sections[index]
        parts.append("\n".join([section.start, *section.items[:count]]).strip("\n"))
        if left := len(section.items) - count:
            parts.append(f"… and {left:,} more {elsewhere}.")
        parts.append(section.end)
    if len(shown) < len(sections) and room >= 0:
        parts.append(f"The rest is {elsewhere}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def size(text: str) -> int:
    return len(text.encode())
