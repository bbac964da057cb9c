"""The launcher's dealings with Docker, step by step, against a stand-in for its client."""

import json
import os
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pytest

from bench_action.processes.lock import lock_dir
from launcher import container, gpus, image, steps
from tests.support import ROOT, wait_until

TOKEN = "ghs_0123456789"
DUMP = """
import json, os, sys
print("gpu" if sys.argv[2] == "-c" else json.dumps(dict(os.environ)))
"""


@pytest.fixture(autouse=True)
def job(docker, repo, tmp_path, monkeypatch):
    """A job's variables, on a runner with Docker and without a GPU."""
    docker.configure(info={"OSType": "linux"}, program=DUMP)
    (tmp_path / "output").touch()
    variables = {
        "BENCH_ACTION_LOCK_DIR": str(tmp_path / "locks"),
        "GITHUB_WORKSPACE": str(repo.path),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "RUNNER_TEMP": str(tmp_path),
        "PATH": docker.path,
    }
    monkeypatch.setattr(gpus, "detect", lambda has_own_image=False: [])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with mock.patch.dict(os.environ, variables, clear=True):
        yield


def fetch(variables=None, **inputs):
    os.environ["BENCH_ACTION_INPUTS"] = json.dumps({"github-token": TOKEN, **inputs})
    os.environ["BENCH_ACTION_VARIABLES"] = json.dumps(variables or {})
    os.environ.update(variables or {})
    status = steps.main("fetch")
    outputs = Path(os.environ["GITHUB_OUTPUT"]).read_text().splitlines()
    os.environ["BENCH_ACTION_JOB"] = dict(line.split("=", 1) for line in outputs).get("job", "")
    return status


def values(call, flag):
    return [value for name, value in pairwise(call) if name == flag]


def last_environment(capfd):
    return json.loads(capfd.readouterr().out.splitlines()[-1])


def with_nvidia(monkeypatch):
    monkeypatch.setattr(gpus, "detect", lambda has_own_image=False: [gpus._nvidia()])


def test_the_image_is_built_once(docker):
    assert fetch() == fetch() == 0
    assert len(docker.calls("build")) == 1


def test_a_changed_source_is_another_image(action):
    before = image.source_digest(action)
    (action / "kernels/__pycache__").mkdir(exist_ok=True)
    (action / "kernels/__pycache__/stale.pyc").touch()
    assert image.source_digest(action) == before
    (action / "kernels/new.cl").touch()
    try:
        assert image.source_digest(action) != before
    finally:
        (action / "kernels/new.cl").unlink()


@pytest.mark.parametrize(("server", "builds"), [("https://github.com", 0), ("https://ghe.test", 1)])
def test_a_released_image_is_pulled_only_on_github_com(docker, server, builds):
    docker.configure(registry={f"ghcr.io/org/bench-action:{image.source_digest()}": "released"})
    os.environ.update(GITHUB_SERVER_URL=server, BENCH_ACTION_REPOSITORY="Org/bench-action")
    assert fetch() == 0
    assert len(docker.calls("build")) == builds


def test_the_users_image_is_the_base_and_is_followed_when_it_changes(docker):
    docker.configure(registry={"rocm/pytorch": "first"})
    assert fetch(image="rocm/pytorch") == fetch(image="rocm/pytorch") == 0
    [build] = docker.calls("build")
    assert "BASE=rocm/pytorch" in build
    (docker.folder / "image-rocm+pytorch").write_text("second")
    assert fetch(image="rocm/pytorch") == 0
    assert len(docker.calls("build")) == 2


def test_extra_requirements_reach_only_the_stage_without_a_token(docker):
    for _ in range(2):
        assert fetch(requirements="torch==2.9.1") == 0
        assert steps.main("measure") == steps.main("publish") == 0
    plain, extra = (build[1] for build in docker.calls("build"))
    assert [call[call.index("-I") - 1] for call in docker.calls("run")] == [plain, extra, plain] * 2


def test_measure_gets_the_workflows_variables_and_nothing_privileged(docker, repo, capfd):
    os.environ.update(ACTIONS_RUNTIME_TOKEN="private", OF_THE_HOST="1")
    variables = {"DATA_SET": "large", "GH_TOKEN": TOKEN, "LD_LIBRARY_PATH": "/host/lib"}
    assert fetch(variables, **{"skip-tag": "slow"}) == 0
    assert last_environment(capfd)["INPUT_GITHUB_TOKEN"] == TOKEN
    assert steps.main("measure") == 0
    seen = last_environment(capfd)
    assert (seen["DATA_SET"], seen["INPUT_SKIP_TAG"]) == ("large", "slow")
    assert not {"GITHUB_OUTPUT", "ACTIONS_RUNTIME_TOKEN", "OF_THE_HOST", "LD_LIBRARY_PATH"} & {
        *seen
    }
    stored = Path(os.environ["BENCH_ACTION_JOB"], "use.json").read_text()
    assert TOKEN not in f"{seen} {docker.calls('run')} {stored}"
    mounts = values(docker.calls("run")[-1], "--mount")
    assert any(mount.endswith(f'{repo.path}/.git",readonly') for mount in mounts)
    assert any(os.environ["BENCH_ACTION_LOCK_DIR"] in mount for mount in mounts)
    assert not any(os.environ["GITHUB_OUTPUT"] in mount for mount in mounts)


