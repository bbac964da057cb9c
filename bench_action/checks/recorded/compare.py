"""Whether the head's outputs differ from the base's by more than the base's own noise. Pure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.checks.recorded import unwritten
from bench_action.checks.recorded.arrays import epsilon, largest_finite
from bench_action.checks.recorded.outputs import Output
from bench_action.checks.recorded.protocol import Inputs

_SINGLE, _DOUBLE = epsilon("float32"), epsilon("float64")
_ROUNDINGS, _NARROW_ROUNDINGS = 32, 6  # by which two right formulas may differ
_NEGLIGIBLE = 1e-10  # a tenth of what a reference allows doubles
_IN_OTHER_DTYPES = {"float16": 0.9, "float64": _SINGLE / 10}
"""Halves need one digit right. On doubles, either side may have a constant in singles."""
_FEWEST_CANCELLED = 8
_CANCELLED_ROUNDINGS = 8  # of the largest element
_OWN_ERRORS = 4  # times the base's distance from its result in a wider dtype


@dataclass(frozen=True)
class Value:
    output: Output
    numbers: NDArray[Any] | None = None


Values = Mapping[str, Value]


@dataclass
class Noise:
    """Further runs of the base, on inputs for which the right answer is nearly the same."""

    runs: list[Values] = field(default_factory=list)
    wider: list[Values] = field(default_factory=list)
    ties: list[Values] = field(default_factory=list)
    """With whole numbers and infinities nudged too. Only for outputs that look like indexes."""
    is_nudged: bool = True
    """If not, nothing shows how far rounding errors grow, and half the digits must do."""


@dataclass(frozen=True)
class Terms:
    inputs: Inputs = field(default_factory=Inputs)
    is_recorded: bool = True
    """The project really makes this call, so even where its NaNs lie counts."""
    repeats_values: bool = False
    """The rounding errors of a sum then add up, and do not cancel."""
    may_be_a_stub: bool = False
    """Otherwise, a function that returned nothing is free to return something."""
    structure: str = ""
    """The recipe's."""
    other_dtype: str = ""
    """One that the inputs were given, and that the project may never use.

    A result may then be wider than the base's.
    """


def differences(
    base: Values, head: Values, noise: Noise, terms: Terms
) -> Iterator[tuple[str, str]]:
    """Each output's name, with how it differs."""
    has_result = any(name.startswith("result") for name in base)
    head_has_one = any(name.startswith("result") for name in head)
    if has_result != head_has_one and (has_result or terms.may_be_a_stub):
        yield "result", "is None on one side"
    for name, old in base.items():
        state, _, argument = name.partition(" ")
        new = head.get(name)
        if state == "intact":
            if f"overwritten {argument}" in head and all(name in run for run in noise.runs):
                yield name, "is overwritten, and the base leaves it"
            continue
        if state == "overwritten":
            if f"gradient of {argument}" in base:  # only its memory was used
                continue
            new = new or (None if has_result else head.get(f"intact {argument}"))
        if state == "gradient" and not any(other.startswith(state) for other in head):
            yield name, "is missing"
        if new and new.output != old.output and (how := _how(name, old, new, noise, terms)):
            yield name, how


def worded(output: str) -> str:
    state, _, argument = output.partition(" ")
    return f"argument {argument}" if state in ("intact", "overwritten") else output


def _how(name: str, old: Value, new: Value, noise: Noise, terms: Terms) -> str | None:
    def form(value: Value) -> tuple[str, tuple[int, ...]]:
        return value.output.kind, value.output.shape

    def numbers(runs: Sequence[Values]) -> list[NDArray[Any]]:
        found = (run[name] for run in runs if name in run and form(run[name]) == form(old))
        return [value.numbers for value in found if value.numbers is not None]

    before, after = old.output, new.output
    if any(name not in run or form(run[name]) != form(old) for run in noise.runs):
        return None
    if {before.kind, after.kind} == {"numbers", "a sequence"} and before.shape[:1] == after.shape[
        :1
    ]:
        return None  # a list in place of an array
    is_retyped = before.shape and before.dtype and after.dtype and before.dtype != after.dtype
    if is_retyped and terms.other_dtype:
        is_retyped = not 0 < epsilon(after.dtype) < epsilon(before.dtype)
    if form(old) != form(new) or is_retyped:
        return f"is {_described(after)}, and the base's {_described(before)}"
    if old.numbers is None or new.numbers is None or old.numbers.shape != new.numbers.shape:
        is_steady = all(run[name].output == before for run in noise.runs)
        return "differs from the base's" if is_steady and before.digest != after.digest else None
    runs, wider = numbers(noise.runs), numbers(noise.wider)
    if (is_unwritten := unwritten.elements(old.numbers, runs)).any():
        new = replace(new, numbers=np.where(is_unwritten, old.numbers, new.numbers))
        runs = [np.where(is_unwritten, old.numbers, run) for run in runs]
        wider = [np.where(is_unwritten, old.numbers, run) for run in wider]
    assert new.numbers is not None
    if old.numbers.dtype.kind in "biu" and new.numbers.dtype.kind in "biu":
        are_indexes = old.numbers.min(initial=0) >= 0 and old.numbers.dtype.itemsize == 8
        if are_indexes and old.numbers.max(initial=0) < terms.inputs.size:
            runs += numbers(noise.ties)
        wrong = _other_integers(old.numbers, new.numbers, runs + wider)
    else:
        with np.errstate(all="ignore"):
            allowed = _tolerance(old, runs, wider, noise.is_nudged, terms)
            wrong = _other_floats(old.numbers, new.numbers, allowed, runs, terms)
            if (
                terms.structure == "dominant"
                and epsilon(before.dtype) > _SINGLE
                and not wrong.any()
            ):
                wrong = _cancelled(old.numbers, new.numbers, runs)
    if not wrong.any():
        return None
    place = np.unravel_index(np.argmax(wrong), wrong.shape)
    is_whole = wrong.shape == before.shape
    at = f" at {[int(index) for index in place]}" if place and is_whole else ""
    share = f" ({np.count_nonzero(wrong):,} of {wrong.size:,} differ)" if wrong.size > 1 else ""
    return f"is {new.numbers[place]!s}{at}, where the base gives {old.numbers[place]!s}{share}"


