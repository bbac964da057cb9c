"""Edits to NumPy functions, of the kinds that optimisations and bug fixes make. Model-labelled.

Each function is its own reference, in double precision. Semicolons separate its statements, and
the last is what it returns.
"""

from pathlib import Path
from typing import NamedTuple

_BENCHMARK = """\
import numpy as np
from bench_action import Case, benchmark
from {name}_code import f


def reference({names}):
{old}


@benchmark
def {name}(b, rows=48, n=256{params}):
    {arrays}, = {arguments},
    return Case(run=lambda: f({hosts}), reference=lambda: reference({exact}))
"""
_ARGUMENTS = {
    "x": "b.random((rows, n))",
    "y": "b.random((rows, n))",
    "v": "b.random(n)",
    "w": "b.random((n, 24))",
    "p": "b.random((rows, n), low=0.01, high=1)",
    "k": "b.random((rows, n), 'i32')",
    "at": "b.random(rows, 'i64', high=n)",
}
_SCALARS = {"alpha": 1.0, "eps": 1e-5, "axis": 1, "flag": False, "step": 1}


class Operation(NamedTuple):
    arguments: str
    old: str
    innocent: tuple[str, ...]
    wrong: tuple[str, ...]


_SHIFTED = "s = x - x.max(1, keepdims=True); "
_CENTRED = "d = x - x.mean(1, keepdims=True); "
OPERATIONS = {
    "softmax": Operation(
        "x",
        _SHIFTED + "e = np.exp(s); e / e.sum(1, keepdims=True)",
        (
            _SHIFTED + "np.exp(s, out=s); s *= 1 / s.sum(1, keepdims=True); s",
            _SHIFTED + "e = np.exp2(s * np.float32(1.4426950409)); e / e.sum(1, keepdims=True)",
        ),
        (
            "e = np.exp(x - x.max()); e / e.sum(1, keepdims=True)",
            "e = np.exp(x - x.max(1, keepdims=True, initial=0)); e / e.sum(1, keepdims=True)",
        ),
    ),
    "layer_norm": Operation(
        "x, v, eps",
        _CENTRED + "d / np.sqrt((d * d).mean(1, keepdims=True) + eps) * v",
        (
            _CENTRED + "d * (np.einsum('ij,ij->i', d, d)[:, None] / x.shape[1] + eps) ** -0.5 * v",
            _CENTRED + "d * v / np.sqrt(x.var(1, keepdims=True) + eps)",
        ),
        (_CENTRED + "d / np.sqrt((d * d).mean(1, keepdims=True) + 1e-5) * v",),
    ),
    "product": Operation(
        "x, w, alpha",
        "alpha * (x @ w)",
        (
            "(x * np.float32(alpha)) @ w",
            "h = len(w) // 2; alpha * (x[:, :h] @ w[:h] + x[:, h:] @ w[h:])",
        ),
        ("x @ w", "h = len(w) // 2; alpha * (x[:, :h] @ w[:h] + x[:, -h:] @ w[-h:])"),
    ),
    "sigmoid": Operation(
        "x",
        "1 / (1 + np.exp(-x))",
        ("np.exp(-np.logaddexp(0, -x))", "e = np.exp(-abs(x)); np.where(x < 0, e, 1) / (1 + e)"),
        ("e = np.exp(x); e / (1 + e)",),
    ),
    "gelu": Operation(
        "x",
        "0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))",
        ("x / (1 + np.exp(-x * (1.5957691216 + 0.0713548163 * x * x)))",),
        ("0.5 * abs(x) * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))",),
    ),
    "total": Operation(
        "x, axis",
        "x.sum(axis)",
        ("np.flip(x, axis).sum(axis)", "np.moveaxis(x, axis, -1) @ np.ones(x.shape[axis], 'f4')"),
        ("x.sum(1)",),
    ),
    "entropy": Operation(
        "x",
        "-(x * np.log(np.where(x > 0, x, 1))).sum(1)",
        ("-np.einsum('ij,ij->i', x, np.log(np.where(x > 0, x, 1)))",),
        ("-(x * np.log(x)).sum(1)",),
    ),
    "cosine": Operation(
        "x, y",
        "(x * y).sum(1) / np.maximum(np.sqrt((x * x).sum(1) * (y * y).sum(1)), 1e-12)",
        (
            "size = np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1); "
            "np.einsum('ij,ij->i', x, y) / np.maximum(size, 1e-12)",
        ),
        ("(x * y).sum(1) / np.sqrt((x * x).sum(1) * (y * y).sum(1))",),
    ),
    "top_three": Operation(
        "x",
        "np.argsort(-x, 1)[:, :3]",
        ("np.argsort(x, 1)[:, ::-1][:, :3]",),
        ("np.argsort(-x.view('i4'), 1)[:, :3]",),
    ),
    "quantise": Operation(
        "x",
        "np.rint(x.clip(-1, 1) * 127).astype('i1')",
        ("np.rint((x * 127).clip(-127, 127)).astype('i1')",),
        ("(x.clip(-1, 1) * 127 + 0.5).astype('i1')", "np.rint(x * 127).astype('i1')"),
    ),
    "count": Operation(
        "x",
        "(x >= 0.25).sum(1)",
        ("np.count_nonzero(x >= 0.25, 1)",),
        ("(x > 0.25).sum(1)", "(x >= 0.25).sum(1, dtype='u1').astype(int)"),
    ),
    "scatter": Operation(
        "x, at",
        "out = np.zeros((x.shape[1], x.shape[1]), x.dtype); np.add.at(out, at, x); out",
        ("(np.arange(x.shape[1])[:, None] == at).astype(x.dtype) @ x",),
        ("out = np.zeros((x.shape[1], x.shape[1]), x.dtype); out[at] += x; out",),
    ),
    "midpoint": Operation(
        "k",
        "(k.astype('i8') + k[::-1]) // 2",
        ("((k & k[::-1]) + ((k ^ k[::-1]) >> 1)).astype('i8')",),
        ("(k + k[::-1]) // 2", "((k.astype('i8') + k[::-1]) / 2).astype('i8')"),
    ),
    "running": Operation(
        "x, flag",
        "np.cumsum(x[:, ::-1], 1)[:, ::-1] if flag else np.cumsum(x, 1)",
        ("s = np.cumsum(x, 1); x.sum(1, keepdims=True) - s + x if flag else s",),
        ("np.cumsum(x[:, ::-1] if flag else x, 1)",),
    ),
    "mean_log": Operation(
        "p",
        "np.log(p).mean(1)",
        ("np.log2(p).sum(1) * np.float32(0.6931471806 / p.shape[1])",),
        ("np.log(p.astype('f8').prod(1)).astype('f4') / p.shape[1]",),
    ),
    "every_nth": Operation(
        "x, step",
        "x[:, ::step] * 2",
        ("x.take(np.arange(0, x.shape[1], step), 1) * 2",),
        ("x.take(np.arange(x.shape[1] // step) * step, 1) * 2",),
    ),
    "blend": Operation(
        "x, y, alpha",
        "alpha * x + (1 - alpha) * y",
        ("out = x * np.float32(alpha); out += y * np.float32(1 - alpha); out",),
        ("alpha * x + (alpha - 1) * y",),
    ),
}


