"""The lock, the CPU allowance and the warnings about a runner."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bench_action.devices import machine
from bench_action.processes.lock import device_lock
from bench_action.profiles import control, health
from bench_action.results.model import GpuHealth, Results
from bench_action.variants.environment import cpu_allowance
from tests.support import CPU, GPU, ROOT


def warnings(results):
    return [*health.warnings(results.gpu), *control.warnings(results.control)]


def test_a_second_job_waits_for_the_device_and_a_killed_one_frees_it():
    script = """if True:
        from bench_action.processes.lock import device_lock
        from tests.support import CPU
        with device_lock(CPU, print):
            print("held", flush=True)
            input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        with device_lock(GPU, pytest.fail):
            pass
        with device_lock(CPU, lambda message: holder.kill()):
            assert holder.wait() == -signal.SIGKILL


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "150000 100000\n"}, 1),
        ({"cpu.max": "20000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_workers_stay_within_the_containers_quota(tmp_path, files, most):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_allowance(tmp_path) == sorted(os.sched_getaffinity(0))[:most]


@pytest.mark.parametrize(
    ("fields", "remedy"),
    [
        ({"gpu": GpuHealth(throttling=["heat"])}, "cooling"),
        ({"gpu": GpuHealth(clocks_mhz=[1400, 1980])}, "--lock-gpu-clocks"),
        ({"gpu": GpuHealth(foreign_processes=2)}, "Stop them"),
        ({"control": [10, 10, 10, 20, 20, 20]}, "Stop other work"),
    ],
)
def test_each_warning_gives_a_remedy(fields, remedy):
    [warning] = warnings(Results(**fields))
    assert remedy in warning


def test_a_steady_runner_gets_no_warning():
    steady = Results(gpu=GpuHealth(clocks_mhz=[1980, 1965]), control=[10, 11, 10, 30, 10, 11])
    assert warnings(steady) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_cancelled_run_leaves_no_worker_and_no_checkout(repo, tmp_path, ending):
    note, scratch = tmp_path / "pid", tmp_path / "scratch"
    scratch.mkdir()
    repo.commit()
    repo.write(
        "kernels/bench_wait.py",
        f"""
        import os, pathlib, time
        pathlib.Path({str(note)!r}).write_text(f"{{os.getpid()}}\\n")
        time.sleep(600)
        """,
    )
    command = [sys.executable, "-m", "bench_action", "run", "--against", "main"]
    variables = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=repo.path, env=variables, stderr=subprocess.PIPE) as run:
        until(lambda: note.exists() and note.read_text().endswith("\n"))
        run.send_signal(ending)
        assert b"Traceback" not in run.communicate()[1]
    assert run.returncode not in (0, 1)
    until(lambda: is_gone(int(note.read_text())))
    assert repo.git("worktree", "list").count("\n") == 0
    assert ending == signal.SIGKILL or not list(scratch.iterdir())


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_moving_to_a_core_leaves_the_others_open_to_new_threads():
    allowed = machine.allowed_cpus()
    for cpu in (*allowed, max(allowed) + 1):
        machine.move_to(cpu)
        assert machine.allowed_cpus() == allowed
