"""Other tools' result files, recognised by their content. docs/reference/other-tools.md lists them.

Each format is one module with a `NAME`, `recognises` and `read`, listed in `formats`.
"""

from bench_action.importers.history import load_history, parse_history
from bench_action.importers.reading import UnknownFormat, detect, load, parse, usable

__all__ = ["UnknownFormat", "detect", "load", "load_history", "parse", "parse_history", "usable"]
