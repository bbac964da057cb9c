"""`bench-action compare`."""

import gc
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench_action.cli import options


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"


def compare(
    base: Annotated[Path, typer.Argument(help="The earlier results: a file or a folder.")],
    head: Annotated[Path, typer.Argument(help="The results to judge.")],
    paired: Annotated[
        bool, typer.Option("--paired", help="Run i of each side was taken in the same round.")
    ] = False,
    better: Annotated[
        Better | None,
        typer.Option(help="For CSV and custom JSON, which do not say. By default, by the unit."),
    ] = None,
    history: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Earlier runs, to learn the run-to-run band from."),
    ] = None,
    filters: options.Filters = None,
    groups: options.Groups = None,
    tags: options.Tags = None,
    skip_tags: options.SkipTags = None,
    config: options.ConfigFile = None,
    threshold: options.Threshold = None,
    measure_all: options.MeasureAll = False,
    accept: options.Accept = False,
    accept_only: options.AcceptOnly = None,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
    verbosity: options.Verbosity = 0,
) -> None:
    """Compare two result files, bench-action's or another tool's."""
    from bench_action import config as settings
    from bench_action import importers
    from bench_action.cli.output import conclude
    from bench_action.errors import UserError
    from bench_action.run import imported
    from bench_action.verdict.judge import judge

    gc.disable()  # large files make millions of lists and no cycles, and the process ends soon
    if output and output.is_file() and any(p.exists() and output.samefile(p) for p in (base, head)):
        raise UserError(f"{output}: is one of the files compared. Name another --output.")
    old, new = (
        importers.usable(importers.load(path, better.value if better else None), str(path))
        for path in (base, head)
    )
    if not new.benchmarks:
        raise UserError(f"{head}: holds no benchmarks. Check what the tool was asked to run.")
    path = config or options.nearest_config()
    rules = settings.load(path) if path else settings.Config()
    evidence, policy = imported.gather(
        old,
        new,
        rules,
        str(path or settings.FILE_NAME),
        is_shared=config is None and imported.serves_a_suite(rules, path),
        selection=options.selection(filters, groups, tags, skip_tags),
        paired=paired,
        flags=options.policy(threshold, accept, accept_only),
    )
    evidence = evidence.but(
        history=importers.load_history(history) if history else evidence.history,
        base_name=base.name or str(base),
        command=options.command_line(),
        measure_all=measure_all,
    )
    conclude(
        judge(evidence, policy),
        format,
        output,
        verbosity,
        options.unmatched_acceptance(policy, evidence),
    )
