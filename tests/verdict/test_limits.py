"""A benchmark's share of the device's limit."""

import pytest

from bench_action.results.model import Label, Launch, Location, Peak, Workload
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, with_head

PEAK = Peak(gflops=60e3, gflops_f64=30e3, gbps=3e3, gflops_tensor=1000e3)


@pytest.mark.parametrize(
    ("kind", "dtype", "tflops", "share"),
    [
        ("cuda", "bf16", 750, 75),
        ("cuda", "f16", 50, 5),
        ("cuda", "f32", 30, 50),
        ("cuda", "f32", 250, 50),
        ("cuda", "i8", 1000, 50),
        ("cuda", "f64", 45, 75),
        ("opencl", "f16", 30, 50),
        ("opencl", "f16", 300, 30),
    ],
)
def test_the_limit_is_the_tensor_cores_where_they_are_used(kind, dtype, tflops, share):
    launch = Launch(kernel="k", kind=kind, source=Location(file="k"), program="", global_size=[1])
    work = Workload(flops=tflops * 1e6)
    record = measured("k", [[1e3]], launches=[launch], workload=work, label=Label(dtype=dtype))
    report = judge(with_head(evidence_of(None, [record], mode="none"), peak=PEAK))
    assert report.benchmarks[0].of_peak == pytest.approx(share)
