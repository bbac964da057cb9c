"""Reads a repository, and checks commits out beside it without touching it."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench_action.errors import UserError, did_you_mean

_GITLINK = "160000"
_SHA256_DIGITS = 64
# Set inside git's hooks, where they would point every command at the hook's own repository.
_OF_A_HOOK = re.compile("GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)$")
_CREDENTIAL = re.compile(r"://[^/@\s]*@")
_PLAIN_REFS = {"GIT_DEFAULT_REF_FORMAT": "files"}
_WITHOUT_LFS = {"filter.lfs.process": "", "filter.lfs.smudge": "", "filter.lfs.required": "false"}


class GitError(UserError):
    """git failed, as opposed to answering no."""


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
        if "GIT_DIR" not in env and "init" not in arguments:
            env |= _whoever_owns(self.folder)
        command = ["git", "-C", str(self.folder), "-c", f"core.hooksPath={os.devnull}", *arguments]
        try:
            done = subprocess.run(
                command, input=given, env=env, capture_output=True, timeout=self.timeout
            )
        except OSError as error:
            raise GitError(f"git cannot run ({error.strerror}). Install git.") from None
        except subprocess.TimeoutExpired:
            cause = f"no answer in {self.timeout} s"
        else:
            if not done.returncode:
                return done.stdout
            cause = _CREDENTIAL.sub("://", " ".join(os.fsdecode(done.stderr).split()))
        verb = next((word for word in arguments if word[0] != "-" and "=" not in word), "itself")
        raise GitError(f"{self.subject or self.folder}: git {verb} failed: {cause.rstrip('.')}.")

    def text(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, given=given)).rstrip("\n")


def git(folder: Path, *arguments: str, **variables: str) -> str:
    return Git(folder, variables).text(*arguments)


def attempt(folder: Path, *arguments: str) -> str | None:
    """For hints. No verdict may rest on `None`, which can be any failure of git."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def configured(settings: Iterable[tuple[str, str]], variables: Mapping[str, str]) -> dict[str, str]:
    """`variables`, with more that give git these settings, with nothing on disk or in `ps`."""
    first = int(variables.get("GIT_CONFIG_COUNT") or os.environ.get("GIT_CONFIG_COUNT") or 0)
    more = dict(variables)
    for index, (key, value) in enumerate(settings, first):
        more |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        more["GIT_CONFIG_COUNT"] = str(index + 1)
    return more


def root_of(folder: Path) -> Path | None:
    """`None` only outside a repository. One that git cannot read fails where git is needed."""
    if (top := _top(folder)) is None:
        return None
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel")).resolve()
    except GitError:
        if not _is_trusted(top, folder):
            raise
        return top


def state(root: Path) -> tuple[str | None, bool]:
    """The commit that is checked out, and whether tracked files may differ from it."""
    commit = attempt(root, "rev-parse", "--verify", "--quiet", "HEAD")
    changes = attempt(root, "status", "--porcelain", "--untracked-files=no") if commit else ""
    return commit, changes != ""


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


def borrow(root: Path, commit: str | None, target: Path) -> Path:
    """Make `target` a repository at `commit`, with no files yet. Returns `root`'s own git folder.

    It has `root`'s objects, refs, remotes and branch name, so that build commands can run git in
    it. Unlike a worktree it leaves no record in `root`, whatever kills this process.
    """
    target.mkdir(parents=True, exist_ok=True)
    hashing, folder = git(root, "rev-parse", "--show-object-format", "--git-common-dir").split(
        "\n", 1
    )
    git(target, "init", "--quiet", "--template=", f"--object-format={hashing}", **_PLAIN_REFS)
    common, own = root / folder, target / ".git"
    (own / "objects/info/alternates").write_bytes(bytes(common.resolve() / "objects") + b"\n")
    refs, head = [], commit
    for line in git(root, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname)").splitlines():
        value, name = line[1:].split(" ")
        if line[0] == "*":
            value, head = commit or value, f"ref: {name}"
        refs.append(f"{value} {name}\n")
    (own / "packed-refs").write_bytes(os.fsencode("".join(refs)))
    if head:
        (own / "HEAD").write_bytes(os.fsencode(head + "\n"))
    remotes = attempt(root, "config", "--local", "--get-regexp", r"^remote\..*\.url$") or ""
    for key, _, url in (line.partition(" ") for line in remotes.splitlines()):
        git(target, "config", "--", key, _CREDENTIAL.sub("://", url))
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", own)
    return common


