"""What Criterion.rs prints. Its folder holds the samples as well."""

import re
from collections import Counter

from bench_action.importers import crashes
from bench_action.importers.builder import Builder, Truncated
from bench_action.results.quantities import NUMBER, Better, number, quantity

NAME = "Criterion"

_FIGURE = rf"({NUMBER}) ([^\s\]]++)"
_START = r"Benchmarking (.{1,500}?): (Warming up for|Collecting \d|Analyzing|Profiling for)"
# A change is in percent, with no space before the sign, so it is never taken for an estimate.
_ESTIMATE = rf"(time|thrpt): ++\[(?:{_FIGURE} {_FIGURE} {_FIGURE}\]|(?= ?{NUMBER} ))"
_MARK = re.compile(rf"{_START}|time: ++\[{_FIGURE} {_FIGURE} {_FIGURE}\]")
_PART = re.compile(f"{_START}|{_ESTIMATE}")
_CUT = re.compile(r"^Benchmarking |time: ++\[[^\]]{0,200}$")


def recognises(text: str) -> bool:
    return ("time: " in text or "Benchmarking " in text) and bool(_MARK.search(text))


def read(text: str, builder: Builder) -> int:
    started: Counter[str] = Counter()
    ended: Counter[str] = Counter()
    running = name = ""
    end = 0
    for match in _PART.finditer(text):
        announced, stage, kind, *words = match.groups()
        end = match.end()
        if announced:
            running = announced.strip()
            started[running] += stage == "Analyzing"
            continue
        if kind == "time":
            # A long name stands on the line before. Log text may stand before or after either.
            before = text[max(0, match.start() - 2000) : match.start()]
            name = before.rstrip().rpartition("\n")[2].strip()
            name = running if running and name not in started else name
            running = ""
            ended[name] += 1
        if name and words[0]:
            _add(name, "" if kind == "time" else "throughput", words, builder)
        else:
            builder.unreadable(name)
    for name, count in started.items():
        if ended[name] < max(count, 1):
            builder.unreadable(name)
    # Its progress goes to standard error, which may have been saved after all the results.
    is_unfinished = running and ended[running] < max(started[running], 1)
    if is_unfinished and (crash := crashes.find(text, end)):
        builder.fail(running, f"it crashed: {crash}")
    elif _CUT.search(text.rstrip().rpartition("\n")[2]) and (is_unfinished or not running):
        raise Truncated("its last benchmark has no result")
    return end


def _add(name: str, metric: str, words: list[str], builder: Builder) -> None:
    units = [quantity(unit) for unit in words[1::2]]
    low, middle, high = (number(v) * unit.factor for v, unit in zip(words[::2], units, strict=True))
    better: Better = "higher" if metric else "lower"
    builder.add(
        name, [[middle]], units[1].dimension, metric=metric, better=better, bounds=(low, high)
    )
