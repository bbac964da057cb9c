"""The plain check: a case's results against its reference."""

import itertools
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.devices import tensors
from bench_action.devices.backend import Backend
from bench_action.devices.tensors import is_writable, to_numpy
from bench_action.outputs import on_device
from bench_action.outputs.finding import Finding
from bench_action.outputs.naming import about, matched, several
from bench_action.outputs.tolerance import Tolerance, combine, compare
from bench_action.suite import Array, Bench, Case
from bench_action.suite.dtypes import NARROW, DType
from bench_action.suite.runtime import BenchmarkError


class ResultCheck:
    def __init__(self, case: Case, bench: Bench) -> None:
        self.own = Tolerance.of(case)
        self.dtypes: dict[str, str] = {}
        """Of the outputs, once they are known."""
        self._case, self._bench = case, bench
        self._rules = [self.own]
        self._passed: str | None = None

    def expect(self, also: Tolerance | None, known_good: str | None) -> None:
        """A second rule, and the digest of results that have passed both."""
        # Comparing twice by the same rule would only take longer.
        if also and (replace(also, dtypes={}) != self.own or also.dtypes not in ({}, self.dtypes)):
            self._rules.append(also)
        self._passed = known_good

    def check(self, results: dict[str, Any], backend: Backend) -> Finding:
        live = {name: tensors.in_place(value) for name, value in results.items()}
        digest = backend.digest(list(live.values()))
        arrays = [] if digest else [to_numpy(value)[0] for value in results.values()]
        if complaints := backend.complaints():
            return Finding("failed", next(iter(complaints.values())))
        digest = digest or _digest(arrays)
        # Python objects have no bytes to digest.
        if digest == self._passed and not any(values.dtype.hasobject for values in arrays):
            return Finding("passed", digest=digest)
        if callable(self._case.check):
            values = {name: to_numpy(value)[0] for name, value in results.items()}
            found = by_function(self._case.check, values)
            self._passed = digest if found.status == "passed" else None
            return replace(found, digest=self._passed)
        # The reference may write where the results lie.
        kept = dict(zip(results, arrays or map(tensors.copy, live.values()), strict=True))
        references, findings = self.references(kept), []
        for rule, (name, value) in itertools.product(self._rules, kept.items()):
            own = tensors.size_and_dtype(results[name])[1]
            dtype, limits = rule.dtypes.get(name, own), rule.for_output(name)
            reference = references[name]
            found = on_device.passed(value, dtype, reference, limits) or compare(
                _numbers(value, own), dtype, to_numpy(reference)[0], limits
            )
            held = f"; it is {own}, and held to the base's {dtype}" if dtype != own else ""
            findings.append(replace(found, message=about(name, f"{found.message}{held}")))
        finding = combine(findings, digest)
        self._passed = finding.digest
        return finding

    def references(self, outputs: dict[str, Any]) -> dict[str, Any]:
        assert self._case.reference
        values = matched(list(outputs), self._case.reference())
        for array in self._bench._arrays:
            vars(array).pop("exact", None)  # a reference may have worked on it in place
        checked = [*several(self._case.output), *outputs.values()]
        for value in values.values():
            is_array = isinstance(value, Array) or is_writable(value)
            if is_array and any(value is output for output in checked):
                raise BenchmarkError(
                    "the reference returns the output itself, so it checks nothing. Compute it "
                    "from the inputs' .exact"
                )
        return values


def by_function(check: Callable[[Any], bool], outputs: dict[str, NDArray[Any]]) -> Finding:
    """`Case.check` gets one array, or several in a tuple or a dict."""
    is_tuple = all(name.isdecimal() for name in outputs)
    try:
        is_right = check(outputs.get("", tuple(outputs.values()) if is_tuple else outputs))
    except (AssertionError, IndexError) as error:  # a wrong index is a wrong answer
        return Finding("failed", f"its check raises {type(error).__name__}: {str(error)[:300]}")
    if not isinstance(is_right, bool | np.bool_) and getattr(is_right, "shape", None) != ():
        raise BenchmarkError(f"check must return True or False, not {type(is_right).__name__}")
    return Finding("passed") if is_right else Finding("failed", "its check finds the output wrong")


def _numbers(value: Any, dtype: str) -> NDArray[Any]:
    """CuPy holds the narrow floats as their bits."""
    if isinstance(value, np.ndarray):
        return value
    values = to_numpy(value)[0]
    return (
        DType.of(dtype).decode(values) if dtype in NARROW and values.dtype.kind == "u" else values
    )


def _digest(outputs: list[NDArray[Any]]) -> str:
    """A checksum, since a hash costs more than most runs. It misses one change in 2**32."""
    return ",".join(f"{values.dtype}{values.shape}:{_checksum(values)}" for values in outputs)


def _checksum(values: NDArray[Any]) -> int:
    if values.dtype.hasobject:
        return 0
    return zlib.crc32(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
