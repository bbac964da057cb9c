"""Reads a repository, and checks commits out beside it without touching it."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench_action.errors import UserError, did_you_mean

_GITLINK = "160000"
# Set inside git's hooks, where they would point every command at the hook's own repository.
_OF_A_HOOK = re.compile("GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)$")


@dataclass(frozen=True)
class Git:
    """Runs git in a folder. An error names `subject`, or else the folder."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    subject: str = ""
    timeout: int | None = None

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        env = {name: value for name, value in os.environ.items() if not _OF_A_HOOK.match(name)}
        env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **self.variables}
        command = ["git", "-C", str(self.folder), *arguments]
        try:
            done = subprocess.run(
                command, input=given, env=env, capture_output=True, timeout=self.timeout
            )
        except OSError as error:
            raise UserError(f"git cannot run ({error.strerror}). Install git.") from None
        except subprocess.TimeoutExpired:
            cause = f"no answer in {self.timeout} s"
        else:
            if not done.returncode:
                return done.stdout
            cause = re.sub(r"://[^/@\s]*@", "://", " ".join(os.fsdecode(done.stderr).split()))
        verb = next((word for word in arguments if word[0] != "-" and "=" not in word), "itself")
        raise UserError(f"{self.subject or self.folder}: git {verb} failed: {cause.rstrip('.')}.")

    def text(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, given=given)).rstrip("\n")


def git(folder: Path, *arguments: str, **variables: str) -> str:
    return Git(folder, variables).text(*arguments)


def attempt(folder: Path, *arguments: str) -> str | None:
    try:
        return git(folder, *arguments)
    except UserError:
        return None


def root_of(folder: Path) -> Path | None:
    top = attempt(folder, "rev-parse", "--show-toplevel")
    return Path(top).resolve() if top else None


def state(root: Path) -> tuple[str | None, bool]:
    """The commit that is checked out, and whether tracked files differ from it."""
    commit = attempt(root, "rev-parse", "--verify", "--quiet", "HEAD")
    return commit, bool(commit and attempt(root, "status", "--porcelain", "--untracked-files=no"))


def resolve(root: Path, ref: str) -> str:
    """A ref's commit. `main...` is where HEAD left main; `v*` is the nearest such tag."""
    git(root, "rev-parse", "--git-dir")
    if ref.endswith("..."):
        return git(root, "merge-base", resolve(root, ref.removesuffix("...")), "HEAD")
    name = nearest_tag(root, ref)
    for candidate in (name, f"origin/{name}"):
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{candidate}^{{commit}}")
        if commit := attempt(root, *verify):
            return commit
    known = git(root, "for-each-ref", "--format=%(refname:short)").splitlines()
    hint = did_you_mean(ref, known) or " Check the name, or fetch it first."
    raise UserError(f"'{ref}' is not a commit, branch or tag in {root}.{hint}")


def nearest_tag(root: Path, ref: str) -> str:
    """For a pattern, the nearest matching tag behind HEAD; any other ref as it is."""
    if "*" not in ref:
        return ref
    return attempt(root, "describe", "--tags", "--abbrev=0", f"--match={ref}") or ref


def is_ancestor(root: Path, commit: str) -> bool:
    return attempt(root, "merge-base", "--is-ancestor", commit, "HEAD") is not None


def check_out(root: Path, commit: str, target: Path) -> list[str]:
    """Write a commit's files to `target`. Returns the submodules that could not be filled.

    `target` becomes a repository of its own that borrows the objects, so build commands can run
    git in it. Unlike a worktree it leaves no record in `root`, whatever kills this process.
    """
    target.mkdir(parents=True, exist_ok=True)
    hashing = git(root, "rev-parse", "--show-object-format")
    git(target, "init", "--quiet", "--template=", f"--object-format={hashing}")
    common = root / git(root, "rev-parse", "--git-common-dir")
    own = target / ".git"
    (own / "objects/info/alternates").write_bytes(bytes(common.resolve() / "objects") + b"\n")
    (own / "HEAD").write_text(commit + "\n")
    (own / "packed-refs").write_bytes(os.fsencode(_tags(root)))
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", own)
    # Run in `root`, whose filters and promisor remotes may be needed for the files' contents.
    settings = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false")
    git(
        root,
        *(word for setting in settings for word in ("-c", setting)),
        f"--work-tree={target}",
        *("read-tree", "--reset", "-u", "--no-recurse-submodules", commit),
        GIT_INDEX_FILE=str(own / "index"),
    )
    missing = []
    for path, pinned in submodules(root, commit).items():
        inner = root / path
        if (inner / ".git").exists() and attempt(inner, "cat-file", "-e", pinned) is not None:
            missing += [f"{path}/{name}" for name in check_out(inner, pinned, target / path)]
        elif (inner / ".git").exists() or not inner.exists():
            missing.append(path)
    return missing


def submodules(root: Path, commit: str) -> dict[str, str]:
    """Each submodule's path, and the commit that `commit` pins it to."""
    entries = (line.partition("\t") for line in git(root, "ls-tree", "-rz", commit).split("\0"))
    return {path: meta.split()[2] for meta, _, path in entries if meta.startswith(_GITLINK)}


def _tags(root: Path) -> str:
    listing = git(root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    return listing and listing + "\n"