@pytest.mark.parametrize(("options", "user"), [([], "1001:121"), (["name=rootless"], "0:0")])
def test_files_are_written_as_the_runners_user(docker, monkeypatch, options, user):
    monkeypatch.setattr(os, "getuid", lambda: 1001)
    monkeypatch.setattr(os, "getgid", lambda: 121)
    docker.configure(info={"SecurityOptions": options})
    assert fetch() == steps.main("measure") == 0
    assert [values(call, "--user") for call in docker.calls("run")] == [[user]] * 2


@pytest.mark.parametrize(("device", "flags"), [("", ["all"]), ("gpu", ["all"]), ("cpu", [])])
def test_a_gpu_is_passed_to_measure_alone(docker, monkeypatch, capfd, device, flags):
    with_nvidia(monkeypatch)
    docker.configure(toolkit=True)
    assert fetch(device=device) == steps.main("measure") == 0
    calls = docker.calls("run")
    assert (values(calls[0], "--gpus"), values(calls[-1], "--gpus")) == ([], flags)
    assert "::warning" not in capfd.readouterr().out


@pytest.mark.parametrize(("has_gpu", "remedy"), [(False, "`runs-on`"), (True, "Container Toolkit")])
def test_a_gpu_that_was_asked_for_is_never_replaced(docker, monkeypatch, capfd, has_gpu, remedy):
    if has_gpu:
        with_nvidia(monkeypatch)
    assert (fetch(device="gpu"), steps.main("measure")) == (0, 2)
    assert remedy in capfd.readouterr().out.partition("::error")[2]
    assert not any("measure" in call for call in docker.calls("run"))


@pytest.mark.parametrize("toolkit", [False, True])
def test_a_gpu_that_cannot_be_used_is_never_passed_over_in_silence(
    docker, monkeypatch, capfd, toolkit
):
    with_nvidia(monkeypatch)
    docker.configure(toolkit=toolkit, program="print('cpu')")
    assert fetch() == steps.main("measure") == 0
    assert "Container Toolkit" in capfd.readouterr().out.partition("::warning")[2]


@pytest.mark.parametrize(
    ("inputs", "engine", "words"),
    [
        ({"container": "yes"}, {}, "auto, true, false"),
        ({"container": "false", "image": "debian"}, {}, "needs a container"),
        ({"image": "mis%pelt\n::stop"}, {}, "mis%25pelt%0A::stop could not be pulled"),
        ({"container": "True"}, {"info": {"ServerErrors": ["permission denied"]}}, "denied"),
        ({"image": "debian"}, {"info": {"OSType": "windows"}}, "Linux containers"),
        ({}, {"program": "raise SystemExit(137)"}, "lack of memory"),
    ],
)
def test_trouble_is_one_error_with_a_remedy(docker, capfd, inputs, engine, words):
    docker.configure(**engine)
    assert fetch(**inputs) == 2
    assert words in capfd.readouterr().out.splitlines()[-1].partition("::error")[2]


@pytest.mark.parametrize(
    ("inputs", "variables"),
    [
        ({"container": "false"}, {}),
        ({"report": "true"}, {}),
        ({"output-file-path": "out.json"}, {}),
        ({}, {"GITHUB_EVENT_NAME": "workflow_run"}),
        ({}, {"BENCH_ACTION_JOB_CONTAINER": "0a1b"}),
    ],
)
def test_no_image_is_built_where_none_is_of_use(docker, monkeypatch, inputs, variables):
    monkeypatch.setattr(steps.direct, "talk", lambda job, stage: 7)
    assert fetch(variables, **inputs) == 7
    assert docker.calls("build") == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_cancelling_leaves_no_container_and_no_checkout(docker, ending):
    assert fetch() == 0
    docker.configure(
        program="import os, time; os.mkdir(os.environ['TMPDIR'] + '/base'); time.sleep(300)"
    )
    checkout = Path(os.environ["BENCH_ACTION_JOB"], "tmp/base")
    step = subprocess.Popen([sys.executable, "-I", ROOT / "launcher", "measure"])

    def is_running():
        assert step.poll() is None
        return checkout.exists() and any(p.read_text() for p in docker.folder.glob("container-*"))

    wait_until(is_running)
    step.send_signal(ending)
    assert step.wait() != 0
    assert bool([*docker.folder.glob("container-*")]) == (ending == signal.SIGKILL)
    assert steps.main("clean") == 0
    assert not checkout.exists() and not [*docker.folder.glob("container-*")]


