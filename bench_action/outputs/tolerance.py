"""Whether an output agrees with its reference."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.outputs.finding import Finding
from bench_action.suite.case import Case, by_output
from bench_action.suite.dtypes import FP8

# The largest error, as a share of the reference's largest magnitude. Integers are exact.
DEFAULT_LIMITS = {"f32": 1e-4, "c64": 1e-4, "f64": 1e-9, "c128": 1e-9, "f16": 2e-3, "bf16": 1.6e-2}
DEFAULT_LIMITS |= dict.fromkeys(FP8, DEFAULT_LIMITS["f16"])
# fp8 is too coarse for that alone: each element may also be one step off. These are a step's share
# of the value, and the smallest step.
STEPS = {name: (2.0**-3, 2.0**-9) if "e4m3" in name else (2.0**-2, 2.0**-16) for name in FP8}
_ROUNDED, _FLIPPED = 0.625, 0.1  # in steps, what rounding may cost; the share that may be beyond it
_DEFAULT_COSINE, _FP8_COSINE = 0.999, 0.99  # rounding to e5m2 alone gives 0.9986

CHUNK = 1 << 16  # elements compared at once, so that the temporaries stay in cache


@dataclass(frozen=True)
class Tolerance:
    atol: float | None = None
    rtol: float | None = None
    min_cosine: float = _DEFAULT_COSINE
    outputs: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    """`atol` and `rtol` for the outputs that have their own."""
    dtypes: dict[str, str] = field(default_factory=dict)
    """Those that set the default limits, in place of each output's own."""

    @classmethod
    def of(cls, case: Case) -> "Tolerance":
        atol, rtol = by_output(case.atol), by_output(case.rtol)
        both = {
            name: (atol.get(name, atol.get("")), rtol.get(name, rtol.get("")))
            for name in atol | rtol
        }
        return cls(*both.pop("", (None, None)), case.min_cosine, both)

    def for_output(self, name: str) -> "Tolerance":
        return Tolerance(*self.outputs.get(name, (self.atol, self.rtol)), self.min_cosine)

    def limits(self, dtype: str, scale: float) -> tuple[float, float, float]:
        """`atol`, `rtol` and the least cosine, given the reference's largest magnitude."""
        is_coarse = dtype in FP8 and self.min_cosine == _DEFAULT_COSINE
        cosine = _FP8_COSINE if is_coarse else self.min_cosine
        if self.atol is not None or self.rtol is not None:
            return self.atol or 0.0, self.rtol or 0.0, cosine
        share, smallest = STEPS.get(dtype, (0.0, 0.0))
        return DEFAULT_LIMITS.get(dtype, 1e-9) * scale + smallest, share, cosine


def compare(output: NDArray[Any], dtype: str, reference: NDArray[Any], rule: Tolerance) -> Finding:
    """Check shape, finiteness, largest error and cosine similarity, in that order."""
    if output.shape != reference.shape and not output.size == reference.size == 1:
        return _failed(f"the output has shape {output.shape}, the reference {reference.shape}")
    if output.size == 0:
        return _failed("the output is empty, so it checks nothing")
    if is_exact(output, dtype, rule):
        return _compare_exactly(output, reference)

    scale = max(float(np.abs(_finite(r)).max()) for _, _, r in chunks(output, reference))
    atol, rtol, min_cosine = rule.limits(dtype, scale)
    largest = dot = output_norm = reference_norm = 0.0
    finite = wrong = coarse = 0
    is_stepped = dtype in FP8 and rule.atol is None and rule.rtol is None
    worst = (0.0, 0, 0.0)  # how far past its limit, where, and that limit
    for start, got, want in chunks(output, reference):
        usable = np.isfinite(want)
        finite += int(usable.sum())
        if not (usable.all() and np.isfinite(got).all()):
            same = (got == want) | (np.isnan(got) & np.isnan(want))
            if (bad := ~same & ~(usable & np.isfinite(got))).any():
                where = element(output, reference, start + int(bad.argmax()))
                return _failed(f"{where}; an element that was never written reads as nan")
            got, want = _finite(got), _finite(want)
        error = np.abs(got - want)
        excess = error - (atol + rtol * np.abs(want) if rtol else atol)
        at = int(excess.argmax())
        if excess[at] > 0:
            wrong += int((excess > 0).sum())
            worst = max(worst, (float(excess[at]), start + at, float(error[at] - excess[at])))
        largest = max(largest, float(error.max()))
        if is_stepped:
            coarse += int((error > atol + _ROUNDED * rtol * np.abs(want)).sum())
        got, want = got / (scale or 1), want / (scale or 1)
        dot += float(np.vdot(got, want).real)
        output_norm += float(np.vdot(got, got).real)
        reference_norm += float(np.vdot(want, want).real)

    if finite == 0:
        return _failed("the reference has no finite element, so it checks nothing")
    # A zero vector has no direction: against one, only the error counts.
    cosine = dot / (math.sqrt(output_norm * reference_norm) or 1) if reference_norm else None
    if wrong:
        message = (
            f"{wrong:,} of {output.size:,} elements are off: "
            f"{element(output, reference, worst[1])} (allowed error {worst[2]:.3g})"
        )
        return Finding("failed", message, largest, cosine)
    if coarse > 2 + _FLIPPED * output.size:
        message = (
            f"{coarse:,} of {output.size:,} elements are further off than rounding to {dtype} "
            "makes them, as with a wrong scale"
        )
        return Finding("failed", message, largest, cosine)
    if cosine is not None and cosine < min_cosine - 1e-12:
        message = f"the cosine similarity is {cosine:.6f}, under {min_cosine}"
        return Finding("failed", message, largest, cosine)
    return Finding("passed", None, largest, cosine)


