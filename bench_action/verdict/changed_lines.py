"""Which of a kernel's lines differ between the sides."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from bench_action.results.model import Launch, Location, Outline, Results
from bench_action.units import some_of


def changed_source(
    old: Launch, new: Launch, base: Results, head: Results
) -> tuple[str | None, list[Location]]:
    """A sentence where there are no lines to show, and else the head's lines."""
    if old.code == new.code:
        return None, []
    before, after = base.programs.get(old.program), head.programs.get(new.program)
    if new.kind != "opencl" and (before is None or after is None):
        return f"The binary of {new.kernel} differs.", []
    if before is None or after is None:
        return f"The source changed, in {new.source.file} or a header.", [new.source]
    own: list[Location] = []
    shared: list[Location] = []
    others: list[Location] = []
    for file, outline in after.items():
        # A file that is new here may be the base's, renamed.
        earlier = before.get(file) or next((o for o in before.values() if o == outline), None)
        for line, owner in _changed_lines(earlier or Outline(lines=""), outline):
            group = shared if owner is None else own if owner == new.kernel else others
            if not (group and group[-1].file == file and line - group[-1].line < 5):
                group.append(Location(file=file, line=line))
    if places := own + shared:
        return None, places
    if new.kind != "opencl":
        return f"{new.kernel} is compiled to other code, though its own lines are the same.", []
    if others:
        return f"In the program of {new.kernel}, only other kernels changed.", []
    if before.keys() - after.keys():
        gone = some_of(sorted(before.keys() - after.keys()))
        return f"The program of {new.kernel} no longer comes from {gone}.", [new.source]
    return f"In the program of {new.kernel}, only comments or layout changed.", []


def _changed_lines(old: Outline, new: Outline) -> Iterator[tuple[int, str | None]]:
    """Where each run of changed code starts on the head, and the kernel that it lies in."""
    before, after = old.code(), new.code()
    matcher = SequenceMatcher(None, list(before.values()), list(after.values()), autojunk=False)
    olds, news = list(before), list(after)
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag == "equal":
            continue
        owners: dict[str | None, int] = {}
        for line in news[start:end]:
            owners.setdefault(new.owner(line), line)
        if start == end:  # only removed: point at the line that took its place
            line = news[min(start, len(news) - 1)] if news else 1
            owners = {old.owner(gone): line for gone in olds[old_start:old_end]}
        yield from ((line, owner) for owner, line in owners.items())
