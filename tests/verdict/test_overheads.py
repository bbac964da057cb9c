"""Host time and device memory have rows of their own, where they move."""

import numpy as np
import pytest

from bench_action.config import Config
from bench_action.policy import Allowance, Policy
from bench_action.report.view import View
from bench_action.results.model import Overhead, Rule
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs, with_head

LAUNCH = "k.saxpy[(n,), None](2.0, x, y, out)"


def evidence(host=(20e3, 20e3), memory=(32, 32), **fields):
    sides = (
        measured(
            "rms",
            noisy_runs(9e3, seed=side),
            overheads={
                "host": Overhead(runs=noisy_runs(host[side], seed=2 + side)),
                "memory": Overhead(runs=[[memory[side]]]),
            },
            **fields,
        )
        for side in (0, 1)
    )
    return evidence_of(*([side] for side in sides))


def under(**tables):
    config = Config(benchmarks=tables)
    return Policy.resolve(config, config, Policy())


def outcomes(report):
    return {row.id: row.outcome for row in report.benchmarks}


@pytest.mark.parametrize(
    "change", [{}, {"host": (20e3, 23e3)}, {"host": (2e3, 9e3)}, {"memory": (0.1, 0.9)}]
)
def test_what_hardly_moves_has_no_row(change):
    report = judge(evidence(**change))
    assert outcomes(report) == {"rms": "unchanged"}
    assert report.reason == "no regressions in 1 benchmark"


def test_they_move_where_the_device_work_is_the_same():
    report = judge(evidence(host=(20e3, 320e3), memory=(32, 8224), fingerprint="f"))
    assert outcomes(report) == {
        "rms": "unchanged",
        "rms:host": "regressed",
        "rms:memory": "regressed",
    }
    assert (report.verdict, report.warnings) == ("fail", [])
    assert "a run went from 29." in report.benchmarks[1].causes[1]
    assert "from 32.0 MiB to 8,224 MiB, for identical" in report.benchmarks[2].causes[0]


@pytest.mark.parametrize(
    ("change", "tables", "verdict"),
    [
        ({"host": (20e3, 90e3)}, {}, "fail"),
        ({"host": (20e3, 60e3)}, {}, "pass"),  # twice as long, by less than 50 µs
        ({"host": (200e3, 380e3)}, {}, "pass"),
        ({"memory": (64, 128)}, {}, "fail"),
        ({"memory": (8, 64)}, {}, "pass"),
        ({"memory": (100, 190)}, {}, "pass"),
        ({"host": (20e3, 90e3), "memory": (64, 200)}, {"rms": {"threshold": 300}}, "pass"),
        ({"host": (20e3, 90e3), "memory": (64, 200)}, {"rms": {"severity": "warning"}}, "pass"),
        ({"host": (20e3, 90e3)}, {"rms:host": {"severity": "info"}}, "pass"),
    ],
)
def test_gross_growth_is_judged_by_the_benchmarks_own_rule(change, tables, verdict):
    report = judge(evidence(**change), under(**tables))
    assert report.verdict == verdict
    assert set(outcomes(report).values()) == {"unchanged", "regressed"}
    accepted = under(**tables).but(accept_only=[Allowance.parse("rms")])
    assert judge(evidence(**change), accepted).verdict == "pass"


@pytest.mark.parametrize(("mib", "verdict"), [(90, "pass"), (200, "fail")])
def test_a_commands_memory_fails_where_it_is_gross(mib, verdict):
    def side(mib):
        size = noisy_runs(mib << 20, seed=mib)
        memory = measured("tool:memory", size, unit="B", declared=Rule(severity="warning"))
        return [measured("tool", noisy_runs(1e6)), memory]

    report = judge(evidence_of(side(40), side(mib)), under())
    assert (report.verdict, outcomes(report)["tool:memory"]) == (verdict, "regressed")


def test_a_host_time_that_is_small_beside_the_kernels_only_warns():
    found = evidence(host=(20e3, 320e3), fingerprint="f")
    base, head = (
        [side.benchmarks[0].but(runs=noisy_runs(1e6))] for side in (found.base, found.head)
    )
    report = judge(evidence_of(base, head))
    assert (report.verdict, outcomes(report)["rms:host"]) == ("pass", "regressed")


def test_the_test_for_gross_growth_spends_from_the_budget_whichever_side_is_slower():
    hosts = (20e3, 320e3), (320e3, 20e3)
    assert [Comparison(evidence(host), under()).family for host in hosts] == [2, 2]


def test_wild_host_times_of_unchanged_code_stay_within_the_budget():
    rng, device = np.random.default_rng(0), noisy_runs(9e3)[:5]

    def side():
        runs = (200e3 * np.exp(0.2 * rng.standard_t(3, (5, 1)))).tolist()
        return [measured("rms", device, fingerprint="f", overheads={"host": Overhead(runs=runs)})]

    verdicts = [judge(evidence_of(side(), side()), under()).verdict for _ in range(300)]
    assert verdicts.count("fail") <= 3


def test_less_of_either_is_an_improvement():
    found = outcomes(judge(evidence(host=(320e3, 20e3), memory=(64, 32))))
    assert found["rms:host"] == found["rms:memory"] == "improved"


@pytest.mark.parametrize(
    ("table", "verdict"), [("rms:memory", "fail"), ("*:memory", "fail"), ("rms*", "pass")]
)
def test_only_a_table_that_names_the_metric_makes_it_gate(table, verdict):
    policy = under(**{table: {"severity": "critical"}})
    assert judge(evidence(memory=(32, 64)), policy).verdict == verdict


