"""A change to ignored paths alone runs nothing."""

import pytest

from bench_action.patterns import ignore_patterns
from bench_action.run import ignoring
from bench_action.schedule.request import Request
from tests.support import refused

CONFIG = """
ignore = ["docs/**", "*.md", "!keep.md", "*.toml", "../site/"]
setup = "exit 1"
[[command]]
id = "a"
run = "true"
"""


@pytest.fixture
def project(repo):
    repo.write("pkg/bench.toml", CONFIG)
    repo.write("pkg/code.py", "x = 1")
    repo.write("pkg/docs/a.txt", "a")
    repo.commit()
    return repo


def is_ignored(repo):
    return ignoring.in_working_tree(Request(repo.path / "pkg", against="main")) is not None


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *[(p, True) for p in ("pkg/docs/b/c.py", "pkg/a/ü b.md", "site/index.py")],
        *[(p, False) for p in ("pkg/a/docs/b.py", "pkg/keep.md", "docs/a.txt", "README.md")],
        ("pkg/docs/bench.toml", False),
    ],
)
def test_patterns_read_as_in_a_gitignore_beside_the_config(project, path, expected):
    project.git("switch", "-qc", "change")
    project.write(path, "new")
    assert is_ignored(project) == expected
    project.commit()
    assert is_ignored(project) == expected


def test_a_folders_name_is_no_pattern():
    assert ignore_patterns(["*.md"], "a[1]/#b")("a[1]/#b/c/d.md")


@pytest.mark.parametrize("how", ["edited", "moved", "hidden", "config", "untracked config"])
def test_anything_else_beside_them_is_measured(project, how):
    assert not is_ignored(project)
    if how == "untracked config":
        project.write(".gitignore", "bench.toml")
        project.git("rm", "-q", "--cached", "pkg/bench.toml")
        project.commit()
    project.write("pkg/docs/a.txt", "b")
    if how == "moved":
        project.git("mv", "pkg/code.py", "pkg/docs/code.py")
    if how == "hidden":
        project.git("update-index", "--assume-unchanged", "pkg/code.py")
    if how in ("edited", "hidden"):
        project.write("pkg/code.py", "x = 2")
    if how == "config":
        project.edit("pkg/bench.toml", "docs/**", "**")
    assert not is_ignored(project)


def test_the_command_passes_with_no_set_up_and_says_so(project):
    project.write("pkg/docs/a.txt", "b")
    flags = ("run", "--against", "main", "--config", "pkg/bench.toml")
    for format in ("terminal", "github-summary", "html", "json"):
        done = project.cli(*flags, "--format", format)
        assert done.returncode == 0 and "ignored files changed (pkg/docs/a.txt)" in done.stdout
    assert project.cli(*flags, "--measure-all").returncode == 1


@pytest.mark.parametrize("pattern", ["", "!", "a\\"])
def test_what_is_no_pattern_is_refused(repo, pattern):
    repo.write("bench.toml", f"ignore = ['{pattern}']")
    refused(repo.cli("run"), "bench.toml", "ignore")
