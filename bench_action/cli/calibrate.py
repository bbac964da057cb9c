"""`bench-action calibrate`."""

from typing import Annotated

import typer

from bench_action.cli import options


def calibrate(
    suites: options.Suites = None,
    runs: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000, help="Whole runs of the gate.")
    ] = 10,
    filters: options.Filters = None,
    groups: options.Groups = None,
    tags: options.Tags = None,
    skip_tags: options.SkipTags = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    threshold: options.Threshold = None,
    samples: options.Samples = None,
    time_budget: options.TimeBudget = None,
    settings: options.Settings = None,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
) -> None:
    """Measure this runner's false-alarm rate and the smallest slowdowns that it detects."""
    from bench_action.cli.output import emit, screen
    from bench_action.cli.progress import Progress
    from bench_action.policy import Policy
    from bench_action.report.calibration import printout
    from bench_action.run.calibrate import calibrate
    from bench_action.schedule.request import Request

    request = Request(
        suites=suites or (),
        config=config,
        selection=options.selection(filters, groups, tags, skip_tags),
        settings=settings or (),
        device=device,
        flags=Policy(threshold=threshold),
        samples=samples,
        time_budget=time_budget,
    )
    with Progress() as progress:
        found = calibrate(request, runs, progress)
    emit(printout(found).render(format.value, screen(output)), output)
