"""torch, Triton and CuPy on a real GPU. Elsewhere, only the timer's kernels are compiled.

The only bounds on a time here are lower ones that the work enforces by watching a clock, so no load
can break them. script/cuda_accuracy.py checks what depends on an idle GPU.
"""

import importlib.util
import shutil
import subprocess

import pytest

from bench_action.devices.cuda import driver
from tests.support import ROOT, Repo, refused

needs_cuda = pytest.mark.skipif(
    not (all(map(importlib.util.find_spec, ("torch", "cupy"))) and driver.count()),
    reason="needs a CUDA GPU, torch and CuPy",
)

SUITE = '''\
import time

import cupy
import numpy as np
import torch
from bench_action import Case, benchmark

N = 1 << 20
SPIN = cupy.RawKernel(r"""
extern "C" __global__ void spin(float *out) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)); while (now - start < 1000000);
    *out = 1;
}""", "spin")


@benchmark(id="spin_{way}", sweep={"way": ["plain", "stream", "slow_host", "waits", "graph"]})
def spin(b, way):
    """A kernel of one millisecond, however it is launched."""
    out = b.cupy(b.output(1))
    stream = cupy.cuda.Stream(non_blocking=True)

    def run():
        time.sleep(0.01 * (way == "slow_host"))
        SPIN((1,), (1,), (out,), stream=stream if way in ("stream", "graph") else None)
        if way == "waits":
            out.get()

    if way == "graph":
        run()
        stream.synchronize()
        stream.begin_capture()
        run()
        graph = stream.end_capture()
        return Case(run=lambda: graph.launch(stream), output=out, reference=lambda: 1.0)
    return Case(run=run, output=out, reference=lambda: 1.0)


@benchmark(id="torch_{dtype}", sweep={"dtype": ["f32", "f16", "bf16", "i32"]})
def add(b, dtype):
    x, out = b.random(N, dtype), b.output(N, dtype)
    xt, ot = b.torch(x), b.torch(out)
    return Case(run=lambda: torch.add(xt, xt, out=ot), output=out, reference=lambda: 2 * x.exact)


@benchmark(id="in_place_{framework}", sweep={"framework": ["torch", "cupy"]})
def in_place(b, framework):
    x = b.random(N)
    values = getattr(b, framework)(x)
    return Case(run=lambda: values.__iadd__(1), output=values, reference=lambda: x.exact + 1)


@benchmark(id="sum_warm")
@benchmark(id="sum_cold", cache="cold")
def total(b):
    x = b.random(4 * N)
    xt = b.torch(x)
    return Case(run=xt.sum, reference=x.exact.sum, timed_reference=lambda: time.sleep(0.002))


@benchmark(id="own_tensors")
@benchmark(id="own_tensors_wall", timer="wall")
def own_tensors(b):
    x = torch.randn(256, 256, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    return Case(run=lambda: x @ x, reference=lambda: x.double() @ x.double(),
                timed_reference=lambda: torch.mm(x, x))


@benchmark
def numpy_afterwards(b):
    return Case(run=lambda: time.sleep(0.001), check=False)


@benchmark
def cpu_tensors(b):
    x = torch.ones(100, dtype=torch.bfloat16)
    out = torch.empty_like(x)
    return Case(run=lambda: torch.add(x, x, out=out), output=out, reference=lambda: np.full(100, 2))


@benchmark
def undeclared(b):
    out = cupy.zeros(1, np.float32)
    return Case(run=lambda: SPIN((1,), (1,), (out,)), check=False)


@benchmark
def skips_a_write(b):
    x, out = b.torch(b.random(N)), b.torch(b.output(N))
    out.copy_(x)
    return Case(run=lambda: out[:-1].copy_(x[:-1]), output=out, reference=lambda: x)


@benchmark
def trusts_stale_memory(b):
    x, calls = b.torch(b.random(N)), []

    def run():
        out = torch.empty_like(x)
        count = N if len(calls) < 3 else N // 2
        calls.append(out[:count].copy_(x[:count]) is None)
        return out

    return Case(run=run, reference=lambda: x)


@benchmark(needs="cuda")
def launches_nothing(b):
    return Case(run=lambda: None, check=False)


@benchmark
def out_of_bounds(b):
    out = b.cupy(b.output(1))
    return Case(run=lambda: SPIN((1,), (1,), (np.uint64(8),)), output=out, reference=lambda: 1.0)
'''


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("cuda") / "repo")
    repo.write("kernels/bench_cuda.py", SUITE)
    env = {"OCL_ICD_VENDORS": str(tmp_path_factory.mktemp("vendors"))}
    return repo.run("--rounds", 1, "--samples", 7, "--device", "gpu", env=env)


