"""`bench-action init`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bench_action.starter.detect import Detected
    from bench_action.starter.drafts import Choices

_MEASURE = "Measure:  bench-action run"
_FIX = "Fix that, and try again:  bench-action init"


def init(
    gpu: Annotated[
        bool | None,
        typer.Option(
            help="Use a self-hosted GPU runner. By default, where the benchmarks use a GPU.",
            show_default=False,
        ),
    ] = None,
    example: Annotated[
        bool | None,
        typer.Option(
            help="Write an example kernel. By default, only in a project with no code yet.",
            show_default=False,
        ),
    ] = None,
    shards: Annotated[
        int, typer.Option(metavar="N", min=1, max=256, help="Split the workflow over N runners.")
    ] = 1,
    trial: Annotated[
        bool, typer.Option(help="Run the benchmarks once, for up to 90 s beyond their builds.")
    ] = True,
) -> None:
    """Find the benchmarks, write a config and a workflow, and try them. Nothing is overwritten."""
    from bench_action import config, files
    from bench_action.starter import drafts, ignoring
    from bench_action.starter.detect import detect

    found = detect(Path.cwd())
    file = found.folder / config.FILE_NAME
    kept = config.load(file) if file.is_file() else None
    has_benchmarks = found.suites or found.tools or (kept and (kept.suite or kept.command))
    if example is None:
        example = not (has_benchmarks or found.has_code)
    if not (example or has_benchmarks or found.unrunnable):
        _say(*drafts.how_to_add(), *(f"Note: {hint}" for hint in found.hints))
        return
    choices = drafts.Choices(example, found.uses_gpu if gpu is None else gpu, shards)
    missing = drafts.draft(found, choices)
    workflow = found.root / found.workflow if found.workflow else drafts.free_workflow(found)
    written = ["__pycache__"] if example or found.suites else []
    written += [tool.build_folder for tool in found.tools if tool.build_folder]
    lines = [] if kept else ignoring.additions(found.folder, written)
    for path in [*missing, found.folder / ".gitignore"] if lines else missing:
        files.check_writable(path)

    for line in found.described():
        _say(f"Found {line}")
    for path, is_kept in ((file, kept), (workflow, found.workflow)):
        if is_kept:
            _say(f"Kept {path.relative_to(found.root)}")
    for path, text in missing.items():
        files.write_text(path, text)
        _say(f"Wrote {path.relative_to(found.root)}")
    if lines:
        ignoring.append(found.folder / ".gitignore", lines)
        _say(f"Added {' and '.join(lines)} to {Path(found.package, '.gitignore')}")
    for note in drafts.notes(found, choices, kept):
        _say(f"Note: {note}")
    if found.workflow:
        choices = replace(choices, shards=1)
    if trial and not (kept or example) and any(tool.repetitions for tool in found.tools):
        _shorten(found, choices, file)
    untried = None if found.has_only_tests and not (example or kept) else _MEASURE
    _say_what_is_next(found, choices, _try(found, choices, workflow) if trial else untried)


def _shorten(found: "Detected", choices: "Choices", file: Path) -> None:
    from bench_action import files
    from bench_action.cli.progress import Progress
    from bench_action.starter import drafts
    from bench_action.starter.shortening import shortened

    with Progress() as progress:
        tools = shortened(found.folder, found.tools, progress)
    files.write_text(file, drafts.config_text(replace(found, tools=tools), choices))
    for command in (tool.command for tool in tools if tool not in found.tools):
        _say(f"Note: {command.id} runs long by default, so it is run as:  {command.run}")


def _try(found: "Detected", choices: "Choices", workflow: Path) -> str | None:
    """Returns the step that follows from it, if any."""
    from bench_action import files
    from bench_action.cli.progress import Progress
    from bench_action.starter import drafts, outcome, trial
    from bench_action.starter.forecast import Forecast

    print(flush=True)
    if not found.needs.is_allowed(found.python):
        _say("Nothing was tried.", *outcome.of_the_environment(found))
        return _FIX
    with Progress() as progress:
        tried = trial.run(found.folder, progress)
    _say(*outcome.of_trial(tried))
    if tried.has_failed:
        _say(*outcome.of_the_environment(found))
        return _FIX
    if forecast := Forecast.of(tried):
        _say(*outcome.of_forecast(forecast, choices.shards, str(workflow.relative_to(found.root))))
        if not found.workflow:
            fitted = replace(choices, timeout=forecast.timeout(choices.shards))
            files.write_text(workflow, drafts.workflow(found, fitted))
    return _MEASURE if tried.records or tried.stopped_at else None


def _say_what_is_next(found: "Detected", choices: "Choices", first: str | None) -> None:
    from bench_action.starter import drafts

    job = drafts.job(found, "report" if choices.shards > 1 else "bench")
    branch = drafts.default_branch(found.root)
    is_large = found.has_many_scripts
    steps = [
        None if is_large and first == _MEASURE else first,
        f"Commit these files{'' if found.in_repository else ' (git init first)'}, and push them.",
        "Store what each script runs:  bench-action list" if is_large else None,
        f"Change some code, and compare:  bench-action run --against {branch}",
        f"In the repository's settings, make the `{job}` job a required check.",
    ]
    _say("", f"Next{'' if found.folder == Path.cwd() else f', in {found.folder}'}:")
    _say(*(f"  {number}. {step}" for number, step in enumerate(filter(None, steps), 1)))


def _say(*lines: str) -> None:
    from bench_action.report import safe

    for line in lines:
        indent = line[: len(line) - len(line.lstrip(" "))]
        print(indent + safe.line(line.lstrip(" "), 4000))
