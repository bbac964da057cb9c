"""Shortens a log without losing its error."""

import re

_ERROR = re.compile(
    r"(?:Error|Exception)\b[^\n]{0,80}:|\b(?i:error|fatal|panic|panicked|failed|failure)\b"
    r"|^E {3}|\bFAIL\b|undefined reference|Segmentation fault"
)
_SURELY_ERROR = re.compile(
    r"(?:Error|Exception|\b(?i:error|panic))(?:\[\w+\])?:|^E {3}|panicked at"
)


def error_lines(lines: list[str]) -> list[int]:
    """The indexes of the lines that tell of an error, the plainest first."""
    found = [index for index, line in enumerate(lines) if _ERROR.search(line)]
    return sorted(found, key=lambda index: not _SURELY_ERROR.search(lines[index]))


def shorten(lines: list[str], most: int) -> list[str]:
    """`most` of the lines: the first errors with what follows each, then the end and the start."""
    if len(lines) <= most:
        return lines
    kept = {index + after for index in error_lines(lines)[: most // 6] for after in range(3)}
    kept &= set(range(len(lines)))
    ends = (index for depth in range(most) for index in (len(lines) - 1 - depth, depth))
    while len(kept) < most:
        kept.add(next(ends))
    found, previous = [], -1
    for index in sorted(kept):
        if (gap := index - previous - 1) > 0:
            found.append(lines[index - 1] if gap == 1 else f"… {gap:,} lines left out …")
        found.append(lines[index])
        previous = index
    return found
