"""Reads what Oclgrind reports of the kernels that it interprets."""

import os
import re
import tempfile
from pathlib import Path

MEMORY, RACES, BARRIERS = KINDS = ("memory errors", "races", "divergent barriers")
CUT_SHORT = "the rest"
"""Among the kinds once Oclgrind has stopped reporting, so that silence proves nothing."""

_HEADINGS = {
    MEMORY: r"Invalid (?:read|write|memory)|Unaligned|Index \(\d+\) exceeds",
    RACES: r"\w+-\w+ data race",
    BARRIERS: r"Work-group divergence",
}
_PLACE = re.compile(r"At line (\d+) \(column \d+\) of (.+?):\n\s*(.*)")


class Reports:
    """Make it before the context, which is when Oclgrind opens its log."""

    def __init__(self) -> None:
        self._own = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the process
        self._log = Path(os.environ.setdefault("OCLGRIND_LOG", f"/dev/fd/{self._own.fileno()}"))
        self._read = 0

    def take(self) -> dict[str, str]:
        with self._log.open("rb") as log:
            log.seek(self._read)
            text, self._read = log.read().decode(errors="replace"), log.tell()
        return summarised(text)


def summarised(text: str) -> dict[str, str]:
    """The first report of each kind, in a sentence."""
    found = {}
    for kind, heading in _HEADINGS.items():
        if report := re.search(rf"^((?:{heading}).*)\n((?:\s.*\n?){{0,14}})", text, re.MULTILINE):
            what = re.sub(r" address 0x\w+", "", report[1]).replace(" at ", " in ")
            kernel, place = re.search(r"Kernel: +(\w+)", report[2]), _PLACE.search(report[2])
            where = f", in {kernel[1]}" if kernel else ""
            line = f" at {place[2]}:{place[1]}" if place else ""
            found[kind] = f"Oclgrind reports: {what[0].lower()}{what[1:]}{where}{line}"
    if "suppressing further errors" in text:
        found[CUT_SHORT] = "Oclgrind stopped reporting"
    return found
