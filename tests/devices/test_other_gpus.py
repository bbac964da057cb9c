"""GPUs without a clock of ours, played by stand-ins whose work goes on after `run` has returned."""

import pytest

ROCM = """\
import time, types
import numpy as np

version, strided, due = types.SimpleNamespace(hip="6.4"), "strided", [0.0]
manual_seed = get_rng_state = set_rng_state = lambda *_: None

def _wait():
    time.sleep(max(0, due[0] - time.perf_counter()))

cuda = types.SimpleNamespace(
    synchronize=_wait, is_available=lambda: True, is_initialized=lambda: True,
    get_device_name=lambda: "AMD Instinct MI300X", empty_cache=lambda: None,
)

class Tensor:
    is_cuda, layout, device = True, "other", types.SimpleNamespace(type="cuda", index=0)
    detach = to_dense = cpu = lambda self: self
    is_floating_point = lambda self: False
    numpy = lambda self, force: np.ones(4)

def launch():
    due[0] = max(due[0], time.perf_counter()) + 0.003
    return Tensor()
"""
LAZY = """\
import time
import numpy as np

class Future:
    block_until_ready = lambda self: time.sleep(0.003)
    __array__ = lambda self, *_, **__: np.ones(4)

launch = Future
"""


@pytest.mark.parametrize(
    ("library", "code", "needs"),
    [("torch", ROCM, ()), ("torch", ROCM, "cuda"), ("lazy", LAZY, ())],
    ids=["rocm", "rocm-as-cuda", "jax"],
)
def test_the_work_is_waited_for_and_timed_by_the_wall_clock(repo, library, code, needs):
    repo.write(f"kernels/{library}.py", code)
    repo.write(
        "kernels/bench_gpu.py",
        f"""\
        import numpy as np
        from {library} import launch
        from bench_action import Case, benchmark

        @benchmark(needs={needs!r}, vary=False)
        def work(b):
            return Case(run=launch, reference=lambda: np.ones(4))
        """,
    )
    _, report, rows = repo.run("--rounds", 1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert (rows["work"]["status"], rows["work"]["clock"]) == ("passed", "wall"), rows["work"]
    assert rows["work"]["head"]["min"] > 2.9e6
    assert (report["device"]["name"] == "AMD Instinct MI300X") == (library == "torch")
