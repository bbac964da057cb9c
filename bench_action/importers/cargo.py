"""One `cargo bench` runs several programs, each with a harness of its own."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bench_action.importers import identity
from bench_action.importers.builder import check_count

_RUNNING = re.compile(
    r"Running (?:unittests )?(?:(\S{1,500}\.rs) \((.{1,1000})\)"
    r"|[(`]?(\S{0,1000}[/\\]deps[/\\][^\s)`]{1,200}))"
)
_HASH = re.compile(r"(?:-[0-9a-f]{16})?(?:\.exe)?$")
_NEXT_BUILD = re.compile(r"^ ++(?:Compiling|Finished|Doc-tests) ", re.MULTILINE)
# What harnesses that we do read print even when a filter leaves them nothing to run.
_BOILERPLATE = re.compile(
    r"^(?:Gnuplot not found|Timer precision|WARNING: HTML report|This feature is being moved"
    r"|(?:Gungraun|Iai-Callgrind) result|```).*",
    re.MULTILINE,
)


class Target(NamedTuple):
    name: str
    """Empty for what cargo did not announce."""
    output: str

    @property
    def is_silent(self) -> bool:
        return not _BOILERPLATE.sub("", _NEXT_BUILD.split(self.output, 1)[0]).strip()


def targets(text: str) -> Iterator[Target]:
    """The text, cut at each program's start. Another tool's output stays whole."""
    starts = []
    for match in _RUNNING.finditer(text):
        starts.append(match)
        check_count(len(starts))
    # In a workspace, each crate has a src/lib.rs.
    programs = [(m[1], re.split(r"[/\\]", m[2] or m[3])[-1]) for m in starts]
    cases = {}
    for source, binary in programs:
        crate = _HASH.sub("", binary)
        cases[source, binary] = identity.Case("", source or crate, crate)
    names = dict(zip(cases, identity.scopes(cases.values()), strict=True))
    ends = [*(match.start() for match in starts), len(text)]
    yield Target("", text[: ends[0]])
    for program, match, end in zip(programs, starts, ends[1:], strict=True):
        yield Target(names[program], text[match.end() : end].partition("\n")[2])
