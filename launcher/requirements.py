"""The `requirements` input as one text, which both names and fills a cached environment."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from launcher.log import LaunchError

_MAX_BYTES = 4 << 20
_INCLUDE = re.compile(r"(?:-r|--requirement[\s=])\s*(.+)")
_FILE = re.compile(r"[^@=<>]+\.(?:txt|in|lock)")
_LOCAL = re.compile(r"-e|--editable|-c|--constraint|[./]|file:")


def gather(text: str, folder: Path, workspace: Path) -> str:
    """Each line is a requirement, or a requirements file relative to `folder`."""
    seen: set[Path] = set()

    def expand(text: str, folder: Path, origin: str) -> list[str]:
        lines = []
        for raw in text.replace("\0", "").splitlines():
            line = re.sub(r"(^|\s)#.*", "", raw).strip()
            include = _INCLUDE.fullmatch(line)
            if include or (_FILE.fullmatch(line) and not line.startswith("-")):
                name = include[1] if include else line
                path = (folder / name).resolve()
                if path not in seen:
                    seen.add(path)
                    lines += expand(_read(path, name, workspace), path.parent, name)
            elif _LOCAL.match(line):
                raise LaunchError(
                    f"{origin}: '{line}' refers to the checkout, but requirements are installed "
                    "once, for both sides and for later jobs. List only packages here, and build "
                    "your own with `setup` and `python_path` in bench.toml."
                )
            elif line:
                lines.append(line)
        return lines

    return "".join(f"{line}\n" for line in expand(text, folder, "requirements"))


def _read(path: Path, name: str, workspace: Path) -> str:
    # This runs outside the container: a link must not bring the runner's files into a log.
    if not (path.is_relative_to(workspace.resolve()) and path.is_file()):
        raise LaunchError(f"requirements: {name} is not a file in the checkout. Check the path.")
    if path.stat().st_size > _MAX_BYTES:
        raise LaunchError(f"{name}: is over the limit of {_MAX_BYTES >> 20} MiB. Shorten it.")
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
