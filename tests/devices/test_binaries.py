"""A compiled program serves later runs, and never another version or another launch shape."""

import pytest

from bench_action.devices.opencl import binaries
from bench_action.devices.opencl.binaries import Binary

KERNEL = "__kernel void fill(__global int *out) { out[get_global_id(0)] = %s * get_local_size(0); }"
SUITE = """
import os, pathlib, numpy as np
from bench_action import Case, benchmark

@benchmark(vary=False)
def fill(b):
    from bench_action.devices.opencl.program import Program

    def noting(program, build=Program._build):
        with pathlib.Path(os.environ["BENCH_LOG"]).open("a") as log:
            print(program.name, file=log)
        return build(program)

    Program._build = noting
    group, out, k = int(os.environ["BENCH_GROUP"]), b.output(8, "i32"), b.opencl("fill.cl")
    right = np.full(8, int(os.environ["BENCH_FACTOR"]) * group)
    return Case(run=lambda: k.fill[8, group](out), output=out, reference=lambda: right)
"""


@pytest.fixture
def builds(repo, tmp_path):
    """Runs the suite, which must pass, and counts its builds from source."""
    repo.write("kernels/fill.cl", KERNEL % 1)
    repo.write("kernels/bench_fill.py", SUITE)
    repo.commit()

    def run(*flags, group=2, factor=1):
        (log := tmp_path / "log").write_text("")
        env = {"BENCH_LOG": log, "BENCH_GROUP": group, "BENCH_FACTOR": factor}
        env["XDG_CACHE_HOME"] = tmp_path / "cache"
        _, _, rows = repo.run(*flags, env={name: str(value) for name, value in env.items()})
        assert rows["fill"]["status"] == "passed", rows["fill"]["message"]
        return log.read_text().count("fill.cl")

    return run


def test_unchanged_work_is_kept_once_the_cache_has_outlasted_a_run(builds):
    assert [builds("--against", "main") for _ in range(3)] == [2, 2, 0]


def test_an_edit_or_another_launch_shape_is_built_from_source(builds, repo):
    assert [builds("--rounds", 2), builds("--rounds", 1)] == [1, 0]
    assert builds("--rounds", 2, group=4) == 1
    repo.write("kernels/fill.cl", KERNEL % 3)
    assert builds("--rounds", 1, group=4, factor=3) == 1


def test_a_damaged_file_is_passed_over(tmp_path):
    file, binary = tmp_path / "new/file", Binary("key", ["shape"], {}, "log", b"\n\0code")
    binaries.write(file, binary)
    assert (binaries.read(file, "key"), binaries.read(file, "other")) == (binary, None)
    whole = file.read_bytes()
    for damaged in (b"", whole[:-1], whole.replace(b"code", b"cod3"), b"text"):
        file.write_bytes(damaged)
        assert binaries.read(file, "key") is None