@pytest.fixture
def rows(result):
    return result[2]


def time_of(row, clock="device"):
    assert row["head"] and row["clock"] == clock, (row["message"], row["log"])
    return row["head"]["median"]


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs the CUDA toolkit")
def test_the_timers_kernels_compile(tmp_path):
    kernels = ROOT / "bench_action/devices/cuda/kernels.ptx"
    subprocess.run(["ptxas", "-arch", "sm_80", kernels, "-o", tmp_path / "out"], check=True)
    assert {b"gate", b"touch"} <= set((tmp_path / "out").read_bytes().split(b"\0"))


def test_a_cpu_run_never_picks_a_gpu():
    assert driver.choose("cpu") is None
    assert driver.choose("no such card") is None


@needs_cuda
def test_the_gpu_is_identified_with_no_opencl_platform(result):
    device = result[1]["device"]
    assert (device["kind"], device["runtime"]) == ("gpu", "NVIDIA CUDA")
    assert device["compute_units"] > 0


@needs_cuda
@pytest.mark.parametrize("way", ["plain", "stream", "slow_host", "waits", "graph"])
def test_events_see_the_whole_kernel_however_it_is_launched(rows, way):
    assert time_of(rows[f"spin_{way}"]) > 0.99e6


@needs_cuda
def test_right_results_pass(rows):
    ids = [id for id in rows if id.startswith(("torch_", "in_place_", "sum_"))]
    for id in [*ids, "own_tensors"]:
        assert time_of(rows[id]) > 0 and rows[id]["status"] == "passed"
    assert rows["cpu_tensors"]["status"] == rows["own_tensors_wall"]["status"] == "passed"


@needs_cuda
def test_a_cold_cache_is_recorded_and_a_host_reference_is_timed_on_the_host(rows):
    assert (rows["sum_cold"]["cache"], rows["sum_warm"]["cache"]) == ("cold", "warm")
    assert rows["sum_warm"]["head"]["rates"]["reference"] > 1.99e6


@needs_cuda
@pytest.mark.parametrize("id", ["numpy_afterwards", "undeclared"])
def test_other_work_is_waited_for_and_timed_by_the_wall_clock(rows, id):
    assert time_of(rows[id], "wall") > 0.99e6


@needs_cuda
@pytest.mark.parametrize(
    ("id", "status", "words"),
    [
        ("skips_a_write", "failed", "never written"),
        ("trusts_stale_memory", "failed", "never written"),
        ("launches_nothing", "error", "launched nothing"),
        ("out_of_bounds", "error", "illegal memory access"),
    ],
)
def test_a_mistake_is_named(rows, id, status, words):
    assert rows[id]["status"] == status
    assert words in rows[id]["message"]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(("status", "is_broken"), [(100, False), (803, True)])
def test_a_driver_that_does_not_start_is_not_taken_for_none(repo, tmp_path, status, is_broken):
    source = f"""
        int cuInit(int flags) {{ return {status}; }}
        int cuGetErrorString(int status, char **text) {{ *text = "mismatch"; return 0; }}
        int cuCtxGetDevice(int *gpu) {{ return 3; }}"""
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=source, text=True, check=True)
    repo.write(
        "kernels/bench_both.py",
        """\
        from bench_action import Case, benchmark

        @benchmark(id="on_gpu", needs="cuda")
        @benchmark(id="on_host")
        def add(b):
            return Case(run=lambda: 1 + 1, reference=lambda: 2)
        """,
    )
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    if is_broken:
        refused(repo.cli("run", env=env), "CUDA driver does not start: mismatch", "--device cpu")
    _, _, rows = repo.run("--rounds", 1, *(["--device", "cpu"] * is_broken), env=env)
    assert (rows["on_gpu"]["status"], rows["on_host"]["status"]) == ("unavailable", "passed")
