"""Brings into a shallow checkout the commits and files that a comparison needs."""

import contextlib
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench_action import files, git
from bench_action.errors import UserError

_TRIES = 3
# git has no time limit of its own, but can give up on a transfer that stalls.
_STALL = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}


@dataclass(frozen=True)
class Checkout:
    root: Path
    credential: Mapping[str, str] = field(repr=False)

    def head(self) -> tuple[str, list[str]]:
        """The commit that is checked out, and its parents, which `git log` hides at depth 1."""
        commit = git.git(self.root, "rev-parse", "HEAD")
        header = git.git(self.root, "cat-file", "commit", commit).partition("\n\n")[0]
        return commit, [line[7:] for line in header.split("\n") if line.startswith("parent ")]

    def has(self, commit: str) -> bool:
        # Asked in any other way, a partial clone fetches the commit with all its history.
        question = ("rev-list", "--missing=allow-any", "--no-walk", commit, "--")
        return bool(git.attempt(self.root, *question))

    def obtain(self, commit: str) -> None:
        """Have this commit, and what it pins of the submodules that are checked out."""
        if not self.has(commit):
            self._fetch(commit)
        for path, pinned in git.submodules(self.root, commit, **self.credential).items():
            if (self.root / path / ".git").exists():
                Checkout(self.root / path, self.credential).obtain(pinned)

    def obtain_files(self, commit: str) -> None:
        """Have what checking a commit out takes, which is later done without the token.

        Partial clones and Git LFS download contents when they are first written out, so they are
        written out once here. Any other filter may be the repository's code, and is turned off.
        """
        keys = self.authenticated.text("config", "--list", "--name-only").splitlines()
        filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
        off = [
            (f"{name}.{key}", "")
            for name in filters - {"filter.lfs"}
            for key in ("process", "smudge", "clean", "required")
        ]
        variables = git.configured(off, self.authenticated.variables)
        with tempfile.TemporaryDirectory(prefix="bench-action-") as target:
            _retry(lambda: git.check_out(self.root, commit, Path(target), **variables))

    def obtain_ref(self, ref: str) -> None:
        """Have what a commit, branch, tag or pattern of tags names, with its files."""
        if "*" in ref:  # which tag is the nearest depends on the history
            depth = ["--unshallow"] if self._is_shallow else []
            self._run(*depth, "--", "origin", self.head()[0], f"+refs/tags/{ref}:refs/tags/{ref}")
        else:
            for spec in (
                f"+refs/tags/{ref}:refs/tags/{ref}",
                f"+refs/heads/{ref}:refs/remotes/origin/{ref}",
                ref,
            ):
                try:
                    git.resolve(self.root, ref)
                    break
                except UserError:
                    with contextlib.suppress(UserError):
                        self._fetch(spec, tries=1)
        commit = git.resolve(self.root, ref)
        self.obtain(commit)
        self.obtain_files(commit)

    def json_files(self, commit: str, folder: str) -> dict[str, str]:
        """The text of the JSON files that a commit has in a folder, by name."""
        listing = self.authenticated.text("ls-tree", "-z", commit, "--", f"{folder}/").split("\0")
        entries = (line.partition("\t") for line in listing)
        return {
            Path(path).name: self.read(commit, path) or ""
            for meta, _, path in entries
            if meta.startswith("100") and path.endswith(".json")
        }

    def read(self, commit: str, path: str) -> str | None:
        """`None` if the commit has no such file. One that cannot be read is an error."""
        entry = self.authenticated.text(
            "--literal-pathspecs", "ls-tree", commit, "--", path
        ).split()
        if entry[1:2] != ["blob"]:
            return None
        return files.decode(self.authenticated.run("cat-file", "blob", entry[2]))

    def branch(self, name: str) -> str | None:
        """Fetch a branch's tip; `None` if there is no such branch."""
        ref = f"refs/heads/{name}"
        tip = self.authenticated.text("ls-remote", "--", "origin", ref).split()
        if tip:
            self.obtain(tip[0])
        return tip[0] if tip else None

    @property
    def keeps_credentials(self) -> bool:
        pattern = r"^http\..*\.extraheader$"
        return bool(
            git.attempt(self.root, "config", "--local", "--includes", "--get-regexp", pattern)
        )

    @property
    def authenticated(self) -> git.Git:
        """In a partial clone, reading anything may download it."""
        return git.Git(self.root, {**_STALL, **self.credential})

    @property
    def _is_shallow(self) -> bool:
        return git.git(self.root, "rev-parse", "--is-shallow-repository") == "true"

    def _fetch(self, spec: str, tries: int = _TRIES) -> None:
        # A depth would cut a full clone's history short.
        self._run(*(["--depth=1"] if self._is_shallow else []), "--", "origin", spec, tries=tries)

    def _run(self, *arguments: str, tries: int = _TRIES) -> None:
        flags = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        _retry(lambda: self.authenticated.run("fetch", *flags, *arguments), tries)


def _retry(download: Callable[[], object], tries: int = _TRIES) -> None:
    for _ in range(tries - 1):
        with contextlib.suppress(git.GitError):
            download()
            return
    download()
