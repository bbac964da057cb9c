"""The token: taken out of the environment once, and kept from child processes."""

import base64
import contextlib
import ctypes
import os
import sys
from dataclasses import dataclass, field

from bench_action import git

_VARIABLES = ("INPUT_GITHUB_TOKEN", "INPUT_GITHUB-TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
_PR_SET_DUMPABLE = 4


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)

    @classmethod
    def take(cls) -> "Token":
        found = [os.environ.pop(name, "").strip() for name in _VARIABLES]
        return cls(next(filter(None, found), ""))

    def for_git(self, server_url: str) -> dict[str, str]:
        """Variables that let git sign in to this server, with nothing on disk or in `ps`."""
        if not self.value:
            return {}
        key = f"http.{server_url}/.extraheader"
        secret = base64.b64encode(f"x-access-token:{self.value}".encode()).decode()
        # The empty value drops a header that checkout persisted; GitHub refuses two.
        return git.configured([(key, ""), (key, f"AUTHORIZATION: basic {secret}")], {})


def hide_from_children() -> None:
    """A child can read the environment that its parent started with, unless this was called."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
