"""`bench-action ci` and `bench-action report`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench_action.cli import options


class Stage(StrEnum):
    FETCH = "fetch"
    MEASURE = "measure"
    PUBLISH = "publish"


def ci(
    stage: Annotated[Stage | None, typer.Argument(help="By default, all three.")] = None,
) -> None:
    """Run the action, from GitHub's GITHUB_* and INPUT_* variables."""
    from bench_action.action import stages
    from bench_action.cli.progress import Progress

    with Progress() as progress:
        status = stages.run([stage.value] if stage else [s.value for s in Stage], progress)
    raise typer.Exit(status)


def report(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Stored verdicts, JSON reports, or folders. By default, the workflow run's.",
        ),
    ] = None,
    expect: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Fail if this job left no verdict.")
    ] = None,
    publish: Annotated[
        bool | None,
        typer.Option(
            "--publish/--no-publish",
            help="Post the comment and the check. By default, when run in a workflow.",
            show_default=False,
        ),
    ] = None,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
) -> None:
    """Merge stored verdicts (shards, devices, a fork's run) and publish them."""
    from bench_action.action import report_command
    from bench_action.cli.output import emit, screen

    posts = "GITHUB_EVENT_NAME" in os.environ if publish is None else publish
    verdict = report_command.report(paths or [], expect or [], posts)
    if verdict is not None:
        emit(report_command.render(verdict, format.value, screen(output)), output)
        raise typer.Exit(verdict.exit_status)
