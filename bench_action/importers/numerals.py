"""Numbers as spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5 and 1 234,5."""

import contextlib
import itertools
import re
from collections.abc import Collection

_SPACES = str.maketrans({"−": "-", "'": " ", "\u2019": " ", "\u00a0": " ", "\u202f": " "})
_MISSING = ("na", "n/a", "#n/a", "null", "none", "-")
_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}]\d\d(?!\d))*+(?:[ {group}]\d{{3}})++|\d*+)"
        rf"(?:[{mark}]\d*+)?(?:[eE][-+]?\d++)?"
    )
    for mark, group in (".,", ",.")
}


class Numerals:
    """Reads one file's numbers. 1,234 means what the file's other numbers show it to mean."""

    def __init__(self, columns: Collection[list[str]], delimiter: str) -> None:
        self._mark: str | None = "."
        if not any("," in "".join(values) for values in columns):
            return
        # A number that only one convention can read settles it.
        marked = (value for values in columns for value in values if "," in value or "." in value)
        for value in itertools.islice(marked, 100_000):
            text = value.translate(_SPACES).strip()
            marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                self._mark = marks[0]
                return
        # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
        self._mark = "," if delimiter == ";" else None

    def read(self, values: list[str]) -> list[float | None]:
        """Raises `ValueError` with the cause and the value."""
        with contextlib.suppress(ValueError):  # most files need no more than this
            if self._mark == ".":
                return list(map(float, values))
            if self._mark == "," and "." not in (text := ";".join(values)):
                pointed = text.replace(",", ".").split(";")
                if len(pointed) == len(values):
                    return list(map(float, pointed))
        return [self._read(value) for value in values]

    def _read(self, value: str) -> float | None:
        text = value.translate(_SPACES).strip()
        if text.lower() in _MISSING:
            return None
        mark = self._mark or "."
        if self._mark is None and "," in text and _PATTERNS[","].fullmatch(text):
            cause = f"'{value}' can be read in two ways; write it with a point, and no grouping"
            raise ValueError(cause, value)
        if _PATTERNS[mark].fullmatch(text):
            text = text.replace(" ", "").replace("." if mark == "," else ",", "").replace(",", ".")
        elif not text.lstrip("+-").isalpha():  # nan and inf
            text = "?"
        try:
            return float(text)
        except ValueError:
            raise ValueError(f"'{value[:40]}' is not a number like the others", value) from None
