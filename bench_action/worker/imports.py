"""Makes each side import its own checkout's code.

An editable install points at the working tree. Left alone, the base would import the head's code
and every comparison would say "unchanged".
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from bench_action.suite.runtime import BenchmarkError

_OURS = "bench_action"


class _Redirect:
    """Sends imports that would land in the other checkout to the same place in this one."""

    def __init__(self, root: Path, foreign: Path) -> None:
        self.root = root
        self.foreign = foreign

    def is_foreign(self, place: str) -> bool:
        path = Path(place)
        return (
            path.is_relative_to(self.foreign)
            and not path.is_relative_to(self.root)
            and not is_installed(place)
        )

    def moved(self, place: str) -> str:
        if not self.is_foreign(place):
            return place
        return str(self.root / Path(place).relative_to(self.foreign))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == _OURS:
            return None
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec is None:
            return None
        places = list(spec.submodule_search_locations or filter(None, [spec.origin]))
        if not any(map(self.is_foreign, places)):
            return spec
        own = PathFinder.find_spec(name, [str(Path(self.moved(p)).parent) for p in places])
        if own is None:
            raise ModuleNotFoundError(
                f"'{name}' exists only in the working tree, not in the base's checkout. If it is "
                "built, name the build command as `setup` in bench.toml",
                name=name,
            )
        return own


def is_installed(place: str) -> bool:
    """Whether a file belongs to Python or its packages, which may sit inside a checkout."""
    path = Path(place)
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(
        path.is_relative_to(Path(prefix, "lib")) for prefix in (sys.prefix, sys.base_prefix)
    )


def use_checkout(root: Path, python_path: Sequence[str], foreign: Path | None) -> None:
    """Import from `root`, and never from `foreign`, the other side's checkout."""
    if foreign is not None:
        redirect = _Redirect(root, foreign)
        sys.path[:] = [redirect.moved(entry) for entry in sys.path]
        sys.meta_path.insert(0, redirect)
    sys.path[:0] = [str(root / entry) for entry in python_path]
    # Last, so that unbuilt sources at the top of a repository do not hide an installed build.
    sys.path.append(str(root))


def refuse_foreign_modules() -> None:
    """Catch what got past the redirect, such as a module loaded by its absolute path."""
    for redirect in (finder for finder in sys.meta_path if isinstance(finder, _Redirect)):
        prefix = str(redirect.foreign)
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            suspect = isinstance(file, str) and file.startswith(prefix)
            if suspect and name.partition(".")[0] not in (_OURS, "__main__"):
                assert file is not None
                if redirect.is_foreign(file):
                    raise BenchmarkError(
                        f"the base loaded '{name}' from the working tree, so both sides would "
                        "time the same code. Import it by name, or by a path relative to the suite"
                    )
