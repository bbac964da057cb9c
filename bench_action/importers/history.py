"""Histories that other tools kept."""

from pathlib import Path

from bench_action import files
from bench_action.errors import UserError, did_you_mean
from bench_action.importers import asv, data_js, reading, scan
from bench_action.results import baseline
from bench_action.results.model import HistoryEntry
from bench_action.units import some_of


def load_history(path: Path, suite: str | None = None) -> list[HistoryEntry]:
    """Oldest first: from `data.js`, a baseline, or a folder of result files such as asv's.

    `suite` picks one of the suites in a `data.js`, or one of asv's environments.
    """
    if not path.is_dir():
        return parse_history(files.read_text(path), str(path), suite)
    if (path / "data.js").is_file():
        return load_history(path / "data.js", suite)
    found: dict[str, list[HistoryEntry]] = {}
    for file in sorted([*path.glob("*.json"), *path.glob("*/*.json")]):
        try:
            results = reading.load(file)
        except reading.UnknownFormat:
            continue  # such as asv's machine.json
        environment = file.stem.partition("-")[2] if results.tool == asv.NAME else ""
        found.setdefault(environment, []).extend(baseline.timeline(results))
    if not found:
        raise reading.UnknownFormat(f"{path}: holds no result files. Name a folder that does.")
    if suite is not None:
        found = {suite: found[_chosen(suite, list(found), str(path))]}
    entries = [
        _qualified(entry, name) if len(found) > 1 else entry
        for name, history in found.items()
        for entry in history
    ]
    return sorted(entries, key=lambda entry: entry.created.timestamp())


def parse_history(text: str, name: str, suite: str | None = None) -> list[HistoryEntry]:
    """`name` is what an error calls the text."""
    with reading.as_user_errors(name):
        is_candidate = '"entries"' in text
        for document, _ in scan.pieces(scan.clean(text)) if is_candidate else ():
            if data_js.recognises(document):
                chosen = suite and _chosen(suite, data_js.suites(document), name)
                return data_js.history(document, chosen)
    return baseline.timeline(reading.parse(text, name))


def _chosen(suite: str, known: list[str], name: str) -> str:
    if suite not in known:
        hint = did_you_mean(suite, known) or f" It has {some_of(known) or 'none'}."
        raise UserError(f"{name}: has no suite called '{suite}'.{hint}")
    return suite


def _qualified(entry: HistoryEntry, scope: str) -> HistoryEntry:
    renamed = {
        "values": {f"{id} ({scope})": value for id, value in entry.values.items()},
        "units": {f"{id} ({scope})": unit for id, unit in entry.units.items()},
        "higher": [f"{id} ({scope})" for id in entry.higher],
    }
    return entry.model_copy(update=renamed)
