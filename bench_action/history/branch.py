"""Keeps history on a git branch, where it outlives artifacts.

Each run is a file of its own, so two pushes never conflict: the loser of a race adds its file to
the winner's commit. All work happens in a temporary bare repository.
"""

import contextlib
import hashlib
import random
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bench_action import files, limits
from bench_action.errors import UserError
from bench_action.git import Git
from bench_action.history.timeline import created_utc, merged
from bench_action.results import storage
from bench_action.results.model import FORMAT_VERSION, HistoryEntry, Model

FOLDER = "bench-history"

_ATTEMPTS = 30
_REFUSALS = 3
_TIMEOUT_S = 300
_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "bench-action"), ("EMAIL", "bench-action@localhost"))
}


class Record(Model):
    """One file of a data branch."""

    format: Literal["bench-action/history-entry"] = "bench-action/history-entry"
    format_version: int = FORMAT_VERSION
    name: str = ""
    """Of the job that measured it."""
    entry: HistoryEntry

    def stored(self) -> tuple[str, bytes]:
        """Its path on the branch, and its content."""
        entry = self.entry
        data = self.model_dump_json(exclude_none=True).encode() + b"\n"
        stem = f"{created_utc(entry):%Y%m%dT%H%M%SZ}-{hashlib.sha256(data).hexdigest()[:12]}"
        return f"{_folder(self.name)}/{entry.hardware or 'unknown'}/{stem}.json", data


@dataclass(frozen=True)
class DataBranch:
    url: str
    """Anything that git can fetch from and push to."""
    branch: str
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Further variables for git, such as those that carry a credential."""

    def append(self, name: str, entry: HistoryEntry) -> None:
        """Add a run, making the branch if need be. Adding the same run again changes nothing."""
        path, data = Record(name=name, entry=entry).stored()
        message = f"Record benchmarks of {(entry.commit or 'a run')[:12]} [skip ci]"
        with self._scratch() as git:
            blob = git.text("hash-object", "-w", "--stdin", given=data)
            tip, refusals = self._fetch(git, to_write=True), 0
            for attempt in range(_ATTEMPTS):
                if tip and git.text("ls-tree", tip, "--", path):
                    return
                git.run("read-tree", tip or "--empty")
                git.run("update-index", "--add", "--cacheinfo", "100644", blob, path)
                parents = ("-p", tip) if tip else ()
                tree = git.text("write-tree")
                commit = git.text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)
                try:
                    git.run("push", "--no-verify", "--", self.url, f"{commit}:{self._ref}")
                    return
                except UserError as error:
                    failure = error
                time.sleep(random.uniform(0, min(2.0, 0.1 * 2**attempt)))
                before, tip = tip, self._fetch(git, to_write=True)
                refusals = refusals + 1 if tip == before else 0  # nobody else won: not a race
                if refusals == _REFUSALS:
                    break
        raise UserError(f"{failure} Allow pushes to it: a workflow needs `contents: write`.")

    def read(self, name: str, newest: int | None = None) -> list[HistoryEntry]:
        """A job's runs, or its `newest`, oldest first; none if there is no such branch yet."""
        with self._scratch() as git:
            tip = self._fetch(git)
            records = _records(git, tip, _folder(name), newest) if tip else ()
            return merged(record.entry for record in records)

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(prefix="bench-action-", ignore_cleanup_errors=True) as own:
            variables = {**_AUTHOR, **self.env, "GIT_DIR": own}
            git = Git(Path(), variables, f"the data branch '{self.branch}'", _TIMEOUT_S)
            try:
                git.run("check-ref-format", self._ref)
            except UserError:
                raise UserError(
                    f"'{self.branch}' cannot be a branch's name. Choose one like bench-data."
                ) from None
            git.run("init", "--quiet", "--bare", "--template=")
            yield git

    def _fetch(self, git: Git, to_write: bool = False) -> str | None:
        listing = git.text("ls-remote", "--symref", "--", self.url, "HEAD", self._ref).splitlines()
        if not any(line.endswith(f"\t{self._ref}") for line in listing):
            return None
        fetch = ("fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc")
        git.run(*fetch, "--", self.url, f"+{self._ref}:refs/tip")
        tip = git.text("rev-parse", "refs/tip")
        is_default = f"ref: {self._ref}\tHEAD" in listing
        if to_write and is_default and not git.text("ls-tree", tip, "--", FOLDER):
            raise UserError(
                f"'{self.branch}' is the repository's default branch, so history is not written to "
                "it. Name a branch of its own, such as bench-data."
            )
        return tip


def records_at(folder: Path, commit: str) -> list[Record]:
    """The runs on a data branch that a local repository already has."""
    return list(_records(Git(folder, subject=f"commit {commit[:7]}"), commit, FOLDER))


def _records(git: Git, commit: str, folder: str, newest: int | None = None) -> Iterator[Record]:
    listing = git.text("ls-tree", "-rlz", "--full-tree", commit, "--", folder).split("\0")
    found = [
        (meta.split(), path)
        for meta, _, path in (line.partition("\t") for line in listing)
        if path.endswith(".json") and " blob " in meta
    ]
    if newest:  # a file's name starts with its time
        found = sorted(found, key=lambda item: item[1].rpartition("/")[2])[-newest:]
    if sum(int(meta[3]) for meta, _ in found) > limits.FILE_BYTES:
        raise UserError(
            f"{git.subject}: {folder} is over the limit of {limits.FILE_BYTES >> 20} MiB. "
            "Delete its oldest files."
        )
    wanted = "".join(f"{meta[2]}\n" for meta, _ in found).encode()
    data, start = git.run("cat-file", "--batch", given=wanted), 0
    for meta, path in found:
        start = data.index(b"\n", start) + 1
        end = start + int(meta[3])
        yield storage.parse(Record, files.decode(data[start:end]), f"{git.subject}: {path}")
        start = end + 1


def _folder(name: str) -> str:
    """Names that differ only in what a path cannot hold still get folders of their own."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60]
    if name and (slug != name or name == "default"):
        slug = f"{slug}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
    return f"{FOLDER}/{slug or 'default'}"
