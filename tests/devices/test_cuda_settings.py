"""On a real GPU: what changes a kernel's speed and not its code is part of its fingerprint."""

import pytest

from tests.devices.test_cuda import needs_cuda
from tests.support import Repo

pytestmark = needs_cuda

SUITE = """\
import ctypes

import cupy
import torch
from bench_action import Case, benchmark

CHANGED = False
SOURCE = '''extern "C" __global__ void %s k(float *x, int steps) {
    const char *table = "%s";
    for (int i = 0; i < steps * table[threadIdx.x & 63]; i++)
        x[blockIdx.x * 64 + threadIdx.x] += 1;
}'''
WAYS = ["nothing", "cluster", "literal", "scalar", "cache", "priority", "node"]
cuda = ctypes.CDLL("libcuda.so.1")


@benchmark(id="{way}", needs="cuda", vary=False, sweep={"way": WAYS})
def launch(b, way):
    changed = way if CHANGED else None
    has_clusters = way == "cluster" and torch.cuda.get_device_capability() >= (9, 0)
    cluster = f"__cluster_dims__({4 if CHANGED else 2}, 1, 1)" if has_clusters else ""
    table = ("1z" if changed == "literal" else "12") * 32
    kernel = cupy.RawKernel(SOURCE % (cluster, table), "k")
    x, steps = cupy.zeros(512, "f4"), cupy.int32(80 if changed == "scalar" else 8)
    if changed == "cache":
        assert not cuda.cuFuncSetCacheConfig(ctypes.c_void_p(kernel.kernel.ptr), 2)
    stream = torch.cuda.Stream(priority=-1 if changed in ("priority", "node") else 0)

    def run():
        with cupy.cuda.ExternalStream(stream.cuda_stream):
            kernel((8,), (64,), (x, steps))

    if way == "node":
        run()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
            run()
    return Case(run=graph.replay if way == "node" else run, reset=lambda: x.fill(0), check=False)
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("settings") / "repo")
    repo.write("kernels/bench_settings.py", SUITE)
    repo.commit()
    repo.edit("kernels/bench_settings.py", "CHANGED = False", "CHANGED = True")
    return repo.run("--against", "main", "--rounds", 4)[2]


def test_only_the_unchanged_launch_is_the_same_work(rows):
    import torch

    same = {"nothing"} if torch.cuda.get_device_capability() >= (9, 0) else {"nothing", "cluster"}
    assert [row["message"] for row in rows.values() if row["status"] == "error"] == []
    assert {id for id in rows if rows[id]["identical"]} == same


def test_a_changed_scalar_is_named(rows):
    assert "argument 2 from 8 to 80" in " ".join(rows["scalar"]["causes"])
