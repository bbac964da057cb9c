"""A commit's build serves later runs, until something that went into it changes."""

import socket
import sys

import pytest

from bench_action.variants import kept_builds, system_calls
from tests.sources.test_commands import command, gate

pytestmark = pytest.mark.skipif(not system_calls.is_available(), reason="needs strace")

# Each build reports another number. It finds that by the path that it was built at.
BUILD = """\
rm stale; mkdir -p out/deep
echo "BenchmarkA 1 $(od -An -N4 -tu4 /dev/urandom) ns/op" > out/deep/result
echo "cat '$PWD/out/deep/result'" > "$BENCH_SITE/program"
cat "$TOOLS"/compiler; ls "$TOOLS"/plugins; python3 -c ""; test -e "$TOOLS/other" || true
"""


@pytest.fixture
def tools(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(kept_builds, "LEAST_S", 0)
    (tmp_path / "cache/bench-action/builds").mkdir(parents=True)
    (tmp_path / "tools/plugins").mkdir(parents=True)
    (tmp_path / "tools/compiler").write_text("1")
    run = 'test ! -e stale; sh "$BENCH_SITE/program"'
    command(repo, run, f"build = 'TOOLS={tmp_path}/tools sh build.sh'")
    repo.write("build.sh", BUILD)
    repo.write("stale", "")
    repo.commit()
    return tmp_path / "tools"


def builds(repo):
    """What tells the base's build from any other, and the head's."""
    row = gate(repo, against="main")[1]["job/BenchmarkA"]
    return row.base.median, row.head.median


def test_the_bases_build_is_reused_and_the_working_trees_is_not(repo, tools):
    first, second = builds(repo), builds(repo)
    assert first[0] == second[0] and first[1] != second[1]


@pytest.mark.parametrize("change", ["compiler", "other", "plugins/new", "variable", "commit"])
def test_it_is_built_again_once_anything_that_it_used_has_changed(repo, tools, change, monkeypatch):
    first = builds(repo)
    if change == "variable":
        monkeypatch.setenv("CFLAGS", "-O1")
    elif change == "commit":
        repo.write("notes", "")
        repo.commit()
    else:
        (tools / change).write_text("2")
    assert builds(repo)[0] != first[0]


def test_a_build_that_uses_the_network_is_not_kept(repo, tools):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        repo.write("build.sh", f'{BUILD}{sys.executable} -IS -c "{code}"')
        repo.commit()
        assert builds(repo)[0] != builds(repo)[0]


def test_a_build_that_leaves_a_program_where_both_sides_find_it_is_not_kept(repo, tools):
    repo.write("build.sh", f'{BUILD}install /bin/true "$TOOLS/program"')
    repo.commit()
    builds(repo)
    assert not any((tools.parent / "cache/bench-action/builds").iterdir())


@pytest.mark.thorough
def test_a_machines_first_run_keeps_nothing(repo, tools):
    (tools.parent / "cache/bench-action/builds").rmdir()
    first, second, third = (builds(repo)[0] for _ in range(3))
    assert first != second == third


@pytest.mark.thorough
def test_a_damaged_one_is_built_again(repo, tools):
    first = builds(repo)
    next(tools.parent.glob("cache/bench-action/builds/*/0")).rename(tools / "lost")
    assert builds(repo)[0] != first[0]


@pytest.mark.thorough
def test_the_oldest_make_room(repo, tools, monkeypatch):
    builds(repo)
    [old] = (folder := tools.parent / "cache/bench-action/builds").iterdir()
    (old / "large").write_bytes(bytes(1 << 20))
    monkeypatch.setattr(kept_builds, "MOST_BYTES", 1 << 20)
    monkeypatch.setenv("CFLAGS", "-O1")
    builds(repo)
    assert [place == old for place in folder.iterdir()] == [False]
