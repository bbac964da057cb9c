"""Stands in for Docker, where no engine can run: docker.py FOLDER ARGUMENTS...

FOLDER/engine.json sets it up, and each call is added to FOLDER/calls. With `buildah` set, images
are really built and commands really run in them, with the same user, mounts and variables.
Without, an image is only a name, and a container runs the `program` of engine.json.
`sees` lists the folders that the daemon has, `is_elsewhere` gives it others of the same names, and
`refusal` is what it says to every container.
"""

import argparse
import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

folder, command, words = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
engine = json.loads((folder / "engine.json").read_text())
buildah = engine.get("buildah")
with (folder / "calls").open("a") as calls:
    print(json.dumps([command, *words]), file=calls)


def marker(kind, name):
    return folder / f"{kind}-{name.replace('/', '+')}"


def info():
    if "info" not in engine:
        sys.exit("Cannot connect to the Docker daemon. Is the docker daemon running?")
    print(json.dumps(engine["info"]))


def image():
    if words[0] == "rm":
        return marker("image", words[-1]).unlink()
    if buildah:
        fields = "{{.FromImageID}} {{.OCIv1.Architecture}}"
        return subprocess.call([*buildah, "inspect", "--type=image", "--format", fields, words[-1]])
    id, _, architecture = marker("image", words[-1]).read_text().partition(" ")
    return print(id, architecture or native())


def native():
    machine = engine["info"].get("Architecture", os.uname().machine)
    return {"x86_64": "amd64", "aarch64": "arm64"}[machine]


def pull():
    marker("image", words[0]).write_text(engine["registry"][words[0]])


def tag():
    marker("image", words[1]).write_text(marker("image", words[0]).read_text())


def build():
    if buildah:
        return subprocess.call([*buildah, "build", "--isolation=chroot", "--pull-never", *words])
    marker("image", words[1]).write_text(
        "built " + os.environ.get("DOCKER_DEFAULT_PLATFORM", "").removeprefix("linux/")
    )
    return 0


def run():
    parser = argparse.ArgumentParser()
    for flag in ("--rm", "--init"):
        parser.add_argument(flag, action="store_true")
    for flag in ("user", "name", "label", "workdir", "entrypoint", "network", "gpus", "shm-size"):
        parser.add_argument(f"--{flag}")
    for flag in ("env", "mount", "volume", "device", "group-add", "cap-drop", "security-opt"):
        parser.add_argument(f"--{flag}", action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args(words)
    if given.gpus and not engine.get("toolkit"):
        print('could not select device driver "" with capabilities: [[gpu]]', file=sys.stderr)
        return 125
    mounts = [dict(f.partition("=")[::2] for f in fields) for fields in csv.reader(given.mount)]
    for source in (mount["source"] for mount in mounts):
        if not source.startswith(tuple(engine.get("sees", "/"))):
            sys.exit(f"bind source path does not exist: {source}")
    if "refusal" in engine:
        sys.exit(engine["refusal"])
    variables = dict(v.split("=", 1) if "=" in v else (v, os.environ[v]) for v in given.env)
    if buildah:
        return run_in_image(given, mounts, variables)
    if (given.name or "").endswith("-trial"):
        return (
            0 if engine.get("is_elsewhere") else subprocess.call([sys.executable, *given.arguments])
        )
    # In its own session, as a real container outlives the client that started it.
    program = [sys.executable, "-c", engine.get("program", ""), *given.arguments]
    process = subprocess.Popen(program, env=variables, start_new_session=True)
    running = marker("container", given.name or "unnamed")
    running.write_text(str(process.pid))
    status = process.wait()
    running.unlink(missing_ok=True)
    return status


def run_in_image(given, mounts, variables):
    flags = ["--isolation=chroot", "--user", given.user, "--workingdir", given.workdir or "/"]
    flags += [f"--cap-drop={capability}" for capability in given.cap_drop]
    flags += [f"--env={name}={value}" for name, value in variables.items()]
    for mount in mounts:
        access = "ro" if "readonly" in mount else "rw"
        flags.append(f"--volume={mount['source']}:{mount['target']}:{access}")
    flags += [f"--volume={path}:{path}" for path in engine.get("network", ())]
    made = subprocess.check_output([*buildah, "from", "--pull-never", given.image], text=True)
    try:
        inside = [made.strip(), "--", given.entrypoint, *given.arguments]
        return subprocess.call([*buildah, "run", *flags, *inside])
    finally:
        subprocess.call([*buildah, "rm", made.strip()], stdout=subprocess.DEVNULL)


def ps():
    print(*(path.name.removeprefix("container-") for path in folder.glob("container-*")))


def stop():
    os.killpg(int(marker("container", words[-1]).read_text()), signal.SIGTERM)


def rm():
    for name in words[1:]:
        pid = int(marker("container", name).read_text())
        marker("container", name).unlink()
        os.killpg(pid, signal.SIGKILL)


def context():
    print("default")


commands = (info, image, pull, tag, build, run, ps, stop, rm, context)
try:
    sys.exit({function.__name__: function for function in commands}[command]())
except (KeyError, OSError) as error:
    sys.exit(f"Error: no such object: {error}")
