"""One benchmark in one process: set up, checked, timed, and checked again."""

import gc
import hashlib
import statistics
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.suite import Array, Bench, Case
from bench_action.suite.decorator import Definition, label
from bench_action.suite.dtypes import DType
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker import overrides
from bench_action.worker.backend import Work, wall_time
from bench_action.worker.check import Finding, Tolerance, combine, compare
from bench_action.worker.host import Host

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
        host.begin_benchmark(definition.id)
        self._bench = Bench(host, file.parent)
        self._bench.require(*definition.needs)
        case = definition.function(self._bench, **self._params)
        if not isinstance(case, Case):
            raise BenchmarkError(f"a benchmark must return a Case, not {type(case).__name__}")
        if case.run is None:
            raise Unavailable("it has a reference and no kernel yet")
        self._case, self._run = case, case.run
        self._rules = [Tolerance(case.atol, case.rtol, case.min_cosine)]
        self._passed: str | None = None

        # The first run compiles, uploads, and shows which inputs the kernels overwrite.
        if case.reset:
            case.reset()
        self._returned = host.opencl.first_run(self._run) if host.opencl else self._run()
        self._backends = host.backends()
        self._cold = definition.cache == "cold"
        self._needs_reset = bool(case.reset or self._cold or (host.opencl and host.opencl.restores))
        self._clock = definition.timer

    def describe(self) -> dict[str, Any]:
        """The fields of `results.model.Measurement` that are known before any timing."""
        case, opencl = self._case, self._host.opencl
        self._time(self._run, 1)
        inputs = [array for array in self._bench._arrays if array._role == "input"]
        largest = max(inputs, key=lambda array: array.size, default=None)
        shape = case.shape or (largest.shape if largest else None)
        outputs = self._outputs() if case.reference and case.check else []
        by_device = opencl is not None and self._clock == "device"
        return {
            "device": self._backends[0].identity(),
            "clock": self._clock,
            "cache": self._definition.cache,
            "fingerprint": opencl.fingerprint(self._cold) if opencl and by_device else None,
            "launches": opencl.launches() if opencl else [],
            "programs": opencl.outlines() if opencl else {},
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

    def check(self, also: Tolerance | None, known_good: str | None) -> Finding:
        """Check the first run's result, by the case's own tolerance and by `also`."""
        if also is not None and also not in self._rules:
            self._rules.append(also)
        self._passed = known_good
        return self._check()

    def recheck(self) -> Finding:
        """Check what the timed loop left, then one more run into freshly poisoned arrays.

        The second check catches a kernel that does its work only the first time.
        """
        if not (self._case.check and self._case.reference):
            return self._check()
        has_output = self._case.output is not None
        finding = self._check() if has_output else Finding("passed")
        if finding.status == "passed":
            self._poison()
            self._before()
            self._returned = self._run()
            finding = self._check()
        if finding.status == "passed":
            return finding
        return replace(finding, message=f"after the timed loop, {finding.message}")

    def warm_up(self) -> float:
        """Run for a moment; returns the duration of one run, roughly."""
        deadline = time.perf_counter() + _WARM_UP_S
        times = [self._time(self._run, 1)]
        while time.perf_counter() < deadline:
            times.append(self._time(self._run, 1))
        if self._host.opencl:
            self._host.opencl.forget_times()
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
        opencl = self._host.opencl
        on_host = opencl is not None and not opencl.launches_anything(work)
        deadline = time.perf_counter() + _REFERENCE_S
        times: list[float] = []
        while len(times) < 30 and (not times or time.perf_counter() < deadline):
            times.append(wall_time(work, None, 1, []) if on_host else self._time(work, 1))
        self._before()
        self._run()
        return statistics.median(times)

    def count(self) -> dict[str, Any]:
        """On Oclgrind: the fields of `results.model.Counts`, for one run with a right result."""
        from bench_action.worker.opencl import counts

        opencl, finding = self._host.opencl, self._check()
        if opencl is None or finding.status == "failed":
            raise BenchmarkError(finding.message or "it launches no OpenCL kernel")
        if self._case.reset:
            self._case.reset()
        opencl.restore()
        opencl.synchronize()
        values = counts.during(self._run, opencl.synchronize)
        if not values:
            raise BenchmarkError("Oclgrind printed no counts")
        kernels = dict.fromkeys(launch["kernel"] for launch in opencl.launches())
        return {"kernels": list(kernels), "values": values}

    def launch_times(self) -> list[float]:
        return self._host.opencl.launch_times() if self._host.opencl else []

    def keep_programs(self) -> None:
        if self._host.opencl:
            self._host.opencl.keep_programs()

    def _time(self, work: Work, batch: int) -> float:
        if self._clock == "device":
            elapsed = self._backends[0].device_time(work, self._before, batch)
            if elapsed is not None:
                return elapsed
            self._clock = "wall"
        return wall_time(work, self._before if self._needs_reset else None, batch, self._backends)

    def _before(self) -> None:
        if self._host.opencl:
            self._host.opencl.restore()
        if self._case.reset:
            self._case.reset()
        if self._cold:
            self._backends[0].flush_cache()

    def _poison(self) -> None:
        for array in self._bench._arrays:
            if array._role != "input" and array._stored is not None:
                array._stored[...] = array._dtype.poison()[0]
        if self._host.opencl:
            self._host.opencl.poison()

    def _check(self) -> Finding:
        case = self._case
        if not case.check:
            return Finding("unchecked", "it opts out of the result check")
        if case.reference is None:
            return Finding("unchecked", "it has no reference: add one, or opt out with check=False")
        outputs = self._outputs()
        digest = _digest([values for values, _ in outputs])
        if digest == self._passed:
            return Finding("passed", digest=digest)
        references = [_to_numpy(value)[0] for value in _several(case.reference())]
        if len(references) != len(outputs):
            raise BenchmarkError(
                f"the case has {len(outputs)} outputs and its reference returns "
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

    def _outputs(self) -> list[tuple[NDArray[Any], str]]:
        for backend in self._backends:
            backend.synchronize()
        output = self._returned if self._case.output is None else self._case.output
        if callable(output):
            output = output()
        if output is None:
            raise BenchmarkError("the case has a reference and no output: add output=... to it")
        return [_to_numpy(value) for value in _several(output)]


def _several(value: Any) -> list[Any]:
    holds_arrays = (
        isinstance(value, list) and value and all(np.ndim(v) or isinstance(v, Array) for v in value)
    )
    return list(value) if isinstance(value, tuple) or holds_arrays else [value]


def _to_numpy(value: Any) -> tuple[NDArray[Any], str]:
    """A result as a NumPy array, with the name of the dtype that it was computed in."""
    if isinstance(value, Array):
        return value.read(), value.dtype
    values = np.asarray(value)
    return values, DType.of(values.dtype).name


def _digest(outputs: list[NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for values in outputs:
        plain = values.astype(str) if values.dtype.hasobject else values
        digest.update(np.ascontiguousarray(plain).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)
