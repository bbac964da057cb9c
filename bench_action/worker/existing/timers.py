"""Takes over Triton's `do_bench` and torch's `Timer`, as soon as a script imports them."""

import ast
import functools
import inspect
import sys
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from bench_action.hooks.after_import import after_import
from bench_action.worker.existing.harness import Timer

_LOOP = "def runs():\n    SETUP\n    while True:\n        STATEMENT\n        yield"


@dataclass(frozen=True)
class Timing:
    """One call of such a helper."""

    run: Callable[[], object]
    subject: str
    """What is timed, as the source has it."""
    reset: Callable[[], None] | None = None
    title: str = ""
    """What the script itself calls it."""
    is_by_device: bool = False
    is_cold: bool = False
    gc: bool = False
    """The helper leaves the garbage collector on."""
    timer: Timer = time.perf_counter
    unsupported: str = ""
    """What it asks for that we cannot do."""


IsWanted = Callable[[], bool]
OnTiming = Callable[[Timing], float]


def intercept(is_wanted: IsWanted, on_timing: OnTiming) -> None:
    """Calls for which `is_wanted` go to `on_timing`, which returns their seconds."""
    patches = {"triton.testing": _triton, "torch.utils.benchmark": _torch}
    after_import(
        {name: functools.partial(patch, is_wanted, on_timing) for name, patch in patches.items()}
    )


def _triton(is_wanted: IsWanted, on_timing: OnTiming, module: ModuleType) -> None:
    def in_place_of(original: Callable[..., Any], is_cold: bool) -> Callable[..., Any]:
        @functools.wraps(original)
        def do_bench(*args: Any, **kwargs: Any) -> Any:
            if not is_wanted():
                return original(*args, **kwargs)
            given = inspect.signature(original).bind(*args, **kwargs).arguments
            work, tensors = next(iter(given.values())), given.get("grad_to_none")

            def reset() -> None:
                for tensor in tensors or ():
                    tensor.grad = None

            timing = Timing(work, _subject(work), is_by_device=True, is_cold=is_cold, gc=True)
            milliseconds = 1000 * on_timing(replace(timing, reset=reset if tensors else None))
            if (quantiles := given.get("quantiles")) is not None:
                return [milliseconds] * len(quantiles) if len(quantiles) != 1 else milliseconds
            return [milliseconds] if given.get("return_mode") == "all" else milliseconds

        return do_bench

    for name in [name for name in vars(module) if name.startswith("do_bench")]:
        is_cold = name != "do_bench_cudagraph"  # the others clear the cache before each call
        setattr(module, name, in_place_of(getattr(module, name), is_cold))


def _subject(work: Any) -> str:
    """A function's name; for a lambda, that of what it calls."""
    work = getattr(work, "func", work)
    name = getattr(work, "__name__", type(work).__name__)
    if name != "<lambda>":
        return str(name)
    return ".".join(work.__code__.co_names[:2] or work.__code__.co_freevars[:1]) or "lambda"


def _torch(is_wanted: IsWanted, on_timing: OnTiming, module: Any) -> None:
    def in_place_of(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def measure(timer: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_wanted():
                return original(timer, *args, **kwargs)
            task, torch = timer._task_spec, sys.modules["torch"]
            words = (task.label, task.sub_label, task.description, task.env)
            threads = f"{task.num_threads} threads" if task.num_threads != 1 else ""
            title = ", ".join(map(str, filter(None, (*words, threads))))
            timing = Timing(lambda: None, " ".join(task.stmt.split())[:60], title=title)
            if timer._language.name != "PYTHON":
                on_timing(replace(timing, unsupported="a Timer of C++ code"))
                return original(timer, *args, **kwargs)
            if original.__name__ == "collect_callgrind":
                on_timing(replace(timing, unsupported="Timer.collect_callgrind"))
                return original(timer, *args, **kwargs)
            if timer._timer.timer is not module.timer:
                timing = replace(timing, timer=timer._timer.timer)
            before = torch.get_num_threads()
            torch.set_num_threads(task.num_threads)
            try:
                run = _statement(task.stmt, task.setup, timer._globals)
                seconds = on_timing(replace(timing, run=run))
            finally:
                torch.set_num_threads(before)
            return module.Measurement(number_per_run=1, raw_times=[seconds], task_spec=task)

        return measure

    for name in ("timeit", "blocked_autorange", "adaptive_autorange", "collect_callgrind"):
        if hasattr(module.Timer, name):
            setattr(module.Timer, name, in_place_of(getattr(module.Timer, name)))


def _statement(statement: str, setup: str, names: dict[str, Any]) -> Callable[[], object]:
    """As `timeit` has it: the statement sees the set-up's variables, which are made once."""
    tree: Any = ast.parse(_LOOP)
    function = tree.body[0]
    function.body[1].body[:1] = ast.parse(textwrap.dedent(statement)).body
    function.body[:1] = ast.parse(textwrap.dedent(setup)).body
    made: dict[str, Any] = {}
    exec(compile(tree, "<timer>", "exec"), names, made)
    step: Callable[[], object] = made["runs"]().__next__
    return step
