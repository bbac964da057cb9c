"""Six Triton and six torch operators in bf16, each at two sizes, with and without its gradient."""

import torch
from ops import gates, matmul, rows
from torch.nn import functional

from bench_action import Case, benchmark

SWEEP = {"way": ["forward", "backward"], "m": [1024, 8192]}


def case(b, way, operator, plain, *shapes):
    """`plain` is the reference, in single precision. Going backward includes going forward."""
    inputs = [b.torch(b.random(shape, "bf16", low=-2, high=2)) for shape in shapes]
    if way == "forward":
        return Case(
            run=lambda: operator(*inputs), reference=lambda: plain(*(x.float() for x in inputs))
        )
    shape = plain(*(x.to("meta") for x in inputs)).shape
    slope = b.torch(b.random(tuple(shape), "bf16", low=-1, high=1))

    def gradients(function, values, dtype):
        leaves = [x.to(dtype).detach().requires_grad_() for x in values]
        return torch.autograd.grad(function(*leaves), leaves, slope.to(dtype))

    return Case(
        run=lambda: gradients(operator, inputs, torch.bfloat16),
        reference=lambda: gradients(plain, inputs, torch.float32),
    )


@benchmark(id="rms_norm_{way}_{m}", needs="cuda", sweep=SWEEP)
def rms_norm(b, way, m, n=4096):
    def plain(x):
        return x * torch.rsqrt(x.square().mean(1, keepdim=True) + 1e-6)

    return case(b, way, rows.RmsNorm.apply, plain, (m, n))


@benchmark(id="softmax_{way}_{m}", needs="cuda", sweep=SWEEP)
def softmax(b, way, m, n=4096):
    return case(b, way, rows.Softmax.apply, lambda x: x.softmax(1), (m, n))


@benchmark(id="log_sum_exp_{way}_{m}", needs="cuda", sweep=SWEEP)
def log_sum_exp(b, way, m, n=4096):
    return case(b, way, rows.LogSumExp.apply, lambda x: x.logsumexp(1), (m, n))


@benchmark(id="swiglu_{way}_{m}", needs="cuda", sweep=SWEEP)
def swiglu(b, way, m, n=4096):
    return case(b, way, gates.SwiGlu.apply, lambda g, up: functional.silu(g) * up, (m, n), (m, n))


@benchmark(id="gelu_{way}_{m}", needs="cuda", sweep=SWEEP)
def activation(b, way, m, n=4096):
    return case(b, way, gates.Gelu.apply, functional.gelu, (m, n))


@benchmark(id="matmul_{way}_{m}", needs="cuda", sweep=SWEEP)
def product(b, way, m, n=2048, k=1536):
    return case(b, way, matmul.Matmul.apply, torch.mm, (m, k), (k, n))


@benchmark(id="torch_layer_norm_{way}_{m}", needs="cuda", sweep=SWEEP)
def torch_layer_norm(b, way, m, n=4096):
    def plain(x, weight, bias):
        return functional.layer_norm(x, weight.shape, weight, bias)

    return case(b, way, plain, plain, (m, n), n, n)


@benchmark(id="torch_linear_{way}_{m}", needs="cuda", sweep=SWEEP)
def torch_linear(b, way, m, n=2048, k=1536):
    return case(b, way, functional.linear, functional.linear, (m, k), (n, k), n)


@benchmark(id="torch_attention_{way}_{m}", needs="cuda", sweep=SWEEP)
def torch_attention(b, way, m):
    def plain(query, key, value):
        return (query @ key.mT / 8).softmax(-1) @ value

    return case(b, way, functional.scaled_dot_product_attention, plain, *[(1, 4, m, 64)] * 3)


@benchmark(id="torch_log_softmax_{way}_{m}", needs="cuda", sweep=SWEEP)
def torch_log_softmax(b, way, m, n=4096):
    return case(b, way, *[lambda x: x.log_softmax(1)] * 2, (m, n))


@benchmark(id="torch_rotary_{way}_{m}", needs="cuda", sweep=SWEEP)
def torch_rotary(b, way, m):
    def plain(x, angle):
        (one, two), cos, sin = x.chunk(2, -1), angle.cos(), angle.sin()
        return torch.cat([one * cos - two * sin, two * cos + one * sin], -1)

    return case(b, way, plain, plain, (16, m, 128), (m, 64))


@benchmark(id="torch_residual_{way}_{m}", needs="cuda", sweep=SWEEP)
def torch_residual(b, way, m, n=4096):
    def plain(x, branch, gain):
        return x + gain * branch.tanh()

    return case(b, way, plain, plain, (m, n), (m, n), n)
