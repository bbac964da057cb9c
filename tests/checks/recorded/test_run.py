"""Real runs. Each library has many functions, so that one run shows many verdicts."""

import math
import platform
import shlex

import numpy as np
import pytest

from bench_action.checks.recorded import budget
from bench_action.run.loop import gather
from bench_action.schedule.request import Request
from bench_action.verdict.judge import judge

SOFTMAX = "(e := np.exp(x - x.max(-1, keepdims=True))) / e.sum(-1, keepdims=True)"
CHANGED = {
    "overflows": (SOFTMAX, "np.exp(x) / np.exp(x).sum(-1, keepdims=True)"),
    "loses_digits": ("np.tanh(x)", "np.tanh(x.astype('f2')).astype(x.dtype)"),
    "drops_a_tail": ("x.sum(-1)", "x[:, : x.shape[1] // 4 * 4].sum(-1)"),
    "ignores_strides": ("x.ravel() * 2", "x.ravel('K') * 2"),
    "trusts_a_unit_stride": ("x + 1", "x + (x.strides[-1] != 0)"),
    "runs_forwards": ("x + 1", "x + (x.strides[-1] >= 0)"),
    "overwrites": ("x + 1", "np.add(x, 1, out=x)"),
    "inverts_a_default": ("x / scale", "x * scale"),
    "crashes": ("x + 1", "os.abort() if (x < 0).any() else x + 1"),
}
INNOCENT = {
    "reorders": ("x.sum()", "np.cumsum(np.append(x, x.dtype.type(0)))[-1]"),
    "breaks_ties": ("x.argmax(-1)", "x.shape[1] - 1 - x[:, ::-1].argmax(-1)"),
    "draws_otherwise": ("x * np.random.rand(*x.shape)", "x * np.random.rand(*x.T.shape).T"),
    "widens_halves": ("x.astype(x.dtype) / scale", "x / scale * np.float32(1)"),
    "misreads_as_before": tuple(f"x + (x.strides[-1] < 0) * {n}" for n in (1, 99)),
    "raises_for_a_nan": (
        "x / x.max(-1, keepdims=True)",
        "[1 / float(top) for top in x.max(-1)] and x / x.max(-1, keepdims=True) if x.size else x",
    ),
    "has_a_single": ("x / 3", "x * np.float32(1 / 3)"),
    "rounds_a_zero": ("x - x", "x * np.float32(0.1) * 10 - x"),
    "refuses": ("x + 1", "refuse() if (x < 0).any() else x + 1"),
}
PREAMBLE = """
import os
import numpy as np

def refuse():
    raise ValueError("no negative values")

def writes(x, path):
    open(path, "a").close(), "{operator}"

class Scale:
    def __init__(self, by):
        self._by = {state}

    def __call__(self, x):
        return x {operator} self._by
"""
TESTS = """
import numpy as np, pytest, library

@pytest.fixture
def x():
    return np.random.default_rng(0).random((8, 64), np.float32)

@pytest.mark.parametrize("name", {names})
def test_it(name, x):
    getattr(library, name)(x)

def test_scale(x):
    library.Scale(3.0)(x)

def test_writes(x, monkeypatch):
    monkeypatch.setattr(library, "open", lambda *_: open("/dev/null"), raising=False)
    library.writes(x, {path!r})
"""


