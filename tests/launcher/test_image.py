"""The real Dockerfile, built and run by buildah behind the stand-in for Docker's client."""

import json
import os
import shutil
import subprocess

import pytest

from launcher import image
from tests.launcher import rig

BASE = rig.TOOLS / "base.tar"

pytestmark = [
    pytest.mark.skipif(
        not (shutil.which("buildah") and BASE.exists() and os.geteuid() == 0),
        reason="needs buildah, root, and the base image of .ci/base-image",
    ),
    pytest.mark.xdist_group("image"),
    pytest.mark.thorough,
]


@pytest.fixture(scope="module")
def built(tmp_path_factory, action):
    """Buildah's command line, with the image in its store, and the image's name."""
    store = tmp_path_factory.mktemp("images")
    for driver in ("overlay", "vfs"):  # vfs works anywhere, but copies the image for each run
        buildah = ["buildah", f"--root={store}/{driver}", f"--runroot={store}/{driver}-run"]
        buildah.append(f"--storage-driver={driver}")
        if subprocess.run([*buildah, "from", "--name=base", "scratch"]).returncode == 0:
            break
    subprocess.run([*buildah, "add", "base", BASE, "/"], check=True)
    subprocess.run([*buildah, "config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", "base"])
    debian = "docker.io/library/debian:bookworm-slim"
    subprocess.run([*buildah, "commit", "--rm", "base", debian], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", rig.Docker(store / "docker", buildah=buildah).path)
        patch.setenv("BUILDX_BUILDER", "")
        patch.setattr(image, "SOURCE", action)
        name = image.provide("", [], "")
    yield buildah, name
    subprocess.run([*buildah, "rm", "--all"])
    subprocess.run([*buildah, "rmi", "--all", "--force"])


def test_the_core_suite_runs_in_the_image_as_any_user(built, docker):
    buildah, name = built
    docker.configure(buildah=buildah)
    command = [
        docker.folder / "docker",
        "run",
        "--user",
        "1001:121",
        "--entrypoint",
        "bench-action",
    ]
    done = subprocess.run(
        [*command, name, "run", "builtin", "--rounds", "1", "--format", "json"],
        stdout=subprocess.PIPE,
        check=True,
    )
    rows = json.loads(done.stdout)["benchmarks"]
    assert {"matmul_1024", "reduce_sum_10m", "fft_16384", "embedding_32k"} < {r["id"] for r in rows}
    assert {row["status"] for row in rows} == {"passed"}


@rig.needs_act
def test_a_slowdown_is_caught_in_the_container(built, action, docker, github, origin, tmp_path):
    docker.configure(info={}, buildah=built[0], network=[str(origin.path)])
    runner = rig.Runner(tmp_path, action, origin.path, docker)
    origin.git("switch", "-qc", "slower")
    origin.slow_saxpy()
    # Fails the run, and so the test, if the benchmarks' side can write to the repository.
    origin.edit("bench.toml", "threshold", "setup = '! touch .git/config'\nthreshold")
    origin.commit()
    outcome = runner.run(rig.example("hosted-cpu.yml"), github.pull_request("slower"))
    assert not outcome.is_green
    [comment] = github.state()["comments"]
    assert "regress" in comment["body"]
    assert [check["conclusion"] for check in github.state()["checks"]] == ["failure"]
    assert [call[-1] for call in docker.calls("run")] == ["fetch", "measure", "publish"]
    assert docker.calls("build") == []