def check_out(root: Path, commit: str, target: Path, **variables: str) -> list[str]:
    """Write a commit's files to `target`. Returns the submodules that could not be filled.

    It is as sparse as `root`. `variables` let git sign in, for contents that `root` lacks.
    """
    common = borrow(root, commit, target)
    # Run in `root`, whose filters and promisor remotes may be needed for the files' contents.
    settings = dict.fromkeys(("core.splitIndex", "core.fsmonitor", "index.sparse"), "false")
    settings |= {} if _uses_lfs(root, common) else _WITHOUT_LFS
    git(
        root,
        *(word for key, value in settings.items() for word in ("-c", f"{key}={value}")),
        f"--work-tree={target}",
        *("read-tree", "--reset", "-u", "--no-recurse-submodules", commit),
        GIT_INDEX_FILE=str(target / ".git/index"),
        **variables,
    )
    missing = []
    for path, pinned in submodules(root, commit).items():
        inner = root / path
        if (inner / ".git").exists() and attempt(inner, "cat-file", "-e", pinned) is not None:
            left = check_out(inner, pinned, target / path, **variables)
            missing += [f"{path}/{name}" for name in left]
        elif (target / path).exists() and not _is_empty_folder(inner):  # or the head lacks it too
            left = _check_out_from(_submodule_stores(root), pinned, target / path)
            missing += [os.path.normpath(f"{path}/{name}") for name in left]
    return missing


def _check_out_from(stores: list[Path], commit: str, target: Path) -> list[str]:
    """For a submodule that has moved or gone. Returns what could not be filled; "." for all."""
    hashing = "sha256" if len(commit) == _SHA256_DIGITS else "sha1"
    git(target, "init", "--quiet", "--template=", f"--object-format={hashing}", **_PLAIN_REFS)
    (target / ".git/objects/info/alternates").write_bytes(b"\n".join(map(bytes, stores)) + b"\n")
    repository = Git(target, configured(_WITHOUT_LFS.items(), {}))
    try:
        repository.run("checkout", "--quiet", "--detach", "--no-recurse-submodules", commit)
    except GitError:
        shutil.rmtree(target / ".git")
        return ["."]
    return [
        f"{path}/{name}"
        for path, pinned in submodules(target, commit).items()
        for name in _check_out_from(stores, pinned, target / path)
    ]


def _submodule_stores(root: Path) -> list[Path]:
    """The objects of each submodule that the working tree has, or once had."""
    stores = [root / path / ".git/objects" for path in submodules(root, "HEAD")]
    for folder in set(git(root, "rev-parse", "--git-dir", "--git-common-dir").splitlines()):
        for parent, names, files in os.walk(root / folder / "modules"):
            if "HEAD" in files and "objects" in names:
                stores.append(Path(parent, "objects"))
                names[:] = {"modules"}.intersection(names)
    return [store.resolve() for store in stores if store.is_dir()]


def _is_empty_folder(place: Path) -> bool:
    return place.is_dir() and not any(place.iterdir())


def submodules(root: Path, commit: str, **variables: str) -> dict[str, str]:
    """Each submodule's path, and the commit that `commit` pins it to."""
    listing = git(root, "ls-tree", "-rz", commit, **variables)
    entries = (line.partition("\t") for line in listing.split("\0"))
    return {path: meta.split()[2] for meta, _, path in entries if meta.startswith(_GITLINK)}


def staged(root: Path) -> dict[str, str]:
    """Each tracked path, and the object that the index has for it."""
    entries = (line.partition("\t") for line in git(root, "ls-files", "-z", "--stage").split("\0"))
    return {path: meta.split()[1] for meta, _, path in entries if path}


def ignore(checkout: Path, name: str) -> None:
    """Have git pass over a path in a checkout of our own."""
    (checkout / ".git/info").mkdir(exist_ok=True)
    with (checkout / ".git/info/exclude").open("ab") as file:
        file.write(os.fsencode("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name) + "\n"))


def _uses_lfs(root: Path, common: Path) -> bool:
    """Where Git LFS is merely installed, the working tree has pointers, and so must the others."""
    is_set_up = "filter.lfs." in git(root, "config", "--local", "--list", "--name-only")
    return is_set_up or any(common.glob("lfs/objects/*/*/*"))


def _top(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((top for top in (folder, *folder.parents) if (top / ".git").exists()), None)


def _is_trusted(top: Path, folder: Path) -> bool:
    """Whoever names a folder trusts its owner, but not a stranger's repository above it."""
    return (top / ".git").lstat().st_uid in (os.geteuid(), folder.stat().st_uid)


def _whoever_owns(folder: Path) -> dict[str, str]:
    """A job with `container:` runs as root in another user's workspace, which git would refuse.

    It checks only the repositories that it finds by itself. `safe.directory` would not do: before
    2.38, as on Ubuntu 22.04, it counts only in the user's own files.
    """
    top = _top(folder)
    if top is None or all(path.stat().st_uid == os.geteuid() for path in (top, top / ".git")):
        return {}
    named = {"GIT_DIR": str(top / ".git"), "GIT_WORK_TREE": str(top)}
    return named if _is_trusted(top, folder) else {}
