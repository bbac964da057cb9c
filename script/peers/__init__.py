"""The same work as the built-in benchmarks, done by NumPy, torch or SciPy.

Each module here has `PEERS = {"id pattern": function}`. `function(lib, inputs, **params)` returns
a function that does the work once, or `None` where the library has no counterpart. `lib` is one
of `LIBRARIES`; `inputs` are the benchmark's own, in order, as that library's arrays. A kernel's
counters may follow them.
"""

import pkgutil
from collections.abc import Callable
from fnmatch import fnmatchcase
from importlib import import_module

# Each library, and the ids for which it is asked.
LIBRARIES = {"numpy": "*", "torch": "*", "scipy": "fft_*"}


def covers(lib: str, id: str) -> bool:
    return fnmatchcase(id, LIBRARIES[lib])


def find(id: str) -> Callable[..., Callable[[], object] | None] | None:
    for module in pkgutil.iter_modules(__path__):
        for pattern, function in import_module(f"{__name__}.{module.name}").PEERS.items():
            if fnmatchcase(id, pattern):
                return function
    return None
