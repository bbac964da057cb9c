"""The wheel and the lock files. script/check-installs tries every installer, over the network."""

import json
import re
import shutil
import site
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from launcher import environments
from tests.support import ROOT, cli

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in ("bench_action", "kernels"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = ["wheel", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "."]
    subprocess.run([sys.executable, "-m", "pip", *build], cwd=source, check=True)
    return next(source.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package_and_the_suite(wheel):
    wanted = {
        path.relative_to(wheel.parent).as_posix().replace("kernels/", "bench_action/kernels/", 1)
        for folder in ("bench_action", "kernels")
        for path in (wheel.parent / folder).rglob("*")
        if path.is_file() and path.suffix not in (".md", ".pyc")
    }
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == wanted
    assert "bench_action/py.typed" in packed


def test_the_installed_wheel_runs_its_own_suite_outside_any_checkout(wheel, tmp_path):
    home = tmp_path / "my énv"
    environments.create(environments.find_python(), home, [])
    # A plain path lends the dependencies, without the editable install's import hook.
    (environments.site_of(home) / "lent.pth").write_text(site.getsitepackages()[0])
    install = ["--python", home, "install", "--no-index", "--no-deps", "--ignore-installed", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    if (vendors := ROOT / ".venv/etc").exists():
        (home / "etc").symlink_to(vendors)
    command = [home / "bin/bench-action", "run", "--filter", "fft_1024", "--rounds", "1"]
    report = subprocess.check_output([*command, "--format", "json"], cwd=tmp_path)
    assert [row["status"] for row in json.loads(report)["benchmarks"]] == ["passed"]


@pytest.mark.parametrize(
    ("lock", "wanted"),
    [
        ("action", PROJECT["dependencies"]),
        ("dev", PROJECT["dependencies"] + EXTRAS["dev"]),
        ("cpu", EXTRAS["cpu"]),
    ],
)
def test_a_lock_pins_all_that_is_declared_by_hash_and_names_no_host(lock, wanted):
    text = (ROOT / f"requirements/{lock}.txt").read_text()
    pins = re.findall(r"^([\w-]+)==(\S+).*\\\n +--hash=sha256:", text, re.MULTILINE)
    assert len(pins) == text.count("\n") - text.count("\n ") - text.count("#") and "://" not in text
    for requirement in map(Requirement, wanted):
        versions = [
            version for name, version in pins if name == canonicalize_name(requirement.name)
        ]
        assert versions and all(v in requirement.specifier for v in versions), "run script/lock"


def test_help_imports_nothing_heavy():
    done = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pydantic", "pyopencl", "github", "jinja2", "rich"}


@pytest.mark.parametrize(("typed", "offer"), [("in", "init"), ("run --ag", "--against")])
def test_a_shell_can_complete_commands_and_flags(typed, offer):
    words = f"bench-action {typed}"
    asking = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert cli(env={"_BENCH_ACTION_COMPLETE": "complete_bash", **asking}).stdout.split() == [offer]