def _other_integers(old: NDArray[Any], new: NDArray[Any], runs: Sequence[Any]) -> NDArray[Any]:
    """Where many ties were broken, chance has left some of the others as they were."""
    moved = np.zeros(old.shape, bool)
    for run in runs:
        moved |= run != old
    wrong = np.asarray((old != new) & ~moved)
    return wrong if wrong.sum() > moved.sum() else np.zeros_like(wrong)


def _other_floats(
    old: NDArray[Any], new: NDArray[Any], allowed: Any, runs: Sequence[Any], terms: Terms
) -> NDArray[Any]:
    """How many times the tolerance each element is off, or 0."""
    largest = np.finfo(old.dtype).max if old.dtype.kind == "f" else np.inf
    old, new = _wide(old), _wide(new)
    was_finite, is_finite = np.isfinite(old), np.isfinite(new)
    steady = np.ones(old.shape, bool)
    for run in runs:
        steady &= np.isfinite(run) == was_finite
    lost, gained = was_finite & ~is_finite, ~was_finite & is_finite
    if terms.is_recorded:
        gained |= ~was_finite & (old != new) & ~(np.isnan(old) & np.isnan(new))
    elif terms.inputs.is_finite:  # the base overflows, so it is no control
        gained &= False
        lost &= largest_finite(old) < largest / 16  # or nearly does
    else:  # a NaN may spread further or less far, but neither appear nor vanish
        lost, gained = lost & was_finite.all(), gained & is_finite.all()
        if terms.structure == "masked-row" and not np.isnan(old).any():  # the base takes such rows
            lost = np.isnan(new)
    excess = np.where(was_finite & is_finite, np.abs(new - old) / allowed, 0)
    return np.where(steady, np.where(lost | gained, np.inf, np.where(excess > 1, excess, 0)), 0)


def _cancelled(old: NDArray[Any], new: NDArray[Any], runs: Sequence[Any]) -> NDArray[Any]:
    """Small elements that have no digit right, though a nudge leaves the base's first digit."""
    size = np.abs(old)
    lost = (np.abs(new - old) > 0.6 * size) & (size > 1e-4 * size.max(initial=0))
    for run in runs:
        # A large logit's ulp moves its share by half, and never to nothing.
        lost &= np.abs(run - old) < np.where(new == 0, 0.9, 0.2) * size
    return np.asarray(lost & (lost.sum() >= _FEWEST_CANCELLED))


def _tolerance(
    old: Value, runs: Sequence[Any], wider: Sequence[Any], is_nudged: bool, terms: Terms
) -> NDArray[Any]:
    """For each element. One may be small by chance, so it gets at least what is typical."""
    assert old.numbers is not None
    values, inputs = _wide(old.numbers), terms.inputs

    def at_least_typical(sizes: Any) -> Any:
        finite = np.asarray(sizes)[np.isfinite(sizes)]
        top = finite.max(initial=0)
        return np.fmax(sizes, top and top * np.sqrt(np.mean(np.square(finite / top))))

    def spread(others: Sequence[Any]) -> Any:
        distances = [np.abs(_wide(other) - values) for other in others]
        return at_least_typical(np.max(distances, axis=0)) if others else 0.0

    eps = max(epsilon(old.output.dtype), inputs.epsilon, _DOUBLE)
    if np.array_equal(values, values.real.astype(np.float32), equal_nan=True):
        eps = max(eps, _SINGLE)  # whatever its dtype, it may have been computed in that
    size = at_least_typical(np.abs(values))
    unit = np.fmax(spread(runs), eps * size)
    terms_summed = max(inputs.longest, inputs.size / max(math.prod(old.output.shape), 1))
    reordering = terms_summed if terms.repeats_values else math.sqrt(terms_summed)
    # Narrow floats are summed in single precision.
    factor = (_NARROW_ROUNDINGS if eps > _SINGLE else _ROUNDINGS) + reordering * min(
        1, _SINGLE / eps
    )
    allowed = factor * unit + _OWN_ERRORS * spread(wider)
    if not (is_nudged and inputs.epsilon):
        allowed = allowed + math.sqrt(max(eps, _SINGLE)) * size + 1e3 * _DOUBLE
    if eps <= _SINGLE:  # what cancels leaves the rounding of larger terms, which may not show
        top = largest_finite(values)
        may_have_cancelled = not top or (values.size <= 2 and not terms.is_recorded)
        top = max(top, inputs.largest, 1) if may_have_cancelled else top
        allowed = allowed + _CANCELLED_ROUNDINGS * eps * top
    if not terms.is_recorded:
        allowed = allowed + _NEGLIGIBLE * size
    allowed = allowed + _IN_OTHER_DTYPES.get(terms.other_dtype, 0) * size
    flushed = np.finfo(np.float16 if old.output.dtype == "float16" else np.float32).tiny
    return np.asarray(allowed + (flushed if eps >= _SINGLE else np.finfo(np.float64).tiny))


def _wide(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def _described(output: Output) -> str:
    if output.kind != "numbers":
        return f"{output.kind} of {output.shape[0]:,}" if output.shape else output.kind
    return f"{output.dtype or 'numbers'}{list(output.shape)}" if output.shape else "one number"
