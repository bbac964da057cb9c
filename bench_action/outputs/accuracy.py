"""How far an output is from its reference, in figures that can be set beside the other side's."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.outputs import tolerance
from bench_action.outputs.tolerance import DEFAULT_LIMITS, STEPS, Tolerance, chunks
from bench_action.recipes.recipe import NOT_FINITE

# The error of one rounding, the magnitude under which a device may flush to 0, and the largest.
_SINGLE, _DOUBLE = (2.0**-24, 2.0**-126, 3e38), (2.0**-53, 1e-300, 1e300)
_FORMATS = {
    "f32": _SINGLE,
    "c64": _SINGLE,
    "f16": (2.0**-11, 2.0**-22, 65_000),
    "bf16": (2.0**-8, *_SINGLE[1:]),
    "f8e4m3": (2.0**-4, 2.0**-9, 448),
    "f8e4m3fnuz": (2.0**-4, 2.0**-10, 240),
    **dict.fromkeys(("f8e5m2", "f8e5m2fnuz"), (2.0**-3, 2.0**-16, 57_344)),
}
_SHARES = {"half": 0.5, "a tenth": 0.1, "a hundredth": 0.01, "a thousandth": 0.001}
_FEWEST_BEYOND = 16  # elements, for a share of them to mean anything
_SAMPLED = 1 << 16
_ROUNDINGS = 32  # that any rewrite of a formula may cost
_NORMALISED = 4000  # a few roundings of a mean, over the root of 1e-6
_PROJECTIONS = 3
MAGNIFYING = ("large", "large-negative", "offset", "far-outside", "far-below", "huge")
"""Inputs in the hundreds magnify the rounding errors of any formula."""
_SLIGHT = 0.02  # of the largest magnitude
_FAR_INSIDE = 0.1  # of a stated tolerance
_MAGNIFIED = 30  # times the limit: exp(x - logsumexp(x)) is within that, a one-pass variance is not


@dataclass(frozen=True)
class Deviation:
    excess: float
    """The worst element's error, in times what is allowed."""
    at: int = 0
    message: str | None = None
    is_slight: bool = False
    """Its first digits are right."""


def deviation(
    output: NDArray[Any],
    dtype: str,
    reference: NDArray[Any],
    rule: Tolerance,
    values: str = "",
    floor: float = 0,
) -> Deviation | None:
    """Only elements whose right value is finite in this dtype count, unless `values` are not.

    A tolerance was written for the timed inputs, so the dtype's own is allowed where it is wider.
    """
    if output.shape != reference.shape and not output.size == reference.size == 1:
        return Deviation(
            math.inf, 0, f"the output has shape {output.shape}, the reference {reference.shape}"
        )
    if not output.size:
        return None
    if tolerance.is_exact(output, dtype, rule) or reference.dtype.kind not in "iubfc":
        differs = np.asarray(output.reshape(-1) != reference.reshape(-1))
        return _worded(
            output,
            reference,
            math.inf if differs.any() else 0,
            int(differs.argmax()),
            int(differs.sum()),
        )
    is_strict = values in NOT_FINITE
    (_, tiny, most), scale = _FORMATS.get(dtype, _DOUBLE), largest(reference, dtype)
    if scale < 0 and not is_strict:
        return None
    limit = DEFAULT_LIMITS.get(dtype, 1e-9)
    if values in MAGNIFYING:
        limit = max(limit, _MAGNIFIED * min(limit, DEFAULT_LIMITS["f32"]))
    least = max(limit * scale, floor, 0) + tiny
    worst, wrong, step = (0.0, 0), 0, STEPS.get(dtype, (0.0,))[0]
    for start, got, want in chunks(output, reference):
        size = np.abs(want)
        allowed = (
            np.maximum(least + step * size, (rule.atol or 0) + (rule.rtol or 0) * size)
            if rule.rtol or step
            else max(least, rule.atol or 0)
        )
        excess = np.abs(got - want) / allowed
        if not (excess.max() <= 1):
            is_same = (got == want) | (np.isnan(got) & np.isnan(want))
            counts = ~is_same & ((size < most) | (is_strict & ~np.isfinite(want)))
            excess = np.where(counts, np.nan_to_num(excess, nan=np.inf, posinf=np.inf), 0)
            wrong += int((excess > 1).sum())
        worst = max(worst, (float(excess.max()), start + int(excess.argmax())))
    found = _worded(output, reference, *worst, wrong)
    return replace(found, is_slight=found.excess * least <= _SLIGHT * scale)


def largest(reference: NDArray[Any], dtype: str) -> float:
    """Its largest magnitude that this dtype holds, or -1."""
    most, is_numbers = _FORMATS.get(dtype, _DOUBLE)[2], reference.dtype.kind in "iubfc"
    sizes = (np.abs(want) for _, _, want in (chunks(reference, reference) if is_numbers else ()))
    return max((float(size.max(where=size < most, initial=-1)) for size in sizes), default=-1)


def floor(dtype: str, scale: float, magnitude: float) -> float:
    """The error that is allowed however small the answer.

    That is what rounding costs at the `scale` of the timed answer, on inputs of this `magnitude`.
    """
    rounding = _FORMATS.get(dtype, _DOUBLE)[0]
    return min(scale, 1) * max(rounding, _ROUNDINGS * min(rounding, _SINGLE[0]) * max(magnitude, 1))


def drift(reference: NDArray[Any], dtype: str, terms: float) -> float:
    """What summing so many equal numbers in order may cost: their roundings all go one way."""
    rounding = min(_FORMATS.get(dtype, _DOUBLE)[0], _SINGLE[0])
    return largest(reference, dtype) * rounding * terms / 4


