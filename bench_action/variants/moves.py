"""Finds, on the base, the config and the benchmark files that a change has moved."""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench_action.errors import UserError
from bench_action.variants.project import Address, Project
from bench_action.variants.suites import Suite

_ALIKE = 0.5  # of their lines, as git has it for a rename
_MOST_TRIED = 100


def followed(address: Address, base: Project, head: Project, edited: Sequence[str]) -> Project:
    """The base's project, with what the head's address would have missed of it."""
    gone = [base.root / n for n in edited if (base.root / n).is_file()]
    gone = [file for file in gone if not (head.root / file.relative_to(base.root)).exists()]
    base = _with_config(address, base, head, [file for file in gone if file.suffix == ".toml"])
    known = {file for suite in base.suites for file in suite.files()}
    gone, suites = [file for file in gone if file not in known], list(base.suites)
    for suite in head.suites:
        if not (loose := [file for file in gone if suite.would_run(file)]):
            continue
        new = [file for file in suite.files() if _counterpart(file, head, base) not in known]
        sources = origins(new, loose)
        folders = {old.parent for old in sources.values()}
        # Its neighbours count too, or a move would hide their deletion.
        found = [f for f in loose if f.parent in folders or not (known or folders or suite.kind)]
        places = _asv_folders(suite, sources, base.root) if suite.kind == "asv" else found
        suites += [Suite(place, _tag(base, suite), suite.kind) for place in places]
        gone = sorted(set(gone).difference(found))
    return replace(base, suites=suites)


def _asv_folders(suite: Suite, origins: Mapping[Path, Path], root: Path) -> list[Path]:
    """asv names a case by its path from the suite's folder, so that folder is what has moved."""
    if suite.path.is_file():
        return list(origins.values())
    depths = {old: len(new.relative_to(suite.path).parts) for new, old in origins.items()}
    folders = {Path(*old.parts[:-depth]) for old, depth in depths.items()}
    return sorted(folder for folder in folders if root in folder.parents)


def _with_config(address: Address, base: Project, head: Project, gone: Sequence[Path]) -> Project:
    file = head.root / head.config_name
    is_new = file.is_file() and not _counterpart(file, head, base).exists()
    if is_new and (old := origins([file], gone).get(file)) and old != base.root / base.config_name:
        with contextlib.suppress(UserError):
            moved = replace(address, config=address.root / old.relative_to(base.root))
            return moved.open_in(base.root)
    return base


def _tag(base: Project, suite: Suite) -> str | None:
    return base.config.default_tag or suite.default_tag


def _counterpart(file: Path, head: Project, base: Project) -> Path:
    return base.root / file.relative_to(head.root) if file.is_relative_to(head.root) else file


def origins(files: Sequence[Path], candidates: Sequence[Path]) -> dict[Path, Path]:
    """For each file, the candidate with its name, or else with most of its lines."""
    if not files:
        return {}
    contents = {candidate: _lines(candidate) for candidate in candidates}
    holders: dict[bytes, list[Path]] = defaultdict(list)
    for candidate, lines in contents.items():
        for key in (os.fsencode(candidate.name), *lines):
            holders[key].append(candidate)
    found = {}
    for file in files:
        lines = _lines(file)
        # What few candidates share with it leads to the likeliest, without trying them all.
        rarest = sorted((holders[key] for key in (os.fsencode(file.name), *lines)), key=len)
        likeness = {
            other: (other.name == file.name)
            + len(lines & contents[other]) / max(len(lines), len(contents[other]), 1)
            for other in itertools.islice(itertools.chain(*rarest), _MOST_TRIED)
        }
        if likeness and likeness[best := max(likeness, key=likeness.__getitem__)] >= _ALIKE:
            found[file] = best
    return found


def _lines(file: Path) -> set[bytes]:
    return set(map(bytes.strip, file.read_bytes().splitlines())) - {b""}
