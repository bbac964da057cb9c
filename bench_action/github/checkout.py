"""Brings into a shallow checkout the commits that a comparison needs."""

import contextlib
import os
from collections.abc import Mapping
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

    def obtain(self, commit: str) -> None:
        """Have this commit, and what it pins of the submodules that are checked out."""
        if git.attempt(self.root, "cat-file", "-e", f"{commit}^{{commit}}") is None:
            self._fetch(commit)
        for path, pinned in git.submodules(self.root, commit).items():
            if (self.root / path / ".git").exists():
                Checkout(self.root / path, self.credential).obtain(pinned)

    def obtain_ref(self, ref: str) -> None:
        """Have what a commit, branch, tag or pattern of tags names."""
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
        self.obtain(git.resolve(self.root, ref))

    def json_files(self, commit: str, folder: str) -> dict[str, str]:
        """The text of the JSON files that a commit has in a folder, by name."""
        listing = git.git(self.root, "ls-tree", "-z", commit, "--", f"{folder}/").split("\0")
        entries = (line.partition("\t") for line in listing)
        return {
            Path(path).name: self.read(commit, path) or ""
            for meta, _, path in entries
            if meta.startswith("100") and path.endswith(".json")
        }

    def read(self, commit: str, path: str) -> str | None:
        text = git.attempt(self.root, "cat-file", "blob", f"{commit}:{path}")
        return text and files.decode(os.fsencode(text))

    def branch(self, name: str) -> str | None:
        """Fetch a branch's tip; `None` if there is no such branch."""
        ref = f"refs/heads/{name}"
        tip = git.git(self.root, "ls-remote", "--", "origin", ref, **self.credential).split()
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
    def _is_shallow(self) -> bool:
        return git.git(self.root, "rev-parse", "--is-shallow-repository") == "true"

    def _fetch(self, spec: str, tries: int = _TRIES) -> None:
        # A depth would cut a full clone's history short.
        self._run(*(["--depth=1"] if self._is_shallow else []), "--", "origin", spec, tries=tries)

    def _run(self, *arguments: str, tries: int = _TRIES) -> None:
        flags = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        for left in reversed(range(tries)):
            try:
                git.git(self.root, "fetch", *flags, *arguments, **_STALL, **self.credential)
                return
            except UserError:
                if not left:
                    raise
