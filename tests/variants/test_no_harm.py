"""Whatever a repository holds and its commands do, a paired run leaves it as it was."""

import json
import os
import random
import shlex
import sysconfig
import venv
from pathlib import Path

import pytest

PLACES = ("a", "src/b", "src/é c", "data/d", "data/deep/e", "out/f", "notes")
INSTALL = """echo x > "$(python -c 'import site; print(site.getsitepackages()[0])')/app.pth\""""
ENDINGS = ("true", "true", "exit 1", "kill -TERM $$")


def state(top):
    """Every name, git's own too, with its mode and its bytes or where it leads."""
    found = {}
    for folder, inner, files in os.walk(top):
        for path in (Path(folder, name) for name in (*inner, *files)):
            content = path.is_file() and path.read_bytes()
            found[path] = path.lstat().st_mode, path.readlink() if path.is_symlink() else content
    return found


def add_links(repo, rng):
    """Relative and absolute; to files, folders and nothing; also by way of the parent folder."""
    links = [f"{rng.choice(['', 'src/', 'data/'])}link{number}" for number in range(6)]
    for link in (repo.path / name for name in links):
        aim = repo.path / rng.choice([*PLACES, "data", "src", "absent"])
        outside = f"{os.path.relpath(repo.path.parent, link.parent)}/{repo.path.name}"
        ways = aim, os.path.relpath(aim, link.parent), f"{outside}/{aim.relative_to(repo.path)}"
        link.symlink_to(rng.choice(ways))
    (repo.path / "modules").mkdir()
    (repo.path / "modules/own").symlink_to(rng.choice(["../src", repo.path / "src"]))
    return [*links, *(f"{link}/new" for link in links), "modules/own/b", "modules/own/new"]


def harmful_command(repo, rng, links):
    absolute = [shlex.quote(str(repo.path / name)) for name in ("a", "data/d", "out/new", "new")]
    targets = [*map(shlex.quote, (*PLACES, *links)), *absolute, '"$BENCH_OUT"', '"$OUT_PATH"']
    steps = [f"echo lost > {target}" for target in targets]
    steps += [INSTALL, "git add -A", "git stash", "git branch new", "git gc -q --prune=now"]
    rng.shuffle(steps)
    steps += rng.sample(["git clean -qfdx", "git reset -q --hard", "chmod -R 700 .", "rm -r *"], 1)
    return "\n".join([*(f"{step} || true" for step in steps), rng.choice(ENDINGS)])


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.thorough) for n in range(4, 24))]
)
def test_the_working_tree_and_its_environment_stay_byte_for_byte(repo, seed):
    rng = random.Random(seed)
    venv.create(home := repo.path / ".venv", symlinks=True)
    ignored = rng.sample(["data/", "out/", "notes", "link*"], rng.randrange(1, 4))
    repo.write(".gitignore", "\n".join([".venv", "modules", *ignored]))
    for name in PLACES:
        repo.write(name, "precious")
    links = add_links(repo, rng)
    setup, build, run = (
        json.dumps(harmful_command(repo, rng, links), ensure_ascii=False) for _ in range(3)
    )
    repo.write(
        "bench.toml",
        f'shared = "modules"\nenv = "OUT_PATH"\n{rng.choice(["", "# "])}setup = {setup}\n'
        f'[[command]]\nid = "job"\nbuild = {build}\nrun = {run}\n',
    )
    repo.commit()
    for name in (*rng.sample(PLACES, 3), "untracked"):
        repo.write(name, "uncommitted")
    variables = {
        "PATH": os.pathsep.join([str(home / "bin"), sysconfig.get_path("scripts"), os.defpath]),
        "BENCH_OUT": str(repo.path / rng.choice(["data/d", "out/new", "notes"])),
        "OUT_PATH": str(repo.path / rng.choice(PLACES)),
    }
    before = state(repo.path)

    done = repo.cli("run", "--against", "main", "--rounds", 1, "--samples", 1, env=variables)

    assert "Traceback" not in done.stderr
    assert "job" in done.stdout + done.stderr
    assert state(repo.path) == before
