from bench_action import git
from tests.support import Repo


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
