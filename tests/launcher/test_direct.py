"""What a runner without Docker is made to install."""

import hashlib
import zipfile

import pytest

from bench_action.variants.project_python import OVERRIDE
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


def test_a_lock_is_installed_whatever_the_jobs_image_constrains(tmp_path, monkeypatch):
    wheel = tmp_path / "tiny-2-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(
            "tiny-2.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 2"
        )
        archive.writestr("tiny-2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-2.dist-info/RECORD", "")
    (tmp_path / "constraints.txt").write_text("tiny==1")
    monkeypatch.setenv("PIP_CONSTRAINT", str(tmp_path / "constraints.txt"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    lock = f"--no-index\n--find-links {tmp_path}\ntiny==2 --hash=sha256:{digest}\n"
    python = environments.find_python()
    folder = environments.provide(python, "a lock", lock, python.sites)
    assert (environments.site_of(folder) / "tiny-2.dist-info").exists()


@pytest.mark.parametrize("config", ['python = ".venv/bin/python"', 'python_path = "src"'])
def test_requirements_are_free_of_our_pins_where_the_config_names_a_python(
    repo, tmp_path, monkeypatch, config
):
    repo.write("bench.toml", config)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(repo.path))
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    seen = {}

    def provide(python, what, requirements, sites):
        seen["sites"] = list(sites)
        environments.create(python, tmp_path / "own", sites)
        return tmp_path / "own"

    monkeypatch.setattr(direct, "_locked", lambda python: tmp_path / "locked")
    monkeypatch.setattr(direct, "_become", lambda stage, folder, variables: seen.update(variables))
    monkeypatch.setattr(environments, "provide", provide)
    direct.measure(Use.begin({}, ()), "pint\n")
    is_named = config.startswith("python =")
    assert (tmp_path / "locked" not in seen["sites"]) == is_named
    assert seen.get(OVERRIDE) == (f"{tmp_path}/own/bin/python" if is_named else None)
