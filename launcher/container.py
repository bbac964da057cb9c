"""Runs a stage with `docker run`, as the runner's user, at the runner's own paths."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from pathlib import Path

from launcher import gpus, image, log
from launcher.log import LaunchError
from launcher.use import Use, walk

Mounts = dict[Path, bool]
"""Whether each is written to. By path, since Docker refuses one that is named twice."""

_PYTHON = "/opt/bench-action/bin/python"
_GRACE_S = "5"  # the runner sends SIGINT, then kills this process after 10 s
_TRIAL_S = 300
_TUNING = ("BENCH_", "POCL_", "OMP_", "CUDA_VISIBLE_", "HIP_VISIBLE_", "ROCR_VISIBLE_", "HSA_")
# A workflow's set-up steps point these at folders that the container does not have.
_HOST_ONLY = re.compile(
    r"PATH|HOME|LD_(LIBRARY_PATH|PRELOAD|AUDIT)|XDG_\w+|PYTHONHOME|VIRTUAL_ENV|POCL_CACHE_DIR"
)
_STEP_FILES = ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO")


def try_out(use: Use) -> None:
    """Start a container as the stages will, with all their mounts. Raises LaunchError if not.

    That Docker answers proves little: its daemon may have other files than the runner, as on
    Kubernetes, or refuse our flags, as the one from snap does.
    """
    mounts = {**_workspace(use), **_files(use.variables("fetch")), **_for_measuring(use)}
    flags = [*_mount(mounts), "--name", f"{_label(use)}-trial"]
    proof = use.shared / "trial"
    code = "import sys; open(sys.argv[1], 'w').close()"
    try:
        log.output_of(_command(use, use.image, flags, "-S", "-c", code, str(proof)), _TRIAL_S)
    except BaseException:
        remove(use)
        raise
    if not proof.exists():
        raise LaunchError(f"its daemon has another {use.shared} than the runner")
    proof.unlink()


def gpus_for(use: Use) -> list[gpus.Gpu]:
    if use.device_kind == "cpu" or not use.measures:
        return []
    return gpus.detect(has_own_image=bool(use.input("image")))


def talk(use: Use, stage: str) -> int:
    """`fetch` or `publish`: they get the token, and none of the repository's code or packages."""
    variables = use.variables(stage)
    names = [name for name in variables if name.startswith(("GITHUB_", "INPUT_", "BENCH_"))]
    names += [name for name in _CERTIFICATES if Path(variables.get(name, "")).is_file()]
    flags = ["--network", "host", *_mount(_files(variables))]
    return _run_stage(use, stage, use.image, flags, variables, names)


def measure(use: Use, requirements: str) -> int:
    gpu_flags = _pass_in(use, gpus_for(use))
    measuring = image.with_requirements(use.image, requirements, use.names_python)
    variables = {**use.variables("measure"), "BENCH_ACTION_LOCK_DIR": str(_lock_dir())}
    names = [
        name
        for name in variables
        if name.startswith((*_TUNING, "INPUT_", "GITHUB_WORKSPACE", "TMPDIR"))
        or name in use.workflow_variables
        if not (_HOST_ONLY.fullmatch(name) or name in _CERTIFICATES)
    ]
    flags = [*gpu_flags, "--shm-size", "1g", "--env", f"HOME={use.scratch}"]
    flags += _mount(_for_measuring(use))
    if use.has_services:  # the runner publishes their ports on its own localhost
        flags += ["--network", "host"]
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
    flags = [*flags, *_mount(_workspace(use))]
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


def _workspace(use: Use) -> Mounts:
    return {use.workspace: True, use.shared: True}


def _files(variables: dict[str, str]) -> Mounts:
    """What `fetch` and `publish` need of the runner's own files."""
    names = (*_CERTIFICATES, "GITHUB_EVENT_PATH", *_STEP_FILES)
    paths = {name: Path(variables.get(name, "")).absolute() for name in names}
    return {path: name in _STEP_FILES for name, path in paths.items() if path.is_file()}


def _for_measuring(use: Use) -> Mounts:
    mounts = {use.scratch: True, _lock_dir(): True}
    # Git runs what its config and hooks name, and later steps run git with a token.
    for folder in (use.project, *use.project.parents):
        if folder.is_relative_to(use.workspace) and (folder / ".git").exists():
            mounts[folder / ".git"] = False
    return mounts


def _mount(mounts: Mounts) -> list[str]:
    flags = []
    for path, is_written in mounts.items():
        quoted = str(path).replace('"', '""')  # the value is a line of CSV
        fields = f'type=bind,"source={quoted}","target={quoted}"'
        flags += ["--mount", fields if is_written else f"{fields},readonly"]
    return flags


def _label(use: Use) -> str:
    return Path(use.folder).name


def _lock_dir() -> Path:
    """The folder of `bench_action.processes.lock`, so that jobs in and out of containers queue."""
    folder = Path(os.environ.get("BENCH_ACTION_LOCK_DIR") or "/tmp/bench-action-locks").absolute()
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    return folder
