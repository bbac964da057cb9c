"""Numbers as spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5 and 1 234,5."""

import re
from collections.abc import Iterable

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

    def __init__(self, values: Iterable[str], delimiter: str) -> None:
        everything = list(values)
        self._mark: str | None = "."
        if "," not in "".join(everything):
            return
        # A number that only one convention can read settles it.
        for value in everything:
            text = value.translate(_SPACES).strip()
            marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                self._mark = marks[0]
                return
        # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
        self._mark = "," if delimiter == ";" else None

    def read(self, values: list[str]) -> list[float | None]:
        """Raises `ValueError` with the cause and the value."""
        if self._mark == ".":
            try:
                return list(map(float, values))
            except ValueError:
                pass
        return [self._read(value) for value in values]

    def _read(self, value: str) -> float | None:
        text = (
            value.strip()
            if value.isascii() and "'" not in value
            else value.translate(_SPACES).strip()
        )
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
