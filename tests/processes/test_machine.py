"""A machine's faults are not the change's, and a killed run leaves nothing for long."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bench_action.scratch import scratch_folder
from tests.processes.test_runner import is_gone
from tests.support import refused, wait_until

PRIVATE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]


@pytest.fixture
def on_disk(saxpy, tmp_path):
    """Runs against main, with a variable naming a file system of its own."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(f"{' '.join(PRIVATE)} mount -t tmpfs none '{disk}'", shell=True).returncode:
        pytest.skip("needs to mount a file system")

    def run(variable, options, rounds=2):
        mount = f"mount -t tmpfs -o {options} none '{disk}' && exec \"$@\""
        command = [*PRIVATE, "sh", "-c", mount, "-", sys.executable, "-m", "bench_action", "run"]
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "POCL_"))}
        return subprocess.run(
            [
                *command,
                "--against",
                "main",
                "--measure-all",
                "--threshold=900",
                f"--rounds={rounds}",
            ],
            cwd=saxpy.path,
            env=variables | {variable: str(disk)},
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize(("options", "rounds"), [("ro", 2), ("size=8k", 1), ("nr_inodes=2", 1)])
def test_a_home_that_cannot_be_written_to_is_done_without(on_disk, options, rounds):
    """A second round caches more, and with no cache takes seconds to compile its own kernels."""
    done = on_disk("HOME", options, rounds)
    assert done.returncode == 0 and "saxpy" in done.stdout, done.stdout + done.stderr


def test_a_full_temporary_folder_is_named(on_disk):
    refused(on_disk("TMPDIR", "size=200k"), "No space left", "TMPDIR")


FILL = 'cat /dev/zero >"$TMPDIR/large"'


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("bench.toml", f"setup = {FILL!r}"),
        ("bench.toml", f"[[command]]\nid = 'fill'\nrun = {FILL!r}"),
        ("kernels/bench_fill.py", f"import os\nassert os.system({FILL!r}) == 0"),
        ("kernels/bench_fill.py", f"import os\nos.system({FILL!r})\nos._exit(1)"),
    ],
    ids=["set-up", "command", "error", "crash"],
)
def test_so_is_one_that_fills_during_the_run(on_disk, saxpy, file, text):
    saxpy.write(file, text)
    refused(on_disk("TMPDIR", "size=40m"), "No space left", "TMPDIR")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("bench.toml", "setup = {!r}"),
        ("bench.toml", "[[command]]\nid = 'wait'\nrun = {!r}"),
        ("kernels/bench_wait.py", "import os\nos.system({!r})"),
    ],
    ids=["set-up", "command", "benchmark"],
)
def test_what_a_killed_run_started_ends_and_the_next_run_clears_up(saxpy, tmp_path, file, text):
    note, temporary = tmp_path / "pid", tmp_path / "temporary"
    temporary.mkdir()
    saxpy.write(file, text.format(f"sleep 600 & echo $! >{note}; wait"))
    command = [sys.executable, "-m", "bench_action", "run", "--against", "main"]
    variables = {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, cwd=saxpy.path, env=os.environ | variables) as run:
        try:
            wait_until(lambda: note.exists() and note.read_text().endswith("\n"))
            # Until it waits, it may not have told the guard what it has started.
            wait_until(lambda: ") S " in Path(f"/proc/{run.pid}/stat").read_text())
        finally:
            run.send_signal(signal.SIGKILL)
    wait_until(lambda: is_gone(int(note.read_text())))
    assert list(temporary.iterdir())
    (saxpy.path / file).unlink()
    assert saxpy.run("--rounds", "1", env=variables)[0] == 0
    assert not list(temporary.iterdir())


def test_a_folder_that_is_in_use_or_not_a_runs_is_kept(tmp_path):
    (tmp_path / "bench-action-locks").mkdir()
    with scratch_folder(tmp_path) as first:
        (first / "closed/inner").mkdir(parents=True)
        (first / "closed").chmod(0)
        with scratch_folder(tmp_path):
            assert first.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["bench-action-locks"]
