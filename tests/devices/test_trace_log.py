"""What is read from a trace. The lines are as the CUDA tracer writes them."""

import pytest

from bench_action.devices.cuda.sources import plain
from bench_action.devices.tracing import log
from bench_action.devices.tracing.library import Runtimes, Untraceable

SCALE = "cuda\t_Z5scalePf\t4 1 1\t256 1 1\t0\tregisters=16 shared_bytes=0 spill_bytes=0"


def read(folder, spans, last="ended\tcuda"):
    lines = ["reached\tcuda", *(f"launch\t{start}\t{end}\t{SCALE}" for start, end in spans), last]
    (folder / "log").write_text("\n".join(lines))
    return log.read(folder, Runtimes(cuda=True))


def test_time_in_which_kernels_overlap_counts_once(tmp_path):
    found = read(tmp_path, [(500, 600), (100, 300), (150, 200), (250, 400)])
    [kernel] = found.kernels.values()
    assert (found.busy_ns, kernel.ns, kernel.count, found.may_overlap) == (400, 500, 4, True)
    assert kernel.resources["registers"] == 16
    assert not read(tmp_path, [(0, 1000), (999, 2000)]).may_overlap
    assert read(tmp_path, [], f"launch\t0\t10\t{SCALE} in_graph=1\nended\tcuda").may_overlap


@pytest.mark.parametrize(
    ("last", "why"),
    [
        ("", "without running its exit handlers"),
        ("launch\t1\t2\tcuda\t_Z5sc", "damaged"),
        ("problem\tCUPTI lost some of its launches", "CUPTI lost"),
    ],
)
def test_a_trace_that_may_lack_launches_is_refused(tmp_path, last, why):
    with pytest.raises(Untraceable, match=why):
        read(tmp_path, [(0, 10)], last)


def test_a_kernel_that_runs_a_lambda_is_named_after_the_function_around_it():
    assert plain("_Z8for_eachIZN6StreamIdE5triadEvEUlmE_EvmT_") == "for_each<triad>"
