import pytest
from hypothesis import settings

from bench_action import redaction
from tests.support import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_locks(tmp_path_factory, monkeypatch):
    """Tests assert nothing about small differences in time, so need not wait for each other."""
    monkeypatch.setenv("BENCH_ACTION_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))


@pytest.fixture(autouse=True)
def own_secrets():
    redaction.forget()


@pytest.fixture
def repo(tmp_path):
    """An empty repository on `main`, in a folder whose name has a space and an accent."""
    return Repo.create(tmp_path / "my répo")


@pytest.fixture
def saxpy(repo):
    """A repository with one real kernel committed on `main`."""
    repo.add_saxpy()
    repo.commit()
    return repo


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a module's fixture run in one process, so that it is made once."""
    for item in items:
        fixtures = item._fixtureinfo.name2fixturedefs.values()
        if any(found[-1].scope == "module" for found in fixtures):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))
