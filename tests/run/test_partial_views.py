"""An old baseline, or a shard's narrow view, decides nothing by itself."""

import json
from datetime import timedelta

from bench_action import config
from bench_action.config import Config
from bench_action.results.model import Device, Results, Shard, Verify
from bench_action.run import imported
from bench_action.run.loop import gather
from bench_action.schedule import stopping
from bench_action.schedule.evidence import without_retired
from bench_action.schedule.request import Request
from bench_action.verdict import shards
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.judge import judge
from bench_action.verdict.verify import Verifier
from tests.support import (
    GPU,
    comparison_of,
    evidence_of,
    measured,
    noisy_runs,
    with_base,
    with_head,
)


def test_the_base_commits_rules_beat_those_stored_in_the_baseline(saxpy):
    saxpy.write("bench.toml", '[[verify]]\nexpr = "saxpy < 1"')
    saxpy.run("--save-baseline", "old.json", "--rounds", 1)
    saxpy.write("bench.toml", "")
    since = Config(verify=[{"expr": "saxpy > 1"}], benchmarks={"saxpy": {"threshold": 70}})
    request = Request(saxpy.path, baselines=[saxpy.path / "old.json"], base_config=since, rounds=1)
    report = judge(*gather(request))
    assert [(check.expr, check.passed) for check in report.verify] == [("saxpy > 1", True)]
    assert report.benchmarks[0].threshold == 70


def test_in_a_baseline_from_version_one_only_a_function_keeps_its_threshold(saxpy):
    saxpy.edit("kernels/bench_saxpy.py", "samples=6", "samples=6, threshold=5")
    commands = '[[command]]\nid = "go"\nrun = "echo BenchmarkX 100 50 ns/op"'
    saxpy.write("bench.toml", f"threshold = 30\n{commands}")
    saxpy.run("--save-baseline", path := saxpy.path / "old.json", "--rounds", 1, "--samples", 1)
    old = json.loads(path.read_text())
    assert [record.pop("declared").get("threshold") for record in old["benchmarks"]] == [5, None]
    path.write_text(json.dumps(old))

    saxpy.edit("bench.toml", "30", "20")
    since = config.load(saxpy.path / "bench.toml")
    request = Request(saxpy.path, baselines=[path], base_config=since, rounds=1, samples=1)
    evidence, policy = gather(request)
    rules = {id: pair.rule.threshold for id, pair in Comparison(evidence, policy).pairs.items()}
    assert rules == {"saxpy": 5, "go/BenchmarkX": 20}
    assert judge(evidence, policy).policy == []


def test_todays_threshold_judges_another_tools_baseline_from_version_one():
    old, new = (
        Results(tool="go", benchmarks=[measured("k", noisy_runs(time), source=None, threshold=own)])
        for time, own in ((100, 50), (130, 5))
    )
    [row] = judge(*imported.gather(old, new, Config(threshold=10))).benchmarks
    assert (row.threshold, row.fails) == (10, True)


def test_a_benchmark_that_was_retired_earlier_is_not_the_heads_deletion():
    kept, gone, deleted = (measured(id, noisy_runs(100)) for id in ("kept", "gone", "deleted"))
    evidence = evidence_of([kept, gone, deleted], [kept], "baseline")
    later = evidence.base.created + timedelta(days=1)
    newer = [Results(created=later, benchmarks=[kept, deleted])]
    evidence = evidence.but(base=without_retired(evidence.base, evidence.head, newer))
    assert [change.subject for change in judge(evidence).policy] == ["deleted"]


def shard(id, other, rounds, device=GPU):
    base, head = ([measured(id, noisy_runs(t, rounds, spread=0.001))] for t in (100, 104))
    place = Shard(index=1, count=2, own=[id], elsewhere=[other])
    evidence = evidence_of(base, head, device=device, shard=place, family=2, sequential=True)
    evidence = with_head(evidence, deselected=[other])
    return with_head(evidence, verify=[Verify(expr="a + b <= 1.02 * (base.a + base.b)")])


def test_an_expression_that_spans_shards_gets_the_rounds_that_can_refute_it():
    def undecided(rounds):
        own = comparison_of(shard("a", "b", rounds))
        terms = stopping.StoppingRule.of(Request(), own, own.family, 0)
        return set(stopping.undecided(own, terms, own.head, Verifier(own)))

    assert (undecided(8), undecided(11)) == ({"a"}, set())
    parts = [shard("a", "b", 11), shard("b", "a", 11)]
    assert judge(shards.joined(parts), None, parts).verdict == "fail"


def test_a_shard_of_host_work_beside_a_gpu_is_not_other_hardware():
    parts = [shard("a", "b", 8, Device(name="Host", kind="cpu")), shard("b", "a", 8)]
    assert shards.is_uniform(parts) and shards.joined(parts).head.device == GPU


def test_a_shard_whose_command_had_no_selected_row_has_not_gone_missing():
    empty = shard("b", "a", 8)
    empty = with_head(empty, benchmarks=[])
    empty = with_base(empty, benchmarks=[])
    assert [b.id for b in shards.joined([shard("a", "b", 8), empty]).head.benchmarks] == ["a"]
