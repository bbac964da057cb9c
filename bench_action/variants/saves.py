"""Notices when files of the working tree are saved."""

import contextlib
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import watchfiles

from bench_action import git
from bench_action.errors import UserError

_QUIET_MS = 20  # the writes of one save lie closer together
_AWAKE_MS = 200
_LOGS = (".log", ".out", ".jsonl")


class Saves:
    """Of files that git tracks or would add. It watches from when it is made until `close`."""

    def __init__(self, root: Path, outputs: Collection[Path]) -> None:
        """`outputs` are where reports go: writing one must not start the next run."""
        self.is_pending = threading.Event()
        self.on_save: Callable[[], None] = lambda: None
        """Called in another thread."""
        self._root, self._outputs = root, outputs
        self._names: set[str] = set()
        self._fault: Exception | None = None
        self._lock, self._is_closed = threading.Lock(), threading.Event()
        changes = watchfiles.watch(
            root,
            watch_filter=None,
            step=_QUIET_MS,
            stop_event=self._is_closed,
            rust_timeout=_AWAKE_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        with self._explained():
            next(changes)  # only then is it watching
        self._thread = threading.Thread(target=self._follow, args=(changes,), daemon=True)
        self._thread.start()

    def take(self) -> set[str]:
        """Waits for a save. Returns the names of all since the last call."""
        self.is_pending.wait()
        with self._lock, self._explained():
            if self._fault:
                raise self._fault
            self.is_pending.clear()
            names, self._names = self._names, set()
        return names

    def close(self) -> None:
        self._is_closed.set()
        self._thread.join()

    def _follow(self, changes: Iterable[set[tuple[watchfiles.Change, str]]]) -> None:
        try:
            for batch in changes:
                if names := self._of_the_project(batch):
                    with self._lock:
                        self._names |= names
                        self.is_pending.set()
                        self.on_save()
        except Exception as error:
            self._fault = error
            self.is_pending.set()

    def _of_the_project(self, batch: set[tuple[watchfiles.Change, str]]) -> set[str]:
        is_work = watchfiles.DefaultFilter(ignore_dirs=(".git", "__pycache__"))
        names = {
            name
            for change, path in batch
            if is_work(change, name := os.path.relpath(path, self._root))
            if not (name.endswith(_LOGS) or self._is_output(Path(path)))
            if not (change == watchfiles.Change.modified and Path(path).is_dir())
        }
        with contextlib.suppress(git.GitError):  # also where it ignores none of them
            given = os.fsencode("\0".join(names))
            asked = ("check-ignore", "-z", "--stdin")
            names -= set(git.Git(self._root).text(*asked, given=given).split("\0") if names else ())
        return names

    def _is_output(self, path: Path) -> bool:
        for output in self._outputs:
            # A file is written whole under a longer name, and then moved.
            if path.is_relative_to(output) or (
                path.parent == output.parent and path.name.startswith(f".{output.name}.")
            ):
                return True
        return False

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"{self._root}: cannot be watched ({error}). Raise fs.inotify.max_user_watches, "
                "or set WATCHFILES_FORCE_POLLING=1."
            ) from None
