"""The `run` steps of action.yml."""

from __future__ import annotations

import contextlib
import json
import os
import signal

from launcher import container, direct, environments, image, log, requirements
from launcher.job import Job, walk
from launcher.log import LaunchError

_CANCELLED = 130


def main(step: str) -> int:
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    try:
        if step == "fetch":
            return _fetch()
        job = Job.resume(os.environ["BENCH_ACTION_JOB"])
        return {"measure": _measure, "publish": _publish, "clean": _clean}[step](job)
    except (LaunchError, OSError) as error:
        log.annotate("error", str(error))
        return 2
    except KeyboardInterrupt:
        return _CANCELLED


def _fetch() -> int:
    inputs = json.loads(os.environ.pop("BENCH_ACTION_INPUTS"))
    job = Job.begin(inputs, json.loads(os.environ.pop("BENCH_ACTION_VARIABLES")) or ())
    job.inputs["job-index"] = os.environ.get("BENCH_ACTION_JOB_INDEX", "")
    if _takes_container(job):
        packages = [package for gpu in container.gpus_for(job) for package in gpu.packages]
        repository = os.environ.get("BENCH_ACTION_REPOSITORY", "")
        job.image = image.provide(job.input("image"), packages, repository)
    print(f"Running in the image {job.image}" if job.image else "Running directly", flush=True)
    job.save()
    log.set_output("job", job.folder)
    log.set_output("directory", str(job.shared))
    os.environ["INPUT_GITHUB_TOKEN"] = inputs.get("github-token", "")
    return _talk(job, "fetch")


def _takes_container(job: Job) -> bool:
    choice = job.input("container").lower() or "auto"
    if choice not in ("auto", "true", "false"):
        raise LaunchError(f"container: '{choice}' is not one of auto, true, false.")
    if choice == "false":
        if job.input("image"):
            raise LaunchError("`image` needs a container. Remove it, or `container: false`.")
        return False
    is_required = choice == "true" or bool(job.input("image"))
    if not (is_required or job.measures) and environments.find_python():
        return False
    try:
        if os.environ.get("BENCH_ACTION_JOB_CONTAINER"):
            raise LaunchError("the job runs in a container of its own")
        job.is_rootless = container.is_rootless()
    except LaunchError as error:
        if is_required:
            raise LaunchError(
                f"A container was asked for, but Docker cannot be used: {error}\nInstall and "
                "start Docker for the runner's user, or set `container: false` and no `image`."
            ) from None
        return False
    return True


def _measure(job: Job) -> int:
    wanted = job.input("requirements") if job.measures else ""
    text = requirements.gather(wanted, job.project, job.workspace)
    return container.measure(job, text) if job.image else direct.measure(job, text)


def _publish(job: Job) -> int:
    return _talk(job, "publish")


def _talk(job: Job, stage: str) -> int:
    return container.talk(job, stage) if job.image else direct.talk(job, stage)


def _clean(job: Job) -> int:
    """Also runs after a cancellation, when a stage may have been killed before it could unwind."""
    if job.image:
        container.remove(job)
    with contextlib.suppress(OSError):  # what is left must not turn a green job red
        for path in walk(job.scratch):
            path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
    return 0
