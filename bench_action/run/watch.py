"""Judges the working tree again after each save, with the base and spare workers kept ready."""

import contextlib
import gc
import tempfile
import threading
from collections.abc import Collection, Generator, Iterator
from dataclasses import replace
from pathlib import Path

from bench_action import git
from bench_action.config import FILE_NAME
from bench_action.errors import UserError
from bench_action.processes.spares import Cancelled, Spares
from bench_action.run import ignoring
from bench_action.run.loop import gather
from bench_action.run.observer import Observer
from bench_action.schedule.request import Request
from bench_action.variants import dependencies
from bench_action.variants.project import Address
from bench_action.variants.saves import Saves
from bench_action.variants.workspace import Workspace
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report


def reports(
    request: Request, observer: Observer, outputs: Collection[Path] = ()
) -> Generator[Report | UserError, None, None]:
    """Endless: one for each state of the working tree that lasts until it has been judged."""
    address = Address.of(request.cwd, request.suites, request.config)
    _base(request, address)
    request = replace(request, profiles=False)  # they take seconds, and decide nothing
    if (temporary := Path(tempfile.gettempdir()).resolve()).is_relative_to(address.root):
        outputs = [*outputs, temporary]
    with contextlib.closing(Saves(address.root, outputs)) as saves:
        observer = _Cancelling(observer, saves.is_pending)
        while True:
            with (
                Workspace.opened(address, observer, is_renewed=True) as workspace,
                contextlib.closing(Spares(workspace.scratch, saves.is_pending)) as spares,
            ):
                saves.on_save = spares.interrupt
                yield from _while_the_base_holds(request, observer, workspace, spares, saves)


class _Cancelling(Observer):
    """Ends a run between its builds and commands, which no worker's end would."""

    def __init__(self, observer: Observer, is_cancelled: threading.Event) -> None:
        self._observer, self._is_cancelled = observer, is_cancelled

    def stage(self, text: str, steps: int | None = None) -> None:
        self._unless_cancelled().stage(text, steps)

    def advance(self, id: str) -> None:
        self._unless_cancelled().advance(id)

    def idle(self) -> None:
        self._observer.idle()

    def _unless_cancelled(self) -> Observer:
        if self._is_cancelled.is_set():
            raise Cancelled
        return self._observer


def _while_the_base_holds(
    request: Request, observer: Observer, workspace: Workspace, spares: Spares, saves: Saves
) -> Iterator[Report | UserError]:
    """Until the ref moves, or a file is saved that says how the base is set up."""
    base, configs = _base(request, workspace.address), {FILE_NAME, Path(request.config or "").name}
    has_recorded = False
    while True:
        found = None
        with contextlib.suppress(Cancelled):
            found = _judged(request, observer, workspace, spares)
            if spares.were_stale():
                return
            if not saves.is_pending.is_set():
                yield found
                if not has_recorded and _ran_in_vain(found):
                    has_recorded = True
                    observer.stage("Recording what each benchmark of the base runs")
                    _record_reach(replace(request, against=base, head=base), workspace)
                observer.idle()
        spares.renew()
        gc.collect()
        saved = saves.take()
        spares.wait()
        saved |= saves.take() if saves.is_pending.is_set() else set()
        if any(Path(name).name in configs or dependencies.is_list(name) for name in saved):
            return
        # An error, such as a full disk, may have left the base's checkout unfinished.
        if isinstance(found, UserError) or _base(request, workspace.address) != base:
            return
        workspace.renew()


def _judged(
    request: Request, observer: Observer, workspace: Workspace, spares: Spares
) -> Report | UserError:
    try:
        ignored = ignoring.in_working_tree(request)
        return ignored or judge(*gather(request, observer, workspace, make_pool=spares.pool))
    except UserError as error:
        return error.with_traceback(None)


def _ran_in_vain(found: Report | UserError) -> bool:
    """Whether it set up benchmarks that the base's reach might have spared it."""
    rows = found.benchmarks if isinstance(found, Report) else []
    is_known = any(row.is_skipped for row in rows)
    return len(rows) > 1 and not is_known and any(row.identical for row in rows)


def _record_reach(request: Request, workspace: Workspace) -> None:
    """As a run on main does. It is kept on this machine, where later runs find it."""
    brief = replace(request, rounds=1, samples=1, tries_other_inputs=False, drift=False)
    with contextlib.suppress(UserError):
        gather(replace(brief, for_baseline=True, counts=False), workspace=workspace)


def _base(request: Request, address: Address) -> str:
    if not address.in_repository:
        raise UserError(f"{address.root} is not a git repository, so there is nothing to watch.")
    return git.resolve(address.root, request.against or "")
