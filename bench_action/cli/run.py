"""`bench-action run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from bench_action import limits
from bench_action.cli import options
from bench_action.errors import UserError

if TYPE_CHECKING:
    from bench_action.policy import Policy
    from bench_action.results.model import Evidence

BASELINES = "baselines"


class RunCommand(TyperCommand):
    """Lets `--save-baseline` stand without a path, which typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for index, word in enumerate(args):
            if word == "--save-baseline" and (args[index + 1 :] or ["-"])[0].startswith("-"):
                args[index] = f"{word}={BASELINES}"
        return super().parse_args(ctx, args)


def run(
    suites: options.Suites = None,
    against: Annotated[
        str | None, typer.Option(metavar="REF", help="Compare with a git ref, in paired rounds.")
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Compare with a stored file, or a folder's for this device."
        ),
    ] = None,
    save_baseline: Annotated[
        Path | None,
        typer.Option(metavar="[PATH]", help=f"Store the results; by default in {BASELINES}/."),
    ] = None,
    filters: options.Filters = None,
    groups: options.Groups = None,
    tags: options.Tags = None,
    skip_tags: options.SkipTags = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    threshold: options.Threshold = None,
    samples: options.Samples = None,
    rounds: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=limits.ROUNDS, help="Exactly this many rounds."),
    ] = None,
    time_budget: options.TimeBudget = None,
    settings: options.Settings = None,
    measure_all: options.MeasureAll = False,
    counts: Annotated[
        bool | None,
        typer.Option(
            "--counts/--no-counts",
            help="Count the instructions of changed kernels and commands, exactly.",
            show_default=False,
        ),
    ] = None,
    vary: Annotated[
        str | None,
        typer.Option(
            metavar="CHECK", help="Replay one check on other inputs, as a report names it."
        ),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="With --against: judge again after each save.")
    ] = False,
    accept: options.Accept = False,
    accept_only: options.AcceptOnly = None,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
    verbosity: options.Verbosity = 0,
) -> None:
    """Measure a suite, check its results, and compare it with a ref or a baseline."""
    from bench_action import files
    from bench_action.cli.output import conclude, deliver
    from bench_action.results import baseline as baselines
    from bench_action.run import ignoring
    from bench_action.schedule.request import Request

    for target in filter(None, (output, save_baseline and baselines.path_for(save_baseline, None))):
        files.check_writable(target)
    if save_baseline and save_baseline.is_file():
        baselines.read_all([save_baseline])  # never replace a file whose history cannot be kept
    request = Request(
        suites=suites or (),
        config=config,
        selection=options.selection(filters, groups, tags, skip_tags),
        settings=settings or (),
        device=device,
        against=against,
        baselines=[baseline] if baseline else None,
        for_baseline=save_baseline is not None,
        flags=options.policy(threshold, accept, accept_only),
        samples=samples,
        rounds=rounds,
        time_budget=time_budget,
        measure_all=measure_all,
        counts=counts,
        replay=vary,
        command=options.command_line(),
    )
    if against == "":
        raise UserError("--against needs a ref, such as main.")
    if watch and (save_baseline or not against):
        raise UserError("--watch needs --against REF, and stores no baseline.")
    if watch:
        from bench_action.cli.watch import watch as watch_saves

        watch_saves(request, format, output, verbosity)
    if ignored := ignoring.in_working_tree(request):
        conclude(ignored, format, output, verbosity)

    from bench_action.cli.progress import Progress
    from bench_action.run.loop import gather
    from bench_action.verdict.judge import judge

    def report_so_far(evidence: "Evidence", policy: "Policy") -> None:
        progress.end()
        deliver(judge(evidence, policy), format, output, verbosity)

    with Progress() as progress:
        evidence, policy = gather(request, progress, on_stop=report_so_far)
    report = judge(evidence, policy)
    if save_baseline:
        report.warnings += _save(evidence, policy, save_baseline)
    conclude(report, format, output, verbosity, options.unmatched_acceptance(policy, evidence))


def _save(evidence: "Evidence", policy: "Policy", place: Path) -> list[str]:
    """Returns a warning if the results are not fit to store."""
    from bench_action.history.promotion import NotStorable, promoted
    from bench_action.results import baseline, storage
    from bench_action.results.model import Results

    path = baseline.path_for(place, evidence.head.device)
    old = [storage.load(Results, path)] if path.is_file() else []
    try:
        storage.save(promoted(evidence, policy, old, "Name another file, or give --accept."), path)
    except NotStorable as reason:
        return [f"{path} was not written: {reason}"]
    print(f"Stored the baseline in {path}", file=sys.stderr)
    return []
