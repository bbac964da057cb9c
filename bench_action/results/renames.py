"""Gives earlier records the ids that their benchmarks have now.

`was` is the config's: each new id with its old one. A `*` in both stands for the same text.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from bench_action.results.model import HistoryEntry, Results, Spec

Record = TypeVar("Record", bound=Spec)


class Renames:
    """`was`, indexed by the old ids: a config can have thousands."""

    def __init__(self, was: Mapping[str, str]) -> None:
        self._new: dict[tuple[str, ...], list[tuple[int, str]]] = defaultdict(list)
        for place, (new, old) in enumerate(was.items()):
            self._new[tuple(old.split("*", 1))].append((place, new))
        self._sizes = {(len(key[0]), len(key[1])) for key in self._new if len(key) == 2}

    def successors(self, id: str) -> Iterator[str]:
        """A rename also carries what lies under the name: `ID:memory`, or a command's `ID/case`."""
        for end in reversed([mark.start() for mark in re.finditer("[/:]|$", id)]):
            yield from (new + id[end:] for _, new in sorted(self._new_names(id[:end])))

    def _new_names(self, name: str) -> Iterator[tuple[int, str]]:
        yield from self._new.get((name,), ())
        for before, after in self._sizes:
            if (end := len(name) - after) >= before:
                for place, new in self._new.get((name[:before], name[end:]), ()):
                    yield place, new.replace("*", name[before:end], 1)


def new_ids(
    was: Mapping[str, str], before: Collection[str], now: Collection[str]
) -> dict[str, str]:
    """The new id for each old one. Only an id that is gone passes to one that has appeared.

    So no benchmark can take another's base or rule while either goes on under its own name.
    """
    found: dict[str, str] = {}
    taken, renames = set(before), Renames(was)
    for old in (id for id in before if was and id not in now):
        free = (id for id in renames.successors(old) if id in now and id not in taken)
        if new := next(free, None):
            found[old] = new
            taken.add(new)
    return found


def with_new_ids(
    was: Mapping[str, str], records: Sequence[Record], now: Iterable[str]
) -> list[Record]:
    """The base's records under the ids of the head, which has `now`."""
    if not was:
        return list(records)
    names = new_ids(was, dict.fromkeys(ids_of(records)), set(now))

    def renamed(record: Record) -> Record:
        id, command = names.get(record.id, record.id), record.command
        if command in names:
            id = names.get(record.id) or names[command] + id.removeprefix(command)
            record = record.but(command=names[command], was_in=command)
        return record if id == record.id else record.but(id=id, was=record.was or record.id)

    return list(map(renamed, records))


def base_with_new_ids(was: Mapping[str, str], base: Results, head: Results) -> Results:
    now = [*ids_of(head.benchmarks), *head.known_ids()] if was else []
    return base.but(benchmarks=with_new_ids(was, base.benchmarks, now))


def ids_of(records: Iterable[Spec]) -> list[str]:
    return [id for record in records for id in (record.id, record.origin)]


def history_with_new_ids(
    entries: Sequence[HistoryEntry], was: Mapping[str, str] | None = None, now: Iterable[str] = ()
) -> list[HistoryEntry]:
    """A history, oldest first, under the newest ids. `was` and `now` are of what follows it."""
    known, later, newest = dict(was or {}), set(now), dict[str, str]()
    found = []
    for entry in reversed(entries):
        for old, new in new_ids(known, entry.values, later).items():
            newest[old] = newest.get(new, new)
        names = {old: new for old, new in newest.items() if new not in entry.values}
        found.append(_renamed(names, entry) if entry.values.keys() & names else entry)
        if entry.was:
            known |= entry.was
            later.update(entry.values)
    return found[::-1]


def _renamed(names: Mapping[str, str], entry: HistoryEntry) -> HistoryEntry:
    parts: dict[str, Any] = {
        part: {names.get(id, id): value for id, value in getattr(entry, part).items()}
        for part in ("values", "work", "units")
    }
    if entry.overheads:
        parts["overheads"] = {names.get(id, id): own for id, own in entry.overheads.items()}
    return entry.but(**parts, higher=[names.get(id, id) for id in entry.higher])
