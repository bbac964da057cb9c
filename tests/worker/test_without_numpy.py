"""A project's own Python may have no NumPy."""

import subprocess
import sys

from tests.support import ROOT

SCRIPT = """
import pathlib, sys
sys.modules["numpy"] = None
from bench_action.worker import messages, protocol
from bench_action.worker.session import Session

folder = pathlib.Path(sys.argv[1])
checkout = {"root": str(folder), "python_path": [], "others": [], "site": str(folder / "site")}
session = Session(protocol.Start("auto", folder, "head", checkout))
for kind, name in ("asv", "sums.py"), ("pytest", "test_sums.py"):
    [found] = messages.Discover(folder / name, folder, kind).answer(session)
    target = protocol.Target(folder / name, folder, found.spec["id"], kind=kind)
    messages.Prepare(target, describe=True).answer(session)
    messages.WarmUp().answer(session)
    assert len(messages.Sample(3, 2, False, 0).answer(session)) == 3
    assert messages.Finish(rounds_follow=True).answer(session).finding.status == "unchecked"
"""


def test_asv_and_pytest_cases_are_timed_without_numpy(tmp_path):
    (tmp_path / "sums.py").write_text("def time_sum():\n    return sum(range(9))\n")
    (tmp_path / "test_sums.py").write_text("def test_sum(benchmark):\n    benchmark(sum, [1])\n")
    env = {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-c", SCRIPT, tmp_path]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
