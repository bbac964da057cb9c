"""What each Python that a side starts does first, as its `sitecustomize`.

Like `imports`, it is copied, so it stands alone. It suits any Python 3 that has a `venv`.
"""
# ruff: noqa: PTH110

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BUILDING = "BENCH_BUILDING"
"""Set for a set-up or build command."""
WORKER = "BENCH_WORKER"
"""Set for a worker, which redirects its own imports. What it starts does not inherit this."""


def start(hook: str, overlays: "dict[str, Any]", checkout: "dict[str, Any]", watched: str) -> None:
    """`overlays` has, by each one's prefix, what `variants.hook` says of its parent."""
    is_worker = os.environ.pop(WORKER, None)
    if sys.prefix in overlays:
        prefix, sites, hidden, bytecode = overlays[sys.prefix]
        if bytecode:
            _keep_new_bytecode_in(bytecode, prefix)
        _see_parent(prefix, sites)
        if hidden:
            _hide(hidden, sites)
        if is_worker:  # libraries look there for drivers and data, and a worker installs nothing
            sys.prefix = sys.exec_prefix = prefix
    if not is_worker and sys.version_info >= (3, 8):
        redirect = __import__("_bench_action_imports").use_checkout(
            is_building=BUILDING in os.environ, **checkout
        )
        if redirect and watched in os.environ:
            __import__("_bench_action_watch").Watch(redirect).until_exit()
    sys.path[:] = [entry for entry in sys.path if entry != hook]
    _run_hidden_sitecustomize()


def _see_parent(prefix: str, sites: "list[str]") -> None:
    """The overlay's site-packages is a link. Modules are named by where they really are."""
    links = site.getsitepackages()
    paths = (os.path.realpath(entry) if entry in links else entry for entry in sys.path)
    sys.path[:] = [entry for entry in dict.fromkeys(paths) if entry not in sites]
    for folder in filter(os.path.isdir, sites):
        site.addsitedir(folder)
    site.PREFIXES.append(prefix)


def _keep_new_bytecode_in(cache: str, prefix: str) -> None:
    """uv installs none, and Python would write it into the user's environment.

    PYTHONPYCACHEPREFIX would not do: it ignores the bytecode that is there.
    """
    machinery: Any = sys.modules["_frozen_importlib_external"]
    usual, folder = machinery.cache_from_source, prefix + "/lib"

    def cache_from_source(*arguments: "Any", **options: "Any") -> str:
        path: str = usual(*arguments, **options)
        return cache + path if path.startswith(folder) and not os.path.exists(path) else path

    machinery.cache_from_source = cache_from_source


def _hide(modules: "list[str]", sites: "list[str]") -> None:
    """As if they were not installed, also to code that only asks whether they are."""
    from pkgutil import get_importer

    def without(find_spec: "Any") -> "Any":
        return lambda name, target=None: None if name in modules else find_spec(name, target)

    finders: list[Any] = list(filter(None, map(get_importer, sites)))
    for finder in finders:
        finder.find_spec = without(finder.find_spec)


def _run_hidden_sitecustomize() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours
