"""Flags that several commands share."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench_action import limits
from bench_action.errors import UserError
from bench_action.units import parse_percent

if TYPE_CHECKING:
    from bench_action.policy import Policy
    from bench_action.results.model import Evidence
    from bench_action.selection import Selection


class Format(StrEnum):
    TERMINAL = "terminal"
    GITHUB_SUMMARY = "github-summary"
    JSON = "json"
    HTML = "html"
    CSV = "csv"


def _format(text: str) -> Format:
    try:
        return Format.GITHUB_SUMMARY if text == "markdown" else Format(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not one of {', '.join(Format)}.") from None


def percent(text: str) -> float:
    try:
        return parse_percent(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _writable(path: Path | None) -> Path | None:
    from bench_action import files

    if path:
        files.check_writable(path)
    return path


Suites = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SUITE]...", help="Folders, bench_*.py files, or `builtin`."),
]
OutputFormat = Annotated[
    Format,
    typer.Option(
        "--format",
        parser=_format,
        metavar="FORMAT",
        help="terminal, github-summary (or markdown), json, html or csv.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=_writable, help="Write there, not to standard output."),
]
ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE", help="In place of bench.toml.")]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="PERCENT", parser=percent, help="In place of every benchmark's own."),
]
Device = Annotated[
    str | None, typer.Option(metavar="cpu|gpu|NAME", help="By default a GPU, if there is one.")
]
Filters = Annotated[
    list[str] | None, typer.Option("--filter", metavar="GLOB", help="Only these ids.")
]
Groups = Annotated[
    list[str] | None, typer.Option("--group", metavar="GROUP", help="Only this group.")
]
Tags = Annotated[
    list[str] | None, typer.Option("--tag", metavar="TAG", help="Only those with this tag.")
]
SkipTags = Annotated[
    list[str] | None, typer.Option("--skip-tag", metavar="TAG", help="None with this tag.")
]
Samples = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=limits.SAMPLES_PER_PROCESS, help="Samples in each process."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="[ID.]NAME=VALUE", help="Override a benchmark's parameter."),
]
TimeBudget = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", min=0.001, help="After this, undecided benchmarks get no more rounds."
    ),
]
MeasureAll = Annotated[
    bool, typer.Option("--measure-all", help="Time even work that did not change.")
]
Accept = Annotated[
    bool, typer.Option("--accept", help="Accept slowdowns and policy changes as intended.")
]
AcceptOnly = Annotated[
    list[str] | None,
    typer.Option(
        "--accept-only",
        metavar="GLOB",
        help="Accept these benchmarks alone. 'GLOB up to 30%' limits the slowdown.",
    ),
]
Verbosity = Annotated[
    int,
    typer.Option(
        "--verbose", "-v", count=True, help="More detail; -vv for most.", show_default=False
    ),
]


def selection(
    filters: list[str] | None,
    groups: list[str] | None,
    tags: list[str] | None,
    skip_tags: list[str] | None,
) -> "Selection":
    from bench_action.selection import Selection

    return Selection(filters or (), groups or (), tags or (), skip_tags or ())


def policy(threshold: float | None, accept: bool, accept_only: list[str] | None) -> "Policy":
    """`--accept-only` narrows `--accept`, as a pull request's description does its label."""
    from bench_action.policy import Allowance, Policy

    allowances = []
    for text in accept_only or ():
        try:
            allowances.append(Allowance.parse(text))
        except ValueError as error:
            remedy = "Write it as GLOB, or as 'GLOB up to 30%'."
            raise UserError(f"--accept-only {text!r}: {error}. {remedy}") from None
    return Policy(threshold=threshold, accept=accept and not allowances, accept_only=allowances)


def unmatched_acceptance(policy: "Policy", evidence: "Evidence") -> str | None:
    """The error for an `--accept-only` that names nothing."""
    from bench_action.policy.acceptance import unmatched
    from bench_action.results import redacted

    ids = redacted.evidence(evidence).acceptable_ids()
    return next((f"--accept-only {text}" for text in unmatched(policy.accept_only, ids)), None)


def command_line() -> str:
    """This command, without the flags that only say where and when its result goes."""
    words = []
    arguments = iter(sys.argv[1:])
    for word in arguments:
        if word in ("--format", "--output"):
            next(arguments, None)
        elif word != "--watch" and not word.startswith(("--format=", "--output=")):
            words.append(word)
    return shlex.join(["bench-action", *words])


def nearest_config() -> Path | None:
    """The bench.toml of this folder, or of one above it in the same repository."""
    from bench_action.config import FILE_NAME

    here = Path.cwd()
    folders = [here, *here.parents]
    root = next((i for i, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    found = (Path("../" * levels, FILE_NAME) for levels in range(root + 1))
    return next((path for path in found if path.is_file()), None)
