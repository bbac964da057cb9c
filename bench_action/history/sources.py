"""Reads runs from wherever a user keeps them: a file, a folder, or a data branch."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bench_action import files, git, importers
from bench_action.errors import UserError
from bench_action.history import branch
from bench_action.history.timeline import merged
from bench_action.results import baseline, storage
from bench_action.results.model import HistoryEntry, Results

_FORMAT = re.compile(r'"format"\s*:\s*"bench-action/([\w-]+)"')
_ENDINGS = (".json", ".json.gz")

Runs = Iterator[tuple[str, HistoryEntry]]


def read(place: str, cwd: Path) -> dict[str, list[HistoryEntry]]:
    """Each job's runs, oldest first. `place` is a path if there is one, else a git ref."""
    path = Path(place) if cwd == Path.cwd() else cwd / place
    jobs: dict[str, list[HistoryEntry]] = defaultdict(list)
    for name, entry in _on_disk(path) if place and path.exists() else _on_branch(place, cwd):
        if entry.values:
            jobs[name].append(entry)
    if not jobs:
        raise UserError(
            f"{place}: holds no runs. Store some with `bench-action run --save-baseline`, or name "
            "the action's data branch."
        )
    return {name: merged(entries) for name, entries in sorted(jobs.items())}


def _on_disk(path: Path) -> Runs:
    is_ours = False
    for file in _files(path) if path.is_dir() else [path]:
        text = files.read_text(file)
        formats = set(_FORMAT.findall(text))
        if formats == {"history-entry"}:
            record = storage.parse(branch.Record, text, str(file))
            yield record.name, record.entry
        elif formats == {"results"}:
            results = storage.parse(Results, text, str(file))
            yield from (("", entry) for entry in baseline.timeline(results))
        elif file == path:  # it may be a pipe, which can be read only once
            yield from (("", entry) for entry in importers.parse_history(text, str(path)))
        else:
            continue
        is_ours = True
    if not is_ours:
        yield from (("", entry) for entry in importers.load_history(_published(path)))


def _files(folder: Path) -> Iterator[Path]:
    for parent, inner, names in os.walk(folder):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        wanted = (n for n in names if n.lower().endswith(_ENDINGS) and not n.startswith("."))
        yield from (Path(parent, name) for name in sorted(wanted))


def _published(folder: Path) -> Path:
    """github-action-benchmark's usual place, in a checkout of its pages."""
    usual = folder / "dev/bench/data.js"
    return usual if usual.is_file() else folder


def _on_branch(ref: str, cwd: Path) -> Runs:
    try:
        commit = git.resolve(cwd, ref)
    except UserError:
        raise UserError(
            f"'{ref}' is neither a file, a folder nor a git ref here. Check the path; for a data "
            f"branch, first run `git fetch origin {ref}`."
        ) from None
    records = branch.records_at(cwd, commit)
    yield from ((record.name, record.entry) for record in records)
    if not records:
        listing = git.git(cwd, "ls-tree", "-rz", "--full-tree", "--name-only", commit).split("\0")
        for name in (name for name in listing if name.rpartition("/")[2] == "data.js"):
            text = git.git(cwd, "cat-file", "blob", f"{commit}:{name}")
            if "BENCHMARK_DATA" in text[:200]:
                entries = importers.parse_history(text, f"{ref}:{name}")
                yield from ((name.rpartition("/")[0], entry) for entry in entries)
