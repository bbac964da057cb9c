"""`bench-action bisect`."""

from typing import Annotated

import typer

from bench_action.cli import options


def bisect(
    good: Annotated[str, typer.Option(metavar="REF", help="A commit at which it was still fast.")],
    bad: Annotated[
        str, typer.Option(metavar="REF", help="A later one at which it is slow.")
    ] = "HEAD",
    suites: options.Suites = None,
    filters: options.Filters = None,
    groups: options.Groups = None,
    tags: options.Tags = None,
    skip_tags: options.SkipTags = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    threshold: options.Threshold = None,
    samples: options.Samples = None,
    settings: options.Settings = None,
    measure_all: options.MeasureAll = False,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
    verbosity: options.Verbosity = 0,
) -> None:
    """Find the commit that made a benchmark slower. The working tree is left alone.

    Exit status: 0 a commit was found and confirmed, 1 none was, 2 bad input or could not run.
    """
    from bench_action.bisect import run as search
    from bench_action.cli.output import emit, screen
    from bench_action.cli.progress import Progress
    from bench_action.policy import Policy
    from bench_action.report import bisect as report
    from bench_action.results import redacted
    from bench_action.run.observer import Observer
    from bench_action.schedule.request import Request

    request = Request(
        suites=suites or (),
        config=config,
        selection=options.selection(filters, groups, tags, skip_tags),
        settings=settings or (),
        device=device,
        flags=Policy(threshold=threshold),
        samples=samples,
        measure_all=measure_all,
    )
    with Progress() as progress:
        progress.stage(f"Comparing {bad} with {good}")
        observer = progress if verbosity else Observer()
        found = search.bisect(
            request, good, bad, observer, lambda step: progress.say(report.step_line(step))
        )
    redacted.settle([found.benchmark, found.good.hash, found.bad.hash])
    emit(report.render(redacted.record(found), format.value, screen(output)), output)
    raise typer.Exit(0 if found.culprit else 1)
