"""Gives each side the packages that it pins, where a change edits a lock file or pinned versions.

Only what the sides pin differently is installed. The rest comes from the project's environment.
"""

import contextlib
import hashlib
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bench_action.variants import uv
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.project import Project

_PYLOCK = re.compile(r"pylock(\.[^.]+)?\.toml")
_IS_PINNED = re.compile(r"^\s*(-|[\w.\[\], -]+(===?\s*[^*,;\s]+(\s|;|$)|@))")
_EXPORT = ("export", "--frozen", "--no-emit-local", "--no-header", "--no-annotate")
_COMPILE = ("pip", "compile", "--no-header", "--no-annotate")
_WITH_SOURCES = ("--emit-index-url", "--emit-find-links")


@dataclass
class _Pins:
    """What one file of one side resolves to."""

    lines: dict[str, str] = field(default_factory=dict)
    """By the package's name."""
    sources: list[str] = field(default_factory=list)
    """Lines such as `--index-url`."""


def can_install(old: Path, new: Path) -> bool:
    """A range could resolve to the same version on both sides, and pass for measured."""
    if not (old.is_file() and new.is_file()):
        return False
    if new.name == "uv.lock" or _PYLOCK.fullmatch(new.name):
        return True
    before, after = (set(_logical_lines(f.read_text(errors="replace"))) for f in (old, new))
    return new.suffix == ".txt" and all(map(_IS_PINNED.match, before ^ after))


def installed(
    name: str, sides: Sequence[Project], pythons: Sequence[Interpreter], scratch: Path
) -> list[Interpreter]:
    """Two sides' interpreters, each with its own pins of the file `name`. May raise uv.Failure."""
    old, new = (_read(side.root / name, side, pythons[0]) for side in sides)
    differing = {p for p in old.lines | new.lines if old.lines.get(p) != new.lines.get(p)}
    if not differing:
        return list(pythons)
    found = []
    for side, python, pins in zip(sides, pythons, (old, new), strict=True):
        file, own = side.root / name, sorted(differing & pins.lines.keys())
        lines = [*pins.sources, *(pins.lines[package] for package in own)]
        key = hashlib.sha256(repr((name, lines)).encode()).hexdigest()[:16]
        site = scratch / "pins" / key / "site-packages"
        whole = file if _PYLOCK.fullmatch(file.name) else None
        uv.install_once(site, lines, python, side, file.parent, whole)
        dropped = _modules_of(differing - pins.lines.keys(), python, set(old.lines | new.lines))
        found.append(
            replace(
                python,
                sites=[str(site), *python.sites],
                script_folders=[str(site / "bin"), *python.script_folders],
                hidden=[*python.hidden, *dropped],
            )
        )
    return found


def _read(file: Path, side: Project, python: Interpreter) -> _Pins:
    def ask(*arguments: str) -> _Pins:
        return _parsed(uv.run(arguments, python, side, file.parent))

    if _PYLOCK.fullmatch(file.name):
        try:
            packages = tomllib.loads(file.read_text())["packages"]
            return _Pins({canonicalize_name(each["name"]): repr(each) for each in packages})
        except (ValueError, KeyError, TypeError) as error:
            raise uv.Failure(f"it is no lock file: {error}") from None
    if file.name != "uv.lock":
        return ask(*_COMPILE, *_WITH_SOURCES, file.name)
    pins = ask(*_EXPORT)
    # Extras and groups count as far as the environment has them. uv refuses those that conflict.
    with contextlib.suppress(uv.Failure):
        optional = ask(*_EXPORT, "--all-packages", "--all-extras", "--all-groups").lines
        present = {canonicalize_name(each.name or "") for each in python.distributions()}
        pins.lines |= {package: optional[package] for package in optional.keys() & present}
    return pins


def _parsed(text: str) -> _Pins:
    """Paths are left out: a side imports the repository's own packages from its checkout."""
    pins = _Pins()
    for line in _logical_lines(text):
        if line.startswith("--"):
            pins.sources.append(line)
        with contextlib.suppress(InvalidRequirement):
            package = canonicalize_name(Requirement(line.partition(" --hash")[0]).name)
            # A lock may pin one package several times, each under its own marker.
            pins.lines[package] = f"{pins.lines.get(package, '')}\n{line}".strip()
    return pins


def _logical_lines(text: str) -> Iterator[str]:
    for line in text.replace("\\\n", " ").splitlines():
        if words := re.sub(r"(^|\s)#.*", "", line).split():
            yield " ".join(words)


def _modules_of(packages: set[str], python: Interpreter, pinned: set[str]) -> list[str]:
    """To hide from a side that does not pin them. A tool such as pytest keeps what it needs."""
    needed, modules = set(), dict[str, set[str]]()
    for each in python.distributions() if packages else ():
        name = canonicalize_name(each.name or "")
        modules[name] = {file.parts[0].partition(".")[0] for file in each.files or ()}
        is_the_project = "dir_info" in (each.read_text("direct_url.json") or "")
        if name not in pinned and not is_the_project:
            texts = (text for text in each.requires or () if "extra ==" not in text)
            needed |= {canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in texts}
    gone = packages - needed
    kept = {module for name in modules.keys() - gone for module in modules[name]}
    return sorted({module for name in gone for module in modules.get(name, ())} - kept)
