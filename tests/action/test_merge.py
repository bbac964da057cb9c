"""Shards and devices become one verdict."""

import json
import math

import pytest

from bench_action.action import merge
from bench_action.action.measure import costs
from bench_action.action.stored import Piece, Verdict
from bench_action.results import storage
from bench_action.results.model import Results, Shard, Verify
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report
from tests.support import (
    CPU,
    GPU,
    cli,
    evidence_of,
    measured,
    noisy_runs,
    policy_of,
    refused,
    with_base,
    with_head,
)

IDS = ("a", "b", "c")


def shard(index, times, count=2, device=CPU, verify=(), mode="paired", **head):
    """It ran `times`, each against a base of 100."""
    base = [measured(id, noisy_runs(100)) for id in (times if mode == "paired" else IDS)]
    own = [measured(id, noisy_runs(t, seed=1), **head) for id, t in times.items() if t]
    evidence = evidence_of(base, own, mode, device, family=len(IDS))
    evidence = with_head(evidence, deselected=[id for id in IDS if id not in times])
    evidence = evidence.but(
        shard=Shard(index=index, count=count, elsewhere=evidence.head.deselected)
    )
    evidence = with_head(evidence, verify=[Verify(expr=expr) for expr in verify])
    evidence = with_base(evidence, verify=[Verify(expr=expr) for expr in verify])
    reports = {"suite": judge(evidence) if own else Report(verdict="pass", reason="")}
    return Verdict(
        key="k",
        label="suite",
        shard=(index, count),
        piece=Piece(evidence=evidence, policy=policy_of(evidence)),
        reports=reports,
    )


def merged(*parts, baselines=None):
    verdict = Verdict(key="all")
    merge.into(verdict, parts, (), baselines)
    return verdict


@pytest.mark.parametrize("mode", ["paired", "baseline"])
@pytest.mark.parametrize(("time", "status"), [(100, 0), (250, 1), (None, 1)])
def test_the_suite_fails_if_any_shards_benchmark_slowed_or_is_gone(mode, time, status):
    verdict = merged(shard(2, {"c": time}, mode=mode), shard(1, {"a": 100, "b": 100}, mode=mode))
    assert verdict.exit_status == status
    assert sorted(row.id for row in verdict.reports["suite"].benchmarks) == list(IDS)


def test_an_expression_spans_shards():
    rules = ["a < 0.5 * c", "a + c < 1.5 * (base.a + base.c)"]
    parts = shard(1, {"a": 100, "b": 100}, verify=rules), shard(2, {"c": 100}, verify=rules)
    assert all(part.exit_status == 0 for part in parts)
    assert [check.passed for check in merged(*parts).reports["suite"].verify] == [False, True]


def test_a_verdict_with_a_skipped_expression_and_an_infinite_figure_reads_back(tmp_path):
    part = shard(1, {"a": 100}, verify=["a < c"])
    assert part.reports["suite"].verify[0].passed is None
    part.reports["suite"].benchmarks[0].interval = (0.0, math.inf)
    part.save(tmp_path / "verdict.json")
    assert storage.load(Verdict, tmp_path / "verdict.json") == part


def test_more_shards_than_benchmarks_is_fine():
    assert merged(shard(1, dict.fromkeys(IDS, 100)), shard(2, {})).exit_status == 0


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ([], "shard 2/2 left no results"),
        ([(2, {"b": 100})], "no shard ran c"),
        ([(2, {"c": 100}, 3)], "do not fit together"),
        ([(2, {"c": 100}), (2, {"c": 100})], "do not fit together"),
    ],
)
def test_a_suite_with_a_hole_fails_and_stores_no_baseline(tmp_path, others, words):
    parts = [shard(1, {"a": 100, "b": 100}), *(shard(*other) for other in others)]
    verdict = merged(*parts, baselines=tmp_path)
    assert verdict.exit_status == 2 and words in verdict.failures[0]
    assert not list(tmp_path.iterdir())


def test_a_shard_that_ran_everything_counts_each_benchmark_once_and_keeps_a_fault():
    verdict = merged(shard(1, dict.fromkeys(IDS, 100)), shard(2, {"c": 100}, status="failed"))
    assert [row.status for row in verdict.reports["suite"].benchmarks] == [
        "passed",
        "passed",
        "failed",
    ]


