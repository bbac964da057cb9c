"""Cases on chosen inputs. They are built in the rig's process, which imports them from here."""

from bench_action import Case
from kernels.axis.bench_axis import reduction
from kernels.dtypes.bench_elementwise import elementwise
from kernels.dtypes.bench_rows import normalise
from tests.support import ROOT


def ranked(b, values, axis, op, strategy, kind, k):
    return reduction(b, b.array(values, "f32"), axis, op, strategy, kind, k)


def mapped(b, op, dtype, *operands):
    return elementwise(b, op, *(b.array(values, dtype) for values in operands))


def normalised(b, op, dtype, *inputs):
    return normalise(b, op, *(b.array(values, dtype) for values in inputs))


def overrun(b):
    """A right kernel, told of more elements than there are."""
    x, out = b.random(4), b.output(4)
    k = b.opencl(ROOT / "kernels/dtypes/elementwise.cl", {"DTYPE": "F32", "LANES": 1, "GROUP": 1})
    return Case(run=lambda: k.op_copy[5, 1](x, x, 5, out), output=out, reference=lambda: x.host)


def race(b):
    """Two work-groups copy different rows to one place."""
    x, out = b.array([[1.0], [1.0]], "f32"), b.output(1)
    k = b.opencl(ROOT / "kernels/shape/cat.cl", {"GROUP": 1, "VECTOR": "float"})
    launch = k.cat[(1, 1, 2), (1, 1, 1)]
    return Case(run=lambda: launch(*[x] * 10, 0, 1, 1, out), output=out, reference=lambda: 1.0)