@pytest.fixture(autouse=True)
def unhurried(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("RECORDING_S", "REPLAYING_S", "VARYING_S", "SHRINKING_S"):
        monkeypatch.setattr(budget, name, math.inf)


@pytest.fixture
def repo(repo):
    repo.load_no_pytest_plugins()
    return repo


def library(edits, side, preamble="import numpy as np\n"):
    bodies = (
        f"def {name}(x, scale=1.0):\n    return {pair[side]}\n" for name, pair in edits.items()
    )
    return "\n".join([preamble, *bodies])


def judged(repo):
    report = judge(*gather(Request(repo.path, against="main", rounds=1)))
    changes = {change.subject.removeprefix("library."): change for change in report.policy}
    return report, {row.id.removeprefix("library."): row for row in report.benchmarks}, changes


def test_unit_tests_show_changed_results_and_blame_no_rewrite(repo):
    edits, outside = CHANGED | INNOCENT, "/no such folder/written"
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", TESTS.format(names=list(edits), path=outside))
    repo.write("library.py", library(edits, 0, PREAMBLE.format(state="by", operator="/")))
    repo.commit()
    repo.write("library.py", library(edits, 1, PREAMBLE.format(state="1 / by", operator="*")))

    report, rows, changes = judged(repo)

    assert report.verdict == "fail" and set(changes) == set(CHANGED)
    for name in (*INNOCENT, "Scale.__call__"):
        assert rows[name].outcome == "unchanged" and rows[name].head is None
    assert rows["writes"].note == "it writes outside temporary folders"
    assert "library.refuses (the head refuses" in " ".join(report.warnings)
    assert "its argument x is overwritten" in changes["overwrites"].text
    assert "scale=0.7" in changes["inverts_a_default"].text

    change = changes["overflows"]
    assert "its result is nan" in change.text
    assert [line.file for line in rows["overflows"].changed_sources] == ["library.py"]
    with np.load(change.saved_input) as saved:
        assert saved["x"].size <= 64 and np.abs(saved["x"]).max() > 89
    replay = repo.cli("run", "--against", "main", *shlex.split(change.replay.partition(" run ")[2]))
    assert replay.returncode == 1 and "its result is nan" in " ".join(replay.stdout.split())


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="glibc fills new memory")
@pytest.mark.parametrize("rows", [3, 300])
def test_unwritten_elements_are_neither_blamed_nor_taken_for_noise(repo, rows):
    preamble = """
import numpy as np
def pad(x, new=np.empty):
    out = new((len(x), x.shape[1] + 8), x.dtype)
    out[:, :-8] = x
    return out
"""
    edits = {
        "same": ("pad(x * 0.5)", "pad(x / 2)"),
        "zeroed": ("pad(x)", "pad(x, np.zeros)"),
        "off": ("pad(x * 0.5)", "pad(x * 0.51)"),
        "no_longer_zeroed": ("pad(x, np.zeros)", "pad(x)"),
    }
    test = f"import numpy as np, library\ndef test_it():\n    x = np.random.rand({rows}, 20)\n"
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", test + "".join(f"    library.{name}(x)\n" for name in edits))
    repo.write("library.py", library(edits, 0, preamble))
    repo.commit()
    repo.write("library.py", library(edits, 1, preamble))

    report, _, changes = judged(repo)

    assert set(changes) == {"off", "no_longer_zeroed"} and not report.warnings


def test_a_new_test_lets_a_fix_through_but_not_another_recorded_result(repo):
    edits = {"fixed": ("x + 1", "abs(x) + 1"), "other": ("x + 1", "x + 2")}
    old = "import numpy as np, library\ndef test_old():\n    x = np.random.rand(9, 9)\n"
    old += "    library.fixed(x), library.other(x)\n"
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", old)
    repo.write("library.py", library(edits, 0))
    repo.commit()
    new = "def test_new():\n    assert library.other(library.fixed(-np.ones(1))) == 4\n"
    repo.write("tests/test_it.py", old + new)
    repo.write("library.py", library(edits, 1))

    report, rows, changes = judged(repo)

    assert set(changes) == {"other"} and not rows["fixed"].fails
    assert "the new test tests/test_it.py::test_new fails on the base" in " ".join(report.warnings)


def test_a_benchmark_needs_no_reference_and_need_not_return_its_result(repo):
    edits = {
        "scan": ("np.cumsum(x)", "x"),
        "words": ("{'secret': ' '.join(x)}", "{'secret': ''.join(x)}"),
        "mean": ("sum(x) / len(x)", "sum(v / len(x) for v in x)"),
        "clock": ("__import__('time').time_ns()", "__import__('time').time_ns() + 0"),
    }
    arguments = ["np.arange(99.0)", "['hunter', '2']", "[0.1, 0.7, 0.3]", "0"]
    cases = zip(edits, arguments, strict=True)
    suite = "".join(f"def time_{name}():\n    library.{name}({given})\n" for name, given in cases)
    repo.write("bench.toml", 'suite = ["asv:benchmarks", "kernels"]\nthreshold = 9000\n')
    repo.write("benchmarks/speed.py", f"import numpy as np, library\n{suite}")
    own = """
        import library
        from bench_action import Case, benchmark

        @benchmark
        def own(b):
            x = b.random(99).host
            return Case(run=lambda: library.scan(x))
    """
    repo.write("kernels/bench_own.py", own)
    repo.write("library.py", library(edits, 0))
    repo.commit()
    repo.write("library.py", library(edits, 1))

    report, _, changes = judged(repo)

    assert set(changes) == {"speed.time_scan", "speed.time_words", "own"}
    assert "in `library.words`: its result['secret'] differs" in changes["speed.time_words"].text
    assert "hunter" not in report.model_dump_json()
    assert "speed.time_clock (the base's own results vary" in " ".join(report.warnings)


@pytest.mark.parametrize("added", ["", "def test_new(): pass\n"])
def test_a_head_that_no_longer_imports_does_not_pass(repo, added):
    tests = "import numpy as np, library\ndef test_it():\n    library.double(np.ones(9))\n"
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", tests)
    repo.write("library.py", "def double(x): return 2 * x\n")
    repo.commit()
    repo.write("tests/test_it.py", tests + added)
    repo.write("library.py", "import no_such_package\ndef double(x): return x + x\n")

    report, _, changes = judged(repo)

    assert report.verdict == "fail" and "no_such_package" in changes["double"].text


