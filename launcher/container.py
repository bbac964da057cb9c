"""Runs a stage with `docker run`, as the runner's user, at the runner's own paths."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
from pathlib import Path

from launcher import gpus, image, log
from launcher.log import LaunchError
from launcher.use import Use, walk

_PYTHON = "/opt/bench-action/bin/python"
_GRACE_S = "5"  # the runner sends SIGINT, then kills this process after 10 s
_TUNING = ("BENCH_", "POCL_", "OMP_", "CUDA_VISIBLE_", "HIP_VISIBLE_", "ROCR_VISIBLE_", "HSA_")
# A workflow's set-up steps point these at folders that the container does not have.
_HOST_ONLY = ("PATH", "HOME", "LD_", "XDG_", "PYTHONHOME", "VIRTUAL_ENV", "POCL_CACHE_DIR")
_STEP_FILES = ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO")


def is_rootless() -> bool:
    """Whether Docker runs as the runner's user. Raises LaunchError if it cannot be used at all."""
    info = json.loads(log.output_of(["docker", "info", "--format", "{{json .}}"], timeout=30))
    if info.get("ServerErrors"):
        raise LaunchError("; ".join(info["ServerErrors"]))
    if info.get("OSType", "linux") != "linux":
        raise LaunchError("it does not run Linux containers")
    is_rootless_podman = info.get("host", {}).get("security", {}).get("rootless")
    return bool(is_rootless_podman) or "name=rootless" in (info.get("SecurityOptions") or ())


def gpus_for(use: Use) -> list[gpus.Gpu]:
    if use.device_kind == "cpu" or not use.measures:
        return []
    return gpus.detect(has_own_image=bool(use.input("image")))


def talk(use: Use, stage: str) -> int:
    """`fetch` or `publish`: they get the token, and none of the repository's code or packages."""
    variables = use.variables(stage)
    names = [name for name in variables if name.startswith(("GITHUB_", "INPUT_", "BENCH_"))]
    files = {}  # by path: several variables may name one bundle, and Docker mounts it only once
    for name in (*_CERTIFICATES, "GITHUB_EVENT_PATH", *_STEP_FILES):
        if Path(variables.get(name, "")).is_file():
            files[Path(variables[name]).absolute()] = name in _STEP_FILES
            names.append(name)
    flags = ["--network", "host", *(word for file in files.items() for word in _mount(*file))]
    return _run_stage(use, stage, use.image, flags, variables, names)


def measure(use: Use, requirements: str) -> int:
    gpu_flags = _pass_in(use, gpus_for(use))
    measuring = image.with_requirements(use.image, requirements)
    locks = _lock_dir()
    variables = {**use.variables("measure"), "BENCH_ACTION_LOCK_DIR": str(locks)}
    names = [
        name
        for name in variables
        if name.startswith((*_TUNING, "INPUT_", "GITHUB_WORKSPACE", "TMPDIR"))
        or name in use.workflow_variables
        if not name.startswith((*_HOST_ONLY, *_CERTIFICATES))
    ]
    flags = [*gpu_flags, "--shm-size", "1g", "--env", f"HOME={use.scratch}"]
    flags += _mount(use.scratch, True) + _mount(locks, True)
    # Git runs what its config and hooks name, and later steps run git with a token.
    for folder in (use.project, *use.project.parents):
        if folder.is_relative_to(use.workspace) and (folder / ".git").exists():
            flags += _mount(folder / ".git", False)
    try:
        return _run_stage(use, "measure", measuring, flags, variables, names)
    finally:
        # The upload steps run on the host and follow links, which could name any of its files.
        for path in walk(use.shared):
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                path.unlink()


def remove(use: Use) -> None:
    label = f"label=bench-action.job={_label(use)}"
    left = log.attempt(["docker", "ps", "--all", "--quiet", "--filter", label])
    if left:
        log.attempt(["docker", "rm", "--force", *left.split()])


def _pass_in(use: Use, found: list[gpus.Gpu]) -> list[str]:
    """The flags of the GPUs that Docker can pass in. Each that it cannot is reported."""
    if use.device_kind == "gpu" and use.measures and not found:
        raise LaunchError(
            "`device: gpu` was asked for, but this runner has no NVIDIA, AMD or Intel GPU with a "
            "loaded driver (/dev/nvidiactl, /dev/kfd, /dev/dri). Check `runs-on` and the driver."
        )
    flags, kinds, passed, troubles = [], "", [], []
    for gpu in found:
        try:
            kinds += " " + log.output_of(_command(use, use.image, gpu.flags, "-c", gpus.PROBE))
        except LaunchError as error:
            troubles.append(f"Docker cannot pass the {gpu.vendor} GPU in: {error}\n{gpu.remedy}")
        else:
            flags += gpu.flags
            passed.append(gpu)
    if use.device_kind == "gpu" and troubles and "gpu" not in kinds.split():
        raise LaunchError("\n".join(troubles))
    for trouble in troubles:
        log.annotate("warning", f"{trouble} To measure on the CPU, set `device: cpu`.")
    gpus.warn_if_unseen(passed, kinds, in_container=True)
    return flags


def _run_stage(
    use: Use, stage: str, name: str, flags: list[str], variables: dict[str, str], names: list[str]
) -> int:
    flags = [*flags, *_mount(use.workspace, True), *_mount(use.shared, True)]
    flags += ["--workdir", str(use.workspace), "--name", f"{_label(use)}-{stage}"]
    # By name alone: a value on a command line would show in `ps`.
    for variable in dict.fromkeys([*names, "CI", "TZ", "NO_COLOR", *image.PROXIES]):
        flags += ["--env", variable] if variable in variables else []
    command = _command(use, name, flags, "-m", "bench_action", "ci", stage)
    client = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL)
    try:
        status = client.wait()
    except KeyboardInterrupt:
        log.attempt(["docker", "stop", "-t", _GRACE_S, f"{_label(use)}-{stage}"])
        client.kill()
        remove(use)
        raise
    if status not in (0, 1, 2):
        cause = "was killed, most likely for lack of memory" if status == 137 else "failed"
        raise LaunchError(f"The container of `{stage}` {cause} (status {status}); see the log.")
    return status


def _command(use: Use, name: str, flags: list[str], *arguments: str) -> list[str]:
    # Files that root wrote would break the next checkout. Rootless, root *is* the runner's user.
    user = "0:0" if use.is_rootless else f"{os.getuid()}:{os.getgid()}"
    return [
        *("docker", "run", "--rm", "--init", "--user", user, "--env", "USER=runner"),
        *("--cap-drop", "ALL", "--security-opt", "no-new-privileges"),
        *("--security-opt", "label=disable", "--label", f"bench-action.job={_label(use)}"),
        *(*flags, "--entrypoint", _PYTHON, name, "-I", *arguments),
    ]


def _mount(path: Path, is_written: bool) -> list[str]:
    quoted = str(path).replace('"', '""')  # the value is a line of CSV
    fields = f'type=bind,"source={quoted}","target={quoted}"'
    return ["--mount", fields if is_written else f"{fields},readonly"]


def _label(use: Use) -> str:
    return Path(use.folder).name


def _lock_dir() -> Path:
    """The folder of `bench_action.measure.lock`, so that jobs in and out of containers queue."""
    folder = Path(os.environ.get("BENCH_ACTION_LOCK_DIR") or "/tmp/bench-action-locks").absolute()
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    return folder
