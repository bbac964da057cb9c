"""`cargo bench` with Rust's own harness, and Criterion's `--output-format bencher`."""

import re
from collections import defaultdict

from bench_action.importers.sheet import Sheet, Truncated, check_count
from bench_action.results.quantities import NUMBER, number

NAME = "Rust libtest"

_MARK = re.compile(r"^(?:test .{1,2000}? \.\.\. bench:|running \d++ tests? *+$)", re.MULTILINE)
_LINE = re.compile(
    r"^(?: *+Running (?:unittests )?(\S++)|(running \d++ tests? *+$|test result:)"
    r"|test (.{1,2000}?) \.\.\. (?:(FAILED)|bench: *+"
    rf"(?:({NUMBER}) (\S++) \(\+/- *+{NUMBER}\)(?: = ({NUMBER}) MB/s)?)?))",
    re.MULTILINE,
)


def recognises(text: str) -> bool:
    return ("bench:" in text or "test result:" in text) and bool(_MARK.search(text))


def read(text: str, sheet: Sheet) -> None:
    target = ""
    is_open = False
    runs: dict[tuple[str, str, str, str], list[list[float]]] = defaultdict(list)
    for match in _LINE.finditer(text):
        started, boundary, name, failed, value, unit, throughput = match.groups()
        if started:
            target = re.sub(r"^\(?.*[/\\]deps[/\\]|-[0-9a-f]{16}\S*$", "", started[:500])
        elif boundary:
            is_open = boundary.startswith("running")
        elif failed:
            sheet.fail(name.strip(), "it failed or panicked", target)
        elif value is None:
            raise Truncated(f"the line of {name.strip()} stops short")
        else:
            runs[name, target, unit, ""].append([number(value)])
            if throughput:
                runs[name, target, "MB/s", "MB/s"].append([number(throughput)])
            check_count(len(runs))
    for (name, target, unit, metric), processes in runs.items():
        sheet.add(name, processes, unit, metric=metric, scope=target)
    if is_open:
        raise Truncated("the harness never printed its `test result:` line")
    if "error: bench failed" in text and "... FAILED" not in text:
        sheet.fail("cargo bench", "it ended with `error: bench failed`")