def test_arguments_that_a_benchmark_with_a_reference_never_passes_are_compared(repo):
    signature = "(x, axis=None, mode='sum', weights=None, steps=9, size=(3, 3))"
    edits = {
        "no_axis": ("x.sum(axis)", "x.sum()"),
        "no_mode": ("x.max() if mode == 'max' else x.sum()", "x.sum()"),
        "one_dtype": ("x.sum(dtype=x.dtype)", "x.astype('f4').sum(dtype=x.dtype)"),
        "no_weights": ("(x if weights is None else x * weights[None]).sum()", "x.sum()"),
        "square": ("x.sum() + size[1] - 3", "x.sum() + size[0] - 3"),
        "late": ("x.sum() + (steps < 3)", "x.sum() + (steps < 3 or steps > 500)"),
        "right": ("x.sum(axis)", "np.add.reduce(x, axis)"),
    }
    suite = "import library\nfrom bench_action import Case, benchmark\n"
    for name in edits:
        suite += f"@benchmark\ndef {name}(b):\n    x = b.random((8, 16))\n"
        suite += f"    return Case(run=lambda: library.{name}(x.host), reference=x.exact.sum)\n"
    repo.write("bench.toml", "threshold = 9000\n")
    repo.write("kernels/bench_own.py", suite)
    repo.write("library.py", library(edits, 0).replace("(x, scale=1.0)", signature))
    repo.commit()
    repo.write("library.py", library(edits, 1).replace("(x, scale=1.0)", signature))

    report, _, changes = judged(repo)

    assert set(changes) == {"no_axis", "no_mode", "one_dtype", "no_weights", "late", "square"}
    assert "mode=max" in changes["no_mode"].text and "Not checked" not in str(report.warnings)


def test_a_mode_and_a_default_that_no_test_passes_are_tried(repo):
    code = """
        import numpy as np
        MODES = dict(sum=np.sum, top=np.nanmax)

        def reduce(x, how):
            return MODES[how](x)

        def shaped(x, shape=None):
            return x.reshape(shape or -1)

        def gate(x):
            return x * (x * np.exp(-abs(x)))
    """
    tests = "import numpy as np, library\ndef test_it():\n    library.reduce(np.ones(99), 'sum')\n"
    tests += "    library.shaped(np.ones((9, 2)), (2, 9))\n"
    tests += "    library.gate(np.random.rand(99).astype('f4'))\n"
    waived = '[benchmarks."*"]\nskip_checks = ["sizes"]\n'  # which shrinking must not bring in
    repo.write("bench.toml", f'suite = ["tests:tests"]\n{waived}')
    repo.write("tests/test_it.py", tests)
    repo.write("library.py", code)
    repo.commit()
    repo.edit("library.py", "np.nanmax", "np.max")
    repo.edit("library.py", "shape or -1", "shape")
    repo.edit("library.py", "x * (x * ", "x * x * (")  # which would overflow halves

    _, _, changes = judged(repo)

    assert set(changes) == {"reduce", "shaped"} and "(nan,how=top)" in changes["reduce"].text


def test_comments_and_documents_start_no_process(repo, monkeypatch):
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", "raise SystemExit")
    repo.write("library.py", "A = 1\n")
    repo.commit()
    repo.write("library.py", "A = 1  # one\n")
    repo.write("README.md", "Words\n")
    monkeypatch.setattr("bench_action.processes.pool.Worker", None)

    report, rows, _ = judged(repo)

    assert (report.verdict, report.reason) == ("pass", "no code changed")
    assert list(rows) == ["tests:tests"]


def test_a_mask_is_compared_exactly_but_for_its_ties(repo):
    edits = {
        "labels": ("(x == 1) * 2.0", "(x == 1) * 3.0"),
        "first": ("x.argmax(-1)", "x.shape[1] - 1 - x[:, ::-1].argmax(-1)"),
    }
    tests = "import numpy as np, library\n\ndef test_it():\n    x = np.tri(9, 8)\n"
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", f"{tests}    library.labels(x), library.first(x)\n")
    repo.write("library.py", library(edits, 0))
    repo.commit()
    repo.write("library.py", library(edits, 1))

    assert set(judged(repo)[2]) == {"labels"}


