"""Reports judged from seeded samples."""

from bench_action.policy import Pin
from bench_action.results.model import (
    Label,
    Location,
    Peak,
    Pinned,
    Verify,
    Workload,
)
from bench_action.verdict.judge import judge
from tests.support import GPU, evidence_of, judge_with, measured, noisy_runs, with_base, with_head

COMMAND = "bench-action run --against main"


def sides(changes, level=1e6, **fields):
    """The base and the head of benchmarks that changed by the given fractions."""
    return tuple(
        [
            measured(id, noisy_runs(level * (1 + change * side), seed=2 * index + side), **fields)
            for index, (id, change) in enumerate(changes.items())
        ]
        for side in (0, 1)
    )


def compared(changes, accept=False, **fields):
    return judge_with(evidence_of(*sides(changes, **fields), command=COMMAND), accept=accept)


def variant(op, name, level, shape="64x64", **fields):
    label = Label(op=op, variant=name, shape=shape, dtype="f32")
    runs = noisy_runs(level, seed=len(name))
    return measured(f"{op}_{name}_{shape}", runs, label=label, group="axis", **fields)


def alone(*benchmarks):
    return judge(evidence_of(None, list(benchmarks), mode="none"))


def everything():
    """A failed run that has every section."""
    matmul = {"group": "matmul", "workload": Workload(flops=2.7e8, bytes=3e6)}
    base, head = sides({"matmul_512": 0.2, "matmul_1024": 0.0}, reference_time=9e5, **matmul)
    copy = {"group": "memory", "workload": Workload(flops=1e6, bytes=4e6), "level": 4e4}
    parts = [
        sides({"reduce_sum": -0.3, "softmax": 0.0, "layer_norm": 0.0, "cat": 0.0}, **copy),
        sides({"embedding": 0.3}, severity="warning", **copy),
        sides({"fft": 0.05}),
        ([variant("sum", n, t) for n, t in (("item", 9e5), ("group", 3e5), ("split", 4e5))],) * 2,
    ]
    for old, new in parts:
        base, head = base + old, head + new
    faults = {
        "softmax": {"status": "failed", "message": "largest error 0.05, over 0.0001"},
        "layer_norm": {
            "status": "error",
            "runs": [],
            "message": "norm.cl does not build",
            "log": "norm.cl:12:5: error: use of undeclared identifier 'mean'\n  mean = 0;",
            "error_at": Location(file="kernels/norm.cl", line=12),
        },
    }
    head = [b.but(**faults.get(b.id, {})) for b in head if b.id != "cat"]
    head.append(measured("scan", noisy_runs(2e4)))
    head.append(measured("fp64", [], status="unavailable", message="it needs cl_khr_fp64"))
    evidence = evidence_of(base, head, device=GPU, command=COMMAND, base_name="main", seconds=9.2)
    evidence = with_head(evidence, commit="a1" * 20)
    evidence = with_base(evidence, commit="b2" * 20)
    evidence = with_head(evidence, peak=Peak(gflops=500, gflops_f64=200, gbps=200))
    evidence = with_head(
        evidence, verify=[Verify(expr="matmul_512 < 1 * ms"), Verify(expr="fft < 50 * ms")]
    )
    evidence = with_head(evidence, derived={"scaling": "matmul_1024 / matmul_512"})
    evidence = evidence.but(warnings=["The GPU was throttled in 2 rounds."])
    pinned = evidence_of(*sides({"matmul_1024": 0.22, "fft": 0.0}), base_name="v1.0")
    evidence = evidence.but(pinned=Pinned(evidence=pinned))
    report = judge_with(evidence, pin=Pin(ref="v1.0"))
    slower = report.benchmarks[0]
    slower.causes = ["Registers went from 64 to 128 in `matmul`."]
    slower.changed_sources = [Location(file="kernels/matmul/matmul.cl", line=31)]
    slower.history = [run[0] * (1.1 if i < 12 else 1) for i, run in enumerate(noisy_runs(1e6, 20))]
    slower.change_points = [12]
    return report


def thousands(count=5000):
    """Copies of a few judged rows; the last benchmark of the suite is the worst."""
    report = compared({"same": 0.0, "slower": 0.1, "faster": -0.2, "worst": 0.9}, group="g")
    *kinds, worst = report.benchmarks
    report.benchmarks = [
        kinds[index % 10 if index % 10 < 3 else 0].model_copy(update={"id": f"kernel_é_{index}"})
        for index in range(count - 1)
    ] + [worst]
    return report
