"""Cases of chosen shapes. They are built in the rig's process, which imports them from here."""

from dataclasses import replace
from unittest.mock import PropertyMock, patch

from bench_action import Bench, Case
from kernels.matmul.product import product
from tests.kernels.rig import built_in


def multiplied(b, dtype, m, k, n, tiling=None):
    batch = (2,) if dtype == "c128" else ()
    left, right = (b.random((*batch, *shape), dtype, -0.5, 0.5) for shape in [(m, k), (k, n)])
    out = b.output((*batch, m, n), dtype)
    run = product(b, left, right, out, tiling)
    return Case(run=run, output=out, reference=lambda: left.exact @ right.exact)


def on_device(b, changes, build, *arguments, **keywords):
    """`build` as it would go on a device that differs from this one by `changes`."""
    with patch.object(Bench, "device", PropertyMock(return_value=replace(b.device, **changes))):
        return build(b, *arguments, **keywords)


def one_step_short(b, id, steps):
    """A chain held to the reference of a slightly longer one, from the same start."""
    starts = b.random(4, "u32", 0, 1000) if "integer" in id or "load" in id else None
    with patch.object(b, "random", return_value=starts or b.random(4, "f32", 1, 2)):
        short, full = (built_in(b, "hostile", id, steps=n) for n in (steps - 1, steps))
    return replace(short, reference=full.reference)
