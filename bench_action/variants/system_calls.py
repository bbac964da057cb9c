"""Has strace say which files a command names, and whom it talks to.

Unlike inotify, that shows a file that is only looked for, or asked for its size.
"""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_CALLS = "%file,?getdents,getdents64,connect,?io_uring_setup"
# With -D the command stays our child, so what it leaves running does not keep us waiting.
_OPTIONS = f"-D -f -qq -y -xx -s0 -e signal=none -e status=successful,failed -e trace={_CALLS}"
_LINE = re.compile(r"\d+ +(\w+)\((.*)\) += (.*)")
_TEXT = re.compile(r'(?:<([\\x0-9a-f]*+)>(?:\(deleted\))?, )?"([\\x0-9a-f]++)"')
_PLACE = re.compile(r"<(\\x2f[\\x0-9a-f]*+)")
_NO_ANSWER = ("-1 ENOENT", "-1 ECONNREFUSED", "-1 ENOSYS", "-1 EPERM")


@dataclass(frozen=True)
class Call:
    name: str
    paths: list[str]
    """As it gave them, from their folder where that is known; then what it opened or listed."""
    has_failed: bool
    only_writes: bool
    is_opaque: bool
    """It reaches another process or machine, or may open files unseen."""

    @property
    def lists(self) -> bool:
        return self.name.startswith("getdents")

    @property
    def executes(self) -> bool:
        return self.name.startswith("execve")


@cache
def is_available() -> bool:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        words = [*under(Path("/dev/stderr")), "/bin/sh", "-c", ":"]
        return b"execve(" in subprocess.run(words, capture_output=True, timeout=20).stderr
    return False


def under(log: Path) -> list[str]:
    """The words that go before a command."""
    return [shutil.which("strace") or "strace", *_OPTIONS.split(), "-o", str(log)]


class Log:
    """It can be read while the command runs."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self.path = path
        self._read = 0
        self._seen: set[int] = set()

    def new_calls(self) -> Iterator[Call]:
        """Each once, however often it is made."""
        with self.path.open("rb") as lines:
            lines.seek(self._read)
            for line in (line for line in lines if line.endswith(b"\n")):
                self._read += len(line)
                if (key := hash(line.partition(b" ")[2])) not in self._seen:
                    self._seen.add(key)
                    yield _parsed(line.decode(errors="replace"))


def _parsed(line: str) -> Call:
    if not (match := _LINE.match(line)):
        return Call("", [], False, False, is_opaque=True)
    name, arguments, result = match.groups()
    is_outward = name in ("connect", "io_uring_setup")
    given = [] if is_outward or name == "getcwd" else _TEXT.findall(arguments)
    paths = [os.path.join(_decoded(folder), _decoded(path)) for folder, path in given]  # noqa: PTH118
    paths += map(_decoded, _PLACE.findall(arguments if name.startswith("getdents") else result))
    is_opaque = is_outward and not result.startswith(_NO_ANSWER)
    return Call(name, paths, result.startswith("-1"), "O_WRONLY" in arguments, is_opaque)


def _decoded(text: str) -> str:
    return os.fsdecode(bytes.fromhex(text.replace("\\x", "")))
