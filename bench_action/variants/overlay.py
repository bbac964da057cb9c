"""A virtual environment over another: it imports what that has, and installs only into itself.

Making one writes a few small files, and they are the same for every side.
"""

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench_action.variants.interpreter import Interpreter

_SCRIPT_START = 512  # bytes that hold its interpreter
_OWN_PYTHON = '"${0%/*}/python"'


def create(prefix: Path, parents: Sequence[Interpreter], site: Path, hook: Path) -> None:
    """It runs the first of `parents`, has the scripts of all, and installs into `site`.

    `hook` is the folder of the `sitecustomize` that adds the parents' packages. A .pth file names
    it, since Python reads those even under -I.
    """
    base, scripts = Path(parents[0].base_executable), prefix / "bin"
    packages = prefix / parents[0].site_layout
    for folder in (scripts, site, packages.parent):
        folder.mkdir(parents=True, exist_ok=True)
    packages.symlink_to(os.path.relpath(site, packages.parent))
    (prefix / "lib64").symlink_to("lib")
    (prefix / "pyvenv.cfg").write_text(
        f"home = {base.parent}\ninclude-system-site-packages = false\n"
        f"version = {parents[0].version}\n"
    )
    place = f"os.path.normpath(os.path.join(sys.prefix, {os.path.relpath(hook, prefix)!a}))"
    # It is read first, and the .pth files of editable installs may import the parent's packages.
    lines = f"sys.path.insert(0, {place}); sys.path += {parents[0].sites!a}"
    (site / "0-bench-action.pth").write_text(f"import os, sys; {lines}\n")

    for name in ("python", "python3", f"python{parents[0].version.rpartition('.')[0]}"):
        (scripts / name).symlink_to(base)
    (scripts / "activate").write_text('PATH="$VIRTUAL_ENV/bin:$PATH"\n')
    for script in (script for parent in parents for script in _scripts_of(parent)):
        _write_script(scripts / script.name, f"exec {_OWN_PYTHON} {shlex.quote(str(script))}")
    # Where the parents have no pip, the next one on the PATH would install into its own Python.
    for name in ("pip", "pip3"):
        if other := shutil.which(name):
            _write_script(scripts / name, f"PIP_PYTHON={_OWN_PYTHON} exec {shlex.quote(other)}")


def _scripts_of(parent: Interpreter) -> Iterator[Path]:
    """Those that start it, such as `pip` and `pytest`."""
    shebang = f"#!{Path(parent.executable).with_name('python')}".encode(errors="surrogateescape")
    for folder in dict.fromkeys(parent.script_folders):
        for file in filter(Path.is_file, Path(folder).glob("*")):
            with contextlib.suppress(OSError), file.open("rb") as text:
                # Installers go through the shell where a path is too long or has a space.
                if text.read(_SCRIPT_START).startswith((shebang, b"#!/bin/sh\n'''exec'")):
                    yield file


def _write_script(file: Path, command: str) -> None:
    if not file.exists():
        file.write_text(f'#!/bin/sh\n{command} "$@"\n', errors="surrogateescape")
        file.chmod(0o755)
