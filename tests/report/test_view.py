import pytest

from bench_action.report import render
from bench_action.report.lines import sparkline
from bench_action.report.view import View
from bench_action.results.model import Peak, Workload
from bench_action.verdict.judge import judge
from tests.report import examples
from tests.report.examples import alone, variant
from tests.support import evidence_of, measured, with_head

FORMATS = ["terminal", "github-summary", "json", "html", "csv"]


def rankings(*benchmarks):
    return [c for table in View(alone(*benchmarks)).comparisons for c in table.rankings]


def test_what_fails_the_gate_comes_before_a_larger_slowdown_that_does_not():
    names = [line.name for line in View(examples.everything()).lines]
    assert names[:6] == ["softmax", "layer_norm", "matmul_512", "fft", "embedding", "reduce_sum"]


def test_the_geometric_mean_of_a_doubling_and_a_halving_is_no_change():
    report = examples.compared({"a": 1.0, "b": -0.5})
    report.benchmarks[0].change, report.benchmarks[1].change = 1.0, -0.5
    assert View(report).overview[-1] == "geometric mean +0.0%"


def test_a_fall_in_throughput_counts_as_worse():
    report = examples.compared({"a": -0.2, "b": -0.5}, unit="ops/s", better="higher")
    report.benchmarks[0].change, report.benchmarks[1].change = -0.2, -0.5
    view = View(report)
    assert [line.name for line in view.lines] == ["b", "a"]
    assert view.overview[-1] == "Geometric mean 58.1% worse"


def test_each_group_has_its_own_mean():
    groups = {group.name: group for group in View(examples.everything()).groups}
    assert (groups["matmul"].change, groups["matmul"].of_reference) == ("+9.5%", "82%")


def test_the_fastest_variant_wins_each_problem():
    small, large = rankings(
        *(variant("sum", "item", 1e3, "small"), variant("sum", "split", 3e3, "small")),
        *(variant("sum", "item", 9e6, "large"), variant("sum", "split", 1e6, "large")),
    )
    assert (small.winner, large.winner) == ("item", "split")
    assert large.entries["item"].ratio == pytest.approx(9, rel=0.02)


def test_variants_within_noise_tie():
    (ranking,) = rankings(variant("sum", "a", 1e3), variant("sum", "bb", 1.005e3))
    assert ranking.winner == "tie: a / bb"


def test_a_wrong_variant_never_wins():
    wrong = variant("sum", "cheat", 1, status="failed")
    (ranking,) = rankings(wrong, variant("sum", "a", 1e3), variant("sum", "b", 2e3))
    assert (ranking.winner, str(ranking.entries["cheat"])) == ("a", "wrong result")


def test_variants_of_different_sizes_compete_by_time_for_each_operation():
    (ranking,) = rankings(
        variant("sin", "compiled", 1e6, "large", workload=Workload(counts={"op": 1e6})),
        variant("sin", "interpreted", 1e5, "small", workload=Workload(counts={"op": 100})),
    )
    assert ranking.winner == "compiled"
    assert ranking.entries["interpreted"].ratio == pytest.approx(1000, rel=0.02)


def test_different_sizes_with_no_common_unit_do_not_compete():
    assert not rankings(variant("sum", "a", 1e3, "small"), variant("sum", "b", 1e6, "large"))


def test_noise_looks_flat_in_a_sparkline_and_a_step_does_not():
    assert set(sparkline([100, 101, 100.5, 100])) <= set("▁▂")
    assert sparkline([100, 100, 150]) == "▁▁█"
    assert sparkline([0, 0]) == "▁▁"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("before", "after"), [(0, 0), (0, 5), (5, 0), (-3, 4), (1e-12, 1e30), (1e30, 1e-12), (7, 7)]
)
def test_extreme_values_render_without_an_infinite_figure(format, before, after):
    work = Workload(flops=10, bytes=10)
    base, head = ([measured("a", [[v] * 5] * 12, workload=work)] for v in (before, after))
    evidence = evidence_of(base, head)
    evidence = with_head(evidence, peak=Peak(gflops=1, gbps=1))
    report = judge(evidence)
    report.benchmarks[0].history = [before, after, after]
    words = render(report, format, verbosity=2).split("<script>")[0].replace(",", " ").split()
    assert not {word.strip('"+-%*').lower() for word in words} & {"inf", "nan", "infinity"}


def test_a_problem_that_lacks_a_variant_shares_the_table():
    few = [variant("sum", name, 1e3, "few") for name in ("item", "split")]
    all_three = [variant("sum", name, 1e3, "all") for name in ("item", "group", "split")]
    (table,) = View(alone(*few, *all_three)).comparisons
    assert table.variants == ["item", "group", "split"]
    assert [str(ranking.entry("group")) != "" for ranking in table.rankings] == [False, True]
