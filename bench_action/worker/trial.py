"""One benchmark in one process: set up, checked, timed, and checked again."""

import gc
import statistics
import time
import zlib
from dataclasses import asdict, replace
from pathlib import Path
from types import CoroutineType, GeneratorType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.suite import Array, Bench, Case
from bench_action.suite.decorator import Definition, label
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.units import plural
from bench_action.worker import overrides
from bench_action.worker.backend import Backend, Work, wall_time
from bench_action.worker.checks.tolerance import Finding, Tolerance, combine, compare
from bench_action.worker.host import Host
from bench_action.worker.keeper import poison_free_memory
from bench_action.worker.messages import Description
from bench_action.worker.tensors import is_writable, several, to_numpy

_WARM_UP_S = 0.003
_REFERENCE_S = 0.1


class Trial:
    def __init__(
        self, host: Host, definition: Definition, file: Path, settings: dict[str, str]
    ) -> None:
        self._host = host
        self._definition = definition
        self._params = overrides.apply(definition.params, settings)
        self._is_overridden = bool(settings)
        # At other parameters it must not find these arrays and binaries.
        host.begin_benchmark(f"{definition.id} {settings}")
        self._bench = Bench(host, file.parent)
        self._bench.require(*definition.needs)
        case = definition.function(self._bench, **self._params)
        if not isinstance(case, Case):
            raise BenchmarkError(f"a benchmark must return a Case, not {type(case).__name__}")
        self._backends = host.backends()
        if case.run is None:
            if case.reference is None or self.backend.has_launched:
                raise BenchmarkError("run is None, as if called already: write run=lambda: ...")
            raise Unavailable("it has a reference and no kernel yet")
        self._case, self._run = case, case.run
        self._rules = [Tolerance(case.atol, case.rtol, case.min_cosine)]
        self._passed: str | None = None

        # The first run compiles, uploads, and shows which inputs the kernels overwrite.
        if case.reset:
            case.reset()
        self._keep_outputs()
        host.keeper.before_first_run()
        self._returned = self.backend.first_run(self._run)
        _refuse_lazy(self._returned)
        self._backends = host.backends([*several(case.output), *several(self._returned)])
        self._synchronize()
        host.keeper.after_first_run()
        self._keep_outputs()
        self._cold = definition.cache == "cold"
        restores = host.keeper.restores or self.backend.restores
        self._reset = self._before if case.reset or self._cold or restores else None
        self._clock = definition.timer

    @property
    def backend(self) -> Backend:
        """The one whose clock times it."""
        return self._backends[0]

    def describe(self) -> Description:
        case = self._case
        made = len(self._bench._arrays)
        self._time(self._run, 1)
        if len(self._bench._arrays) > made:
            raise BenchmarkError("every run makes another array: make them once, before the Case")
        inputs = [array for array in self._bench._arrays if array._role == "input"]
        largest = max(inputs, key=lambda array: array.size, default=None)
        shape = case.shape or (largest.shape if largest else None)
        outputs = self._outputs() if case.reference and case.check else []
        trace, programs = self.backend.trace(self._cold)
        if self._clock == "wall":
            trace["fingerprint"] = None  # the host's work is timed too
        setup = {
            "clock": self._clock,
            "cache": self._definition.cache,
            "tolerance": asdict(self._rules[0]),
            "check_waived": not case.check,
            "workload": {
                "params": {name: label(value) for name, value in self._params.items()},
                "overridden": self._is_overridden,
                "outputs": [int(values.size) for values, _ in outputs],
                "largest_input": largest.size if largest else None,
                "flops": _number(case.flops),
                "bytes": _number(case.bytes),
                "counts": {unit: float(count) for unit, count in case.counts.items()},
            },
            "label": {
                "op": case.op,
                "variant": case.variant,
                "shape": None if shape is None else label(shape),
                "dtype": case.dtype or (largest.dtype if largest else None),
            },
        }
        may_fork = self.backend.may_fork and self._clock == "device"
        return Description(self.backend.identity(), setup, trace, programs, may_fork)

    def check(self, also: Tolerance | None, known_good: str | None) -> Finding:
        """Check the first run's result, by the case's own tolerance and by `also`."""
        if also is not None and also not in self._rules:
            self._rules.append(also)
        self._passed = known_good
        return self._check_leftovers()

    def recheck(self) -> Finding:
        """Check what the timed loop left, then one more run into freshly poisoned arrays.

        The second check catches a kernel that does its work only the first time.
        """
        if not (self._case.check and self._case.reference):
            return self._check()
        has_output = self._case.output is not None
        finding = self._check_leftovers() if has_output else Finding("passed")
        if finding.status == "passed":
            finding = self._check_afresh()
        if finding.status == "passed":
            return finding
        return replace(finding, message=f"after the timed loop, {finding.message}")

    def repeats_itself(self, runs: int) -> bool:
        return self.backend.repeats(self._run, self._case.reset, runs)

    def warm_up(self) -> float:
        """Run for a moment; returns the duration of one run, roughly."""
        deadline = time.perf_counter() + _WARM_UP_S
        times = [self._time(self._run, 1)]
        while time.perf_counter() < deadline:
            times.append(self._time(self._run, 1))
        self.backend.forget_times()
        return statistics.median(times)

    def sample(self, count: int, batch: int, lead_in: bool) -> list[float]:
        """`count` samples, each the mean of `batch` runs.

        `lead_in` spends one sample on refilling the caches that the other side has just used.
        """
        collecting = gc.isenabled()
        gc.disable()
        try:
            times = [self._time(self._run, batch) for _ in range(count + lead_in)]
        finally:
            if collecting:
                gc.enable()
        return times[lead_in:]

    def time_reference(self) -> float | None:
        """The timed reference's median: by the device's clock if it launches kernels."""
        work = self._case.timed_reference
        if work is None:
            return None
        on_host = not self.backend.sees(work)
        deadline = time.perf_counter() + _REFERENCE_S
        times: list[float] = []
        while len(times) < 30 and (not times or time.perf_counter() < deadline):
            times.append(wall_time(work, None, 1, []) if on_host else self._time(work, 1))
        self._before()
        self._run()
        return statistics.median(times)

    def run_again(self) -> None:
        if self._case.reset:
            self._case.reset()
        self.backend.restore()
        self._returned = self._run()
        self._synchronize()

    def _time(self, work: Work, batch: int) -> float:
        if self._clock == "device":
            elapsed = self.backend.device_time(work, self._reset, batch)
            if elapsed is not None:
                return elapsed
            self._clock = "wall"
        return wall_time(work, self._reset, batch, self._backends)

    def _before(self) -> None:
        self.backend.restore()
        self._host.keeper.restore()
        if self._case.reset:
            self._case.reset()
        if self._cold:
            self.backend.flush_cache()

    def _poison(self) -> None:
        self._host.keeper.poison()
        self.backend.poison()
        poison_free_memory(several(self._returned))

    def _keep_outputs(self) -> None:
        """Tell the keeper of the arrays that `run` writes on the host, and of the case's own."""
        for array in self._bench._arrays:
            if array._role != "input" and array._download is None:
                self._host.keeper.add(array._stored, array._role)
        for value in several(self._case.output) if self._case.check else ():
            self._host.keeper.add(value)

    def _synchronize(self) -> None:
        for backend in self._backends:
            backend.synchronize()

    def _check_leftovers(self) -> Finding:
        """Check what the runs so far have left, and tell a wrong result from a missing reset."""
        finding, case = self._check(), self._case
        may_need_reset = case.output is not None and not (case.reset or self.backend.holds_arrays)
        if finding.status == "failed" and may_need_reset and self._check_afresh().digest:
            hint = "One run alone is right: if it works in place, give the Case a reset"
            return replace(finding, message=f"{finding.message}. {hint}")
        return finding

    def _check_afresh(self) -> Finding:
        self._poison()
        self._before()
        self._synchronize()
        self._returned = self._run()
        return self._check()

    def _check(self) -> Finding:
        case = self._case
        if not case.check:
            return Finding("unchecked", "it opts out of the result check")
        if case.reference is None:
            return Finding("unchecked", "it has no reference: add one, or opt out with check=False")
        outputs = self._outputs()
        digest = _digest([values for values, _ in outputs])
        # Python objects have no bytes to digest.
        if digest == self._passed and not any(values.dtype.hasobject for values, _ in outputs):
            return Finding("passed", digest=digest)
        references = self._references(case.reference, outputs)
        if len(references) != len(outputs):
            raise BenchmarkError(
                f"the case has {plural(len(outputs), 'output')} and its reference returns "
                f"{len(references)}; several of either are a tuple"
            )
        findings = [
            compare(values, dtype, reference, rule)
            for rule in self._rules
            for (values, dtype), reference in zip(outputs, references, strict=True)
        ]
        finding = combine(findings, digest)
        self._passed = finding.digest
        return finding

    def _references(
        self, reference: Work, outputs: list[tuple[NDArray[Any], str]]
    ) -> list[NDArray[Any]]:
        values = several(reference())
        for array in self._bench._arrays:
            vars(array).pop("exact", None)  # a reference may have worked on it in place
        checked = [*several(self._case.output), *(values for values, _ in outputs)]
        for value in values:
            if (isinstance(value, Array) or is_writable(value)) and any(
                value is c for c in checked
            ):
                raise BenchmarkError(
                    "the reference returns the output itself, so it checks nothing. Compute it "
                    "from the inputs' .exact"
                )
        return [to_numpy(value)[0] for value in values]

    def _outputs(self) -> list[tuple[NDArray[Any], str]]:
        self._synchronize()
        output = self._returned if self._case.output is None else self._case.output
        if callable(output):
            output = output()
        if output is None:
            raise BenchmarkError("the case has a reference and no output: add output=... to it")
        return [to_numpy(value) for value in several(output)]


def _refuse_lazy(returned: object) -> None:
    if isinstance(returned, GeneratorType | CoroutineType):
        returned.close()
        remedy = "list(...)" if isinstance(returned, GeneratorType) else "asyncio.run(...)"
        raise BenchmarkError(
            f"run returned a {type(returned).__name__}, so its work was never done. "
            f"Wrap the call in {remedy}"
        )


def _digest(outputs: list[NDArray[Any]]) -> str:
    """A checksum, since a hash costs more than most runs. It misses one change in 2**32."""
    return ",".join(f"{values.dtype}{values.shape}:{_checksum(values)}" for values in outputs)


def _checksum(values: NDArray[Any]) -> int:
    if values.dtype.hasobject:
        return 0
    return zlib.crc32(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)
