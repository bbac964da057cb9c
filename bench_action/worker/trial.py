"""One benchmark in one process: set up, checked, timed, and checked again."""

import functools
import statistics
import sys
import time
from dataclasses import asdict, replace
from types import CoroutineType, GeneratorType
from typing import Any

from numpy.typing import NDArray

from bench_action.devices import tensors
from bench_action.devices.backend import Backend, Work, wall_time, without_collection
from bench_action.devices.tensors import to_numpy
from bench_action.outputs.naming import named, several
from bench_action.outputs.result import ResultCheck
from bench_action.outputs.tolerance import Finding, Tolerance
from bench_action.suite.decorator import label
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker.keeper import poison_free_memory
from bench_action.worker.messages import Description
from bench_action.worker.setup import SetUp

Outputs = dict[str, tuple[NDArray[Any], str]]
"""Each with the name of the dtype that it was computed in."""

_WARM_UP_S = 0.003
_REFERENCE_S = 0.1
_HOST_SAMPLES = 12


class Trial:
    refuses_lazy_work = True

    def __init__(self, setup: SetUp) -> None:
        self._setup = setup
        self._host = host = setup.host
        self._bench, self._case, definition = setup.bench, setup.case, setup.definition
        case = self._case
        self._backends = host.backends()
        if case.run is None:
            if case.reference is None or self.backend.has_launched:
                raise BenchmarkError("run is None, as if called already: write run=lambda: ...")
            raise Unavailable("it has a reference and no kernel yet")
        self._run: Work = case.run
        self._result_check = ResultCheck(case, self._bench)

        # The first run compiles, uploads, and shows which inputs the kernels overwrite.
        if case.reset:
            case.reset()
        self._keep_outputs()
        host.keeper.before_first_run()
        started = time.perf_counter_ns()
        self._returned = self.backend.first_run(self._run)
        if self.refuses_lazy_work:
            _refuse_lazy(self._returned)
        if any(hasattr(value, "block_until_ready") for value in several(self._returned)):
            self._run = functools.partial(_awaited, case.run)
        if "torch._inductor.cudagraph_trees" in sys.modules:  # its next run takes this memory back
            pytree = sys.modules["torch"].utils._pytree
            self._returned = pytree.tree_map_only(tensors.is_torch, tensors.copy, self._returned)
        self._backends = host.backends([*several(case.output), *several(self._returned)])
        self._synchronize()
        self.first_run_ns = time.perf_counter_ns() - started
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
        traced = self._traced()
        if len(self._bench._arrays) > made:
            raise BenchmarkError("every run makes another array: make them once, before the Case")
        inputs = [array for array in self._bench._arrays if array._role == "input"]
        largest = max(inputs, key=lambda array: array.size, default=None)
        shape = case.shape or (largest.shape if largest else None)
        results = self.results() if case.reference and case.check else {}
        outputs = {name: tensors.size_and_dtype(value) for name, value in results.items()}
        if stray := self._result_check.own.outputs.keys() - outputs.keys() if outputs else ():
            known = ", ".join(outputs) or "one"
            raise BenchmarkError(
                f"a tolerance is for the output {min(stray)}, and the case has {known}"
            )
        dtypes = self._result_check.dtypes = {name: dtype for name, (_, dtype) in outputs.items()}
        setup = traced.setup | {
            "tolerance": asdict(replace(self._result_check.own, dtypes=dtypes)),
            "varies": self._setup.definition.vary,
            "check_waived": not case.check,
            "workload": {
                "params": {name: label(value) for name, value in self._setup.params.items()},
                "overridden": self._setup.is_overridden,
                "outputs": [size for size, _ in outputs.values()],
                "ranges": [(draw.low, draw.high, draw.is_stated) for draw in self._bench._draws],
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
        return replace(traced, setup=setup, warnings=self._bench._warnings)

    def _traced(self) -> Description:
        """What a run does on its device, and by which clock it is timed."""

        def afresh() -> None:
            self._host.keeper.poison_outputs()  # or they would differ as a sum's order does
            self._before()

        with self._host.tuners.choices() as tuning:
            self.backend.watch(self._run, afresh)
            self._time(self._run, 1)
        trace, programs = self.backend.trace(self._cold)
        waits = self._clock == "device" and self.backend.waits(self._run)
        if is_on_host := self._clock == "wall" or waits:
            trace |= {"fingerprint": None, "doubt": None}  # the host's work is timed too
        setup = {"clock": self._clock, "cache": self._setup.definition.cache, "waits": waits}
        return Description(
            self.backend.identity(),
            setup,
            trace | {"tuning": tuning},
            programs,
            may_fork=self.backend.may_fork and not is_on_host,
            memory=self.backend.memory(),
        )

    def check(self, also: Tolerance | None, known_good: str | None) -> Finding:
        """Check the first run's result, by the case's own tolerance and by `also`."""
        self._result_check.expect(also, known_good)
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

    def returned(self) -> dict[str, Any] | None:
        """What the first run returned, where no reference says what is right."""
        return None

    def repeats_itself(self, runs: int) -> bool:
        return self.backend.repeats(self._run, self._between_rehearsals, runs)

    @property
    def _between_rehearsals(self) -> Work | None:
        """A backend that holds the arrays launches nothing in them, so they need no restoring."""
        return self._case.reset if self.backend.holds_arrays else self._reset

    def host_times(self) -> list[float]:
        """Once its results are checked. There are none where the samples include them."""
        is_apart = self._clock == "device" and not self.backend.waits(self._run)
        times = self.backend.host_times(self._run, self._between_rehearsals) if is_apart else []
        return [round(value) for value in times[:: len(times) // _HOST_SAMPLES + 1]]

    def warm_up(self) -> float:
        """Run for a moment; returns the duration of one run, roughly."""
        self.backend.time_launches(self._run, self._reset)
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
        with without_collection():
            times = [self._time(self._run, batch) for _ in range(count + lead_in)]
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

    def run_again(self, poisons: bool = False, waits: bool = True) -> None:
        """One more run from the same inputs, untimed."""
        if poisons:
            self.poison()
        self._host.keeper.restore()
        if self._case.reset:
            self._case.reset()
        self.backend.restore()
        self._returned = self._run()
        if waits:
            self._synchronize()

    def results(self) -> dict[str, Any]:
        """What the last run left, as it lies: on the device, for one."""
        output = self._returned if self._case.output is None else self._case.output
        if callable(output):
            output = output()
        if output is None:
            raise BenchmarkError("the case has a reference and no output: add output=... to it")
        return named(output)

    def outputs(self) -> Outputs:
        self._synchronize()
        return {name: to_numpy(value) for name, value in self.results().items()}

    def references(self, outputs: Outputs) -> dict[str, NDArray[Any]]:
        found = self._result_check.references(
            {name: values for name, (values, _) in outputs.items()}
        )
        return {name: to_numpy(value)[0] for name, value in found.items()}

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

    def poison(self) -> None:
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
        if finding.status != "failed" or not may_need_reset or not self._check_afresh().digest:
            return finding
        hint = "One run alone is right: if it works in place, give the Case a reset"
        for _ in range(3):  # work in place goes wrong in every second run; a race does not
            self._check_afresh()
            self.run_again()
            if self._check().status == "passed":
                hint = "Other runs are right: look for a race, or for memory that is never set"
        return replace(finding, message=f"{finding.message}. {hint}")

    def _check_afresh(self) -> Finding:
        self.poison()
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
        self._synchronize()
        return self._result_check.check(self.results(), self.backend)


def _awaited(run: Work) -> object:
    """JAX returns before its work is done."""
    returned = run()
    for value in several(returned):
        getattr(value, "block_until_ready", bool)()
    return returned


def _refuse_lazy(returned: object) -> None:
    if isinstance(returned, GeneratorType | CoroutineType):
        returned.close()
        remedy = "list(...)" if isinstance(returned, GeneratorType) else "asyncio.run(...)"
        raise BenchmarkError(
            f"run returned a {type(returned).__name__}, so its work was never done. "
            f"Wrap the call in {remedy}"
        )


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)
