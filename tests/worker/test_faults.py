"""One suite of faulty benchmarks: each fault is its benchmark's own, and the rest still run."""

import pytest

from tests.support import Repo

KERNELS = """\
__kernel void copy(__global const float *x, __global float *out, uint n)
{
    if (get_global_id(0) < n)
        out[get_global_id(0)] = x[get_global_id(0)];
}
__kernel void add_one(__global float *x) { x[get_global_id(0)] += 1; }
__kernel void chatty(__global float *out) { printf("{\\"result\\": 1}\\n"); out[0] = 1; }
"""
SUITE = """\
import itertools, os, signal, time
from bench_action import Case, benchmark


def copying(b, count=lambda: 64):
    x, out, k = b.random(64), b.output(64), b.opencl("k.cl")
    return Case(run=lambda: k.copy[64](x, out, count()), output=out, reference=lambda: x.exact)


@benchmark
def crash(b):
    os.kill(os.getpid(), signal.SIGKILL)


@benchmark
def hang(b):
    time.sleep(600)


@benchmark
def early_exit(b):
    raise SystemExit(0)


@benchmark
def exception(b):
    return {}["missing"]


@benchmark
def build_error(b):
    b.opencl("broken.cl")


@benchmark
def no_launch(b):
    b.opencl("k.cl")
    return Case(run=lambda: None, check=False)


@benchmark
def wrong_type(b):
    b.opencl("k.cl").add_one[4](b.random(4, "i32"))


@benchmark
def out_of_range(b):
    return copying(b, lambda: -1)


@benchmark
def misspelt_kernel(b):
    b.opencl("k.cl").cpy


@benchmark
def skipped_write(b):
    return copying(b, lambda: 63)


@benchmark
def only_the_first_time(b):
    calls = itertools.count()
    return copying(b, lambda: 0 if next(calls) else 64)


@benchmark(id="in_place_{timer}", params={"timer": "device"})
@benchmark(id="in_place_{timer}", params={"timer": "wall"}, timer="wall")
@benchmark(id="in_place_cold", params={"timer": "device"}, cache="cold")
def in_place(b, timer):
    x, k = b.random(64), b.opencl("k.cl")
    return Case(
        run=lambda: [k.add_one[64](x) for _ in range(3)], output=x, reference=lambda: x.exact + 3
    )


@benchmark
def chatty(b):
    out, k = b.output(1), b.opencl("k.cl")
    return Case(run=lambda: k.chatty[1](out), output=out, reference=lambda: 1.0)


@benchmark
def sees_no_token(b):
    assert not {"GITHUB_TOKEN", "GITHUB_OUTPUT", "CUDA_API_KEY"} & set(os.environ)
    return copying(b)


@benchmark
def no_kernel_yet(b):
    return Case(run=None, reference=lambda: 1.0)
"""
EXPECTED = {
    "crash": ("error", "crashed"),
    "hang": ("error", "hung"),
    "early_exit": ("error", "SystemExit"),
    "exception": ("error", "KeyError"),
    "build_error": ("error", "does not build"),
    "no_launch": ("error", "launches no kernel"),
    "wrong_type": ("error", "the array holds i32"),
    "out_of_range": ("error", "cannot hold -1"),
    "misspelt_kernel": ("error", "Did you mean 'copy'"),
    "skipped_write": ("failed", "output[63] is nan"),
    "only_the_first_time": ("failed", "after the timed loop"),
    "no_kernel_yet": ("unavailable", "no kernel yet"),
    "kernels/bench_unloadable.py": ("error", "SyntaxError"),
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("faults") / "repo")
    repo.write("kernels/k.cl", KERNELS)
    repo.write("kernels/broken.cl", '// one\n#include "part.h"\n')
    repo.write("kernels/part.h", "// one\n// two\n__kernel void f() { undeclared = 1; }\n")
    repo.write("kernels/bench_faults.py", SUITE)
    repo.write("kernels/bench_unloadable.py", "def (")
    repo.write("bench.toml", "[benchmarks.hang]\ntimeout = 2")
    secrets = dict.fromkeys(("GITHUB_TOKEN", "GITHUB_OUTPUT", "CUDA_API_KEY"), "made up")
    return repo.run("--rounds", 2, "--samples", 3, env=secrets)[2]


@pytest.mark.parametrize("id", EXPECTED)
def test_a_fault_is_named(rows, id):
    status, words = EXPECTED[id]
    assert (rows[id]["status"], rows[id]["head"]) == (status, None)
    assert words in rows[id]["message"]


@pytest.mark.parametrize(
    "id", ["in_place_device", "in_place_wall", "in_place_cold", "chatty", "sees_no_token"]
)
def test_the_others_still_run(rows, id):
    assert (rows[id]["status"], rows[id]["rounds"]) == ("passed", 2), rows[id]["message"]


def test_errors_point_at_their_line(rows):
    assert rows["build_error"]["error_at"] == {"file": "kernels/part.h", "line": 3}
    assert "undeclared" in rows["build_error"]["log"]
    line = SUITE.splitlines().index('    return {}["missing"]') + 1
    assert rows["exception"]["error_at"] == {"file": "kernels/bench_faults.py", "line": line}
