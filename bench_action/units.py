"""Reading and printing quantities."""

import math
import re
from collections.abc import Sequence

NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
FACTOR_BELOW = 0.1
"""The ratio at which a change is no longer told as a percentage."""


def parse_percent(value: object) -> float:
    """5, 5.0, "5" and "5%" are all five percent."""
    try:
        number = float(str(value).strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f'{value!r} is not a percentage; write it like 5 or "5%"')
    return number


def format_number(value: float) -> str:
    """Three significant digits, with no exponent in the everyday range."""
    size = abs(value)
    if 1 <= size < 999:  # most are, and a large report has a hundred thousand
        return f"{value:#.3g}".rstrip(".")
    if size == 0 or not 1e-4 <= size < 1e12:
        return f"{value:.3g}"
    rounded = float(f"{size:.3g}")
    return f"{value:,.{max(0, 2 - math.floor(math.log10(rounded)))}f}"


def format_value(value: float, unit: str = "ns") -> str:
    """A time in the unit that suits its size; any other quantity in its own unit."""
    if unit != "ns":
        return f"{format_number(value)} {unit}".strip()
    for name, scale in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if abs(value) >= scale * 0.9995:
            return f"{format_number(value / scale)} {name}"
    return f"{format_number(value)} ns"


def format_change(fraction: float, less: str = "lower", more: str | None = None) -> str:
    """0.124 as "+12.4%". A fall to a tenth or less is a factor, where a percentage would read -100.

    `less` is the word for such a fall, and `more`, if given, for such a rise.
    """
    ratio = 1 + fraction
    if 0 < ratio <= FACTOR_BELOW or (more and ratio * FACTOR_BELOW >= 1):
        factor = float(f"{max(ratio, 1 / ratio):.3g}")
        return f"{format_number(factor)}× {more if ratio > 1 else less}"
    percent = round(fraction * 100, 1) + 0.0  # adding 0.0 turns -0.0 into 0.0
    return f"{percent:+,.{0 if abs(percent) >= 100 else 1}f}%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def punctuated(text: str) -> str:
    """Without the full stop of a quoted message, where the sentence around it has its own mark."""
    return re.sub(r"(?<=[\w)`'\"])\.(?=[.;](?: |$))", "", text)
