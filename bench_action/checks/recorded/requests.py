"""What the parent asks of a worker that records and replays."""

import contextlib
import functools
import gc
import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench_action.checks.reach import lines_run
from bench_action.checks.recorded.effects import Guard, Refused
from bench_action.checks.recorded.intercept import Interceptor
from bench_action.checks.recorded.outputs import Outputs
from bench_action.checks.recorded.protocol import NO_MEMORY, Disturbance, Played, Recording
from bench_action.checks.recorded.recorder import Recorder
from bench_action.checks.refusals import is_deliberate
from bench_action.paths import written_whole
from bench_action.recipes.recipe import Recipe
from bench_action.worker import messages
from bench_action.worker.protocol import Target
from bench_action.worker.session import Session

if TYPE_CHECKING:
    from bench_action.checks.recorded.replay import Replay

SEED = 0
"""Every run records the same calls, so that a printed command finds its call again."""


class _Process:
    def __init__(self, session: Session) -> None:
        self.interceptor = Interceptor(session.homes)
        self.private_paths = (*session.homes, tempfile.gettempdir(), str(session.scratch.parent))
        self.guard = Guard(self.private_paths, self.interceptor.name_of)
        self.observed = Outputs()


_process = functools.cache(_Process)


@dataclass(frozen=True)
class Record(messages.Message[Recording]):
    """The calls of a benchmark, or of a file of tests. They are written to `folder`."""

    target: Target
    folder: Path
    tests: tuple[str, ...] = ()
    seconds: float = 0.0
    """For tests."""
    intercepts: bool = True
    """Without that, it only imports what the calls' arguments may need."""
    shift: int = 0
    within: tuple[str, ...] = ()
    """The functions and classes that hold the tests to run. Empty for all."""
    first: frozenset[str] = frozenset()
    """Words in the names of the tests to begin with."""

    def answer(self, session: Session) -> Recording:
        process, target = _process(session), self.target
        process.interceptor.suite_files.add(str(target.file))
        if self.intercepts:
            process.interceptor.install()
        self.folder.mkdir(parents=True, exist_ok=True)
        session.seed = SEED
        if target.kind == "tests":
            from bench_action.checks.recorded.unit_tests import UnitTests

            recorder = Recorder(process.interceptor, self.folder, None)
            tests = UnitTests(
                target.file, self.folder, self.tests, self.within, self.first, self.seconds
            )
            tests.run(recorder, functools.partial(session.generators.seed, SEED))
            return recorder.recording
        observed = process.observed = Outputs(process.private_paths)
        recorder = Recorder(process.interceptor, self.folder, observed, self.shift)
        runner = session.prepare(target)
        session.generators.seed(SEED + self.shift)
        with recorder.listening(target.id):
            runner.run_again()
        if not (recorder.recording.calls or (observed.found and target.kind)):
            with contextlib.suppress(Exception):
                if (result := runner.last_result()) is not None:
                    observed.add("  result", result)
        session.release()
        return replace(recorder.recording, observed=observed.digest if observed.found else None)


@dataclass(frozen=True)
class Observed(messages.Message[Played]):
    """What the calls without arrays returned, in the benchmark that was recorded last."""

    file: Path

    def answer(self, session: Session) -> Played:
        observed = _process(session).observed
        observed.save(self.file)
        return Played("ran", digest=observed.digest, outputs=observed.found)


@dataclass(frozen=True)
class Play(messages.Message[Played]):
    recipe: Recipe
    call: Path = Path()
    with_parameters: bool = False
    """Both sides have the same objects, so the weights in them can be varied and compared."""
    disturbance: Disturbance = field(default_factory=Disturbance)
    file: Path | None = None
    """For the outputs' arrays. Without it, only a digest comes back."""
    traced: dict[str, set[int]] = field(default_factory=dict)
    """Lines, by file."""
    input_file: Path | None = None
    compiles: bool = False
    """Otherwise `torch.compile` is off, as it takes seconds for each kind of call."""

    def answer(self, session: Session) -> Played:
        import numpy as np

        from bench_action.checks.recorded import replay

        process = _process(session)
        session.host.tuners.is_timed = False
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                with self.call.open("rb") as recorded:
                    call = pickle.load(recorded)
                run = replay.Replay(call, self.recipe, self.disturbance, self.with_parameters)
            except MemoryError:
                return Played("unavailable", NO_MEMORY)
            except Exception as error:
                return Played("unavailable", f"its inputs cannot be made ({type(error).__name__})")
            with _torch_compile(self.compiles) as is_eager, lines_run(self.traced) as lines:
                played = self._play(run, process)
        if self.input_file:
            arrays: dict[str, Any]
            arrays = {a.name or f"held {i}": a.values for i, a in enumerate(run.call.arrays)}
            scalars = run.call.scalars | run.call.replaced
            arrays |= {name: v for name, v in scalars.items() if isinstance(v, int | float)}
            with contextlib.suppress(OSError, TypeError), written_whole(self.input_file) as file:
                np.savez(file, **arrays)
        is_clean = _release_gpu(played.status != "ran" or self.recipe.sizes == "past-2g")
        played = replace(played, lines=sorted(lines), spoils=not is_clean, is_eager=is_eager)
        return replace(played, inputs=run.inputs()) if self.file else played

    def _play(self, run: "Replay", process: _Process) -> Played:
        from bench_action.checks.recorded import replay

        outputs = Outputs(process.private_paths)
        try:
            with process.guard.on():
                run.run(outputs, marks_unwritten=bool(self.file))  # once the digests have differed
        except (Refused, replay.NotReplayable) as reason:
            return Played("unavailable", str(reason))
        except (Exception, SystemExit) as error:
            if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
                return Played("unavailable", NO_MEMORY)
            first_line = str(error).strip().partition("\n")[0]
            message = f"{type(error).__name__}: {first_line:.160}"
            is_refusal = is_deliberate(error, process.interceptor.name_of)
            return Played("refused" if is_refusal else "raised", message)
        if self.file:
            outputs.save(self.file)
        return Played("ran", digest=outputs.digest, outputs=outputs.found if self.file else {})


@contextlib.contextmanager
def _torch_compile(is_on: bool) -> Iterator[bool]:
    """Yields whether it was turned off."""
    set_stance = getattr(sys.modules.get("torch._dynamo"), "set_stance", None)  # since torch 2.6
    with set_stance("force_eager") if set_stance and not is_on else contextlib.nullcontext():
        yield bool(set_stance) and not is_on


def _release_gpu(is_due: bool) -> bool:
    """Gives its memory back, for the other side. Returns whether it can still be used."""
    torch = sys.modules.get("torch")
    try:
        if is_due and torch and torch.cuda.is_initialized():
            gc.collect()
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
    except RuntimeError:
        return False
    return True
