"""Only work that changed is timed, and any doubt counts as a change."""

import subprocess
import sys

import pytest

from tests.support import Repo

KERNEL = """\
#include "{name}.h"
__kernel void scale(__global const float *x, __global float *out, float a)
{{
    out[get_global_id(0)] = a * x[get_global_id(0)] + ZERO;
}}
"""
SUITE = """\
import itertools, os
from bench_action import Case, benchmark

CHANGED = False


@benchmark(id="{what}", samples=3, vary=False, sweep={"what": %r})
def scale(b, what):
    def changed(part):
        return CHANGED and what == part

    x = b.array([3.0 if changed("values") else 1.0] * 256, "f32")
    if what == "range":
        x = b.random(256, high=2 if CHANGED else 1)
    out, a = b.output(256), 3.0 if changed("argument") else 2.0
    file = f"{what}.cl" if what in ("header", "macro_include") else "plain.cl"
    if changed("variable"):
        os.putenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")
    if changed("unknown_variable"):
        os.environ["SomeDriversSwitch"] = "1"
    k = b.opencl(file, options="-cl-mad-enable" if changed("option") else [])
    os.unsetenv("POCL_EXTRA_BUILD_FLAGS")
    os.environ.pop("SomeDriversSwitch", None)
    calls = itertools.count(1)
    launch = k.scale[256, 8 if changed("launch_size") else 4]

    def run():
        is_late = changed("later_launch") and next(calls) %% 50 == 0
        for _ in range(2 if changed("launch_count") or is_late else 1):
            launch(x, out, a)

    return Case(run=run, output=out, reference=lambda: a * x.exact)


benchmark(id="wall_clock", timer="wall", samples=3, vary=False, params={"what": "nothing"})(scale)
"""
CHANGES = ["header", "option", "launch_size", "launch_count", "argument", "values", "range"]
CHANGES += ["later_launch", "variable", "unknown_variable"]
DOUBTS = ["macro_include"]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("changed") / "repo")
    repo.write("kernels/bench_scale.py", SUITE % ["nothing", *CHANGES, *DOUBTS])
    for name in ("plain", "header"):
        repo.write(f"kernels/{name}.cl", KERNEL.format(name=name))
        repo.write(f"kernels/{name}.h", "#define ZERO 0.0f\n")
    by_macro = KERNEL.format(name="x").replace('#include "x.h"', '#define H "plain.h"\n#include H')
    repo.write("kernels/macro_include.cl", by_macro)
    repo.commit()
    repo.edit("kernels/bench_scale.py", "CHANGED = False", "CHANGED = True")
    repo.edit("kernels/header.h", "0.0f", "-0.0f")
    return repo.run("--against", "main", "--rounds", 2)[2]


def test_identical_work_is_checked_and_not_timed(rows):
    row = rows["nothing"]
    assert (row["outcome"], row["status"], row["rounds"]) == ("unchanged", "passed", 0)
    assert "identical" in row["note"]


@pytest.mark.parametrize("id", [*CHANGES, *DOUBTS, "wall_clock"])
def test_anything_else_is_timed(rows, id):
    assert (rows[id]["status"], rows[id]["identical"], rows[id]["rounds"]) == ("passed", False, 2)


def test_a_drivers_variable_that_the_baseline_lacked_is_other_work(saxpy):
    saxpy.run("--save-baseline", "--rounds", 1)
    flags = ("--baseline", "baselines", "--rounds", 1)
    assert saxpy.run(*flags)[2]["saxpy"]["identical"]
    rows = saxpy.run(*flags, env={"POCL_WORK_GROUP_METHOD": "loops"})[2]
    assert not rows["saxpy"]["identical"]


def test_every_round_of_each_side_has_a_process_and_a_layout_of_its_own(saxpy, tmp_path):
    """By the wall clock: tests/processes/test_forking.py covers the rounds that fork."""
    notes = tmp_path / "notes"
    facts = "os.getpid(), len(os.environ['BENCH_PADDING'])"
    note = f"import os; print({facts}, file=open({str(notes)!r}, 'a'))"
    saxpy.edit("kernels/bench_saxpy.py", "    out = ", f"    {note}\n    out = ")
    saxpy.edit("kernels/bench_saxpy.py", "samples=6", 'samples=6, timer="wall"')
    saxpy.commit()
    seeded = "import random; random.seed(0); from bench_action.cli import main; main()"
    command = [sys.executable, "-c", seeded, "run", "--against", "main", "--rounds", "3"]
    subprocess.run(command, cwd=saxpy.path, timeout=600)
    processes, stack_offsets = zip(*map(str.split, notes.read_text().splitlines()), strict=True)
    assert len(processes) == len(set(processes)) == len(set(stack_offsets)) == 6