@pytest.mark.parametrize(
    ("module", "compiled"),
    [("torch", "torch.jit.script(outer)"), ("numba", "numba.njit('f8(f8)')(double)")],
)
def test_a_compiler_is_given_a_function_and_not_what_intercepts_it(repo, module, compiled):
    pytest.importorskip(module)
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("inner.py", "import math\n\ndef double(x):\n    return x * math.sqrt(4)\n")
    code = f"import {module}\nfrom inner import double\n\ndef outer(x):\n    return double(x)\n"
    repo.write("library.py", f"{code}\nfast = {compiled}\n")
    tests = "import numpy, library\n\ndef test_it():\n    library.outer(numpy.ones(4))\n"
    repo.write("tests/test_it.py", tests)
    repo.commit()
    repo.edit("library.py", "return double(x)", "return double(x) + 1")

    assert set(judged(repo)[2]) == {"outer"}


def test_tests_that_end_before_any_is_collected_are_named(repo):
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/conftest.py", "raise RuntimeError('\\nno luck')\n")
    repo.write("tests/test_it.py", "import library\n\ndef test_it():\n    library.f(1)\n")
    repo.write("library.py", library({"f": "12"}, 0))
    repo.commit()
    repo.write("library.py", library({"f": "12"}, 1))

    assert "tests/test_it.py: pytest cannot collect it: no luck" in judged(repo)[0].warnings[0]


def test_gradients_and_a_modules_weights_are_compared(repo):
    pytest.importorskip("torch")
    code = """
        import torch

        class Norm(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(16))

            def forward(self, x):
                return x * self.weight

        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x * x

            @staticmethod
            def backward(ctx, dy):
                return 2 * ctx.saved_tensors[0] * dy

        def swish(x):
            return x * torch.sigmoid(x)
    """
    tests = """
        import torch, library

        def test_all():
            x = torch.randn(8, 16, dtype=torch.bfloat16, requires_grad=True)
            library.Norm()(x), library.Square.apply(x), library.swish(x)
    """
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", tests)
    repo.write("library.py", code)
    repo.commit()
    repo.edit("library.py", "2 * ctx", "ctx")
    repo.edit("library.py", "x * self.weight", "x * (self.weight + self.weight.flip(0)) / 2")
    repo.edit("library.py", "x * torch.sigmoid(x)", "torch.nn.functional.silu(x)")

    _, rows, changes = judged(repo)

    assert set(changes) == {"Norm.forward", "Square.apply"} and rows["swish"].outcome == "unchanged"
    assert "its gradient of x " in changes["Square.apply"].text


def test_only_what_differs_under_torch_compile_counts_for_a_compiled_function(repo):
    pytest.importorskip("torch")
    edits = {
        "compiled": ("x + 1", "x + 1 + torch.compiler.is_compiling()"),
        "eager": ("x + 1", "x + 2 - int(torch.compiler.is_compiling())"),
    }

    def compiled(side):
        ending = "def {0}(x):\n    return torch.compile(_{0}, backend='eager')(x)\n"
        inner = {f"_{name}": pair for name, pair in edits.items()}
        text = library(inner, side, "import torch, torch._dynamo\n")
        return "\n".join([text, *map(ending.format, edits)])

    tests = "import torch, library\n\ndef test_it():\n    x = torch.ones(4)\n"
    repo.write("bench.toml", 'suite = ["tests:tests"]\n')
    repo.write("tests/test_it.py", f"{tests}    library.compiled(x), library.eager(x)\n")
    repo.write("library.py", compiled(0))
    repo.commit()
    repo.write("library.py", compiled(1))

    assert set(judged(repo)[2]) == {"compiled"}


@pytest.mark.thorough
def test_jax_gradients_are_compared_and_another_use_of_a_key_is_no_difference(repo):
    pytest.importorskip("jax")
    code = """
        import jax

        @jax.custom_vjp
        def square(x):
            return x * x

        square.defvjp(lambda x: (x * x, x), lambda x, dy: (2 * x * dy,))

        def dropout(key, x):
            return x * jax.random.bernoulli(key, 0.5, x.shape)

        def traced(x):
            return x
    """
    tests = """
        import jax, library

        def test_gradient():
            jax.grad(lambda x: library.square(x).sum())(jax.numpy.arange(9.0))

        def test_key():
            library.dropout(jax.random.PRNGKey(0), jax.numpy.ones((8, 16)))

        def test_jit():
            jax.jit(library.traced)(jax.numpy.ones(9))
    """
    repo.write("bench.toml", 'suite = ["tests:tests"]\n[benchmarks."*"]\nskip_checks = ["sizes"]')
    repo.write("tests/test_it.py", tests)
    repo.write("library.py", code)
    repo.commit()
    repo.edit("library.py", "2 * x * dy", "x * dy")
    repo.edit("library.py", "x.shape)", "x.shape[::-1]).T")
    repo.edit("library.py", "return x\n", "return +x\n")

    _, rows, changes = judged(repo)

    assert set(changes) == {"square"} and "its gradient of x " in changes["square"].text
    assert rows["dropout"].outcome == "unchanged" and "JAX traces it" in rows["traced"].note
