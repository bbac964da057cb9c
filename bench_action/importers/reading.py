"""From a path or a program's output to results."""

import contextlib
import gc
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from bench_action import files, limits
from bench_action.errors import UserError
from bench_action.importers import content, criterion, data_js, scan
from bench_action.importers.builder import Builder, Malformed, Truncated, Unusable, check_samples
from bench_action.results import storage
from bench_action.results.model import Results
from bench_action.results.quantities import Better
from bench_action.units import some_of

OURS = "bench-action"

_OUR_MARK = re.compile(r'"format"\s*+:\s*+"bench-action/(\w{1,20})"')
_PLOTS = (".png", ".svg", ".html")
_OUR_START = re.compile(r'^\{\s*+"format"', re.MULTILINE)


class UnknownFormat(UserError):
    """Nothing in the file looks like benchmark results."""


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


def usable(results: Results, name: str) -> Results:
    """The same, unless no value came from them and no failure either: that would pass unseen."""
    if not results.tool or any(b.runs or b.is_broken for b in results.benchmarks):
        return results
    if not results.benchmarks:
        raise UserError(f"{name}: holds no benchmarks. Check what the tool was asked to run.")
    first = results.benchmarks[0]
    raise UserError(
        f"{name}: was read as {results.tool}'s results, and holds no usable value "
        f"('{first.id[:200]}': {first.message}). Check the tool's log; "
        "docs/reference/other-tools.md says "
        "what each tool must write."
    )


def detect(data: str | bytes) -> str | None:
    """The name of the format, or `None` where there is none or the data is too damaged to tell."""
    with contextlib.suppress(Malformed, UserError):
        text = scan.clean(_as_text(data, "the output"))
        if _OUR_MARK.search(text):
            return OURS
        return content.Content(text).tool
    return None


@contextlib.contextmanager
def as_user_errors(name: str) -> Iterator[None]:
    """Turns what importers raise into errors for users."""
    was_collecting = gc.isenabled()
    gc.disable()  # millions of new lists and no cycles: collecting would double the time
    try:
        yield
    except Unusable as error:
        raise UnknownFormat(f"{name}: {error}.") from None
    except Truncated as error:
        raise UserError(
            f"{name}: is truncated: {error}. Check that the tool finished, and run it again."
        ) from None
    except (Malformed, ValidationError) as error:
        cause = files.explain(error) if isinstance(error, ValidationError) else str(error)
        raise UserError(
            f"{name}: cannot be imported: {cause}{'' if cause.endswith('?') else '.'} "
            "Correct it or write it again; docs/reference/other-tools.md has the formats."
        ) from None
    finally:
        if was_collecting:
            gc.enable()


def _as_text(data: str | bytes, name: str) -> str:
    return files.unpack(data if isinstance(data, bytes) else data.encode(errors="replace"), name)


def _parse(text: str, name: str, better: Better | None, path: Path | None) -> Results:
    text = scan.clean(text)
    with as_user_errors(name):
        if mark := _OUR_MARK.search(text):
            if mark[1] != "results":
                raise UserError(
                    f"{name}: is a bench-action {mark[1]} file, and results are needed here. "
                    "Write them with `bench-action run --save-baseline FILE`."
                )
            return _ours(text, name)
        builder = Builder(better)
        builder.path = path
        found = content.Content(text)
        if history := found.history:
            return data_js.latest(history)
        found.read(builder)
        if not builder.tools:
            raise UnknownFormat(f"{name}: {_why_unknown(text)}")
        return content.finish(builder)


def _ours(text: str, name: str) -> Results:
    # Log lines may stand before and after it, as when it was taken from standard output.
    start = _OUR_START.search(text)
    body = start and text[start.start() : text.rfind("}") + 1]
    results = storage.parse(Results, body or text, name)
    check_samples(sum(len(run) for benchmark in results.benchmarks for run in benchmark.runs))
    return results


def _why_unknown(text: str) -> str:
    start = text.lstrip()[:60].partition("\n")[0]
    if not start:
        return "is empty. Check that the tool ran, and that its output went to this file."
    if "\0" in text[:1000]:
        return "is in an unknown format: it is not text. Unpack it, or save it as text."
    return (
        f"is in an unknown format, or holds no benchmark results (it begins {start!r}). "
        "docs/reference/other-tools.md says what each tool must write."
    )


def _load_folder(folder: Path, better: Better | None) -> Results:
    """Criterion's folder; else each file in it, in the order of their numbers, is further runs."""
    builder = Builder(better)
    paths = list(itertools.islice(folder.rglob("sample.json"), limits.FOLDER_FILES + 1))
    paths = criterion.latest_of(paths) or [
        path
        for path in itertools.islice(folder.iterdir(), limits.FOLDER_FILES + 1)
        if path.is_file() and not path.name.startswith(".")
    ]
    if len(paths) > limits.FOLDER_FILES:
        raise UserError(f"{folder}: is over the limit of {limits.FOLDER_FILES:,} files. Name one.")
    unknown = []
    # JSON comes first, so that a log of the same run is known for one.
    for path in sorted(paths, key=lambda path: (path.suffix != ".json", _in_natural_order(path))):
        text = scan.clean(files.read_text(path))
        if _OUR_MARK.search(text):
            raise UserError(f"{folder}: holds bench-action's own files. Name one, such as {path}.")
        builder.path, builder.file_stem = path, path.stem
        with as_user_errors(str(path)):
            found = content.Content(text)
            found.read(builder)
        if not found.tool and path.suffix not in _PLOTS:
            unknown.append(path.name)
    if not builder.tools:
        raise UnknownFormat(f"{folder}: holds no result file in a known format. Name the file.")
    if len(builder.commits) > 1:
        raise UserError(f"{folder}: holds the results of several commits. Name one file in it.")
    if unknown:
        builder.warnings.append(f"In {folder}, not read as results: {some_of(unknown)}.")
    with as_user_errors(str(folder)):
        return content.finish(builder)


def _in_natural_order(path: Path) -> str:
    """So that run10 follows run9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
