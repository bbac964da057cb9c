"""What a large library needs of a real GPU: turns for memory, kept choices and counters."""

import json
import shutil

import pytest

from tests.devices.test_cuda import needs_cuda
from tests.support import cli

pytestmark = needs_cuda

KERNEL = """\
import torch
import triton
import triton.language as tl
from bench_action import Case, benchmark

@triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 1024)], key=[])
@triton.jit
def double(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at))

@benchmark(vary=False)
def doubling(b):
    x, out = b.random(1 << 24), b.output(1 << 24)
    arrays = b.torch(x), b.torch(out)
    launch = double[lambda settings: ((1 << 24) // settings["BLOCK"],)]
    return Case(run=lambda: launch(*arrays), output=out, reference=lambda: 2 * x.exact)
"""
LARGE = """\
import torch
from bench_action import Case, benchmark

@benchmark(needs="cuda", vary=False)
def total(b):
    x = torch.ones(int(SHARE * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")
    return Case(run=lambda: x[:4096].sum(), reference=lambda: 4096)
"""


def test_sides_that_do_not_fit_together_take_turns_and_only_a_head_too_large_fails(repo):
    repo.write("kernels/bench_large.py", f"SHARE = 0.55\n{LARGE}")
    repo.commit()

    status, report, rows = repo.run("--against", "main", "--measure-all", "--rounds", 2)

    assert status == 0 and rows["total"]["rounds"] == 2
    assert "took turns with whole processes" in " ".join(report["warnings"])

    repo.edit("kernels/bench_large.py", "0.55", "1.1")
    status, _, rows = repo.run("--against", "main", "--rounds", 2)

    assert status == 1 and "out of memory" in rows["total"]["message"]


def test_a_later_run_takes_the_kept_choice(repo, tmp_path):
    def choices():
        arguments = "--against", "main", "--measure-all", "--rounds", 1
        row = repo.run(*arguments, env={"XDG_CACHE_HOME": str(tmp_path)})[2]["doubling"]
        return {row[side]["double"].partition(",")[0] for side in ("tuning", "base_tuning")}

    repo.write("kernels/bench_double.py", KERNEL)
    repo.commit()
    assert choices() == {"BLOCK=1024"}

    (kept,) = tmp_path.glob("*/tuned/*")
    kept.write_text(kept.read_text().replace("1024", "32"))
    assert choices() == {"BLOCK=32"}


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_a_cause_gives_the_counters_that_moved(repo):
    repo.write("kernels/bench_double.py", KERNEL)
    repo.commit()
    scattered = "    at = at % 4096 * 4096 + at // 4096\n    tl.store"
    repo.edit("kernels/bench_double.py", "    tl.store", scattered)

    row = repo.run("--against", "main")[2]["doubling"]

    assert row["outcome"] == "regressed"
    assert "by Nsight Compute's counters: " in str(row["causes"]) and "sectors" in str(
        row["causes"]
    )


def test_a_scripts_large_weights_are_drawn_on_the_gpu_and_stay_on_the_host(repo):
    script = """
        import torch, triton.testing

        x = torch.ones(4096, device="cuda")
        state = torch.get_rng_state()
        layer = torch.nn.Linear(4096, 4096, bias=False)
        assert torch.equal(state, torch.get_rng_state())
        assert layer.weight.is_cpu and abs(layer.weight.std() * 64 * 3**0.5 - 1) < 0.01
        layer.cuda()
        triton.testing.do_bench(lambda: layer(x))
    """
    repo.write("layer.py", script)
    repo.commit()

    assert repo.run("script:layer.py", "--rounds", 1)[0] == 0


SLOW_TO_COMPILE = """\
import torch
import triton
import triton.language as tl
from bench_action.worker.existing import slow_kernels

slow_kernels._PATIENCE_S = 0

@triton.jit
def fill(out, VALUE: tl.constexpr):
    tl.static_assert(VALUE < 9)
    tl.store(out, VALUE)

out = torch.zeros(1, dtype=torch.int32, device="cuda")
"""


def test_list_leaves_kernels_out_unless_the_script_checks_their_results(repo):
    repo.write("bench.toml", 'suite = "script:perf"')
    uncompilable = "triton.testing.do_bench(lambda: fill[(1,)](out, 9))\n"
    checked = "fill[(1,)](out, 3)\nassert out.item() == 3\ntriton.testing.do_bench(out.sum)\n"
    repo.write("perf/uncompilable.py", SLOW_TO_COMPILE + uncompilable)
    repo.write("perf/checked.py", SLOW_TO_COMPILE + checked)
    repo.commit()

    done = cli("list", "--format", "json", cwd=repo.path)

    assert done.returncode == 0, done.stderr
    groups = [benchmark["group"] for benchmark in json.loads(done.stdout)["benchmarks"]]
    assert groups == ["checked", "uncompilable"]


def test_a_script_that_catches_a_lack_of_memory_is_listed_again_alone(repo, tmp_path):
    runs = tmp_path / "runs"
    script = f"import torch, triton\nprint(file=open({str(runs)!r}, 'a'), flush=True)\n"
    script += "try:\n    torch.empty(1 << 40, device='cuda')\nexcept torch.OutOfMemoryError:\n"
    repo.write("a.py", script + "    triton.testing.do_bench(lambda: 0)\n")
    repo.write("bench.toml", 'suite = "script:a.py"')
    repo.commit()

    assert cli("list", cwd=repo.path).returncode == 0
    assert runs.read_text() == "\n\n"
