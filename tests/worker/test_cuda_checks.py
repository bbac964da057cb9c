"""The further checks on a CUDA GPU: each wrong change fails, and no innocent one does."""

import importlib.util
import shutil

import pytest

from bench_action.devices.cuda import driver
from tests.support import Repo

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("torch") and importlib.util.find_spec("cupy") and driver.count()),
    reason="needs a CUDA GPU, torch and CuPy",
)

SUITE = '''
import cupy
import numpy as np
import torch
from bench_action import Case, benchmark

CHANGED = False
SOURCE = """
extern "C" __global__ void %s(const float *x, float *out, int n) {
    __shared__ float tile[64];
    const int i = blockIdx.x * 64 + threadIdx.x;
    %s
}"""
KERNELS = {
    "past_the_end": ("if (i < n) out[i] = 2 * x[i];", "out[i] = 2 * x[i];"),
    "race": (
        "tile[threadIdx.x] = i < n ? x[i] : 0; __syncthreads(); float v = tile[threadIdx.x ^ 1];"
        "__syncthreads(); tile[threadIdx.x ^ 1] = v; __syncthreads();"
        "if (i < n) out[i] = 2 * tile[threadIdx.x];",
        "volatile float *t = tile; t[threadIdx.x] = i < n ? x[i] : 0; __syncthreads();"
        "t[0] = t[0] + 0 * threadIdx.x; if (i < n) out[i] = 2 * x[i];",
    ),
    "unused_read": (
        "if (i < n) out[i] = 2 * x[i];",
        "float v = ((volatile const float *)x)[i + 1]; if (i < n) out[i] = 2 * x[i];",
    ),
    "rewritten": ("if (i < n) out[i] = 2 * x[i];", "if (i >= n) return; out[i] = x[i] + x[i];"),
}


@benchmark(id="{name}", sweep={"name": list(KERNELS)})
def raw(b, name, n=1 << 16):
    x, out = b.random(n), b.output(n)
    kernel = cupy.RawKernel(SOURCE % (name, KERNELS[name][CHANGED]), name)
    arguments = b.cupy(x), b.cupy(out), np.int32(n)
    return Case(
        run=lambda: kernel((-(-n // 64),), (64,), arguments),
        output=out,
        reference=lambda: 2 * x.exact
    )


@benchmark(id="{how}_stream", sweep={"how": ["joined", "unjoined"]})
def streams(b, how, n=1 << 16):
    x, out = b.random(n), b.output(n)
    xt, ot, other = b.torch(x), b.torch(out), torch.cuda.Stream()

    def run():
        own = torch.cuda.current_stream()
        other.wait_stream(own)
        with torch.cuda.stream(other if CHANGED else own):
            torch.mul(xt, 2, out=ot)
        if how == "joined":
            own.wait_stream(other)

    return Case(run=run, output=out, reference=lambda: 2 * x.exact)


@benchmark(id="{how}_product", sweep={"how": ["tf32", "split"]})
def product(b, how, m=512, k=2048):
    x, y = b.random((m, k)), b.random((k, m))
    xt, yt = b.torch(x), b.torch(y)

    def run():
        torch.backends.cuda.matmul.allow_tf32 = CHANGED and how == "tf32"
        half = k // 2 if CHANGED and how == "split" else 0
        return xt[:, :half] @ yt[:half] + xt[:, half:] @ yt[half:]

    return Case(run=run, reference=lambda: x.exact @ y.exact)


@benchmark(id="softmax_gradient_{dtype}", sweep={"dtype": ["bf16", "f16", "f32"]})
def gradient(b, dtype, rows=64, columns=1024):
    x, g = b.random((rows, columns), dtype), b.random((rows, columns), dtype)
    xt, gt = b.torch(x).requires_grad_(), b.torch(g)

    def run():
        wide = xt.float()
        y = (wide - wide.logsumexp(1, keepdim=True)).exp() if CHANGED else wide.softmax(1)
        return {"dx": torch.autograd.grad(y, xt, gt.float())[0], "bias": None}

    def reference():
        y = np.exp(x.exact - x.exact.max(1, keepdims=True))
        y /= y.sum(1, keepdims=True)
        return {"bias": None, "dx": y * (g.exact - (y * g.exact).sum(1, keepdims=True))}

    return Case(run=run, reference=reference)


@benchmark(needs="cuda")
def cached_own_tensor(b, n=1 << 16):
    torch.manual_seed(0)
    x, known = torch.rand(n, device="cuda"), {}

    def run():
        if not CHANGED or x.data_ptr() not in known:
            known[x.data_ptr()] = x * 2
        return known[x.data_ptr()].clone()

    return Case(run=run, reference=lambda: x.double() * 2)
'''
INNOCENT = ["rewritten", "joined_stream", "split_product"]
INNOCENT += [f"softmax_gradient_{dtype}" for dtype in ("bf16", "f16", "f32")]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("cuda-checks") / "repo")
    repo.write("kernels/bench_all.py", SUITE)
    with pytest.MonkeyPatch.context() as patch:  # the seeds come from the commit
        for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            patch.setenv(name, "2024-06-01T00:00:00Z")
        repo.commit()
    repo.edit("kernels/bench_all.py", "CHANGED = False", "CHANGED = True")
    return repo.run("--against", "main", "--rounds", 1)[2]


def counting(row):
    return {c["name"]: c["message"] for c in row["checks"] if c["status"] in ("failed", "changed")}


@pytest.mark.parametrize("id", INNOCENT)
def test_an_innocent_change_passes(rows, id):
    assert (rows[id]["status"], counting(rows[id])) == ("passed", {})
    assert {"signed", "repeats", "streams"} <= {
        check["name"] for check in rows[id]["checks"] if check["status"] == "passed"
    }


@pytest.mark.parametrize(
    ("id", "words"),
    [
        ("past_the_end", "past the end"),
        ("unjoined_stream", "never waits for"),
        ("cached_own_tensor", "new values in the same arrays"),
        ("tf32_product", "less accurate"),
    ],
)
def test_a_wrong_change_fails(rows, id, words):
    assert rows[id]["fails"] and words in " ".join(counting(rows[id]).values())


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize(("id", "check"), [("race", "racecheck"), ("unused_read", "memcheck")])
def test_the_sanitizer_sees_what_leaves_the_result_right(rows, id, check):
    assert list(counting(rows[id])) == [check]
