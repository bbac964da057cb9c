"""A worker that is compiling or tuning has not hung."""

import os
import shutil
import subprocess
import time

import pytest

from bench_action.processes.deadline import Deadline

NOBODY = -1


@pytest.fixture
def clock(monkeypatch):
    now = [time.time()]
    for name in ("time", "monotonic"):
        monkeypatch.setattr(time, name, lambda: now[0])
    return now


def waited(deadline, clock, meanwhile=lambda elapsed: None):
    started = clock[0]
    while not deadline.has_passed():
        meanwhile(clock[0] - started)
        clock[0] += max(deadline.next_look(), 0.01)
    return pytest.approx(clock[0] - started, abs=0.1)


@pytest.mark.parametrize(("beats_until", "wait"), [(-1, 8), (30, 38), (1e9, 160)])
def test_the_timeout_runs_from_the_last_heartbeat(tmp_path, clock, beats_until, wait):
    def beat(elapsed):
        if elapsed <= beats_until:
            (tmp_path / "heartbeat").touch()
            os.utime(tmp_path / "heartbeat", (clock[0], clock[0]))

    assert waited(Deadline(8, tmp_path, NOBODY), clock, beat) == wait


@pytest.mark.parametrize(("program", "has_hung"), [("ptxas", False), ("server", True)])
def test_only_its_own_compiler_counts_as_progress(tmp_path, clock, program, has_hung):
    (tmp_path / program).symlink_to(shutil.which("sh"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([tmp_path / program, "-c", "echo; read line"], **pipes) as child:
        child.stdout.readline()
        own, other = (Deadline(8, tmp_path, session) for session in (child.pid, NOBODY))
        clock[0] += 9
        assert (own.has_passed(), other.has_passed()) == (has_hung, True)
