"""Trouble that is the machine's, met before any command has begun."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support import noisy_runs, refused

INTERRUPTED_IMPORT = """
import signal, sys

class Interrupter:
    def find_spec(self, name, *_):
        if name == "{module}":
            try:
                signal.raise_signal({number})
            except KeyboardInterrupt:
                raise {raised}

sys.meta_path.insert(0, Interrupter())
from bench_action.cli import main
main()
"""


@pytest.mark.parametrize(
    ("module", "number", "raised"),
    [("typer", signal.SIGINT, ""), ("typer", signal.SIGTERM, ""), ("numpy", 2, "ImportError")],
)
def test_an_interruption_while_loading_is_quiet(module, number, raised):
    script = INTERRUPTED_IMPORT.format(module=module, number=int(number), raised=raised)
    done = subprocess.run([sys.executable, "-c", script, "compare", "a", "b"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def compare_within(kibibytes, *files):
    limited = ["bash", "-c", f'ulimit -v {kibibytes}; exec "$@"', "-", sys.executable]
    command = [*limited, "-m", "bench_action", "compare", *files]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_little_memory_is_enough_or_is_named(tmp_path):
    file = tmp_path / "results.json"
    benchmarks = [{"name": "a", "unit": "ns", "runs": noisy_runs(100)}]
    file.write_text(json.dumps({"benchmarks": benchmarks}) + " " * 4_500_000)
    assert compare_within(300_000, file, file).returncode == 0
    refused(compare_within(100_000, file, file), "out of memory", "ulimit -v")
    refused(compare_within(300_000, "/dev/zero", file), "out of memory", "ulimit -v")
