"""The pure parts of the checks: ties, constants, and what a change concerns."""

import runpy

import numpy as np
import pytest

from bench_action.checks import constants
from bench_action.checks.changes import Edit, Files
from bench_action.outputs import accuracy, ties
from bench_action.outputs.result import by_function
from bench_action.results.model import CheckResult
from bench_action.suite.decorator import DEFINITIONS
from bench_action.suite.runtime import BenchmarkError
from bench_action.verdict import checks
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, policy_of

ROWS = np.array([[3.0, 1, 1, 2], [0, 5, np.nan, 5]])


@pytest.mark.parametrize(
    ("output", "reference", "is_right"),
    [
        ([2, 2], [1, 2], True),
        ([1, 0], [1, 2], True),
        ([3, 2], [1, 2], False),
        ([[2, 1], [0, 1]], [[1, 2], [0, 1]], True),
        ([[1, 1], [0, 1]], [[1, 2], [0, 1]], False),
        ([3, 3], [3, 1], False),
    ],
)
def test_only_an_index_of_an_equal_extreme_is_as_right(output, reference, is_right):
    untied = ties.untied(np.array(output), np.array(reference), [ROWS])
    assert (untied == reference).all() == is_right


def test_a_check_function_must_answer():
    outputs = {"1": np.ones(2), "2": np.zeros(2)}
    assert by_function(lambda pair: (pair[0] > pair[1]).all(), outputs).status == "passed"
    assert by_function(lambda pair: pair[0][7] == 1, outputs).status == "failed"
    with pytest.raises(BenchmarkError, match="True or False"):
        by_function(lambda pair: None, outputs)


def test_constants_in_the_body_become_parameters(tmp_path):
    (tmp_path / "bench_k.py").write_text(
        "from bench_action import benchmark\nN, SHARED = 8, 3\ndef helper(): return SHARED\n"
        "@benchmark\ndef k(b, alpha=0.5):\n    rows, width = 1 << 4, 2\n    turn = 0\n"
        "    turn += 1\n    return alpha, rows, width, N, SHARED, turn\n"
    )
    [declared] = getattr(runpy.run_path(str(tmp_path / "bench_k.py"))["k"], DEFINITIONS)
    found = constants.as_parameters(declared)
    assert found.params == {"alpha": 0.5, "rows": 16, "width": 2, "N": 8}
    assert found.function(None, **found.params | {"rows": 5}) == (0.5, 5, 2, 8, 3, 1)


def test_a_file_concerns_those_that_name_it_or_else_all(repo):
    repo.write("kernels/bench_a.py", "from ops.first import f\nb.opencl('a.cl')")
    repo.write("kernels/bench_b.py", "import other")
    repo.write("kernels/a.cl", '#include "shared.h"')
    rest = ["kernels/shared.h", "ops/first.py", "other.py", "build/generate.py", "README.md"]
    for name in rest:
        repo.write(name, "")
    files = Files(repo.path, ["kernels/bench_a.py"])
    assert files.concerning("kernels/bench_a.py", rest) == [*rest[:2], "build/generate.py"]
    assert files.concerning("kernels/bench_b.py", rest) == rest[2:4]
    before = files.digest("kernels/bench_a.py", None), files.digest("kernels/bench_b.py", None)
    repo.write("other.py", "x = 1")
    files = Files(repo.path, ["kernels/bench_a.py"])
    assert files.digest("kernels/bench_a.py", None) == before[0]
    assert files.digest("kernels/bench_b.py", None) != before[1]


def test_an_edit_gives_its_changed_functions_and_its_new_numbers(tmp_path):
    old = "def f(x):\n    return x[:64]\ndef g(x):\n    return x\n"
    new = (
        "def f(x):\n    return x[:64] if x.size < 1 << 12 else 0.25\ndef g(x):\n    return x # 7\n"
    )
    for side, text in (("base", old), ("head", new)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "ops.py").write_text(text)
    edit = Edit.between(tmp_path / "base", tmp_path / "head", "ops.py")
    assert ([f.name for f in edit.functions], edit.constants) == (["f"], [4096, 0.25])


@pytest.mark.parametrize(
    ("failed", "names"),
    [
        (["negative,ragged", "alpha=0.7"], ["negative", "alpha"]),
        (["ragged", "tiny", "far@1"], ["sizes"]),
        (["halved,oclgrind: races"], ["oclgrind"]),
        (["timed", "signed"], []),
    ],
)
def test_the_waiver_covers_all_that_failed(failed, names):
    found = [checks.Weighed(name, "failed", replay=name) for name in failed]
    assert checks.waiver(found) == names


@pytest.mark.parametrize(
    ("base", "is_new", "weight", "ruling"),
    [
        (None, True, "wrong", "changed"),
        (None, True, "change", "info"),
        (None, False, "wrong", "info"),
        ("error", False, "wrong", "changed"),
        ("failed", True, "wrong", "info"),
    ],
)
def test_with_no_control_its_own_reference_judges(base, is_new, weight, ruling):
    head = CheckResult(name="ragged", status="failed", message="off", weight=weight)
    assert checks.weigh(base and head.but(status=base), head, is_new).ruling == ruling


def test_the_report_says_when_the_base_is_wrong_too():
    wrong = [measured("k", [], status="failed", message="it is off")]
    evidence = evidence_of(wrong, wrong)
    [row] = judge(evidence, policy_of(evidence)).benchmarks
    assert "the base is wrong too" in row.model_dump_json()


@pytest.mark.parametrize("value", [0.1, 0.3, 0.501, 0.77])
def test_a_sum_of_equal_numbers_in_order_is_within_its_drift(value):
    row = np.full(1 << 16, value, np.float32)
    exact = np.asarray(row.sum(dtype=float))

    assert abs(row.cumsum()[-1] - exact) < accuracy.drift(exact, "f32", row.size) < exact / 500
