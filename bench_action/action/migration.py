"""Reads the history that github-action-benchmark kept. It is never written to."""

from pathlib import PurePosixPath

from bench_action import files, importers
from bench_action.action.inputs import Inputs
from bench_action.github.checkout import Checkout
from bench_action.results.model import HistoryEntry

_DEFAULT_NAME = "Benchmark"


def history(inputs: Inputs, checkout: Checkout | None) -> list[HistoryEntry]:
    text = None
    if inputs.external_data_json_path:
        path = inputs.cwd / inputs.external_data_json_path
        name, text = str(path), files.read_text(path) if path.exists() else None
    elif checkout and (tip := checkout.branch(inputs.gh_pages_branch)):
        inside = PurePosixPath(inputs.benchmark_data_dir_path.strip("/"), "data.js")
        name, text = f"{inputs.gh_pages_branch}:{inside}", checkout.read(tip, str(inside))
    return importers.parse_history(text, name, inputs.name or _DEFAULT_NAME) if text else []