def is_exact(output: NDArray[Any], dtype: str, rule: Tolerance) -> bool:
    is_whole = output.dtype.kind in "iub" or dtype[0] in "iu" or dtype == "bool"
    return output.dtype.kind not in "iubfc" or (
        is_whole and rule.atol is None and rule.rtol is None
    )


def combine(findings: Sequence[Finding], digest: str) -> Finding:
    """One finding for several outputs or rules: the first failure, else the worst figures."""
    for finding in findings:
        if finding.status != "passed":
            return finding
    errors = [f.max_error for f in findings if f.max_error is not None]
    cosines = [f.cosine for f in findings if f.cosine is not None]
    return Finding("passed", None, max(errors, default=None), min(cosines, default=None), digest)


def _compare_exactly(output: NDArray[Any], reference: NDArray[Any]) -> Finding:
    differs = np.asarray(output.reshape(-1) != reference.reshape(-1))
    if not differs.any():
        return Finding("passed", max_error=0.0)
    at = int(differs.argmax())
    where, hint = element(output, reference, at), _why(output.flat[at], reference.flat[at])
    return _failed(f"{int(differs.sum()):,} of {output.size:,} elements differ: {where}{hint}")


def _why(got: Any, want: Any) -> str:
    """The usual causes of a wrong integer, where its value gives one away."""
    if not (isinstance(got, np.integer) and isinstance(want, np.integer)):
        return ""
    modulus, poison = 1 << 8 * got.itemsize, int.from_bytes(b"\xa5" * got.itemsize)
    if (int(got) - int(want)) % modulus == 0:
        return f"; if it is meant to wrap around, end the reference with .astype('{got.dtype}')"
    if int(got) % modulus == poison:
        return "; an element that was never written reads so"
    is_near = got.itemsize >= 4 and abs(int(got) % modulus - poison) < 1 << 24
    return "; if the kernel adds to it, use b.zeros: an output starts as poison" if is_near else ""


def chunks(
    output: NDArray[Any], reference: NDArray[Any]
) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
    wide = np.result_type(output.dtype, reference.dtype, np.float64)
    got, want = output.reshape(-1), reference.reshape(-1)
    for start in range(0, got.size, CHUNK):
        part = slice(start, start + CHUNK)
        yield start, got[part].astype(wide, copy=False), want[part].astype(wide, copy=False)


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    usable = np.isfinite(values)
    return values if usable.all() else np.where(usable, values, 0)


def element(output: NDArray[Any], reference: NDArray[Any], at: int) -> str:
    index = ", ".join(str(i) for i in np.unravel_index(at, output.shape or (1,)))
    got, want = (short(array.flat[at]) for array in (output, reference))
    return f"output[{index}] is {got}, should be {want}"


def short(value: Any) -> str:
    return f"{value:.7g}" if isinstance(value, np.inexact) else str(value)[:80]


def _failed(message: str) -> Finding:
    return Finding("failed", message)
