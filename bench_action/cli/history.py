"""`bench-action history`."""

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench_action.cli import options
from bench_action.errors import UserError, did_you_mean
from bench_action.units import some_of

if TYPE_CHECKING:
    from bench_action.results.model import HistoryEntry

Jobs = dict[str, list["HistoryEntry"]]
_WEB_ADDRESS = re.compile(r"https?://[\w.:-]+(/[\w.~%-]+)*", re.ASCII)


def history(
    path: Annotated[
        str,
        typer.Argument(
            metavar="PATH",
            help="A baseline, a folder, a data branch's name, or another tool's history.",
        ),
    ],
    filters: options.Filters = None,
    device: Annotated[
        str | None, typer.Option(metavar="cpu|gpu|NAME", help="Only the runs on such a device.")
    ] = None,
    last: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only each job's newest runs.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            parser=options.percent,
            help="The least change to show; 1 by default.",
        ),
    ] = None,
    repository_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Link commits to it; in a workflow, its own repository."),
    ] = None,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
    verbosity: options.Verbosity = 0,
) -> None:
    """Show trends and change points, and whether code, driver or hardware moved them."""
    from bench_action import config as settings
    from bench_action.cli.output import emit, screen
    from bench_action.history import sources, trends
    from bench_action.history.model import History
    from bench_action.patterns import matches
    from bench_action.report.history import render
    from bench_action.results.renames import history_with_new_ids
    from bench_action.stats.steps import SMALLEST_STEP

    if output and output.exists() and Path(path).exists() and output.samefile(path):
        raise UserError(f"--output {output} would replace the history itself. Name another file.")
    url = _repository(repository_url)
    jobs = sources.read(path, Path.cwd())
    with contextlib.suppress(UserError):  # a broken config is no reason not to show the history
        was = settings.load(config).renames if (config := options.nearest_config()) else {}
        jobs = {
            name: history_with_new_ids(runs, was, runs[-1].values) for name, runs in jobs.items()
        }
    if device:
        jobs = _on_device(jobs, device, path)
    found = trends.timelines(
        {name: entries[-last:] if last else entries for name, entries in jobs.items()},
        lambda id: not filters or any(matches(id, pattern) for pattern in filters),
        SMALLEST_STEP if threshold is None else threshold / 100,
    )
    if not found:
        ids = list({id: None for entries in jobs.values() for e in entries for id in e.values})
        if not filters:
            raise UserError(f"{path}: has no usable values. Check the tool that wrote it.")
        hint = did_you_mean(filters[0], ids) or f" It has {some_of(ids)}."
        raise UserError(f"{path}: --filter selects none of its benchmarks.{hint}")
    whole = History(source=path, repository_url=url, timelines=found)
    emit(render(whole, format.value, verbosity, screen(output)), output)


def _on_device(jobs: Jobs, wanted: str, path: str) -> Jobs:
    devices = {str(e.device): e.device for runs in jobs.values() for e in runs if e.device}
    word = wanted.lower()
    is_kind = word in ("cpu", "gpu")
    chosen = {n for n, d in devices.items() if (d.kind == word if is_kind else word in n.lower())}
    if not chosen:
        known = f"It has {some_of(list(devices))}" if devices else "It names no device at all"
        raise UserError(f"{path}: has no runs on '{wanted}'. {known}.")
    return {name: [e for e in runs if str(e.device) in chosen] for name, runs in jobs.items()}


def _repository(given: str | None) -> str | None:
    if given is None:
        own = "/".join(
            os.environ.get(f"GITHUB_{name}", "") for name in ("SERVER_URL", "REPOSITORY")
        )
        return own if _WEB_ADDRESS.fullmatch(own) else None
    url = given.rstrip("/").removesuffix(".git")
    if not _WEB_ADDRESS.fullmatch(url):
        raise UserError("--repository-url must look like https://github.com/OWNER/REPO.")
    return url
