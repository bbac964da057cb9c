"""The main flows, with a real kernel."""


def test_a_push_stores_the_baseline_and_a_slower_pull_request_is_red_in_both_modes(kernels, github):
    pushed = kernels.run(github.push())
    assert (pushed.status, kernels.check["conclusion"]) == (0, "neutral"), pushed.log
    assert pushed.baselines[0]["commit"] == pushed.trigger["sha"]

    kernels.commit("feature")
    kernels.repo.slow_saxpy()
    head = kernels.commit("feature")
    for mode in ("paired", "baseline"):
        github.requests.clear()
        job = kernels.run(github.pull_request("feature"), mode=mode, mention="@octo/perf")
        assert (job.status, job.outputs["verdict"], job.report["mode"]) == (1, "fail", mode), (
            job.log
        )
        assert job.report["base_commit"] == pushed.trigger["sha"]
        assert len(github.requests) <= 20
        assert not job.baselines
        assert "saxpy regressed" in kernels.comment and "cc @octo/perf" in kernels.comment
        assert job.env["INPUT_REPORT_URL"] in kernels.comment
        assert "saxpy regressed" in job.summary
        check = kernels.check
        assert (check["name"], check["head_sha"]) == ("bench-action", head)
        assert check["conclusion"] == "failure"
        (annotation,) = check["output"]["annotations"]
        assert (annotation["path"], annotation["start_line"]) == ("kernels/bench_saxpy.py", 5)
    assert "saxpy" in (job.folder / "report/report.html").read_text()

    kernels.repo.edit("kernels/saxpy.cl", "REPEATS 40", "REPEATS 1")
    kernels.commit("feature")
    job = kernels.run(github.pull_request("feature"), mention="@octo/perf")
    assert (job.status, kernels.check["conclusion"]) == (0, "success")
    assert "passed" in kernels.comment and "@octo/perf" not in kernels.comment
