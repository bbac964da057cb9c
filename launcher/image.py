"""Images, named by a digest of all that goes into them, so that each is built once."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from launcher import log
from launcher.log import LaunchError
from launcher.use import OWN_PYTHON, SOURCE, digest

PROXIES = [
    spelling
    for name in ("http_proxy", "https_proxy", "no_proxy")
    for spelling in (name, name.upper())
]

_CONTENTS = ("Dockerfile", "pyproject.toml", "requirements/action.txt", "bench_action", "kernels")
_WITH_REQUIREMENTS = """\
FROM {image}
COPY requirements.txt /tmp/requirements.txt
RUN python -m pip install --no-cache-dir -r /tmp/requirements.txt
"""
_WITH_OWN_ENVIRONMENT = """\
FROM {image}
COPY requirements.txt /tmp/requirements.txt
RUN python -m venv /opt/project && \\
    cp /opt/bench-action/lib/python3*/site-packages/base-image.pth \\
      /opt/project/lib/python3*/site-packages && \\
    /opt/project/bin/python -m pip install --no-cache-dir -r /tmp/requirements.txt
ENV {variable}=/opt/project/bin/python
"""


def source_digest(source: Path = SOURCE) -> str:
    """The tag under which a release publishes the default image."""
    places = [source / name for name in _CONTENTS]
    files = sorted(
        path.relative_to(source)
        for place in places
        for path in (place, *place.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    )
    return digest(*(part for f in files for part in (f.as_posix(), (source / f).read_bytes())))


def provide(base: str, packages: Sequence[str], repository: str, architecture: str) -> str:
    """An image with this version of bench-action: on Debian, or on top of the user's `base`."""
    version = source_digest(SOURCE)
    is_default = not (base or packages)
    tag = version if is_default else digest(version, _id_of(base, architecture), *packages)
    name = f"bench-action:{tag}"
    if _inspect(name).architecture == architecture:
        return name
    if is_default and _pull_release(repository, version, name, architecture):
        return name
    arguments = ["--build-arg", f"PACKAGES={' '.join(packages)}"]
    arguments += ["--build-arg", f"BASE={base}"] if base else []
    if not _build(name, SOURCE, arguments):
        needs = f"{base} needs Python 3.11 or newer. " if base else ""
        raise LaunchError(
            f"The image could not be built; the log is above. {needs}Docker must reach the "
            "package mirrors; to run without it, set `container: false`."
        )
    _require(architecture, name, f"The image that was built on {base or 'Debian'}")
    return name


def with_requirements(image: str, requirements: str, is_apart: bool = False) -> str:
    """A further image for `measure` alone: packages that a pull request names never see a token.

    With `is_apart`, they get an environment that has none of bench-action's packages.
    """
    if not requirements:
        return image
    template = _WITH_OWN_ENVIRONMENT if is_apart else _WITH_REQUIREMENTS
    recipe = template.format(image=image, variable=OWN_PYTHON)
    name = f"bench-action:{digest(_inspect(image).id, recipe, requirements)}"
    if not _inspect(name).id:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "Dockerfile").write_text(recipe)
            Path(folder, "requirements.txt").write_text(requirements, encoding="utf-8")
            if not _build(name, Path(folder), []):
                raise LaunchError("`requirements` could not be installed; pip's log is above.")
    return name


class _Image(NamedTuple):
    id: str = ""
    architecture: str = ""


def _inspect(name: str) -> _Image:
    command = ["docker", "image", "inspect", "--format", "{{.Id}} {{.Architecture}}", name]
    return _Image(*(log.attempt(command) or "").split())


def _require(architecture: str, name: str, subject: str) -> None:
    """Docker takes another architecture's image without complaint, and may emulate it."""
    if (found := _inspect(name).architecture) != architecture:
        raise LaunchError(
            f"{subject} is for {found}, and this runner is {architecture}. Name an `image` that is "
            f"published for {architecture}, or remove the wrong one with `docker image rm`."
        )


def _id_of(base: str, architecture: str) -> str:
    if not base:
        return ""
    if _inspect(base).architecture != architecture:
        _pull(base)
    if not (found := _inspect(base).id):
        raise LaunchError(
            f"image: {base} could not be pulled. Check the name and that it is published for "
            f"{architecture}, or log in to its registry in an earlier step."
        )
    _require(architecture, base, f"image: {base}")
    return found


def _pull_release(repository: str, version: str, name: str, architecture: str) -> bool:
    # On Enterprise Server, the same owner's name on the public registry may be a stranger's.
    if not repository or os.environ.get("GITHUB_SERVER_URL") != "https://github.com":
        return False
    published = f"ghcr.io/{repository.lower()}:{version}"
    if _pull(published) and _inspect(published).architecture != architecture:
        log.attempt(["docker", "image", "rm", published])
        return False
    return log.attempt(["docker", "tag", published, name]) is not None


def _pull(name: str) -> bool:
    return log.run_folded("Pull the image", ["docker", "pull", name])


def _build(name: str, context: Path, arguments: list[str]) -> bool:
    proxies = [word for v in PROXIES if v in os.environ for word in ("--build-arg", v)]
    # An earlier step may have chosen a builder that neither sees nor keeps local images.
    os.environ["BUILDX_BUILDER"] = log.attempt(["docker", "context", "show"]) or "default"
    command = ["docker", "build", "--tag", name, *arguments, *proxies, str(context)]
    return log.run_folded("Build the image, once for this runner", command)
