"""From a path or a program's output to results."""

import contextlib
import gc
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bench_action import files, limits
from bench_action.errors import UserError
from bench_action.importers import criterion, data_js, formats, go, scan
from bench_action.importers.sheet import Malformed, Sheet, Truncated, check_samples
from bench_action.results import storage
from bench_action.results.model import Results
from bench_action.results.quantities import Better
from bench_action.units import some_of

OURS = "bench-action"

_OUR_MARK = re.compile(r'"format"\s*+:\s*+"bench-action/(\w{1,20})"')
_RESULT_WORDS = re.compile(r'enchmark|BENCHMARK|"(?:results|value|context|machine_info|iters)"')
_OUR_START = re.compile(r'^\{\s*+"format"', re.MULTILINE)


class UnknownFormat(UserError):
    """Nothing in the file looks like benchmark results."""


class _NotResults(Malformed):
    """Damaged JSON with no sign of being results: any program may print such a thing."""


def load(path: Path, better: Better | None = None) -> Results:
    """A result file, ours or another tool's, or a folder of them.

    `better` is for formats that do not say which way is better; by default the unit decides.
    """
    if path.is_dir():
        return _load_folder(path, better)
    return _parse(files.read_text(path), str(path), better, path)


def parse(data: str | bytes, name: str, better: Better | None = None) -> Results:
    """The same for a program's output. `name` is what an error calls it."""
    return _parse(_as_text(data, name), name, better, None)


def detect(data: str | bytes) -> str | None:
    """The name of the format, or `None` where there is none or the data is too damaged to tell."""
    with contextlib.suppress(Malformed, UserError):
        text = scan.clean(_as_text(data, "the output"))
        if _OUR_MARK.search(text):
            return OURS
        return next((format.NAME for format, _ in _parts(text)), None)
    return None


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns what importers raise into errors for users."""
    was_collecting = gc.isenabled()
    gc.disable()  # millions of new lists and no cycles: collecting would double the time
    try:
        yield
    except _NotResults as error:
        raise UnknownFormat(
            f"{name}: is in an unknown format, or truncated: {error}. Check what wrote it."
        ) from None
    except Truncated as error:
        raise UserError(
            f"{name}: is truncated: {error}. Check that the tool finished, and run it again."
        ) from None
    except (Malformed, ValidationError) as error:
        cause = files.explain(error) if isinstance(error, ValidationError) else str(error)
        raise UserError(
            f"{name}: cannot be imported: {cause}{'' if cause.endswith('?') else '.'} "
            "Correct it or write it again; docs/other-tools.md has the formats and limits."
        ) from None
    finally:
        if was_collecting:
            gc.enable()


def _as_text(data: str | bytes, name: str) -> str:
    return files.unpack(data if isinstance(data, bytes) else data.encode(errors="replace"), name)


def _parse(text: str, name: str, better: Better | None, path: Path | None) -> Results:
    text = scan.clean(text)
    with explained(name):
        if mark := _OUR_MARK.search(text):
            if mark[1] != "results":
                raise UserError(
                    f"{name}: is a bench-action {mark[1]} file, and results are needed here. "
                    "Write them with `bench-action run --save-baseline FILE`."
                )
            return _ours(text, name)
        sheet = Sheet(better)
        sheet.path = path
        tools: dict[str, None] = {}
        for format, content in _parts(text):
            if format is data_js:
                return data_js.latest(content)
            format.read(content, sheet)
            tools[format.NAME] = None
        if not tools:
            raise UnknownFormat(f"{name}: {_why_unknown(text)}")
        return sheet.results(", ".join(tools))


def _ours(text: str, name: str) -> Results:
    # Log lines may stand before and after it, as when it was taken from standard output.
    start = _OUR_START.search(text)
    body = start and text[start.start() : text.rfind("}") + 1]
    results = storage.parse(Results, body or text, name)
    check_samples(sum(len(run) for benchmark in results.benchmarks for run in benchmark.runs))
    return results


def _parts(text: str) -> Iterator[tuple[formats.Format, Any]]:
    """Each thing in the text that a format recognises."""
    is_json = False
    damage = None
    events: list[str] = []
    try:
        for document in scan.documents(text):
            if format := next((f for f in formats.JSON if f.recognises(document)), None):
                is_json = True
                yield format, document
            else:
                events.append(go.output_of(document))
    except Malformed as error:
        if is_json or any(events):
            raise
        damage = error  # perhaps only a log line, in front of results that are text
    if is_json:
        return
    text = "".join(events) or text
    found = [format for format in formats.TEXT if format.recognises(text)]
    if not found and formats.TABLE.recognises(text):
        found = [formats.TABLE]
    if damage and not found:
        raise damage if _RESULT_WORDS.search(text) else _NotResults(damage)
    yield from ((format, text) for format in found)


def _why_unknown(text: str) -> str:
    start = text.lstrip()[:60].partition("\n")[0]
    if not start:
        return "is empty. Check that the tool ran, and that its output went to this file."
    if "\0" in text[:1000]:
        return "is in an unknown format: it is not text. Unpack it, or save it as text."
    return (
        f"is in an unknown format, or holds no benchmark results (it begins {start!r}). "
        "docs/other-tools.md says what each tool must write."
    )


def _load_folder(folder: Path, better: Better | None) -> Results:
    """Criterion's folder; else each file in it, in the order of their numbers, is further runs."""
    sheet = Sheet(better)
    paths = list(itertools.islice(folder.rglob("sample.json"), limits.FOLDER_FILES + 1))
    paths = criterion.latest_of(paths) or [
        path
        for path in itertools.islice(folder.iterdir(), limits.FOLDER_FILES + 1)
        if path.is_file() and not path.name.startswith(".")
    ]
    if len(paths) > limits.FOLDER_FILES:
        raise UserError(f"{folder}: is over the limit of {limits.FOLDER_FILES:,} files. Name one.")
    tools: dict[str, None] = {}
    unknown = []
    for path in sorted(paths, key=_in_natural_order):
        text = scan.clean(files.read_text(path))
        if _OUR_MARK.search(text):
            raise UserError(f"{folder}: holds bench-action's own files. Name one, such as {path}.")
        sheet.path = path
        with explained(str(path)):
            parts = list(_parts(text))
            for format, content in parts:
                format.read(content, sheet)
                tools[format.NAME] = None
        unknown += [] if parts else [path.name]
    if not tools:
        raise UnknownFormat(f"{folder}: holds no result file in a known format. Name the file.")
    if len(sheet.commits) > 1:
        raise UserError(f"{folder}: holds the results of several commits. Name one file in it.")
    if unknown:
        sheet.warnings.append(f"In {folder}, not read as results: {some_of(unknown)}.")
    with explained(str(folder)):
        return sheet.results(", ".join(tools))


def _in_natural_order(path: Path) -> str:
    """So that run10 follows run9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
