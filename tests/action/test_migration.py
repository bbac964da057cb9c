"""Workflows written for github-action-benchmark."""

import json

import pytest

from tests.github.standin import Fault


def go_output(time):
    return f"goos: linux\nBenchmarkFib-4 \t 5000\t {time} ns/op\nPASS\n"


def data_js(*times, name="BenchmarkFib"):
    runs = [
        {
            "commit": {"id": f"{index:040x}"},
            "date": 1_700_000_000_000 + index * 60_000,
            "tool": "go",
            "benches": [
                {
                    "name": name,
                    "value": time,
                    "unit": "ns/op",
                    "extra": "5000 times\n4 procs",
                }
            ],
        }
        for index, time in enumerate(times)
    ]
    return json.dumps({"lastUpdate": 1, "repoUrl": "", "entries": {"Go": runs}})


@pytest.fixture
def flow(flow):
    flow.inputs = {"tool": "go", "output_file_path": "out.txt", "name": "Go"}
    flow.commit()
    flow.repo.write("dev/bench/data.js", f"window.BENCHMARK_DATA = {data_js(99, 101, 100)}")
    flow.commit("gh-pages")
    flow.repo.git("switch", "-q", "main")
    return flow


def run(flow, time, trigger=None, **inputs):
    job = flow.job(trigger or flow.propose({}), **inputs)
    (job.workspace / "out.txt").write_text(go_output(time))
    return job.stage("fetch").finish()


@pytest.mark.parametrize(
    ("time", "inputs", "outcome", "status", "comments"),
    [
        (190, {"fail_on_alert": "true", "comment_on_alert": "true"}, "unchanged", 0, 0),
        (210, {}, "regressed", 0, 0),
        (210, {"fail_on_alert": "true", "comment_on_alert": "true"}, "regressed", 1, 1),
        (160, {"alert_threshold": "150%", "fail_on_alert": "true"}, "regressed", 1, 0),
        (
            160,
            {"alert_threshold": "150%", "fail_threshold": "300%", "fail_on_alert": "true"},
            "regressed",
            0,
            0,
        ),
        (
            310,
            {"alert_threshold": "150%", "fail_threshold": "300%", "fail_on_alert": "true"},
            "regressed",
            1,
            0,
        ),
        (30, {"comment_on_alert": "true"}, "improved", 0, 0),
        (100, {"comment_always": "true"}, "unchanged", 0, 1),
    ],
)
def test_its_inputs_mean_what_they_did(flow, github, time, inputs, outcome, status, comments):
    job = run(flow, time, **inputs)
    (row,) = job.rows.values()
    assert (row["outcome"], job.status, len(github.comments)) == (outcome, status, comments)


def test_its_history_rolls_on_in_the_baseline_and_is_left_as_it_was(flow, github):
    pages = flow.repo.git("rev-parse", "gh-pages")
    for time in (102, 103):
        flow.commit()
        job = run(flow, time, github.push())
    history = job.baselines[0]["history"]
    assert [list(entry["values"].values()) for entry in history] == [[99], [101], [100], [102]]
    assert flow.repo.git("rev-parse", "gh-pages") == pages


def test_an_alert_on_a_push_is_a_comment_on_the_commit(flow, github):
    github.fault = lambda request: Fault.FORBIDDEN if request.endswith("check-runs") else None
    trigger = github.push()
    job = run(flow, 300, trigger, comment_on_alert="true", alert_comment_cc_users="@one,@two")
    assert github.comments[0]["number"] == trigger["sha"] and "cc @one @two" in flow.comment
    assert "::warning" not in job.log


def test_a_first_baseline_joins_the_history_in_the_heads_unit(flow):
    flow.inputs |= {"tool": "customBiggerIsBetter", "gh_pages_branch": "none"}
    flow.repo.write("out.txt", json.dumps([{"name": "copy", "unit": "MB/s", "value": 990}]))
    flow.push()
    flow.repo.write("out.txt", json.dumps([{"name": "copy", "unit": "GB/s", "value": 1.01}]))
    assert flow.run(flow.propose({})).rows["copy"]["history"] == [0.99]


def test_history_in_a_cached_file_is_read(flow):
    flow.repo.write("cache/data.json", data_js(1000))
    job = run(flow, 1000, external_data_json_path="./cache/data.json")
    assert job.report["benchmarks"][0]["change"] == 0


def test_a_custom_file_takes_its_direction_from_the_tool(flow, github):
    flow.inputs |= {
        "tool": "customBiggerIsBetter",
        "fail_on_alert": "true",
        "gh_pages_branch": "none",
    }
    statuses = []
    for score in (100, 300, 100):
        flow.repo.write(
            "out.txt", json.dumps([{"name": "score", "unit": "points", "value": score}])
        )
        statuses.append(flow.push().status)
    assert statuses == [0, 0, 1]


@pytest.mark.parametrize(
    ("time", "inputs", "status", "says"),
    [
        (1000, {}, 1, "ratio applies all the same"),
        (160, {}, 0, "ratio applies all the same"),
        (160, {"threshold": "5"}, 0, "ratio applies all the same"),
        (160, {"alert_threshold": "150%"}, 1, "ratio applies all the same"),
        (1000, {"tool": ""}, 0, "shown and not gated"),
    ],
)
def test_its_ratio_applies_on_another_cpu_model(flow, github, time, inputs, status, says):
    flow.inputs |= {"fail_on_alert": "true", "gh_pages_branch": "none"}
    flow.repo.write("out.txt", "cpu: AMD EPYC 7763\n" + go_output(100))
    assert flow.push().status == 0
    flow.repo.write("out.txt", "cpu: Intel Xeon 8370C\n" + go_output(time))
    job = flow.run(flow.propose({}), **inputs)
    assert job.status == status and says in " ".join(job.report["warnings"])


def test_history_with_a_forced_package_suffix_is_matched(flow):
    flow.repo.write("data.json", data_js(100, name="BenchmarkFib (example.com/fib)"))
    flow.repo.write("out.txt", "pkg: example.com/fib\n" + go_output(300))
    inputs = {"external_data_json_path": "data.json", "go_force_package_suffix": "true"}
    job = flow.run(flow.propose({}), **inputs)
    assert [row["outcome"] for row in job.rows.values()] == ["regressed"]


def test_history_that_git_cannot_fetch_is_no_pass(flow):
    flow.origin = "/no/such/repository"
    job = run(flow, 1000)
    assert job.status == 2 and "ls-remote failed" in job.log


def test_the_change_that_gives_a_missing_direction_passes(flow):
    flow.repo.write("bench.toml", "threshold = 10\n")
    flow.commit()
    flow.repo.write("bench.toml", 'threshold = 10\n[benchmarks.gain]\nbetter = "higher"\n')
    job = flow.job(flow.propose({}), tool="", name="")
    (job.workspace / "out.txt").write_text('[{"name": "gain", "unit": "x", "value": 3}]')
    job.stage("fetch").finish()
    assert job.report["verdict"] == "pass" and job.rows["gain"]["better"] == "higher"
