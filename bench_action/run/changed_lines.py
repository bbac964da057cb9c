"""Where to look for the cause of a wrong result: the changed lines that its benchmark may run.

Functions are followed by their names, so this only guides the reader. No verdict rests on it.
"""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from bench_action import files
from bench_action.profiles.python import definitions
from bench_action.profiles.python.definitions import MODULE, Definition
from bench_action.results.model import Location, Measurement

_CODE = frozenset(
    (".py", ".pyx", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".cuh", ".cl", ".rs", ".go", ".f90")
)
_MOST_FILES = 200
_MOST_BYTES = 1 << 19
_MOST_PLACES = 5


def find(
    records: Iterable[Measurement], changed: Sequence[str], base: Path, head: Path
) -> dict[str, list[Location]]:
    """By id, for those whose result is in doubt. `changed` are paths below both checkouts."""
    sources = {r.id: r.source for r in records if r.source and _is_in_doubt(r)}
    names = [name for name in changed if Path(name).suffix in _CODE]
    if not sources or len(names) > _MOST_FILES:
        return {}
    names = [name for name in names if _lines(head / name)]
    edited = [Location(file=n, line=line) for n in names for line in _edited(base / n, head / n)]
    python = {*names, *(source.file for source in sources.values())}
    functions = [d for name in python for d in definitions.read(head / name, name)]
    functions = [function for function in functions if function.name != MODULE]
    by_source = {source: _followed(source, edited, functions) for source in set(sources.values())}
    return {id: by_source[source] for id, source in sources.items()}


def _is_in_doubt(record: Measurement) -> bool:
    statuses = {check.status for check in record.checks}
    return record.status == "failed" or not statuses <= {"passed", "unavailable"}


def _followed(
    source: Location, edited: Sequence[Location], functions: Sequence[Definition]
) -> list[Location]:
    """Those in the functions that it names, directly or not; or else all, if they are few."""
    reached: list[Definition] = []
    found = [function for function in functions if _holds(function, source)]
    while found:
        reached += found
        words = {word for function in found for word in function.words}
        found = [f for f in functions if f not in reached and words & set(f.name.split("."))]
    near = [place for function in reached for place in edited if _holds(function, place)]
    places = _first_of_each_run(near or edited)
    return places[:_MOST_PLACES] if near or len(places) <= _MOST_PLACES else []


def _holds(function: Definition, place: Location) -> bool:
    return function.file == place.file and place.line in function.span


def _first_of_each_run(places: Sequence[Location]) -> list[Location]:
    lines = {(place.file, place.line) for place in places}
    return [place for place in dict.fromkeys(places) if (place.file, place.line - 1) not in lines]


def _edited(old: Path, new: Path) -> Iterator[int]:
    """The head's lines of code that differ. For a removal, the line that took its place."""
    before, after = _lines(old), _lines(new)
    numbers = list(after)
    matcher = SequenceMatcher(None, list(before.values()), list(after.values()))
    for tag, _, _, start, end in matcher.get_opcodes():
        if tag != "equal":
            yield from numbers[start:end] or [numbers[min(start, len(numbers) - 1)]]


def _lines(path: Path) -> dict[int, str]:
    """By number, without blank lines and those that are only a comment."""
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return {}
    comment = "#" if path.suffix in (".py", ".pyx") else "//"
    lines = enumerate(files.decode(path.read_bytes()).split("\n"), 1)
    return {n: x.rstrip() for n, x in lines if x.strip() and not x.lstrip().startswith(comment)}