def remainder(reference: NDArray[Any], dtype: str, scale: float, magnitude: float) -> float:
    """What rounding may leave where equal inputs cancel the whole answer.

    That may then be multiplied by another input, or divided by the root of an epsilon.
    """
    gain = max(_ROUNDINGS * magnitude, _NORMALISED * min(scale, 1))
    most = min(_FORMATS.get(dtype, _DOUBLE)[0], _SINGLE[0]) * magnitude * gain
    return most if largest(reference, dtype) < _ROUNDINGS * _DOUBLE[0] * magnitude else 0


def has_cancelled(dtype: str, scale: float, timed_scale: float) -> bool:
    """Whether a whole answer is so small that its own digits say nothing."""
    return DEFAULT_LIMITS.get(dtype, 1e-9) * scale < floor(dtype, timed_scale, 1)


def spread(output: NDArray[Any], reference: NDArray[Any]) -> NDArray[Any] | None:
    """`output`, right wherever either is not finite. `None` if just one is finite throughout."""
    if output.dtype.kind not in "fc" or output.shape != reference.shape:
        return output
    ours, theirs = np.isfinite(output), np.isfinite(reference)
    return np.where(ours & theirs, output, reference) if ours.all() == theirs.all() else None


def zeroed(
    output: NDArray[Any], dtype: str, reference: NDArray[Any], rule: Tolerance
) -> dict[str, tuple[float, float]]:
    """Like `errors`, for the share of elements that rounding before a subtraction has cancelled."""
    if dtype not in DEFAULT_LIMITS or output.shape != reference.shape or not output.size:
        return {}
    least = max(_FAR_INSIDE * (rule.atol or 0), 1e-4 * largest(reference, dtype), 1e-6)
    lost = int(((output == 0) & (np.abs(reference) > least)).sum())
    return {
        "zeroed": (_short((lost + 0.25) / output.size), _short(_FEWEST_BEYOND / 2 / output.size))
    }


def errors(
    output: NDArray[Any],
    dtype: str,
    reference: NDArray[Any],
    terms: float,
    luck: float,
    rule: Tolerance | None = None,
) -> dict[str, tuple[float, float]]:
    """Relative errors by name, each with the most that an innocent rewrite could make it.

    Summing `terms` numbers in another order can cost their square root in roundings. And where
    terms cancel, one element in n is n times smaller than most, with an error as large as theirs.
    """
    if (
        dtype not in DEFAULT_LIMITS
        or output.size != reference.size
        or reference.dtype.kind not in "iubfc"
    ):
        return {}
    rounding, tiny, most = _FORMATS.get(dtype, _DOUBLE)
    step = max(1, output.size // _SAMPLED) | 1
    wide = np.result_type(output.dtype, reference.dtype, np.float64)
    got, want = (values.reshape(-1)[::step].astype(wide) for values in (output, reference))
    usable = (np.abs(want) < most) & np.isfinite(got)
    error, size = np.abs(got - want)[usable], np.abs(want)[usable]
    if not size.size or (scale := size.max()) < tiny / rounding:
        return {}
    # Narrow dtypes are summed in single precision.
    reordering = min(rounding, _SINGLE[0]) * math.sqrt(terms)
    innocent = luck * max(_ROUNDINGS * rounding, reordering)
    overall = math.sqrt(np.square(error / scale).sum() / np.square(size / scale).sum())
    found = {"overall": (overall, innocent), "at worst": (error.max() / scale, 4 * innocent)}
    is_normal = size > tiny / rounding
    relative = np.sort(error[is_normal] / size[is_normal])
    for name, share in _SHARES.items():
        if (beyond := int(share * relative.size)) >= _FEWEST_BEYOND:
            most = max(_ROUNDINGS * rounding, max(8 * rounding, reordering) / share)
            found[f"in {name} of its elements"] = (relative[-beyond], most)
    stated = (rule.atol or 0) + (rule.rtol or 0) * size if rule else 0
    is_far_inside = bool((error < _FAR_INSIDE * stated).all())
    return {
        name: (
            _short(max(value, rounding / 2)),
            _short(max(most, value) if is_far_inside else most),
        )
        for name, (value, most) in found.items()
    }


def sketch(reference: NDArray[Any], dtype: str, rule: Tolerance) -> list[float]:
    """How far two references may differ, then sums that tell whether they do: random signs each."""
    if reference.dtype.kind not in "iubfc" or not reference.size:
        return []
    sums, norm = np.zeros(_PROJECTIONS), 0.0
    for start, _, want in chunks(reference, reference):
        flat = np.nan_to_num(
            want.real + 2 * want.imag if want.dtype.kind == "c" else want, posinf=0, neginf=0
        )
        flat = flat.clip(-1e100, 1e100)
        sums += _signs()[:, : flat.size] @ flat * (1 + start / reference.size)
        norm = math.hypot(norm, float(np.linalg.norm(flat)))
    stated = (rule.rtol or 0) * norm + (rule.atol or 0) * math.sqrt(reference.size)
    return [max(stated, DEFAULT_LIMITS.get(dtype, 1e-13) * norm), *sums.tolist()]


@cache
def _signs() -> NDArray[np.float64]:
    bits = np.random.PCG64(0).random_raw((_PROJECTIONS, tolerance.CHUNK)) & np.uint64(1)
    return 2.0 * bits - 1


def _worded(
    output: NDArray[Any], reference: NDArray[Any], excess: float, at: int, wrong: int
) -> Deviation:
    if excess <= 1:
        return Deviation(excess, at)
    where = tolerance.element(output, reference, at)
    return Deviation(excess, at, f"{wrong:,} of {output.size:,} elements are off: {where}")


def _short(value: float) -> float:
    return float(f"{value:.3g}")
