"""Whole runs on the project in traced/, on a real GPU. test_recordings.py needs none."""

import shutil
from pathlib import Path

import pytest

from tests.devices.test_cuda import needs_cuda
from tests.support import Repo

pytestmark = needs_cuda


def project(path):
    repo = Repo.create(path)
    shutil.copytree(Path(__file__).with_name("traced"), path, dirs_exist_ok=True)
    repo.commit()
    return repo


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    repo = project(tmp_path_factory.mktemp("traced") / "repo")
    repo.edit("ops.py", "CHANGED = False", "\n\nCHANGED = True")
    return repo.run("--against", "main", "--rounds", 2)[2]


def test_only_the_same_device_work_is_taken_for_it(rows):
    assert {id for id in rows if rows[id]["identical"]} == {"untouched", "hoarding", "dawdling"}


def test_a_workspace_shows_beside_identical_device_work(rows):
    row = rows["hoarding:memory"]
    assert row["head"]["median"] - row["base"]["median"] == pytest.approx(1024, abs=1)


def test_a_run_that_waits_says_so(rows):
    assert "waits for the GPU" in rows["waiting"]["note"]


def test_later_rounds_are_forks_that_import_nothing_and_get_other_addresses(repo, tmp_path):
    log = tmp_path / "log"
    repo.write(
        "kernels/bench_place.py",
        f"""\
        import torch
        from bench_action import Case, benchmark

        print("import", file=open({str(log)!r}, "a"), flush=True)

        @benchmark(needs="cuda", vary=False)
        def place(b):
            x = b.torch(b.random(1 << 20))
            print(x.data_ptr(), file=open({str(log)!r}, "a"), flush=True)
            return Case(run=x.neg, reference=lambda: -x)
        """,
    )
    assert repo.run("--rounds", 6)[0] == 0
    lines = log.read_text().split()
    assert lines.count("import") == 2
    assert len(set(lines) - {"import"}) >= 5


def test_without_cupti_everything_is_measured_and_the_report_says_why(tmp_path):
    repo = project(tmp_path / "repo")
    # Only one may subscribe.
    rival = """import ctypes, re, torch
cupti = ctypes.CDLL(re.search(r"/.*libcupti\\S*", open("/proc/self/maps").read())[0])
callback = ctypes.CFUNCTYPE(None)(lambda: None)
cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), callback, None)
"""
    repo.edit("ops.py", "CHANGED = False\n", f"CHANGED = False\n{rival}")
    repo.commit()
    repo.edit("ops.py", "CHANGED = False", "CHANGED = False  # a comment")
    _, report, rows = repo.run("--against", "main", "--rounds", 1, "--filter", "untouched")
    assert (rows["untouched"]["identical"], rows["untouched"]["status"]) == (False, "passed")
    assert any("CUPTI answers" in warning for warning in report["warnings"])
