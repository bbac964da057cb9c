"""Lets a process that `multiprocessing` spawns import a benchmark's module by its name.

Such a process is given the worker's `sys.path`, which has this folder and the benchmark's.
"""

import sys
from pathlib import Path

from bench_action.suite import discovery

del sys.modules[__name__]  # the package of the root folder takes its place
for entry in sys.path:
    discovery.package(Path(entry).absolute())
