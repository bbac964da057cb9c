import subprocess

import pytest

from bench_action import git
from tests.support import Repo, needs_root, refused


def test_a_checkout_has_its_own_submodules_and_leaves_no_trace(repo, tmp_path):
    library = Repo.create(tmp_path / "library")
    library.write("a.h", "old")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "lib")
    old = repo.commit()
    repo.write("lib/a.h", "edited")
    repo.write("staged", "")
    repo.git("add", "staged")
    before = repo.git("status", "--porcelain"), sorted((repo.path / ".git").iterdir())

    assert git.check_out(repo.path, old, tmp_path / "base") == []
    assert (tmp_path / "base/lib/a.h").read_text() == "old"
    assert not (tmp_path / "base/staged").exists()
    assert before == (repo.git("status", "--porcelain"), sorted((repo.path / ".git").iterdir()))


def test_refs_can_name_the_fork_point_and_the_nearest_release(repo):
    released = repo.commit()
    repo.git("tag", "v1.0")
    forked = repo.commit()
    repo.commit("main moves on")
    repo.git("switch", "-q", "-c", "feature", forked)
    repo.commit("the change")
    assert (git.resolve(repo.path, "main..."), git.resolve(repo.path, "v*")) == (forked, released)


@needs_root
@pytest.mark.parametrize("flags", [[], ["-R"]], ids=["the folder alone", "every file"])
def test_another_users_checkout_is_read(repo, tmp_path, flags):
    repo.write("inner/file", "old")
    commit = repo.commit()
    repo.write("inner/file", "new")
    subprocess.run(["chown", *flags, "1001", repo.path], check=True)
    assert git.root_of(repo.path / "inner") == repo.path
    assert git.state(repo.path) == (commit, True)
    git.check_out(repo.path, git.resolve(repo.path / "inner", "main"), repo.path / "tmp/base")
    assert (repo.path / "tmp/base/inner/file").read_text() == "old"
    assert (repo.path / "inner/file").read_text() == "new"


@needs_root
def test_a_strangers_repository_above_ones_own_folder_is_refused(repo):
    subprocess.run(["chown", "-R", "1001", repo.path], check=True)
    (repo.path / "mine").mkdir()
    with pytest.raises(git.GitError, match=r"safe\.directory"):
        git.root_of(repo.path / "mine")


def test_a_repository_that_git_cannot_read_is_not_taken_for_none(saxpy):
    saxpy.write(".git/config", "[broken")
    assert git.root_of(saxpy.path / "kernels") == saxpy.path
    refused(saxpy.cli("run", "--against", "main"), "bad config line")


def test_a_hooks_variables_do_not_redirect_a_checkout(repo, tmp_path, monkeypatch):
    repo.write("file", "text")
    commit = repo.commit()
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    git.check_out(repo.path, commit, tmp_path / "base")
    assert git.state(tmp_path / "base") == (commit, False)
