import sys

import pytest

from launcher import environments
from tests.github.standin import GitHub
from tests.launcher import rig
from tests.support import ROOT

collect_ignore = [] if sys.platform == "linux" else ["test_act.py", "test_image.py"]


@pytest.fixture(scope="session")
def action(tmp_path_factory):
    return rig.copy_action(tmp_path_factory.mktemp("action"))


@pytest.fixture(scope="session")
def installed():
    """What a runner's first job installs, done here because act has no network."""
    lock = (ROOT / "requirements/action.txt").read_text()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(rig.CACHE))
        patch.setattr(sys, "executable", sys.executable.removesuffix("3") + "3")
        environments.provide(environments.find_python(), "the locked packages", lock)


@pytest.fixture
def docker(tmp_path):
    """Docker's client with no engine behind it, until a test configures one."""
    return rig.Docker(tmp_path / "docker")


@pytest.fixture
def origin(saxpy):
    """Only a gross slowdown counts in it, so that a loaded machine changes no verdict."""
    saxpy.write("bench.toml", 'threshold = 500\n[[verify]]\nexpr = "saxpy < 5 * s"\n')
    saxpy.commit()
    return saxpy


@pytest.fixture
def github(origin):
    with rig.only_loopback(), GitHub(origin.path) as server:
        yield server
        assert server.state()["violations"] == []


@pytest.fixture
def runner(installed, action, origin, docker, tmp_path):
    return rig.Runner(tmp_path, action, origin.path, docker)
