"""Stops a run whose base reads the working tree's changed files, by whatever program.

Linux says that a file was opened, and not by whom: it may have been an editor, or git. So the
benchmark is run again, and is blamed only if the opening comes and goes with it.
"""

import contextlib
import glob
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bench_action.errors import UserError
from bench_action.hooks.watch import about
from bench_action.processes.pool import Pool
from bench_action.schedule.jobs import Run
from bench_action.sources.commands import round as command_round
from bench_action.sources.functions import round as function_round
from bench_action.sources.model import FirstRound, RoundSettings, Task
from bench_action.variants.file_watch import FileWatch
from bench_action.variants.variant import Variant
from bench_action.variants.workspace import Workspace

_TRIES_AFTER_A_PAUSE = 2


class WorkingTreeWatch:
    """It does nothing where the system cannot watch files."""

    def __init__(self, base: Variant | None, workspace: Workspace) -> None:
        self._workspace = workspace
        self._suspects: list[Run] = []
        self._was_loading = False
        self._watch: FileWatch | None = None
        if base and (files := list(_changed_files(base, workspace.own.root))):
            with contextlib.suppress(OSError):
                self._watch = FileWatch(files[0])
                self._watch.set(files)

    def forget(self) -> None:
        """What has been opened so far, as by our own copying."""
        self._opened()

    def note_loading(self) -> None:
        """Call when benchmark files have been loaded."""
        self._was_loading |= bool(self._opened())

    def note(self, run: Run) -> None:
        """Call when it has had its first round."""
        if self._opened() and "base" in run.task.offers:
            self._suspects.append(run)

    def refuse(self, runs: Sequence[Run], pool: Pool) -> None:
        """Call after the first round of these. Raises UserError if one is to blame."""
        suspects, self._suspects = self._suspects, []
        if self._was_loading:
            paired = (run for run in runs if "base" in run.task.offers)
            suspects += {run.task.offers["base"].file: run for run in paired}.values()
            self._was_loading = False
        for run in suspects:
            pool.end_round()
            if files := opened_by(partial(self._run_base, run, pool), self._opened):
                raise UserError(f"{run.origin}: {about(str(min(files)))}.")

    def close(self) -> None:
        if self._watch:
            self._watch.close()

    def _opened(self) -> set[Path]:
        return self._watch.take() if self._watch else set()

    def _run_base(self, run: Run, pool: Pool) -> None:
        """Alone, in processes that have kept nothing."""
        offer = run.task.offers["base"]
        task = Task({"head": offer}, run.task.policy, FirstRound(), "fresh", samples=1)
        if offer.spec.command:
            command_round.measure(task, self._workspace)
            return
        with contextlib.closing(pool.group(Path(tempfile.mkdtemp(dir=pool.scratch)))) as own:
            function_round.measure(task, RoundSettings(), own)


def opened_by(
    action: Callable[[], None],
    opened: Callable[[], set[Path]],
    wait: Callable[[float], None] = time.sleep,
) -> set[Path]:
    """The files that are opened each time that `action` runs, and never in the pauses between.

    A pause is as long as the first two tries, so whatever polls often enough to show in both shows
    in a pause too. `opened` returns those since it was last called.
    """

    def during(step: Callable[[], None]) -> set[Path]:
        opened()
        step()
        return opened()

    began = time.monotonic()
    if files := during(action):
        files &= during(action)
    pause = partial(wait, time.monotonic() - began)
    for _ in range(_TRIES_AFTER_A_PAUSE):
        if files:
            files -= during(pause)
        if files:
            files &= during(action)
    return files


def _changed_files(base: Variant, tree: Path) -> Iterator[Path]:
    """With the bytecode that Python reads in their place."""
    for file in (tree / name for name in base.diff):
        if file.is_file() and not file.is_symlink() and base.isolation.is_foreign(file):
            yield file
            if file.suffix == ".py":
                yield from file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*.pyc")