@pytest.mark.parametrize("name", ["rms", "rms:memory", "rms:memory up to 3x"])
def test_more_memory_can_be_accepted_by_name(name):
    policy = under(**{"*:memory": {"severity": "critical"}})
    report = judge(evidence(memory=(32, 64)), policy.but(accept_only=[Allowance.parse(name)]))
    assert (report.verdict, report.warnings, report.benchmarks[1].accepted) == ("pass", [], True)


def test_what_was_not_compared_has_none():
    found = evidence(memory=(64, 32))
    changed = found.head.benchmarks[0].but(varies=False)
    assert outcomes(judge(with_head(found, benchmarks=[changed]))) == {"rms": "incomparable"}


def test_they_stay_out_of_the_geometric_mean():
    assert "geometric" not in str(View(judge(evidence(memory=(32, 64)))).overview)


def test_a_host_time_that_gates_spends_from_the_error_budget():
    policies = under(), under(**{"*:host": {"severity": "critical"}})
    assert [Comparison(evidence(), policy).family for policy in policies] == [1, 2]


def test_python_around_an_unchanged_kernel_shows(saxpy):
    pause = f"[__import__('time').sleep(0.005), {LAUNCH}]"
    saxpy.edit("kernels/bench_saxpy.py", LAUNCH, pause)
    status, _, rows = saxpy.run("--against", "main")
    assert (status, rows["saxpy"]["identical"]) == (1, True)
    assert (rows["saxpy:host"]["outcome"], rows["saxpy:host"]["severity"]) == (
        "regressed",
        "critical",
    )
    assert rows["saxpy:host"]["head"]["median"] > 2e6


def test_a_baseline_keeps_the_rule_for_a_workspace(saxpy):
    saxpy.edit("kernels/saxpy.cl", "*out)", "*out, __global float *room)")
    saxpy.edit("kernels/bench_saxpy.py", "y, out)", "y, out, room)")
    saxpy.edit("kernels/bench_saxpy.py", "    k =", "    room = b.scratch(1)\n    k =")
    saxpy.write("bench.toml", '[benchmarks."saxpy:memory"]\nseverity = "critical"\n')
    saxpy.commit()
    assert saxpy.run("--save-baseline", "stored.json", "--rounds", "2")[0] == 0
    (saxpy.path / "bench.toml").unlink()
    saxpy.edit("kernels/bench_saxpy.py", "scratch(1)", "scratch(1 << 22)")
    status, _, rows = saxpy.run("--baseline", "stored.json", "--rounds", "2")
    row = rows["saxpy:memory"]
    assert (status, row["fails"]) == (1, True)
    assert (row["base"]["median"], row["head"]["median"]) == (0.75, 16.75)


def on_the_host(*sides):
    """Each side is its rounds' MiB for a call, and for the process."""
    records = (
        measured(
            "load",
            noisy_runs(9e3, seed=seed),
            overheads={"memory": Overhead(runs=[[m] for m in call], process_peaks=process)},
        )
        for seed, (call, process) in enumerate(sides)
    )
    return judge(evidence_of(*([record] for record in records)))


@pytest.mark.parametrize(
    ("head", "verdict", "outcome"),
    [
        (([200, 202], [240, 242]), "fail", "regressed"),
        (([60, 62], [100, 102]), "pass", "regressed"),
        (([0, 0], [40, 40]), "pass", "improved"),
        (([26, 27], [66, 67]), "pass", None),
        (([200, 21], [240, 61]), "pass", None),
        (([200, 200], [61, 62]), "pass", None),
        (([20, 20], [400, 400]), "pass", None),
    ],
    ids=["gross", "less", "a fall", "huge pages", "one round", "the allocator", "the set-up"],
)
def test_host_memory_moves_only_where_every_round_and_the_process_show_it(head, verdict, outcome):
    report = on_the_host(([20, 21], [60, 61]), head)
    assert (report.verdict, outcomes(report).get("load:memory")) == (verdict, outcome)
    assert not outcome or "The host memory that a call needs" in report.benchmarks[1].causes[0]


def test_host_memory_is_never_compared_with_a_devices():
    assert outcomes(on_the_host(([1], []), ([200], [300]))) == {"load": "unchanged"}


def verified(expr, **change):
    config = Config(verify=[{"expr": expr}])
    return judge(evidence(**change), Policy.resolve(config, config, Policy())).verify[0]


@pytest.mark.parametrize("fields", [{}, {"fingerprint": "f"}], ids=["timed", "same work"])
@pytest.mark.parametrize(
    ("expr", "change", "passed"),
    [
        ('bench("rms:memory") <= 32', {}, True),
        ('max(each("*:memory")) <= 32', {"memory": (32, 33)}, False),
        ('bench("rms:memory") <= base.bench("rms:memory")', {"memory": (32, 33)}, False),
        ('bench("rms:host").min < 25 * us', {}, True),
        ('bench("rms:host") < 1.1 * base.bench("rms:host")', {"host": (20e3, 26e3)}, False),
        ('bench("rms:host") <= base.bench("rms:host")', {"host": (20e3, 20.02e3)}, True),
    ],
)
def test_expressions_name_them(expr, change, passed, fields):
    check = verified(expr, **change, **fields)
    assert check.passed is passed
    assert check.terms[0].unit == ("MiB" if "memory" in expr else "ns")