def test_shards_on_other_hardware_are_judged_there_and_store_no_baseline(tmp_path):
    stranger = shard(2, {"c": 900}, mode="baseline")
    stranger.piece.evidence = with_head(stranger.piece.evidence, device=GPU)
    verdict = merged(shard(1, {"a": 100, "b": 100}, mode="baseline"), stranger, baselines=tmp_path)
    report = verdict.reports["suite"]
    assert verdict.exit_status == 0 and report.benchmarks[2].outcome == "incomparable"
    assert "different hardware" in report.warnings[-1] and not list(tmp_path.iterdir())


def test_shards_split_by_the_newest_costs_whatever_the_device():
    old, new = (
        Results(
            created=f"2026-01-0{day}T00:00Z",
            device=device,
            benchmarks=[measured("a", [], cost=day)],
        )
        for day, device in ((1, CPU), (2, GPU))
    )
    assert costs([old, new]) == costs([new, old]) == {"a": 2}


def test_devices_share_one_comment_and_one_check_and_a_missing_one_fails(flow, github):
    flow.commit(parse=100)
    pushed = github.push()
    for name in ("cpu", "gpu"):
        flow.run(pushed, name=name, publish="false")
    trigger = flow.propose({"parse": 300})
    final = {"job": "gate", "checkout": False, "output_file_path": "", "report": "true"}
    assert flow.run(trigger, **final).status == 2 and "No job left a verdict" in flow.comment

    flow.run(trigger, name="cpu", publish="false", threshold=500)
    assert flow.run(trigger, **final, expect="cpu, gpu").status == 2
    assert "No verdict came from gpu" in flow.comment

    for fail_on, status in (("never", 0), ("critical", 1)):
        trigger["env"]["GITHUB_RUN_ATTEMPT"] = str(2 + status)
        assert flow.run(trigger, name="gpu", publish="false", fail_on=fail_on).status == status
        job = flow.run(trigger, **final, expect="cpu, gpu")
        assert job.status == status and "gpu: parse regressed" in flow.comment
    assert {check["name"] for check in github.checks} == {"bench-action"}
    assert flow.check["conclusion"] == "failure"
    assert [row["device"] for row in job.report["benchmarks"]] == ["cpu", "gpu"]


def test_a_cancelled_part_fails_the_final_job_and_posts_nothing_over_another_runs_pass(
    flow, github
):
    flow.commit(parse=100)
    final = {"job": "gate", "checkout": False, "output_file_path": "", "report": "true"}
    passed = flow.propose({"parse": 100})
    flow.run(passed, name="cpu", publish="false")
    assert flow.run(passed, **final).status == 0
    posted = flow.comment, list(github.checks)

    trigger = github.label_event(passed, "docs")
    flow.run(trigger, name="cpu", publish="false")
    github.jobs[trigger["run_id"]] = [{"name": "bench (gpu)", "conclusion": "cancelled"}]
    for expect in ("", "cpu, gpu"):
        job = flow.run(trigger, **final, expect=expect)
        assert job.status == 2 and "bench (gpu): cancelled" in job.summary
    assert flow.run(github.workflow_run(trigger["run_id"]), checkout=False).status == 0
    assert (flow.comment, github.checks) == posted
    assert flow.run(trigger, **final, expect="cpu").status == 0


def test_the_report_command_merges_downloaded_verdicts_and_posts_them(flow, github, tmp_path):
    for part in (shard(1, {"a": 100, "b": 100}), shard(2, {"c": 200})):
        part.save(tmp_path / f"parts/{part.shard[0]}/verdict.json")
    flow.commit()
    env = flow.job(flow.propose({}), checkout=False).env
    done = cli("report", tmp_path / "parts", "--format", "json", env=env)
    assert done.returncode == 1 and len(json.loads(done.stdout)["benchmarks"]) == 3
    assert "c regressed" in flow.comment and flow.check["conclusion"] == "failure"
    (tmp_path / "parts/2/verdict.json").write_text("{")
    refused(cli("report", tmp_path / "parts"), "2/verdict.json", "not a whole")
