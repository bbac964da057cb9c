"""A side has its own installs, links, submodules and temporary folder."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv

import pytest

from bench_action import git, shell
from bench_action.config import Config
from bench_action.hooks.imports import WrongCheckout
from bench_action.scratch import scratch_folder
from bench_action.variants.isolation import Isolation
from bench_action.variants.project import Address, Project
from bench_action.variants.working_tree import WorkingTree
from tests.support import Repo


def side(scratch, tree, **terms):
    root = scratch / "base" / tree.name
    root.mkdir(parents=True, exist_ok=True)
    project = Project(root, root, Config(setup="true"), "bench.toml", [])
    return Isolation(project, scratch / "base-own", others=(tree,), is_built=True, **terms)


def output(isolation, command):
    words, variables = shell.words(isolation.moved(command)), isolation.command_variables()
    done = subprocess.run(words, cwd=isolation.project.root, env=variables, capture_output=True)
    return (done.stdout + done.stderr).decode().strip()


@pytest.fixture
def site(repo, monkeypatch):
    """Of a virtual environment in the repository, which is active and has no pip."""
    venv.create(repo.path / ".venv", symlinks=True)
    monkeypatch.setenv("PATH", f"{repo.path}/.venv/bin:{os.environ['PATH']}")
    return next(repo.path.glob(".venv/lib/*/site-packages"))


def test_an_isolated_child_imports_its_own_side_however_its_python_is_named(repo, site, tmp_path):
    (site / "app.pth").write_text(f"{repo.path}/src\n")
    repo.write("src/app.py", "print('head')")
    base = side(tmp_path / "scratch", repo.path)
    Repo(base.project.root).write("src/app.py", "print('base')")
    for python in ("python", ".venv/bin/python", f"'{repo.path}/.venv/bin/python3'"):
        assert output(base, f"{python} -I -c 'import app'") == "base"


def test_an_installed_copy_of_an_edited_namespace_package_is_refused(repo, site, tmp_path):
    base = side(tmp_path / "scratch", repo.path, edited=("src/acme/core/__init__.py",))
    for top in (site, base.project.root / "src"):
        Repo(top).write("acme/core/__init__.py", "")
    Repo(site).write("acme/other.py", "")
    assert output(base, "python -c 'import acme.other'") == ""
    assert WrongCheckout.__name__ in output(base, "python -c 'import acme.core'")


def test_the_pip_of_another_python_installs_into_the_side(repo, site, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{repo.path}/.venv/bin:{sysconfig.get_path('scripts')}:/bin")
    base = side(tmp_path / "scratch", repo.path)
    question = "pip install --dry-run --no-index --quiet --report - pip 2>&1 || true"
    assert "No matching distribution" in output(base, question)  # ours would be satisfied


def test_a_temporary_folder_is_the_sides_own_and_has_room_for_a_socket(repo, tmp_path):
    (deep := tmp_path / ("x" * 100)).mkdir()
    listen = "from multiprocessing.connection import Listener; Listener().close()"
    with scratch_folder(deep) as scratch:
        base = side(scratch, repo.path)
        assert output(base, f"touch $TMPDIR/made; {sys.executable} -c '{listen}'") == ""
        assert (base.folder / "tmp/made").exists()
        variables = base.variables()
    assert not os.path.lexists(variables["TMPDIR"].removesuffix("/base-own/tmp"))
    assert variables["TORCHINDUCTOR_CACHE_DIR"].startswith(f"{tempfile.gettempdir()}/torchinductor")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_library_that_is_built_where_both_sides_find_it_is_refused(repo, tmp_path):
    base = side(tmp_path / "scratch", repo.path, edited=("a.c",))
    output(base, f"echo 'int a;' | cc -shared -xc - -o {tmp_path}/a.so")
    load = "BENCH_WATCH=1 python -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])'"
    for safe in ("$TMPDIR/a.so", f"{tmp_path}/{'5e' * 8}.so"):
        assert output(base, f"cp {tmp_path}/a.so {safe}; {load} {safe}") == ""
    assert "the other side finds it too" in output(base, f"{load} {tmp_path}/a.so")


def test_a_link_in_a_shared_folder_leads_to_the_sides_own_code(repo, tmp_path):
    for name in ("packages/core/index.js", "modules/left/index.js", "modules/@org/other/index.js"):
        repo.write(name, "working tree")
    (repo.path / "modules/@org/core").symlink_to("../../packages/core")
    (repo.path / "modules/alias").symlink_to("left")
    own = Repo.create(tmp_path / "base")
    own.write("packages/core/index.js", "own")

    WorkingTree(repo.path, tmp_path).share(["modules"], own.path)

    texts = {n: (own.path / f"modules/{n}/index.js").read_text() for n in ("@org/core", "alias")}
    assert texts == {"@org/core": "own", "alias": "working tree"}
    assert (own.path / "modules/@org/other").resolve() == repo.path / "modules/@org/other"
    assert own.git("status", "--porcelain") == "?? packages/"


@pytest.mark.parametrize("change", ["mv lib moved", "rm -qf lib"])
def test_the_base_has_a_submodule_that_the_change_moves_or_replaces(repo, tmp_path, change):
    library = Repo.create(tmp_path / "library")
    library.write("a.h", "pinned")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "lib")
    base = repo.commit()
    repo.git(*change.split())
    if "rm" in change:
        repo.write("lib/a.h", "vendored")
    repo.commit()
    assert git.check_out(repo.path, base, tmp_path / "base") == []
    assert (tmp_path / "base/lib/a.h").read_text() == "pinned"


@pytest.mark.parametrize(
    ("build", "found"), [("setup()", ["src"]), ("setup(ext_modules=[core])", [])]
)
def test_a_c_file_makes_a_package_compiled_only_where_its_build_compiles(repo, build, found):
    repo.write("bench.toml", 'suite = "pytest:test_a.py"')
    for name in ("test_a.py", "src/app/__init__.py", "src/app/hello.c"):
        repo.write(name, "")
    repo.write("setup.py", build)
    assert Address.of(repo.path, (), None).open().python_path == found


SPAWNS = """\
import multiprocessing
from bench_action import Case, benchmark

def square(x):
    return x * x

@benchmark(samples=1)
def pool(b):
    workers = multiprocessing.get_context("spawn").Pool(1)
    return Case(run=lambda: workers.apply(square, [3]), reference=lambda: 9)
"""


def test_a_spawned_process_imports_the_benchmarks_module(repo):
    repo.write("bench.toml", "suite = 'v1.0'\ntimeout = 60")
    repo.write("v1.0/bench_pool.py", SPAWNS)
    assert repo.run("--rounds", 1)[2]["pool"]["status"] == "passed"
