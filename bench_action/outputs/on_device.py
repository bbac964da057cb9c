"""Passes a torch output where it lies. NumPy gets only what may be wrong, and words the fault."""

import math
from typing import Any

from bench_action.devices import tensors
from bench_action.outputs.finding import Finding
from bench_action.outputs.tolerance import Tolerance
from bench_action.suite.dtypes import FP8

_CHUNK = 1 << 24


def passed(output: Any, dtype: str, reference: Any, rule: Tolerance) -> Finding | None:
    """What `tolerance.compare` would find, if both are finite floats on a GPU and they agree."""
    if dtype in FP8 or not all(
        tensors.is_torch(value) and tensors.is_writable(value) and value.is_floating_point()
        for value in (output, reference)
    ):
        return None
    if (output.shape, output.device) != (reference.shape, reference.device) or not output.numel():
        return None
    outputs, references = (
        value.detach().reshape(-1).split(_CHUNK) for value in (output, reference)
    )
    sizes = [float(part.double().abs().max()) for part in references]
    if not (all(map(math.isfinite, sizes)) and (scale := max(sizes))):
        return None
    atol, rtol, min_cosine = rule.limits(dtype, scale)
    largest = dot = output_norm = reference_norm = 0.0
    for pair in zip(outputs, references, strict=True):
        got, want = (part.double() for part in pair)
        error = (got - want).abs()
        if not (error - rtol * want.abs()).max() <= atol:
            return None
        largest, got, want = max(largest, float(error.max())), got / scale, want / scale
        dot += float((got * want).sum())
        output_norm += float((got * got).sum())
        reference_norm += float((want * want).sum())
    cosine = dot / (math.sqrt(output_norm * reference_norm) or 1)
    return Finding("passed", None, largest, cosine) if cosine >= min_cosine else None
