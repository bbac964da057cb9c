"""The `run` steps of action.yml."""

from __future__ import annotations

import contextlib
import json
import os
import signal

from launcher import container, direct, engine, environments, image, log, requirements
from launcher.log import LaunchError
from launcher.use import Use, walk

_CANCELLED = 130
_FOR_A_CONTAINER = (
    "Its daemon must see the runner's folders at the same paths: with Docker-in-Docker, set "
    "BENCH_ACTION_LOCK_DIR to a folder that both have. Docker from snap cannot be used."
)


def main(step: str) -> int:
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    # Meant for the workflow's own images. Ours would run emulated, which no timing survives.
    os.environ.pop("DOCKER_DEFAULT_PLATFORM", None)
    try:
        if step == "fetch":
            return _fetch()
        use = Use.resume(os.environ["BENCH_ACTION_JOB"])
        return {"measure": _measure, "publish": _publish, "clean": _clean}[step](use)
    except (LaunchError, OSError) as error:
        log.annotate("error", str(error))
        return 2
    except KeyboardInterrupt:
        return _CANCELLED


def _fetch() -> int:
    inputs = json.loads(os.environ.pop("BENCH_ACTION_INPUTS"))
    use = Use.begin(inputs, json.loads(os.environ.pop("BENCH_ACTION_VARIABLES")) or ())
    use.inputs["job-index"] = os.environ.get("BENCH_ACTION_JOB_INDEX", "")
    use.has_services = bool(json.loads(os.environ.pop("BENCH_ACTION_JOB_SERVICES", "") or "null"))
    _choose_container(use)
    print(f"Running in the image {use.image}" if use.image else "Running directly", flush=True)
    use.save()
    log.set_output("job", use.folder)
    log.set_output("directory", str(use.shared))
    os.environ["INPUT_GITHUB_TOKEN"] = inputs.get("github-token", "")
    return _talk(use, "fetch")


def _choose_container(use: Use) -> None:
    """Sets `use.image`, unless the stages are to run directly."""
    choice = use.input("container").lower() or "auto"
    if choice not in ("auto", "true", "false"):
        raise LaunchError(f"container: '{choice}' is not one of auto, true, false.")
    if choice == "false":
        if use.input("image"):
            raise LaunchError("`image` needs a container. Remove it, or `container: false`.")
        return
    is_required = choice == "true" or bool(use.input("image"))
    # An environment that an earlier step made would not run in a container.
    needs_none = not use.measures or (use.names_python and not use.input("requirements"))
    if needs_none and not is_required and environments.find_python():
        return
    try:
        if os.environ.get("BENCH_ACTION_JOB_CONTAINER"):
            raise LaunchError("the job runs in a container of its own")
        docker = engine.find()
    except LaunchError as error:
        if is_required:
            raise LaunchError(
                f"A container was asked for, but Docker cannot be used: {error}\nInstall and "
                "start Docker for the runner's user, or set `container: false` and no `image`."
            ) from None
        return
    packages = [package for gpu in container.gpus_for(use) for package in gpu.packages]
    repository = os.environ.get("BENCH_ACTION_REPOSITORY", "")
    use.image = image.provide(use.input("image"), packages, repository, docker.architecture)
    use.is_rootless = docker.is_rootless
    try:
        container.try_out(use)
    except LaunchError as error:
        trouble = f"Docker cannot start the action's container: {error}\n{_FOR_A_CONTAINER}"
        if is_required:
            raise LaunchError(f"{trouble} Or set `container: false` and no `image`.") from None
        log.annotate("warning", f"{trouble} Running directly, as `container: false` does at once.")
        use.image = ""


def _measure(use: Use) -> int:
    wanted = use.input("requirements") if use.measures else ""
    text = requirements.gather(wanted, use.project, use.workspace)
    return container.measure(use, text) if use.image else direct.measure(use, text)


def _publish(use: Use) -> int:
    return _talk(use, "publish")


def _talk(use: Use, stage: str) -> int:
    return container.talk(use, stage) if use.image else direct.talk(use, stage)


def _clean(use: Use) -> int:
    """Also runs after a cancellation, when a stage may have been killed before it could unwind."""
    if use.image:
        container.remove(use)
    with contextlib.suppress(OSError):  # what is left must not turn a green job red
        for path in walk(use.scratch):
            path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
    return 0