def edits() -> dict[str, tuple[Operation, str]]:
    """By a name that starts with its label."""
    return {
        f"{label}_{name}_{number}": (operation, new)
        for name, operation in OPERATIONS.items()
        for label in ("innocent", "wrong")
        for number, new in enumerate(getattr(operation, label), 1)
    }


def write(project: Path, name: str, operation: Operation, code: str) -> None:
    names = operation.arguments.split(", ")
    (project / f"{name}_code.py").write_text(
        f"import numpy as np\n\n\ndef f({operation.arguments}):\n{_body(code)}\n"
    )
    (project / "kernels").mkdir(exist_ok=True)
    text = _BENCHMARK.format(
        name=name,
        names=operation.arguments,
        old=_body(operation.old),
        params="".join(f", {key}={_SCALARS[key]}" for key in names if key in _SCALARS),
        arrays=", ".join(key for key in names if key in _ARGUMENTS),
        arguments=", ".join(_ARGUMENTS[key] for key in names if key in _ARGUMENTS),
        exact=", ".join(key if key in _SCALARS else f"{key}.exact" for key in names),
        hosts=", ".join(key if key in _SCALARS else f"{key}.host" for key in names),
    )
    (project / f"kernels/bench_{name}.py").write_text(text)


def _body(code: str) -> str:
    *steps, last = code.split("; ")
    return "\n".join(f"    {line}" for line in (*steps, f"return {last}"))
