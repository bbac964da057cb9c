"""A benchmark's function, called."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_action.suite import Bench, Case
from bench_action.suite.decorator import Definition
from bench_action.suite.runtime import BenchmarkError
from bench_action.worker import overrides
from bench_action.worker.host import Host


@dataclass(frozen=True)
class SetUp:
    host: Host
    definition: Definition
    params: dict[str, Any]
    is_overridden: bool
    bench: Bench
    case: Case


def set_up(
    host: Host,
    definition: Definition,
    file: Path,
    settings: dict[str, str],
    varied: Bench | None = None,
) -> SetUp:
    params = overrides.apply(definition.params, settings)
    # At other parameters it must not find these arrays and binaries.
    host.begin_benchmark(f"{definition.id} {settings}", (str(file), definition.first_line))
    host.tuners.is_timed = varied is None
    bench = varied or Bench(host, file.parent)
    bench.require(*definition.needs)
    case = definition.function(bench, **params)
    if not isinstance(case, Case):
        raise BenchmarkError(f"a benchmark must return a Case, not {type(case).__name__}")
    return SetUp(host, definition, params, bool(settings), bench, case)
