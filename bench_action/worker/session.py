"""What a worker keeps from one request to the next."""

import contextlib
import gc
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

from bench_action.devices import heartbeat, tensors, variables
from bench_action.devices.cuda import driver
from bench_action.devices.opencl import compilers
from bench_action.errors import UserError
from bench_action.hooks import imports, watch
from bench_action.paths import builtin_suite, shown
from bench_action.suite import discovery
from bench_action.suite.decorator import Definition
from bench_action.suite.runtime import BenchmarkError, Unavailable, WrongResult
from bench_action.worker import existing, forking, preloading, seeding
from bench_action.worker.existing.harness import ExistingCase, Harness
from bench_action.worker.existing.runner import ExistingRunner
from bench_action.worker.host import Host
from bench_action.worker.protocol import Declaration, Failure, Start, Target
from bench_action.worker.runner import Runner
from bench_action.worker.usage import Tracer

_PACKAGE = Path(__file__).resolve().parent.parent


def _is_ours(file: Path) -> bool:
    return file.is_relative_to(_PACKAGE) and not file.is_relative_to(builtin_suite())


class Session:
    """One benchmark is set up at a time."""

    runner: Runner
    tracer: Tracer | None = None

    def __init__(self, start: Start) -> None:
        self._root = Path.cwd()
        self._files: dict[str, dict[str, Definition]] = {}
        self.seed = start.seed
        self.generators = seeding.Generators()
        self._rewinds: dict[Path, Callable[[], None]] = {}
        self.homes = (str(self._root), start.checkout["site"])
        # A side may have two checkouts, whose suites must not find each other's caches.
        self.scratch = start.scratch / f"{start.side}-{self._root.parent.name[:8]}-existing"
        self._harnesses: dict[str, Harness] = {}
        self._close_case: Callable[[], None] | None = None
        self.child = forking.Child(start.forks, self.close)
        # A side of a pair is a private copy, and each of its many processes would compile it again.
        sys.dont_write_bytecode = not start.checkout["others"]
        self._redirect = imports.use_checkout(**start.checkout)
        self._watch: watch.Watch | None = None
        # JAX would take most of the GPU's memory, and leave none for the other side.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        heartbeat.start(start.scratch)
        is_proposed = start.side.startswith("head") and bool(start.checkout.get("edited"))
        self.host = Host(
            start.device, self._root, start.scratch, start.side, start.traits, is_proposed
        )
        log = preloading.log_file(start.scratch, start.side, self._root)
        self._imports = preloading.ImportLog(log, start.checkout["site"])
        if start.forks:
            preloads = self._imports.preloads(start.preloaded, self.discover)
            forking.become_template(preloads, partial(compilers.load, self.host.compilers))
        variables.note_start()
        if start.early and not start.forks:
            self.import_libraries(for_opencl=start.early == "device")
        elif start.early:
            self._end_if_project_is_imported()

    def import_libraries(self, for_opencl: bool = False) -> None:
        """Those that earlier workers needed. It may end the process instead."""
        self._imports.import_early(for_opencl)
        self._end_if_project_is_imported()

    def _end_if_project_is_imported(self) -> None:
        """By a library, and too early: the project is yet to be changed, or intercepted."""
        if any(map(self._is_own, preloading.loaded_files())):
            os._exit(0)

    def attempt(self, answer: Callable[["Session"], object]) -> dict[str, Any]:
        """The reply to a request: its answer, or why there is none."""
        try:
            return {"answer": answer(self)}
        except UserError as error:
            return {"failure": Failure("fatal", str(error))}
        except Unavailable as reason:
            return {"failure": Failure("unavailable", str(reason))}
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as SystemExit, and pytest's outcomes
            failure = self.describe(error)
            with contextlib.suppress(Exception):
                self._end_case()
            return {"failure": failure}
        finally:
            self.host.tuners.release_lock()

    def discover(self, file: Path, suite: Path, kind: str = "") -> list[Declaration]:
        self.generators.seed(self.seed)
        self.host.tuners.is_timed &= kind != "script"  # listing runs it, and ends its process
        definitions = self.harness(kind).load(file, suite) if kind else discovery.load(file, suite)
        if tensors.frameworks():
            self.host.other_queues.before_freezing()
            gc.freeze()  # or each collection would take a tenth of a second
        if kind == "script" and driver.in_use() is not None:
            self._imports.write(None)
        self.child.has_loaded = True
        self._rewinds[file] = self.generators.mark()
        self._files[str(file)] = {definition.id: definition for definition in definitions}
        return [
            Declaration(
                {
                    **{name: getattr(d, name) for name in ("id", "group", "tags", "device")},
                    "declared": {"severity": d.severity, "threshold": d.threshold},
                },
                d.first_line,
                d.samples,
                list(d.params),
                d.timeout,
                d.is_alone,
                d.key,
                tensors.frameworks(),
            )
            for d in definitions
        ]

    def definition(self, target: Target) -> Definition:
        harness = self.harness(target.kind) if target.kind else None
        if harness and (recalled := harness.recall(target.file, target.id, target.key)):
            self.generators.seed(self.seed)
            return recalled
        if str(target.file) not in self._files:
            self.discover(target.file, target.suite, target.kind)
        self._rewinds[target.file]()  # whatever its neighbours have drawn since
        if not harness:
            discovery.enter(target.file.parent)
        if target.id not in self._files[str(target.file)]:
            raise BenchmarkError("its file does not define it every time. Give it a fixed id")
        return self._files[str(target.file)][target.id]

    def prepare(self, target: Target, is_first: bool = False) -> Runner:
        self.release()
        self.child.has_run = True
        if target.kind:
            self.harness(target.kind).is_first_round = is_first
        definition = self.definition(target)
        if is_first and (definition.timer == "device" or not target.kind):
            self._imports.before_benchmarks()
            self.host.start_tracing()
        if target.kind:
            self.host.begin_benchmark(definition.id, (str(target.file), definition.first_line))
            case = definition.function(self.host)
            assert isinstance(case, ExistingCase)
            self._close_case = case.close
            self.runner = ExistingRunner(self.host, definition, case)
        else:
            from bench_action.worker.case_runner import CaseRunner
            from bench_action.worker.setup import set_up  # these need NumPy

            self.runner = CaseRunner(set_up(self.host, definition, target.file, target.overrides))
        imports.refuse_foreign_modules()
        if is_first and not target.kind and self.host.has_used_cuda:
            # What another file sets as it is imported would follow a benchmark that is set apart.
            self._imports.write(target if len(self._files) == 1 else None)
        return self.runner

    def enter(self, target: Target) -> bool:
        """Returns whether the case is the first in its process."""
        forks_each = bool(target.kind) and self.harness(target.kind).forks_for_each
        self.child.keep_loaded(target.file, not target.key, forks_each)
        return not self.child.has_run

    def close(self) -> None:
        """Another tool's suite may have started what only its tear-down ends."""
        for close in (self._end_case, *(harness.close for harness in self._harnesses.values())):
            with contextlib.suppress(Exception):
                close()

    def _end_case(self) -> None:
        close, self._close_case = self._close_case, None
        if close:
            close()

    def harness(self, kind: str) -> Harness:
        if kind not in self._harnesses:
            self._harnesses[kind] = existing.harness(kind, self.scratch)
        return self._harnesses[kind]

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Refuses another checkout's files, here and in any Python that is started meanwhile."""
        if self._redirect is None:
            yield
            return
        self._watch = self._watch or watch.Watch(self._redirect)
        os.environ[watch.VARIABLE] = "1"
        try:
            yield
        finally:
            os.environ.pop(watch.VARIABLE, None)
        imports.refuse_foreign_modules()
        if complaint := self._watch.complaint():
            raise imports.WrongCheckout(complaint)

    def release(self) -> None:
        vars(self).pop("runner", None)
        self._end_case()
        self.host.end_benchmark()

    def describe(self, error: BaseException) -> Failure:
        """An exception as the author needs it: their own frames, and the line to look at."""
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith("<") and not _is_ours(Path(frame.filename))
        ]
        own = [f for f in frames if f.filename in self._files or self._is_own(f.filename)]
        where = (shown(Path(own[-1].filename), self._root), own[-1].lineno) if own else None
        is_own_check = bool(self._close_case) and isinstance(error, AssertionError)
        kind: Literal["failed", "error"]
        kind = "failed" if is_own_check or isinstance(error, WrongResult) else "error"
        if isinstance(error, BenchmarkError):
            return Failure(kind, str(error), self._without_homes(error.log), error.where or where)
        if isinstance(error, imports.WrongCheckout):
            return Failure("error", str(error), "", where)
        if isinstance(error, SyntaxError) and error.filename:
            where = (shown(Path(error.filename), self._root), error.lineno)
        log = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
        message = f"{type(error).__name__}: {error}"
        return Failure(kind, self._without_homes(message), self._without_homes(log), where)

    def _without_homes(self, text: str) -> str:
        """They are temporary, and differ between the sides."""
        root, site = self.homes
        return text.replace(f"{site}/", "$BENCH_SITE/").replace(f"{root}/", "")

    def _is_own(self, filename: str) -> bool:
        return Path(filename).is_relative_to(self._root) and not imports.is_installed(filename)
