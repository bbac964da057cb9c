"""A CUDA benchmark is tried on other inputs again only if code that it can come to has changed."""

import pytest

from bench_action.suite import discovery
from bench_action.worker import mentions

SUITE = """\
from bench_action import benchmark

@benchmark
def softmax(b):
    return ops.normalise(b)

@benchmark
def product(b):
    return ops.multiply(b).softmax(1)

@benchmark(id="named", params={"op": "multiply"})
def named(b, op):
    return getattr(ops, op)(b)
"""
OPS = """\
LIMIT = 64

def _small(x):
    return x

def normalise(x):
    return _small(x) if len(x) < LIMIT else x

def multiply(x):
    return x @ x
"""
ALL = {"softmax", "product", "named"}


def digests(root, ops):
    root.mkdir()
    for name, text in {"bench_ops.py": SUITE, "ops.py": ops, "late.py": ""}.items():
        (root / name).write_text(text)
    file = root / "bench_ops.py"
    return {
        d.id: mentions.digest(d, file, [root / "ops.py"], root) for d in discovery.load(file, root)
    }


@pytest.mark.parametrize(
    ("old", "new", "reached"),
    [
        ("LIMIT = 64", '# A comment.\n"""And a docstring."""\nLIMIT = 64', set()),
        ("LIMIT = 64", "LIMIT = 65", {"softmax"}),
        ("    return x\n", "    return x[1:]\n", {"softmax"}),
        ("x @ x", "x @ x.T", {"product", "named"}),
        ("LIMIT = 64", "LIMIT = 64\nsettings.tf32 = True", ALL),
        ("LIMIT = 64", "LIMIT = 64\n_ = register(len)", ALL),
        ("LIMIT = 64", "LIMIT = 64\n@register\ndef unused(): pass", ALL),
    ],
)
def test_a_change_reaches_those_that_name_it(tmp_path, old, new, reached):
    before, after = digests(tmp_path / "a", OPS), digests(tmp_path / "b", OPS.replace(old, new))
    assert all(after.values())
    assert {id for id in before if before[id] != after[id]} == reached


@pytest.mark.parametrize("code", ["import late", "globals()[x]()", "getattr(x, x.name)"])
def test_what_no_name_tells_is_left_open(tmp_path, code):
    found = digests(tmp_path / "a", OPS.replace("    return x\n", f"    {code}\n"))
    assert [id for id in found if found[id] is None] == ["softmax"]
