"""With `mode: reach`, main stores what each script runs, and a change starts only some."""

import sys

import pytest

from tests.action.workflow import Workflow
from tests.sources.test_stored_reach import LIB
from tests.variants.test_lending_existing import cases, library  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
def flow(library, github, tmp_path):  # noqa: F811
    library.write("lib.py", LIB)
    library.write("bench.toml", 'suite = "script:perf"')
    library.write("perf/a.py", cases("script", one="lib.edited()"))
    library.write("perf/b.py", cases("script", two="lib.other()"))
    workflow = Workflow(library, github, tmp_path)
    workflow.inputs = {"device": "cpu", "mode": "reach"}
    return workflow


def test_a_change_on_another_machine_starts_only_the_scripts_that_it_reaches(
    flow, monkeypatch, tmp_path
):
    monkeypatch.setenv("BENCH_PLACE", secret := "s3cr3t-0f-the-j0b")
    fails = "import os\nraise ValueError(os.environ['BENCH_PLACE'])\n"
    flow.repo.write("perf/c.py", fails + cases("script", three="0"))
    main = flow.push()
    assert main.status == 0
    assert "stored the reach of 3 scripts, and timed nothing" in main.summary.lower()
    assert "cannot be loaded: ValueError" in main.summary
    assert secret not in main.summary + str(main.baselines)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    flow.repo.git("switch", "-qc", "feature")
    flow.repo.edit("lib.py", "return 1", "return 2 - 1")
    job = flow.run(flow.propose({}), threshold="1000%")
    assert job.status == 0
    assert [id for id, row in job.rows.items() if row["head"]] == ["perf/a.py::one"]
    assert len(job.rows) == 3


def test_the_last_timings_and_their_history_are_kept(flow):
    flow.commit()
    (timed,) = flow.run(flow.github.push(), measure_all="true").baselines
    flow.repo.edit("lib.py", "return 1", "return 2 - 1")
    (stored,) = flow.push().baselines
    assert stored["benchmarks"][0]["runs"] and stored["reach"] != timed["reach"]
    assert stored | {"reach": []} == timed | {"reach": []}


def test_a_project_with_no_script_is_refused(kernels):
    job = kernels.run(kernels.github.push(), mode="reach")
    assert job.status == 2 and "needs a `script:` suite" in job.log
