"""What a runner without Docker is made to install."""

import pytest

from launcher import direct, environments, gpus, log
from launcher.use import Use


@pytest.mark.parametrize(
    ("files", "inputs", "devices", "installs"),
    [
        ({"a/bench_a.py": 'b.opencl("a.cl")'}, {}, "", True),
        ({"bench.toml": 'suite = "builtin"'}, {}, "", True),
        ({}, {"suite": "builtin", "device": "cpu"}, "gpu", True),
        ({}, {"suite": "builtin"}, "gpu", False),
        ({}, {"suite": "builtin"}, "cpu", False),
        ({}, {"suite": "builtin", "device": "gpu"}, "", False),
        (
            {"bench_a.py": "import builtins", "env/x.py": "b.opencl()", ".gitignore": "env"},
            {},
            "",
            False,
        ),
    ],
)
def test_a_cpu_runtime_is_fetched_only_for_kernels_with_nowhere_to_run(
    repo, tmp_path, monkeypatch, files, inputs, devices, installs
):
    for name, text in files.items():
        repo.write(name, text)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(repo.path))
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setattr(gpus, "PROBE", f"print({devices!r})")
    monkeypatch.setattr(direct, "_locked", lambda python: tmp_path)
    monkeypatch.setattr(direct, "_become", lambda *_: None)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libintelocl.so").touch()
    monkeypatch.setattr(environments, "provide", lambda *_: tmp_path)
    direct.measure(Use.begin(inputs, ()), "")
    registered = [icd.read_text() for icd in tmp_path.glob("bench-action-*/**/*.icd")]
    assert registered == [f"{tmp_path}/lib/libintelocl.so\n"] * installs


def test_an_installers_output_is_not_obeyed(capfd):
    assert log.run_folded("Install", ["echo", "::error::forged"])
    lines = capfd.readouterr().out.split()
    assert lines[1].startswith("::stop-commands::") and lines[2] == "::error::forged"
    assert lines[3] == f"::{lines[1].rpartition('::')[2]}::"