def test_a_benchmark_cannot_point_an_upload_at_the_runners_files(docker, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").touch()
    assert fetch() == 0
    docker.configure(
        program="import os; os.chdir(os.environ['BENCH_ACTION_DIR']); os.mkdir('report'); "
        f"open('report/report.json', 'w'); os.symlink({str(tmp_path / 'private')!r}, 'report/x')"
    )
    assert steps.main("measure") == 0
    report = Path(os.environ["BENCH_ACTION_JOB"], "stages/report")
    assert [path.name for path in report.iterdir()] == ["report.json"]
    assert (tmp_path / "private/key").exists()


def test_the_runners_certificates_are_mounted_once(docker, tmp_path):
    (tmp_path / "ca.pem").touch()
    assert fetch(dict.fromkeys(["SSL_CERT_FILE", "GIT_SSL_CAINFO"], f"{tmp_path}/ca.pem")) == 0
    assert sum("ca.pem" in mount for mount in values(docker.calls("run")[0], "--mount")) == 1


def test_containers_lock_devices_where_the_command_line_does():
    assert container._lock_dir() == lock_dir()
    del os.environ["BENCH_ACTION_LOCK_DIR"]
    assert container._lock_dir() == lock_dir()


@pytest.fixture(params=["kubernetes", "snap", "remote"])
def complaint(request, docker, repo, tmp_path):
    """Of a Docker that answers, and cannot run the stages."""
    engine, words = {
        "kubernetes": (
            {"sees": [str(repo.path), f"{tmp_path}/bench-action-", f"{tmp_path}/output"]},
            f"does not exist: {tmp_path}/locks",
        ),
        "snap": ({"refusal": "exec /sbin/docker-init: operation not permitted"}, "docker-init"),
        "remote": ({"is_elsewhere": True}, "its daemon has another"),
    }[request.param]
    docker.configure(**engine)
    return words


def test_auto_runs_directly_where_no_container_starts(monkeypatch, capfd, complaint):
    monkeypatch.setattr(steps.direct, "talk", lambda use, stage: 7)
    monkeypatch.setattr(steps.direct, "measure", lambda use, requirements: 8)
    assert (fetch(), steps.main("measure")) == (7, 8)
    assert complaint in capfd.readouterr().out.partition("::warning")[2]


def test_a_container_that_was_asked_for_is_never_replaced(capfd, complaint):
    assert fetch(container="true") == 2
    error = capfd.readouterr().out.partition("::error")[2]
    assert complaint in error and "BENCH_ACTION_LOCK_DIR" in error


@pytest.mark.parametrize(("published", "builds"), [("arm64", 0), ("amd64", 1)])
def test_an_arm_runner_keeps_and_runs_only_its_own_architecture(docker, published, builds):
    tag = image.source_digest()
    registry = {f"ghcr.io/org/bench-action:{tag}": f"released {published}"}
    docker.configure(info={"Architecture": "aarch64"}, registry=registry)
    (docker.folder / f"image-bench-action:{tag}").write_text("left amd64")
    os.environ.update(GITHUB_SERVER_URL="https://github.com", DOCKER_DEFAULT_PLATFORM="linux/amd64")
    assert fetch({"BENCH_ACTION_REPOSITORY": "org/bench-action"}) == 0
    assert len(docker.calls("build")) == builds
    assert not any("amd64" in kept.read_text() for kept in docker.folder.glob("image-*"))


def test_an_image_of_another_architecture_is_refused(docker, capfd):
    docker.configure(info={"Architecture": "aarch64"}, registry={"tools": "only amd64"})
    assert fetch(image="tools") == 2
    assert "tools is for amd64, and this runner is arm64" in capfd.readouterr().out


def test_only_the_variables_that_name_the_runners_folders_are_dropped(capfd):
    kept = dict.fromkeys(["PATH_TO_DATA", "HOME_TEAM", "LD_SDK", "VIRTUAL_ENVIRONMENTS"], "x")
    assert fetch(kept | {"XDG_CACHE_HOME": "/host", "LD_PRELOAD": ""}) == steps.main("measure") == 0
    seen = last_environment(capfd)
    assert kept.items() <= seen.items() and not {"XDG_CACHE_HOME", "LD_PRELOAD"} & {*seen}


@pytest.mark.parametrize(("services", "network"), [(None, []), ({}, []), ({"redis": {}}, ["host"])])
def test_benchmarks_share_the_runners_localhost_only_for_services(docker, services, network):
    os.environ["BENCH_ACTION_JOB_SERVICES"] = json.dumps(services, indent=2)
    assert fetch() == steps.main("measure") == 0
    assert values(docker.calls("run")[-1], "--network") == network
