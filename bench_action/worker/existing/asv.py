"""`asv:` suites, found and set up by asv's own runner."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import itertools
import os
import pickle
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.benchmarks.timeraw import TimerawBenchmark
from asv_runner.discovery import disc_benchmarks

from bench_action import limits
from bench_action.errors import UserError
from bench_action.suite.decorator import Definition, label
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker import lazy
from bench_action.worker.existing import asv_config
from bench_action.worker.existing.harness import ExistingCase, Harness, Timer, define

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Asv(Harness):
    forks_for_each = True

    def load(self, file: Path, suite: Path) -> list[Definition]:
        root = _root(suite)
        os.environ.update(asv_config.variables(root, Path.cwd()))
        parts = file.relative_to(root).with_suffix("").parts
        name = ".".join([_package(root), *parts]).removesuffix(".__init__")
        module = importlib.import_module(name)
        _refuse_unmeasurable(module)
        found = disc_benchmarks(name, ignore_import_errors=True)
        own = itertools.takewhile(lambda benchmark: benchmark._attr_sources[-1] is module, found)
        return [case for benchmark in own for case in self._cases(benchmark)]

    def _cases(self, benchmark: Any) -> Iterator[Definition]:
        function = inspect.unwrap(benchmark.func)
        line = getattr(getattr(function, "__code__", None), "co_firstlineno", 1)
        timeout = max(benchmark.timeout or 0, benchmark.setup_cache_timeout or 0)
        for index, values in enumerate(itertools.product(*benchmark.params)):
            if index == limits.BENCHMARKS:
                raise UserError(f"{benchmark.name} has over {index:,} cases. Give it fewer params.")
            arguments = label(_ADDRESS.sub("", ", ".join(values)))
            yield define(
                f"{benchmark.name}({arguments})" if values else benchmark.name,
                functools.partial(self._set_up, benchmark, index),
                line,
                group=benchmark.name.rpartition(".")[0] or None,
                timeout=float(timeout) or None,
                is_alone=benchmark.type == "peakmemory" or _is_called_once(benchmark),
            )

    def _set_up(self, benchmark: Any, index: int, _: object) -> ExistingCase:
        with contextlib.ExitStack() as stack:
            benchmark.set_param_idx(index)
            stack.enter_context(contextlib.chdir(self._folder(benchmark, stack)))
            benchmark.set_cache(_skippable(functools.partial(_cached, benchmark))())
            if benchmark.do_setup():
                with contextlib.suppress(Exception):  # it may miss what the set-up did not make
                    benchmark.do_teardown()
                raise Unavailable("it asks asv to skip it")
            stack.callback(benchmark.do_teardown)
            run, unit = _measure(benchmark)
            if unit is not None:
                return ExistingCase(run=run, unit=unit, gc=True, close=stack.pop_all().close)
            benchmark._redo_setup_next = False  # the first call has had its set-up
            resets = bool(benchmark._setups or benchmark._teardowns)
            case = ExistingCase(
                run=run,
                reset=benchmark.redo_setup if resets else None,
                timer=benchmark.timer,
                was_batched=resets and not (benchmark._setups and benchmark.number),
                close=stack.pop_all().close,
            )
            if not _is_called_once(benchmark):
                return case
            return replace(case, run=_timed(run, case.timer), unit="s", is_first_call=True)

    def _folder(self, benchmark: Any, stack: contextlib.ExitStack) -> str | Path:
        """An empty one; but cases that share a `setup_cache` find the files that it wrote."""
        if benchmark.setup_cache_key is None:
            empty = tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True)
            return stack.enter_context(empty)
        key = hashlib.sha256(benchmark.setup_cache_key.encode()).hexdigest()[:16]
        (folder := self.scratch / key).mkdir(exist_ok=True)
        return folder


def _measure(benchmark: Any) -> tuple[Callable[[], object], str | None]:
    """What to call, and its result's unit where the call is not to be timed."""
    arguments = benchmark._build_params()
    if isinstance(benchmark, TimerawBenchmark):
        timer, number = benchmark._get_timer(*arguments), max(benchmark.number, 1)
        return _skippable(lambda: timer.timeit(number) / number), "s"
    if isinstance(benchmark, TimeBenchmark):
        return functools.partial(benchmark.func, *arguments), None
    unit = "B" if benchmark.unit == "bytes" else str(benchmark.unit)
    return _skippable(lambda: _value(benchmark.do_run())), unit


def _is_called_once(benchmark: Any) -> bool:
    """asv then times a process's first call, with whatever it imports, compiles or caches."""
    if type(benchmark) is not TimeBenchmark:
        return False
    most = benchmark.repeat[1] if isinstance(benchmark.repeat, tuple | list) else benchmark.repeat
    return bool((benchmark.number, benchmark.warmup_time, most) == (1, 0, 1))


def _timed(run: Callable[[], object], timer: Timer) -> Callable[[], float]:
    def seconds() -> float:
        started = timer()
        lazy.read(run())
        return timer() - started

    return seconds


def _value(result: Any) -> Any:
    """asv also takes the samples of a timing that a case has made itself."""
    is_samples = isinstance(result, dict) and {"samples", "number"} <= result.keys()
    return statistics.median(result["samples"]) if is_samples else result


def _skippable(work: Callable[[], Any]) -> Callable[[], Any]:
    def attempt() -> Any:
        try:
            return work()
        except SkipNotImplemented as reason:
            raise Unavailable(f"it asks asv to skip it: {reason}") from None

    return attempt


def _cached(benchmark: Any) -> Any:
    """What `setup_cache` returns. It runs once for each side."""
    if benchmark.setup_cache_key is None:
        return None
    if not (file := Path("cache.pickle")).exists():
        try:
            value = benchmark.do_setup_cache()
        except NotImplementedError as reason:
            raise Unavailable(f"its setup_cache asks asv to skip it: {reason}") from None
        (draft := file.with_suffix(f".{os.getpid()}")).write_bytes(pickle.dumps(value))
        draft.replace(file)
    return pickle.loads(file.read_bytes())


def _root(suite: Path) -> Path:
    """asv names its cases from the suite's folder, whichever part of that is asked for."""
    return suite if suite.is_dir() else suite.parent


def _package(root: Path) -> str:
    """Imports the folder under its own name, as asv does, and leaves its neighbours hidden."""
    name = root.name.replace(".", "_")
    while name in sys.modules and list(getattr(sys.modules[name], "__path__", ())) != [str(root)]:
        name += "_"
    if name not in sys.modules:
        start = root / "__init__.py"
        spec = spec_from_file_location(name, start) if start.exists() else None
        spec = spec or ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(root)]
        module = sys.modules[name] = module_from_spec(spec)
        try:
            if spec.loader:
                spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return name


def _refuse_unmeasurable(module: Any) -> None:
    """Without Pympler, asv's runner would leave `mem_` benchmarks out in silence."""
    if "asv_runner.benchmarks.mem" in sys.modules:
        return
    for owner in (module, *filter(inspect.isclass, vars(module).values())):
        for name, value in vars(owner).items():
            is_own = inspect.isfunction(value) and value.__module__ == module.__name__
            if is_own and re.match("mem_|Mem[A-Z_]", name):
                raise BenchmarkError(f"{name} needs Pympler, as it does in asv. Install pympler")
