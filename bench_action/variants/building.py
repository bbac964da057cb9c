"""Runs set-up and build commands, and sees to it that one side's does not undo the other's."""

import contextlib
import hashlib
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench_action import scratch, shell
from bench_action.errors import UserError
from bench_action.hooks.imports import is_environment
from bench_action.paths import entries_under, files_under
from bench_action.variants import kept_builds, system_calls
from bench_action.variants.isolation import SITE_VARIABLE, Isolation
from bench_action.variants.kept_builds import KeptBuilds

_MOST_FILES = 20_000  # looked at in a folder that a command names
_CLOCK_TICK_NS = 10_000_000  # a file's times lag the clock by up to this


class Builder:
    """One serves both sides."""

    def __init__(self) -> None:
        self._started: set[Path] = set()
        self._written: dict[Path, tuple[Path, bytes]] = {}
        """What builds wrote where both sides find it: which checkout's did, and a digest."""
        self._kept = KeptBuilds()

    def close(self) -> None:
        self._kept.close()

    def run(self, side: Isolation, command: str, commit: str | None) -> tuple[str, str] | None:
        """If it fails: what happened, and the end of its output. A `commit`'s build is kept."""
        if not side.others:
            return _build(side, command)
        place = None
        if commit and self._kept.are_wanted:
            with contextlib.suppress(OSError):
                place = self._kept.place_for(side, commit, command)
        if place and self._kept.restore(side, place):
            self._started.discard(side.project.root)  # its files are old again
            return None
        if side.project.root not in self._started:
            self._started.add(side.project.root)
            _touch(side.project.root)
        began = time.time_ns() - _CLOCK_TICK_NS
        failure = (
            self._build_and_keep(side, command, place, began) if place else _build(side, command)
        )
        self._refuse_overwriting(side, command, began)
        return failure

    def _build_and_keep(
        self, side: Isolation, command: str, place: Path, began: int
    ) -> tuple[str, str] | None:
        before = kept_builds.states(side)
        with scratch.temporary() as folder:
            log = system_calls.Log(Path(folder, "calls"))
            if failure := _build(side, command, system_calls.under(log.path)):
                # Some programs refuse to be traced, as sudo and the leak sanitizer do.
                return _build(side, command) and failure
            # In a later run, nothing would notice the other side overwrite a common file.
            is_slow = time.time_ns() - began >= kept_builds.LEAST_S * 1e9
            if is_slow and not _common_files(side, command, began):
                with contextlib.suppress(OSError, ValueError):
                    self._kept.keep(side, place, before, list(log.new_calls()))
        return None

    def _refuse_overwriting(self, side: Isolation, command: str, began: int) -> None:
        for file in _common_files(side, command, began):
            with contextlib.suppress(OSError):
                with file.open("rb") as data:
                    own = side.project.root, hashlib.file_digest(data, "sha256").digest()
                root, digest = self._written.get(file, own)
                if root != own[0] and digest != own[1]:
                    raise UserError(
                        f"{side.project.config_name}: `{command}` overwrote {file}, which the "
                        "other side had built, so both would use one version. Build inside the "
                        f"checkout or into ${SITE_VARIABLE}, and leave builds out of `shared`."
                    )
                self._written[file] = own


def _build(side: Isolation, command: str, under: Sequence[str] = ()) -> tuple[str, str] | None:
    variables = side.command_variables(is_building=True)
    return shell.build(side.moved(command), side.project.folder, variables, not under, under)


def _touch(root: Path) -> None:
    """Newer than the other side's build, so that no tool takes that for its own; and all alike."""
    now = time.time_ns()
    for file in entries_under(root):
        with contextlib.suppress(OSError):
            os.utime(file, ns=(now, now), follow_symlinks=False)


def _common_files(side: Isolation, command: str, since: int) -> set[Path]:
    """Those lately written of what is shared, and of the programs that both sides would find."""

    def is_new(file: Path) -> bool:
        with contextlib.suppress(OSError):
            return file.stat().st_ctime_ns >= since and file.is_file()
        return False

    variables = side.variables()
    texts = [command, *(c.run for c in side.project.config.command)]
    named = [place for text in texts for place in side.places_in(text)]
    searched = ":".join([variables["PATH"], variables.get("LD_LIBRARY_PATH", ""), "/usr/local/lib"])
    folders = {Path(os.path.realpath(entry)) for entry in searched.split(":") if entry[:1] == "/"}
    programs = itertools.chain(
        (f for place in named for f in itertools.islice(_at(place), _MOST_FILES)),
        (f for top in folders if not is_environment(str(top.parent)) for f in top.glob("*")),
    )
    found = {f for f in filter(is_new, programs) if ".so" in f.suffixes or os.access(f, os.X_OK)}
    shared = filter(is_new, (file for place in side.shared for file in _at(place)))
    found |= {file for file in shared if "__pycache__" not in file.parts}
    return {file for file in found if not file.is_relative_to(side.folder.parent)}


def _at(place: Path) -> Iterator[Path]:
    return files_under(place) if os.path.isdir(place) else iter([place])  # noqa: PTH112 - no error
